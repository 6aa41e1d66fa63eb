/* DualPipe (arXiv 2412.19437, section 3.2.1): two copies of the model lie in opposite directions.
 * The first half of the microbatches enter at the first rank and the rest at the last. */
#include "sim/order.h"

static const char *broken_rule(struct schedule_size size)
{
    if (size.ranks % 2 != 0) {
        return "an even number of ranks";
    }
    if (size.microbatches % 2 != 0) {
        return "an even number of microbatches";
    }
    return size.microbatches / 2 < size.ranks ? "at least twice as many microbatches as ranks"
                                              : NULL;
}

static void order_rank(struct schedule_size size, int32_t rank, struct works *order)
{
    const int32_t mirror = size.ranks - 1 - rank;
    const int32_t each_way = size.microbatches / 2;
    struct chunk down = order_chunk(order, rank, 0, each_way);
    struct chunk up = order_chunk(order, mirror, 1, each_way);
    up.first_microbatch = each_way;
    if (rank < mirror) {
        order_dual(&down, &up, rank, size.ranks / 2);
    } else {
        order_dual(&up, &down, mirror, size.ranks / 2);
    }
}

const struct schedule schedule_dualpipe = {
    .name = "dualpipe",
    .title = "DualPipe",
    .description = "microbatches from both ends, forward overlapped with backward",
    .usual_chunks = 2,
    .two_way = true,
    .broken_rule = broken_rule,
    .order = order_rank,
};
