/* The marked range, which takes the place of the step for every figure. */
#ifndef RANKLINE_VIEW_MARKING_H
#define RANKLINE_VIEW_MARKING_H

#include "base/intervals.h"

#include <stdbool.h>

struct viewer;

struct marking {
    struct interval anchor; /* while the other end is being chosen; else INTERVAL_NOTHING */
    struct interval range;  /* once it is; else INTERVAL_NOTHING */
};

#define MARKING_NONE ((struct marking){INTERVAL_NOTHING, INTERVAL_NOTHING})

bool marking_under_way(const struct marking *marking);

/* The range that is marked, or that would be if marking ended now; else INTERVAL_NOTHING. */
struct interval marking_range(const struct viewer *viewer);

/* Marks a range, and says so. */
void marking_set(struct viewer *viewer, struct interval range);

/* The action: begins a range at the cursor, or ends it there. */
void marking_toggle(struct viewer *viewer, int unused);

#endif
