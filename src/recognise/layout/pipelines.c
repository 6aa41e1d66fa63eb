#include "recognise/layout/pipelines.h"

#include "base/quantity.h"
#include "recognise/layout/layout.h"

/* A label may close a little after its output was sent, or open before its input is all there. The
 * slack stays under half the item, so that a transfer never reaches both its ends. */
#define MOST_SLACK_NS NS_PER_MS

static uint64_t key_beside(const struct rank *rank, int32_t along)
{
    struct place place = rank->place;
    place.pp_rank = along;
    return layout_place_key(&place);
}

static int32_t transfer_to_stage(const struct transfer *transfer)
{
    return transfer->from_stage + (transfer->direction == WORK_FORWARD ? 1 : -1);
}

struct pipelines pipelines_find(const struct job *job)
{
    struct pipelines pipelines = {.job = job, .stage_count = job->pp_size};
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        if (rank->place.pp_rank == UNKNOWN) {
            continue;
        }
        map_put(&pipelines.members, layout_place_key(&rank->place), i);
        int64_t stages = (int64_t)job->pp_size * rank->chunks;
        int32_t previous = UNKNOWN;
        for (size_t j = 0; j < rank->items.count; j++) {
            const int32_t stage = rank->items.at[j].work.stage;
            if (stage != previous && stage >= 0 && stage < STAGE_LIMIT) {
                map_put(&pipelines.holders, key_beside(rank, stage), i);
                stages = quantity_max(stages, stage + 1);
                pipelines.mirrored |= rank->chunks == 2 && stage < rank->place.pp_rank &&
                                      stage == job->pp_size - 1 - rank->place.pp_rank;
            }
            previous = stage;
        }
        pipelines.stage_count = quantity_max(pipelines.stage_count, stages);
    }
    if (job->pp_size == UNKNOWN) {
        pipelines.stage_count = INT32_MAX;
    } else if (pipelines.mirrored) {
        pipelines.stage_count = job->pp_size;
    }
    return pipelines;
}

void pipelines_free(struct pipelines *pipelines)
{
    map_free(&pipelines->members);
    map_free(&pipelines->holders);
}

size_t pipelines_member(const struct pipelines *pipelines, size_t rank_index, int32_t pp_rank)
{
    return map_get(&pipelines->members, key_beside(pipelines->job->ranks.at[rank_index], pp_rank));
}

size_t pipelines_other_end(const struct pipelines *pipelines, size_t rank_index,
                           const struct transfer *transfer, bool sends)
{
    const struct rank *rank = pipelines->job->ranks.at[rank_index];
    const int32_t own = sends ? transfer->from_stage : transfer_to_stage(transfer);
    const int32_t other = sends ? transfer_to_stage(transfer) : transfer->from_stage;
    if (pipelines->mirrored) {
        const bool in_first_copy = own == rank->place.pp_rank;
        return pipelines_member(pipelines, rank_index,
                                in_first_copy ? other : pipelines->job->pp_size - 1 - other);
    }
    return map_get(&pipelines->holders, key_beside(rank, other));
}

size_t pipelines_halves(const struct work *work, struct transfer halves[static 2])
{
    size_t count = 0;
    if (work->kind == WORK_FORWARD || work->kind == WORK_OVERLAPPED) {
        halves[count++] = (struct transfer){WORK_FORWARD, work->stage, work->microbatch};
    }
    if (work->kind == WORK_BACKWARD || work->kind == WORK_INPUT_GRAD) {
        halves[count++] = (struct transfer){WORK_BACKWARD, work->stage, work->microbatch};
    }
    if (work->kind == WORK_OVERLAPPED) {
        halves[count++] =
            (struct transfer){WORK_BACKWARD, work->backward_stage, work->backward_microbatch};
    }
    return count;
}

static size_t transfers_of(const struct pipelines *pipelines, const struct work *work, bool inputs,
                           struct transfer transfers[static 2])
{
    struct transfer halves[2];
    const size_t half_count = pipelines_halves(work, halves);
    size_t count = 0;
    for (size_t i = 0; i < half_count; i++) {
        struct transfer transfer = halves[i];
        if (transfer.from_stage < 0 || transfer.from_stage >= STAGE_LIMIT) {
            continue;
        }
        if (inputs) {
            transfer.from_stage += transfer.direction == WORK_FORWARD ? -1 : 1;
        }
        const int32_t other = inputs ? transfer.from_stage : transfer_to_stage(&transfer);
        if (other >= 0 && other < pipelines->stage_count) {
            transfers[count++] = transfer;
        }
    }
    return count;
}

size_t pipelines_outputs(const struct pipelines *pipelines, const struct work *work,
                         struct transfer transfers[static 2])
{
    return transfers_of(pipelines, work, false, transfers);
}

size_t pipelines_inputs(const struct pipelines *pipelines, const struct work *work,
                        struct transfer transfers[static 2])
{
    return transfers_of(pipelines, work, true, transfers);
}

uint64_t pipelines_transfer_key(const struct transfer *transfer)
{
    return map_key((uint32_t)transfer->from_stage << 1 | (transfer->direction == WORK_FORWARD),
                   (uint32_t)transfer->microbatch);
}

int64_t pipelines_inputs_due(const struct work_item *item)
{
    const bool waited = item->busy_ns < item->end_ns - item->start_ns;
    return waited || item->work.kind == WORK_OVERLAPPED ? item->end_ns : item->start_ns;
}

int64_t pipelines_slack(const struct work_item *item)
{
    return quantity_min(MOST_SLACK_NS, (item->end_ns - item->start_ns) / 2);
}
