/* DualPipeV (described in DeepSeek's DualPipe repository): DualPipe cut in half, so that one copy
 * of the model goes down the ranks and comes back up. */
#include "sim/order.h"

static const char *broken_rule(struct schedule_size size)
{
    return size.microbatches / 2 < size.ranks ? "at least twice as many microbatches as ranks"
                                              : NULL;
}

static void order_rank(struct schedule_size size, int32_t rank, struct works *order)
{
    struct chunk down = order_chunk(order, rank, 0, size.microbatches);
    struct chunk up = order_chunk(order, 2 * size.ranks - 1 - rank, 1, size.microbatches);
    order_dual(&down, &up, rank, size.ranks);
}

const struct schedule schedule_dualpipe_v = {
    .name = "dualpipe-v",
    .title = "DualPipeV",
    .description = "DualPipe folded into a V, with one copy of the model",
    .torch_name = "DualPipeV",
    .usual_chunks = 2,
    .broken_rule = broken_rule,
    .order = order_rank,
};
