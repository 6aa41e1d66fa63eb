/* Drives a viewer as a terminal would, and looks at its screen as plain text. */
#ifndef RANKLINE_TESTS_VIEWING_H
#define RANKLINE_TESTS_VIEWING_H

#include "recognise/rank/rules.h"
#include "view/viewer/state.h"
#include "view/viewer/viewer.h"

/* Start from VIEWING_DEFAULTS, and change the size, options or request before opening. It must not
 * move while it is open. */
struct viewing {
    int columns;
    int lines;
    struct viewer_options options;
    struct load_request request;
    struct viewer *viewer;
    struct rules *rules;
    char *path;
    struct canvas canvas;
    struct buffer text;
};

#define VIEWING_DEFAULTS                                                              \
    ((struct viewing){.columns = 80,                                                  \
                      .lines = 24,                                                    \
                      .options = {.question.scope = SCOPE_EVERYTHING, .ascii = true}, \
                      .request = LOAD_REQUEST_DEFAULTS})

/* Starts loading a path, which is in the source tree unless it is absolute, and does not wait. */
void viewing_start(struct viewing *viewing, const char *path);

/* The same, and waits for the first screen. */
void viewing_open(struct viewing *viewing, const char *path);

/* Shows a simulated schedule; a size of zero takes its default. */
void viewing_simulate(struct viewing *viewing, const char *schedule, int32_t ranks,
                      int32_t microbatches);

void viewing_close(struct viewing *viewing);

const struct selection *viewing_selection(struct viewing *viewing);

/* Types characters, and other keys by name: "/F3{Enter}n". The first lets background work finish
 * after each key; the second never waits. */
void viewing_type(struct viewing *viewing, const char *keys);
void viewing_type_at_once(struct viewing *viewing, const char *keys);

void viewing_mouse(struct viewing *viewing, enum input_kind kind, int column, int row);
void viewing_click(struct viewing *viewing, int column, int row);
void viewing_resize(struct viewing *viewing, int columns, int lines);

/* Draws a frame, without waiting. The text is valid until the next. */
const char *viewing_screen(struct viewing *viewing);

/* Where `text` first is on an ASCII screen. Fails the test if it is nowhere. */
struct rect viewing_find(struct viewing *viewing, const char *text);

/* Each draws a frame, and prints it if the test fails. */
void viewing_expect(struct viewing *viewing, const char *text);
void viewing_expect_absent(struct viewing *viewing, const char *text);
void viewing_expect_status(struct viewing *viewing, const char *text);

/* Compares the screen, below its title bar if that names a path, with tests/screens/NAME.txt. With
 * RANKLINE_REWRITE_SCREENS set, it writes that file instead. */
void viewing_expect_screen(struct viewing *viewing, const char *name);

#endif
