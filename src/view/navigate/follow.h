/* Jumps from the selection, or from a table's row, to what it is tied to. */
#ifndef RANKLINE_VIEW_NAVIGATE_FOLLOW_H
#define RANKLINE_VIEW_NAVIGATE_FOLLOW_H

#include "view/navigate/search.h"

/* The launch of a kernel, or the first kernel of a launch, with its track; else NULL. Costs a pass
 * over the detail's spans. */
const struct span *follow_find_launch(const struct detail *detail, const struct span *span,
                                      size_t *track);

redo_set follow_act(struct open_ranks *open_ranks, enum action action);

/* Goes to the place that a table's row leads to, or searches for its name. */
redo_set follow_target(struct search *search, const struct row_target *target);

#endif
