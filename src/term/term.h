/* The terminal: the only folder that knows curses. */
#ifndef RANKLINE_TERM_TERM_H
#define RANKLINE_TERM_TERM_H

#include "base/error.h"
#include "view/canvas/theme.h"

struct viewer;

/* Sets the locale for characters alone, before any thread starts, and tells whether it is UTF-8.
 * A UTF-8 locale that this host lacks gives way to one that it has. */
bool term_set_locale(void);

/* Whether standard output is a terminal that can show the viewer, with a keyboard to go with it. */
bool term_is_interactive(void);

/* A new descriptor for the keyboard, even if data comes on standard input; or -1. */
int term_open_keyboard(void);

/* The number in an environment variable, if it is from `least` to 65,535; else `fallback`. */
int term_number_from(const char *variable, int least, int fallback);

/* The width of the terminal on `descriptor`, else $COLUMNS, else `fallback`. */
int term_columns(int descriptor, int fallback);

/* The colours that $TERM promises, for text written without curses. NO_COLOR is the caller's. */
enum colour_depth term_colour_depth(void);

/* Shows the viewer until it quits, and restores the terminal. If a signal or a hang-up ended it,
 * `*ending_signal` is that signal, for the caller to raise once it has cleaned up; else 0. False if
 * the terminal cannot be used. */
bool term_run(struct viewer *viewer, int *ending_signal, struct error *error);

#endif
