/* Microbatch numbers for work items that have none. A stage takes its microbatches in order, so its
 * k-th forward is microbatch k. So is the backward that undoes it: the one that autograd's sequence
 * numbers show, or else the k-th. That fails on a rank that holds several stages without saying
 * which is which, and the pass over the job then has the last word. */
#ifndef RANKLINE_RECOGNISE_RANK_MICROBATCHES_H
#define RANKLINE_RECOGNISE_RANK_MICROBATCHES_H

#include "recognise/rank/call_list.h"
#include "recognise/rank/draft.h"

#define BY_ORDER_NOTE \
    "microbatch numbers are not in the trace, and come from the order of forwards and backwards"

/* Chunks for labels that name only a microbatch. "Forward 3" twice and then "Backward 3" twice is
 * one microbatch going through two of a rank's stages, and coming back in the opposite order.
 * Changes nothing unless every microbatch goes equally deep, and comes all the way back. */
void microbatches_find_chunks(struct drafts *drafts, struct problems *problems);

/* Numbers the drafts of each step where that is sound. A backward
 * whose microbatch also has a weight-gradient item becomes an input-gradient one. */
void microbatches_number(struct catalog *catalog, struct drafts *drafts,
                         const struct call_list *calls);

#endif
