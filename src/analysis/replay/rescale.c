#include "analysis/replay/rescale.h"

#include "analysis/replay/arrivals.h"
#include "base/memory.h"

#include <math.h>

struct rescale rescale_open(const struct job *job, const struct changes *changes,
                            const struct durations *durations)
{
    struct rescale rescale = {changes, durations, job->ranks.count, NULL, NULL, false};
    struct map first_of_place = {0};
    rescale.first_peers = memory_alloc(job->ranks.count, sizeof *rescale.first_peers);
    rescale.peer_waits = memory_alloc(job->ranks.count, sizeof *rescale.peer_waits);
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        const uint64_t key = map_key((uint32_t)rank->place.pp_rank, (uint32_t)rank->place.dp_rank);
        const size_t first = map_get(&first_of_place, key);
        const bool joins = first != MAP_ABSENT && rank_are_peers(job->ranks.at[first], rank);
        if (first == MAP_ABSENT) {
            map_put(&first_of_place, key, i);
        }
        rescale.first_peers[i] = (uint32_t)(joins ? first : i);
        rescale.peer_waits[i] = arrivals_waits(job, i, AMONG_PEERS);
        rescale.has_peers = rescale.has_peers || joins;
    }
    map_free(&first_of_place);
    return rescale;
}

/* An overlapped pair's halves may lie on different stages; each counts by its usual length. */
static double forward_share(const struct durations *durations, const struct work *work)
{
    return work->kind == WORK_OVERLAPPED ? durations_proportions(durations).forward : 1;
}

static double factor_of(const struct rescale *rescale, const struct task_graph *graph,
                        const struct task *task)
{
    const struct changes *changes = rescale->changes;
    const struct durations *durations = rescale->durations;
    const struct rank_stage *own =
        durations_of_rank_stage(durations, task->worker, task->work.stage);
    const double weight = durations->stages.at[own->stage_index].weight;
    const double front = forward_share(durations, &task->work);
    double factor = changes->balance && weight > 0 ? 1 / weight : 1;
    if (changes->even_microbatches && task->duration_ns > 0) {
        factor *= own->mean_ns[task->work.kind] / (double)task->duration_ns;
    }
    for (size_t i = 0; i < changes->scales.count; i++) {
        const struct scale *scale = &changes->scales.at[i];
        const double share = scale->target == SCALE_RANK
                                 ? graph->workers.at[task->worker].rank == scale->number
                                 : front * (task->work.stage == scale->number) +
                                       (1 - front) * (task->work.backward_stage == scale->number);
        factor *= 1 + share * (scale->factor - 1);
    }
    return factor;
}

/* The longest that any of a stage's shards works on one item, before and after the change. */
struct lockstep {
    double before_ns;
    double after_ns;
};

void rescale_step(const struct rescale *rescale, struct replay *replay)
{
    struct task_graph *graph = &replay->graph;
    const size_t count = graph->tasks.count;
    struct lockstep *locksteps = memory_alloc(count, sizeof *locksteps);
    size_t *lockstep_of = memory_alloc(count, sizeof *lockstep_of);
    double *own_ns = memory_alloc(count, sizeof *own_ns);
    struct map turns = {0};
    for (uint32_t i = 0, turn = 0; i < count; i++, turn++) {
        const struct task *task = &graph->tasks.at[i];
        turn = i > 0 && task->worker == graph->tasks.at[i - 1].worker ? turn : 0;
        const uint64_t key = map_key(rescale->first_peers[task->worker], turn);
        lockstep_of[i] = rescale->has_peers ? map_number(&turns, key) : i;
        const double before_ns =
            (double)durations_own_ns(replay_item(replay, i), &rescale->peer_waits[task->worker]);
        own_ns[i] = before_ns * factor_of(rescale, graph, task);
        struct lockstep *lockstep = &locksteps[lockstep_of[i]];
        lockstep->before_ns = fmax(lockstep->before_ns, before_ns);
        lockstep->after_ns = fmax(lockstep->after_ns, own_ns[i]);
    }
    for (size_t i = 0; i < count; i++) {
        const struct lockstep *lockstep = &locksteps[lockstep_of[i]];
        int64_t *duration_ns = &graph->tasks.at[i].duration_ns;
        if (lockstep->before_ns > 0) {
            const double factor = lockstep->after_ns / lockstep->before_ns;
            *duration_ns = duration_round(fmax(own_ns[i], (double)*duration_ns * factor));
        }
    }
    map_free(&turns);
    free(own_ns);
    free(lockstep_of);
    free(locksteps);
}

void rescale_close(struct rescale *rescale)
{
    for (size_t i = 0; i < rescale->rank_count; i++) {
        VECTOR_FREE(&rescale->peer_waits[i]);
    }
    free(rescale->peer_waits);
    free(rescale->first_peers);
}
