/* ZB-V (arXiv 2401.10241, section 6): the model goes down the ranks and comes back up. */
#include "base/quantity.h"
#include "sim/order.h"

static void split_backward(struct chunk *chunk)
{
    order_next(chunk, WORK_INPUT_GRAD);
    order_next(chunk, WORK_WEIGHT_GRAD);
}

static void order_rank(struct schedule_size size, int32_t rank, struct works *order)
{
    struct chunk down = order_chunk(order, rank, 0, size.microbatches);
    struct chunk up = order_chunk(order, 2 * size.ranks - 1 - rank, 1, size.microbatches);
    const int32_t below = size.ranks - rank; /* this rank and those after it */
    /* With too few microbatches to fill the V, the missing ones keep their turns, empty. */
    const int64_t turns = quantity_max(size.microbatches, 2 * size.ranks - 1);

    while (down.forwards < 2 * below - 1) {
        order_next(&down, WORK_FORWARD);
    }
    for (int32_t i = 0; i < rank; i++) {
        order_next(&up, WORK_FORWARD);
        order_next(&down, WORK_FORWARD);
    }
    for (int32_t i = 0; i < below; i++) {
        order_next(&up, WORK_FORWARD);
        split_backward(&up);
    }
    while (up.forwards < turns) {
        order_next(&down, WORK_FORWARD);
        split_backward(&down);
        order_next(&up, WORK_FORWARD);
        split_backward(&up);
    }
    /* Input gradients go first now, since other ranks wait for them. */
    for (int32_t i = 0; i < rank; i++) {
        order_next(&down, WORK_INPUT_GRAD);
        order_next(&up, WORK_INPUT_GRAD);
    }
    for (int32_t i = 0; i < below; i++) {
        split_backward(&down);
    }
    while (up.weight_grads < size.microbatches) {
        order_next(&up, WORK_WEIGHT_GRAD);
    }
    while (down.weight_grads < size.microbatches) {
        order_next(&down, WORK_WEIGHT_GRAD);
    }
}

const struct schedule schedule_zb_v = {
    .name = "zb-v",
    .title = "ZB-V",
    .description = "two stages on each rank, in a V, with weight gradients put off",
    .torch_name = "ZBVZeroBubble",
    .usual_chunks = 2,
    .order = order_rank,
};
