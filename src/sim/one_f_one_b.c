/* 1F1B with a flush at the end of each step (arXiv 2104.04473, section 2.2.1). */
#include "sim/order.h"

static void order_rank(struct schedule_size size, int32_t rank, struct works *order)
{
    struct chunk chunk = order_chunk(order, rank, 0, size.microbatches);
    order_warm_up(&chunk, size.ranks - rank - 1);
    while (chunk.backwards < size.microbatches) {
        order_next(&chunk, WORK_FORWARD);
        order_next(&chunk, WORK_BACKWARD);
    }
}

const struct schedule schedule_1f1b = {
    .name = "1f1b",
    .title = "1F1B",
    .description = "one forward, one backward: GPipe's bubble with less memory",
    .torch_name = "1F1B",
    .in_megatron = true,
    .usual_chunks = 1,
    .order = order_rank,
};
