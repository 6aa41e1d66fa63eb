/* What the schedules' files share: writing a rank's order one item at a time. */
#ifndef RANKLINE_SIM_ORDER_H
#define RANKLINE_SIM_ORDER_H

#include "sim/schedule.h"

/* One of a rank's stages, whose microbatches pass each kind of work in rising order. */
struct chunk {
    struct works *order; /* where its work goes */
    int32_t stage;
    int32_t index;
    int32_t first_microbatch;
    int32_t microbatches;
    int32_t forwards; /* these three count what was asked for so far */
    int32_t backwards;
    int32_t weight_grads;
};

struct chunk order_chunk(struct works *order, int32_t stage, int32_t index, int32_t microbatches);

/* Appends the chunk's next F, B, I or W, unless its microbatches are used up. */
void order_next(struct chunk *chunk, enum work_kind kind);

/* Appends this many forwards, or as many as there are microbatches. */
void order_warm_up(struct chunk *chunk, int32_t forwards);

/* The order of DualPipe and DualPipeV, for the rank at `depth` of the `half` ranks between an end
 * of the model and its middle. `near` is its stage in the first half and `far` in the second. */
void order_dual(struct chunk *near, struct chunk *far, int32_t depth, int32_t half);

#endif
