/* The signals that concern a terminal. They are held back except while the loop waits, and only
 * set flags. A crash, or running out of memory on any thread, restores the terminal at once. */
#ifndef RANKLINE_TERM_SIGNALS_H
#define RANKLINE_TERM_SIGNALS_H

#include <signal.h>
#include <stdbool.h>
#include <termios.h>

#define SIGNALS_MOST_WATCHED 16

struct signals {
    sigset_t waiting_mask; /* what was blocked before, and is while the loop waits */
    struct sigaction earlier[SIGNALS_MOST_WATCHED];
};

/* What has arrived since the last look. */
struct signal_news {
    int ending; /* the signal, or 0 */
    bool suspend;
    bool resumed;
    bool resized;
};

/* Call it before curses starts, which then leaves these signals alone. */
void signals_watch(struct signals *signals);
void signals_release(const struct signals *signals);

struct signal_news signals_take(void);

/* Stops the process as Ctrl-Z does, and returns when it is continued, with what arrived
 * meanwhile ready to take. */
void signals_suspend(const struct signals *signals);

/* Says how to restore the terminal in an emergency: `text` is written to standard output, which
 * gets `modes`, once `drawing_descriptor` is closed. NULL `text` when there is no need. */
void signals_set_rescue(const char *text, const struct termios *modes, int drawing_descriptor);

#endif
