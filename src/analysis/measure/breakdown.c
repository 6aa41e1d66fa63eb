#include "analysis/measure/breakdown.h"

/* Busy time that rests on kernels is the device's compute already. */
static void add_busy_time(struct intervals *compute, const struct rank *rank)
{
    for (size_t i = 0; i < rank->steps.count && rank->busy_from != BUSY_KERNELS; i++) {
        VECTOR_APPEND(compute, rank->steps.at[i].busy.at, rank->steps.at[i].busy.count);
    }
    intervals_merge(compute);
    intervals_remove(compute, &rank->exposed);
}

/* A host's send or receive may stay open beside anything, so it claims no time. */
static void add_calls(struct intervals *uses, const struct rank *rank, enum breakdown_of what)
{
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        const bool collective = call->kind == CALL_COLLECTIVE;
        if (call->on_device ? call->kind != CALL_WAIT : collective && what == BREAKDOWN_OF_RANK) {
            intervals_add(&uses[collective ? USE_COLLECTIVE : USE_P2P],
                          breakdown_transfer_of(call));
            intervals_add(&uses[collective ? USE_COLLECTIVE_WAIT : USE_P2P_WAIT],
                          breakdown_wait_of(call));
        }
    }
}

struct breakdown breakdown_make(const struct rank *rank, enum breakdown_of what)
{
    static const enum use of_class[DEVICE_CLASS_COUNT] = {
        [CLASS_COMPUTE] = USE_COMPUTE, [CLASS_COLLECTIVE] = USE_COLLECTIVE_WAIT,
        [CLASS_P2P] = USE_P2P_WAIT,    [CLASS_MEMORY] = USE_COPY,
        [CLASS_MISC] = USE_MISC,
    };
    struct breakdown breakdown = {0};
    struct intervals *uses = breakdown.uses;
    if (what == BREAKDOWN_OF_RANK) {
        add_busy_time(&uses[USE_COMPUTE], rank);
    }
    add_calls(uses, rank, what);
    for (size_t i = 0; i < DEVICE_CLASS_COUNT; i++) {
        VECTOR_APPEND(&uses[of_class[i]], rank->device[i].at, rank->device[i].count);
    }
    for (enum use use = 0; use < USE_COUNT; use++) {
        intervals_merge(&uses[use]);
        if (use >= USE_COLLECTIVE && use <= USE_P2P) {
            VECTOR_APPEND(&breakdown.communication, uses[use].at, uses[use].count);
        }
        for (enum use earlier = 0; earlier < use; earlier++) {
            intervals_remove(&uses[use], &uses[earlier]);
        }
    }
    intervals_merge(&breakdown.communication);
    return breakdown;
}

void breakdown_free(struct breakdown *breakdown)
{
    for (enum use use = 0; use < USE_COUNT; use++) {
        VECTOR_FREE(&breakdown->uses[use]);
    }
    VECTOR_FREE(&breakdown->communication);
}
