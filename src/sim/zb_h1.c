/* ZB-H1 (arXiv 2401.10241, section 2.1): 1F1B in which a rank puts off as many weight gradients as
 * there are ranks before it, so that every rank holds what the first one does. */
#include "sim/order.h"

static void order_rank(struct schedule_size size, int32_t rank, struct works *order)
{
    struct chunk chunk = order_chunk(order, rank, 0, size.microbatches);
    order_warm_up(&chunk, size.ranks - rank - 1);
    while (chunk.backwards < size.microbatches) {
        order_next(&chunk, WORK_FORWARD);
        order_next(&chunk, WORK_INPUT_GRAD);
        if (chunk.backwards > rank) {
            order_next(&chunk, WORK_WEIGHT_GRAD);
        }
    }
    while (chunk.weight_grads < size.microbatches) {
        order_next(&chunk, WORK_WEIGHT_GRAD);
    }
}

const struct schedule schedule_zb_h1 = {
    .name = "zb-h1",
    .title = "ZB-H1",
    .description = "1F1B with weight gradients put off to fill the bubble",
    .usual_chunks = 1,
    .order = order_rank,
};
