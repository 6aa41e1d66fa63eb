/* Stepping through the bubbles of the steps in view, largest first. */
#ifndef RANKLINE_VIEW_NAVIGATE_BUBBLES_H
#define RANKLINE_VIEW_NAVIGATE_BUBBLES_H

#include "view/navigate/navigator.h"

struct bubble {
    struct interval time;
    size_t rank_index;
};

/* Zeroed is not listed yet. */
struct bubbles {
    bool listed;
    /* of the ranks that have rows; not all, if there are very many */
    VECTOR(struct bubble) largest;
    size_t total;
    size_t current;
};

/* To the next smaller bubble, or the next larger. The navigator must have followed its scope. */
void bubbles_move(struct bubbles *bubbles, struct navigator *navigator, int direction);

/* Whether the selection is the bubble last gone to. */
bool bubbles_is_at_current(const struct bubbles *bubbles, const struct selection *selection);

void bubbles_forget(struct bubbles *bubbles);

#endif
