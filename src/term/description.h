/* Which terminfo description to use, on a host that may lack the right one or have none at all. */
#ifndef RANKLINE_TERM_DESCRIPTION_H
#define RANKLINE_TERM_DESCRIPTION_H

#include "view/canvas/theme.h"

struct description {
    const char *name; /* for newterm; NULL if nothing can be used */
    bool substitute;  /* it is not the one that $TERM names */
    enum colour_depth depth;
};

/* Tries $TERM, then a common relative, then one that is built in, for which it sets $TERMINFO.
 * Call it only while curses is not running. */
struct description description_choose(void);

#endif
