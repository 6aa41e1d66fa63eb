/* Interleaved 1F1B (arXiv 2104.04473, section 2.2.2). Microbatches go in rounds: a rank takes one
 * round through each of its chunks before it starts the next. */
#include "base/memory.h"
#include "base/quantity.h"
#include "sim/order.h"

/* Walks the rounds, which are as even as can be and no smaller than the pipeline, because a smaller
 * one would leave a rank waiting for a microbatch that is still on its way round. */
struct rounds {
    int32_t size;   /* of the smaller ones */
    int32_t larger; /* how many, at the front, hold one more */
    int32_t round;
    int32_t pass; /* how many chunks the round has been through */
    int32_t turn; /* within the pass */
};

static struct rounds rounds_of(struct schedule_size size)
{
    const int32_t count = size.microbatches > size.ranks ? size.microbatches / size.ranks : 1;
    return (struct rounds){.size = size.microbatches / count, .larger = size.microbatches % count};
}

static int32_t round_size(const struct rounds *rounds)
{
    return rounds->size + (rounds->round < rounds->larger);
}

/* How many chunks the next microbatch has been through already. */
static int32_t next_pass(struct rounds *rounds, int32_t chunks)
{
    const int32_t pass = rounds->pass;
    if (++rounds->turn == round_size(rounds)) {
        rounds->turn = 0;
        rounds->pass++;
    }
    if (rounds->pass == chunks) {
        rounds->pass = 0;
        rounds->round++;
    }
    return pass;
}

static void order_rank(struct schedule_size size, int32_t rank, struct works *order)
{
    struct chunk *chunks = memory_alloc((size_t)size.chunks, sizeof *chunks);
    for (int32_t i = 0; i < size.chunks; i++) {
        chunks[i] = order_chunk(order, i * size.ranks + rank, i, size.microbatches);
    }
    struct rounds forwards = rounds_of(size);
    struct rounds backwards = forwards;
    const int32_t total = size.microbatches * size.chunks;
    const int32_t later_ranks = size.ranks - rank - 1;
    const int32_t warm_up =
        size.chunks > 1 ? (size.chunks - 1) * round_size(&forwards) + 2 * later_ranks : later_ranks;
    const int32_t lead = (int32_t)quantity_min(warm_up, total);
    for (int32_t turn = 0; turn < total + lead; turn++) {
        if (turn < total) {
            order_next(&chunks[next_pass(&forwards, size.chunks)], WORK_FORWARD);
        }
        if (turn >= lead) {
            const int32_t chunk = size.chunks - 1 - next_pass(&backwards, size.chunks);
            order_next(&chunks[chunk], WORK_BACKWARD);
        }
    }
    free(chunks);
}

const struct schedule schedule_interleaved = {
    .name = "interleaved",
    .title = "interleaved 1F1B",
    .description = "1F1B with several smaller stages on each rank, as in Megatron",
    .torch_name = "Interleaved1F1B",
    .in_megatron = true,
    .usual_chunks = 2,
    .any_chunks = true,
    .order = order_rank,
};
