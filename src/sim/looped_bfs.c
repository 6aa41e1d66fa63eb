/* Breadth-first pipeline parallelism (arXiv 2211.05953). */
#include "sim/order.h"

static void order_rank(struct schedule_size size, int32_t rank, struct works *order)
{
    const size_t first = order->count;
    for (int32_t i = 0; i < size.chunks; i++) {
        struct chunk chunk = order_chunk(order, i * size.ranks + rank, i, size.microbatches);
        while (chunk.forwards < size.microbatches) {
            order_next(&chunk, WORK_FORWARD);
        }
    }
    for (size_t i = order->count; i > first; i--) {
        struct work work = order->at[i - 1];
        work.kind = WORK_BACKWARD;
        VECTOR_PUSH(order, work);
    }
}

const struct schedule schedule_looped_bfs = {
    .name = "looped-bfs",
    .title = "looped BFS",
    .description = "GPipe with several stages on each rank, finished one at a time",
    .torch_name = "LoopedBFS",
    .usual_chunks = 2,
    .any_chunks = true,
    .order = order_rank,
};
