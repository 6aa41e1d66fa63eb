/* Stepping through the bubbles of the steps in view, largest first. */
#ifndef RANKLINE_VIEW_BUBBLES_H
#define RANKLINE_VIEW_BUBBLES_H

#include "base/intervals.h"

#include <stdbool.h>

struct viewer;

struct bubble {
    struct interval time;
    size_t rank_index;
};

/* Zeroed is not listed yet. */
struct bubbles {
    bool listed;
    VECTOR(struct bubble)
    largest; /* of the ranks that have rows; not all, if there are very many */
    size_t total;
    size_t current;
};

/* The action: the next smaller bubble, or the next larger. */
void bubbles_move(struct viewer *viewer, int direction);

/* Whether the selection is the bubble last gone to. */
bool bubbles_is_at_current(const struct viewer *viewer);

void bubbles_forget(struct bubbles *bubbles);

#endif
