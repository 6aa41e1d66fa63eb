/* Pipeline ranks and the pipeline's size, where neither names, groups nor labels give them. */
#ifndef RANKLINE_RECOGNISE_LAYOUT_STAGE_GUESS_H
#define RANKLINE_RECOGNISE_LAYOUT_STAGE_GUESS_H

#include "recognise/layout/shape.h"

/* Places the ranks with work items whose pipeline rank is unknown, as far as the evidence goes, and
 * notes what it assumed. `size` is the pipeline's, or UNKNOWN; so is the result, which is known
 * more often. `shapes` has one for each rank. */
int32_t stage_guess(struct job *job, const struct shape *shapes, int32_t size);

#endif
