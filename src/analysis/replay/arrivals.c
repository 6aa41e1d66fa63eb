#include "analysis/replay/arrivals.h"

#include "analysis/measure/breakdown.h"
#include "base/memory.h"
#include "base/quantity.h"

/* The part of a call that went to waiting for its partner; empty if there is none. */
static struct interval wait_of(const struct job *job, size_t rank_index, const struct call *call,
                               enum arrivals_among among)
{
    const int32_t last = call->partner.rank;
    if (call->kind != CALL_COLLECTIVE || !call->matched || (size_t)last == rank_index ||
        (among == AMONG_PEERS && !rank_are_peers(job->ranks.at[rank_index], job->ranks.at[last]))) {
        return INTERVAL_NOTHING;
    }
    return breakdown_wait_of(call);
}

int64_t *arrivals_blame(const struct job *job, const struct scope *scope, enum arrivals_among among)
{
    int64_t *blame_ns = memory_alloc(job->ranks.count, sizeof *blame_ns);
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        const struct interval range = job_stored_interval(job, rank, scope->range);
        for (size_t j = 0; j < rank->calls.count; j++) {
            const struct call *call = &rank->calls.at[j];
            const int64_t wait_ns =
                interval_length(interval_clip(wait_of(job, i, call, among), range));
            if (wait_ns > 0 && scope_has_step(scope, call->step)) {
                blame_ns[call->partner.rank] = quantity_add(blame_ns[call->partner.rank], wait_ns);
            }
        }
    }
    return blame_ns;
}

struct intervals arrivals_waits(const struct job *job, size_t rank_index, enum arrivals_among among)
{
    const struct rank *rank = job->ranks.at[rank_index];
    struct intervals waits = {0};
    for (size_t i = 0; i < rank->calls.count && rank->exposed.count > 0; i++) {
        intervals_add(&waits, wait_of(job, rank_index, &rank->calls.at[i], among));
    }
    intervals_merge(&waits);
    intervals_keep(&waits, &rank->exposed);
    return waits;
}
