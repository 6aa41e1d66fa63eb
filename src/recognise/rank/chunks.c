#include "recognise/rank/chunks.h"

#include "base/memory.h"
#include "recognise/rank/meaning.h"

struct descent {
    const struct drafts *drafts;
    int32_t *chunks;   /* of each draft so far */
    struct map latest; /* each microbatch's last weight gradient, and its last other draft */
    int32_t last_chunk;
    size_t unanswered; /* forwards without a backward */
};

static bool has_only_microbatch(const struct draft *draft)
{
    const struct work *work = &draft->work;
    return work->microbatch != UNKNOWN && work->stage == UNKNOWN && work->chunk == UNKNOWN &&
           work->kind != WORK_OVERLAPPED && !draft->is_stated && !(draft->traits & TRAIT_SERIAL);
}

/* Gives the next draft its chunk. False if it does not fit. */
static bool descend(struct descent *descent, size_t index)
{
    const struct work *work = &descent->drafts->at[index].work;
    const uint64_t key = map_key(work->kind == WORK_WEIGHT_GRAD, (uint32_t)work->microbatch);
    const size_t last = map_get(&descent->latest, key);
    map_put(&descent->latest, key, index);
    const bool going_in = last != MAP_ABSENT && descent->drafts->at[last].work.kind == WORK_FORWARD;
    const int32_t depth = last == MAP_ABSENT ? 0 : descent->chunks[last] + going_in;
    if (work->kind == WORK_FORWARD) {
        descent->chunks[index] = depth;
        descent->unanswered++;
        return going_in || depth == 0;
    }
    if (work->kind == WORK_WEIGHT_GRAD) {
        descent->chunks[index] = depth > 0 ? depth - 1 : descent->last_chunk;
        return descent->last_chunk > 0;
    }
    descent->chunks[index] = depth - 1;
    descent->unanswered--;
    if (descent->last_chunk == UNKNOWN) {
        descent->last_chunk = depth - 1;
    }
    return depth > 0 && descent->last_chunk > 0 && (!going_in || depth - 1 == descent->last_chunk);
}

void chunks_tell_apart(struct drafts *drafts, struct problems *problems)
{
    if (drafts->count == 0 || !has_only_microbatch(&drafts->at[0])) {
        return;
    }
    struct descent descent = {.drafts = drafts,
                              .chunks = memory_alloc(drafts->count, sizeof(int32_t)),
                              .last_chunk = UNKNOWN};
    size_t fitting = 0;
    while (fitting < drafts->count && has_only_microbatch(&drafts->at[fitting]) &&
           descend(&descent, fitting)) {
        fitting++;
    }
    if (fitting == drafts->count && descent.unanswered == 0) {
        for (size_t i = 0; i < drafts->count; i++) {
            drafts->at[i].work.chunk = descent.chunks[i];
        }
        problems_note(problems, "each microbatch passes through a rank more than once, so chunks "
                                "are told apart by their order");
    }
    free(descent.chunks);
    map_free(&descent.latest);
}
