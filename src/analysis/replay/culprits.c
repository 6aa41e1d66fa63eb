#include "analysis/replay/culprits.h"

#include "analysis/replay/arrivals.h"

#include <math.h>

static struct culprit blame_rank(const struct job *job, size_t rank_index)
{
    struct culprit culprit = CULPRIT_NONE;
    culprit.rank_index = (int32_t)rank_index;
    culprit.pp_rank = job->ranks.at[rank_index]->place.pp_rank;
    return culprit;
}

/* Peers wait for each other inside their work, so a slow one makes them all look slow. */
static void prefer_last_arrival(const struct job *job, const struct scope *scope,
                                struct culprit *culprit)
{
    const struct rank *suspect = job->ranks.at[culprit->rank_index];
    int64_t *blame_ns = arrivals_blame(job, scope, AMONG_PEERS);
    for (size_t i = 0; i < job->ranks.count; i++) {
        if (rank_are_peers(suspect, job->ranks.at[i]) &&
            blame_ns[i] > blame_ns[culprit->rank_index]) {
            culprit->rank_index = (int32_t)i;
        }
    }
    culprit->arrives_last = blame_ns[culprit->rank_index] > 0;
    free(blame_ns);
}

static bool has_replicas(const struct job *job, const struct rank *rank)
{
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *other = job->ranks.at[i];
        if (other != rank && other->place.pp_rank == rank->place.pp_rank &&
            other->place.pp_rank != UNKNOWN && !rank_are_peers(rank, other)) {
            return true;
        }
    }
    return false;
}

static double weight_of_others(const struct durations *durations,
                               const struct stage_durations *stage)
{
    double total = -stage->weight;
    for (size_t i = 0; i < durations->stages.count; i++) {
        total += durations->stages.at[i].weight;
    }
    return durations->stages.count > 1 ? total / (double)(durations->stages.count - 1)
                                       : stage->weight;
}

struct culprit culprits_heavy_stage(const struct job *job, const struct ladder *ladder)
{
    const struct durations *durations = &ladder->durations;
    double *loads_ns = durations_rank_totals(durations, job->ranks.count, DURATION_STAGE);
    const struct rank_stage *worst = &durations->rank_stages.at[0];
    for (size_t i = 1; i < durations->rank_stages.count; i++) {
        const struct rank_stage *own = &durations->rank_stages.at[i];
        if (own->rank_index == worst->rank_index
                ? durations->stages.at[own->stage_index].weight >
                      durations->stages.at[worst->stage_index].weight
                : loads_ns[own->rank_index] > loads_ns[worst->rank_index]) {
            worst = own;
        }
    }
    free(loads_ns);
    const struct stage_durations *stage = &durations->stages.at[worst->stage_index];
    struct culprit culprit = blame_rank(job, (size_t)worst->rank_index);
    culprit.stage = stage->stage;
    culprit.ratio = stage->weight / weight_of_others(durations, stage);
    if (has_replicas(job, job->ranks.at[worst->rank_index])) {
        culprit.rank_index = UNKNOWN;
    } else {
        prefer_last_arrival(job, &ladder->scope, &culprit);
    }
    return culprit;
}

struct culprit culprits_slow_rank(const struct job *job, const struct ladder *ladder)
{
    double *own_ns = durations_rank_totals(&ladder->durations, job->ranks.count, DURATION_RANK);
    double *typical_ns =
        durations_rank_totals(&ladder->durations, job->ranks.count, DURATION_STAGE);
    size_t worst = 0;
    for (size_t i = 1; i < job->ranks.count; i++) {
        worst = own_ns[i] - typical_ns[i] > own_ns[worst] - typical_ns[worst] ? i : worst;
    }
    struct culprit culprit = CULPRIT_NONE;
    if (own_ns[worst] > typical_ns[worst]) {
        culprit = blame_rank(job, worst);
        prefer_last_arrival(job, &ladder->scope, &culprit);
        culprit.ratio = own_ns[culprit.rank_index] / fmax(typical_ns[culprit.rank_index], 1);
    }
    free(own_ns);
    free(typical_ns);
    return culprit;
}

struct culprit culprits_delayed_rank(const struct job *job, const int64_t *delays_ns)
{
    /* With two stages, each has about half whatever the cause. */
    const double most = 2.0 / 3;
    double total_ns = 0;
    size_t worst = 0;
    for (size_t i = 0; i < job->ranks.count; i++) {
        total_ns += (double)delays_ns[i];
        worst = delays_ns[i] > delays_ns[worst] ? i : worst;
    }
    struct culprit culprit = CULPRIT_NONE;
    if ((double)delays_ns[worst] > most * total_ns) {
        culprit = blame_rank(job, worst);
        culprit.ratio = (double)delays_ns[worst] / total_ns;
    }
    return culprit;
}
