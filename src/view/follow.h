/* Jumps from the selection to what it is tied to. */
#ifndef RANKLINE_VIEW_FOLLOW_H
#define RANKLINE_VIEW_FOLLOW_H

#include "model/detail.h"

struct viewer;

/* The launch of a kernel, or the first kernel of a launch, with its track; else NULL. Costs a pass
 * over the detail's spans. */
const struct span *follow_find_launch(const struct detail *detail, const struct span *span,
                                      size_t *track);

/* Actions. */

/* Along the way of the selected microbatch, which is lit from then on. */
void follow_microbatch(struct viewer *viewer, int direction);

/* From a bubble to its cause, an item to its input, a call to its other end or its wait, and
 * otherwise as follow_launch. */
void follow_partner(struct viewer *viewer, int unused);

void follow_launch(struct viewer *viewer, int unused);

#endif
