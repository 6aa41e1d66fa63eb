/* The curses screen on standard output. There is at most one at a time. */
#ifndef RANKLINE_TERM_SCREEN_H
#define RANKLINE_TERM_SCREEN_H

#include "term/description.h"

struct screen_state;

/* Takes over the terminal. NULL, with the cause, if it cannot. */
struct screen_state *screen_open(const struct description *description, struct error *error);

/* Restores the terminal. */
void screen_close(struct screen_state *screen);

/* Hand the terminal back for a while, and take it again. */
void screen_leave(struct screen_state *screen);
void screen_enter(struct screen_state *screen);

/* Takes on the terminal's present size, and gives it. */
struct rect screen_measure(struct screen_state *screen);

/* Sends what differs from the last frame. */
void screen_show(struct screen_state *screen, const struct canvas *canvas);

void screen_capture_mouse(struct screen_state *screen, bool capture);

/* Asks the terminal to put text on the clipboard of the machine that the user sits at. */
void screen_copy(struct screen_state *screen, const char *text);

#endif
