/* What the selected bubble waited for. On thousands of ranks that takes longer than a frame, so it
 * is found in the background. */
#ifndef RANKLINE_VIEW_EXPLANATION_H
#define RANKLINE_VIEW_EXPLANATION_H

#include "analysis/replay/flow.h"
#include "view/selection.h"

struct explanation {
    struct selection bubble; /* the last that was asked about; PICK_NOTHING if there is none */
    bool found;
    struct bubble_cause cause;
};

/* Starts on the selection, if it has a cause and is new. */
void explanation_update(struct viewer *viewer);
void explanation_forget(struct viewer *viewer);

/* The selection's cause, or NULL if it has none or that is not found yet. */
const struct bubble_cause *explanation_known(const struct viewer *viewer);

/* The same without waiting for the background, for a selection that has one. */
struct bubble_cause explanation_find(const struct viewer *viewer);

#endif
