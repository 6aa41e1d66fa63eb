/* GPipe (arXiv 1811.06965). */
#include "sim/order.h"

static void order_rank(struct schedule_size size, int32_t rank, struct works *order)
{
    struct chunk chunk = order_chunk(order, rank, 0, size.microbatches);
    order_warm_up(&chunk, size.microbatches);
    while (chunk.backwards < size.microbatches) {
        order_next(&chunk, WORK_BACKWARD);
    }
}

const struct schedule schedule_gpipe = {
    .name = "gpipe",
    .title = "GPipe",
    .description = "every forward, then every backward",
    .torch_name = "GPipe",
    .usual_chunks = 1,
    .order = order_rank,
};
