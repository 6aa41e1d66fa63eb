#include "analysis/measure/breakdown.h"

#include "base/quantity.h"

/* A host's send or receive may stay open beside anything, so it claims no time. */
static void add_calls(struct intervals *uses, const struct rank *rank, enum use last,
                      bool with_host)
{
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        const bool collective = call->kind == CALL_COLLECTIVE;
        if (collective ? call->on_device || with_host
                       : call->on_device && call->kind != CALL_WAIT && last >= USE_P2P) {
            intervals_add(&uses[collective ? USE_COLLECTIVE : USE_P2P],
                          breakdown_transfer_of(call));
            intervals_add(&uses[collective ? USE_COLLECTIVE_WAIT : USE_P2P_WAIT],
                          breakdown_wait_of(call));
        }
    }
}

/* Settles the uses from `first` to `last`. Compute is large, so it is not copied unless wanted. */
static struct breakdown make(const struct rank *rank, enum use first, enum use last, bool with_host)
{
    static const enum use of_class[DEVICE_CLASS_COUNT] = {
        [CLASS_COMPUTE] = USE_COMPUTE, [CLASS_COLLECTIVE] = USE_COLLECTIVE_WAIT,
        [CLASS_P2P] = USE_P2P_WAIT,    [CLASS_MEMORY] = USE_COPY,
        [CLASS_MISC] = USE_MISC,
    };
    struct breakdown breakdown = {0};
    struct intervals *uses = breakdown.uses;
    /* Threads that grow arrays bit by bit hold each other up in the allocator. */
    for (enum use use = USE_COLLECTIVE; use <= USE_COLLECTIVE_WAIT; use++) {
        VECTOR_RESERVE(&uses[use], rank->calls.count + rank->device[CLASS_COLLECTIVE].count);
    }
    add_calls(uses, rank, last, with_host);
    for (size_t i = 0; i < DEVICE_CLASS_COUNT; i++) {
        if (of_class[i] >= first && of_class[i] <= last) {
            VECTOR_APPEND(&uses[of_class[i]], rank->device[i].at, rank->device[i].count);
        }
    }
    for (enum use use = USE_COLLECTIVE; use <= last; use++) {
        intervals_merge(&uses[use]);
        if (first == USE_COMPUTE && use <= USE_P2P) {
            VECTOR_APPEND(&breakdown.communication, uses[use].at, uses[use].count);
        }
        intervals_remove(&uses[use], &rank->device[CLASS_COMPUTE]);
        for (enum use earlier = USE_COLLECTIVE; earlier < use; earlier++) {
            intervals_remove(&uses[use], &uses[earlier]);
        }
    }
    intervals_merge(&breakdown.communication);
    return breakdown;
}

struct breakdown breakdown_of_device(const struct rank *rank)
{
    return make(rank, USE_COMPUTE, USE_COUNT - 1, false);
}

struct breakdown breakdown_of_collectives(const struct rank *rank)
{
    struct breakdown breakdown = make(rank, USE_COLLECTIVE, USE_COLLECTIVE_WAIT, true);
    struct intervals computing = {0};
    /* Busy time that rests on kernels is the device's compute already. */
    for (size_t i = 0; i < rank->steps.count && rank->busy_from != BUSY_KERNELS; i++) {
        VECTOR_APPEND(&computing, rank->steps.at[i].busy.at, rank->steps.at[i].busy.count);
    }
    intervals_merge(&computing);
    intervals_remove(&computing, &rank->exposed);
    intervals_remove(&breakdown.uses[USE_COLLECTIVE], &computing);
    intervals_remove(&breakdown.uses[USE_COLLECTIVE_WAIT], &computing);
    VECTOR_FREE(&computing);
    return breakdown;
}

void breakdown_free(struct breakdown *breakdown)
{
    for (enum use use = 0; use < USE_COUNT; use++) {
        VECTOR_FREE(&breakdown->uses[use]);
    }
    VECTOR_FREE(&breakdown->communication);
}

int64_t parts_total(const struct parts *parts)
{
    int64_t total_ns = 0;
    for (enum part part = 0; part < PART_COUNT; part++) {
        total_ns = quantity_add(total_ns, parts->ns[part]);
    }
    return total_ns;
}

void parts_add(struct parts *sum, const struct parts *added)
{
    for (enum part part = 0; part < PART_COUNT; part++) {
        sum->ns[part] = quantity_add(sum->ns[part], added->ns[part]);
    }
}

/* The time of one part that lies both in a set and in a range. */
static int64_t part_inside(const struct account *account, enum part part,
                           const struct intervals *set, struct interval within)
{
    struct parts parts = {0};
    for (size_t i = intervals_find(set, within.start_ns);
         i < set->count && set->at[i].start_ns < within.end_ns; i++) {
        account_sum(account, interval_clip(set->at[i], within), parts.ns);
    }
    return parts.ns[part];
}

struct parts breakdown_parts(const struct rank_account *account, struct interval within)
{
    const struct account *stored = &account->rank->account;
    struct parts parts = {0};
    account_sum(stored, within, parts.ns);
    const int64_t moving_ns = part_inside(stored, PART_TRANSFER, &account->moving, within);
    const int64_t bubble_ns = part_inside(stored, PART_UNKNOWN, &account->windows, within);
    parts.ns[PART_WAIT] += parts.ns[PART_TRANSFER] - moving_ns + bubble_ns;
    parts.ns[PART_TRANSFER] = moving_ns;
    parts.ns[PART_UNKNOWN] -= bubble_ns;
    return parts;
}

/* A send or receive that stays open and has no partner shows only that the host waited for it. */
static struct intervals find_moving(const struct rank *rank)
{
    struct intervals moving = {0};
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        if (call->kind == CALL_COLLECTIVE ||
            (call->kind != CALL_WAIT && (call->matched || !call->open_ended))) {
            intervals_add(&moving, breakdown_transfer_of(call));
        }
    }
    intervals_merge(&moving);
    return moving;
}

static void choose_steps(struct rank_account *account, const struct scope *scope,
                         struct interval range)
{
    const struct rank *rank = account->rank;
    int64_t reached_ns = INT64_MIN;
    for (size_t i = 0; i < rank->steps.count; i++) {
        const struct rank_step *step = &rank->steps.at[i];
        struct interval time =
            rank->account.basis == ACCOUNT_OF_KERNELS ? step->device_extent : step->extent;
        if (!scope_has_step(scope, step->number) || interval_length(time) == 0) {
            continue;
        }
        struct step_account *last = account->steps.count > 0 ? &VECTOR_LAST(&account->steps) : NULL;
        if (last != NULL) {
            time.start_ns = quantity_max(time.start_ns, last->time.start_ns);
            const bool follows = last->number == step->number - 1;
            last->time.end_ns = follows ? time.start_ns : quantity_min(reached_ns, time.start_ns);
        }
        time.end_ns = reached_ns = quantity_max(reached_ns, time.end_ns);
        VECTOR_PUSH(&account->steps, (struct step_account){step->number, time, {{0}}});
    }
    size_t kept = 0;
    for (size_t i = 0; i < account->steps.count; i++) {
        account->steps.at[kept] = account->steps.at[i];
        account->steps.at[kept].time = interval_clip(account->steps.at[i].time, range);
        kept += interval_length(account->steps.at[kept].time) > 0;
    }
    account->steps.count = kept;
}

struct rank_account breakdown_account(const struct job *job, const struct rank *rank,
                                      const struct scope *scope, const struct intervals *windows)
{
    struct rank_account account = {rank, .moving = find_moving(rank)};
    if (job_has_pipeline(job) && rank->account.basis == ACCOUNT_OF_BUSY_TIME) {
        for (size_t i = 0; i < windows->count; i++) {
            intervals_add(&account.windows, job_stored_interval(job, rank, windows->at[i]));
        }
        intervals_remove(&account.windows, &rank->unrecorded);
    }
    choose_steps(&account, scope, job_stored_interval(job, rank, scope->range));
    for (size_t i = 0; i < account.steps.count; i++) {
        account.steps.at[i].parts = breakdown_parts(&account, account.steps.at[i].time);
    }
    return account;
}

void breakdown_free_account(struct rank_account *account)
{
    VECTOR_FREE(&account->steps);
    VECTOR_FREE(&account->moving);
    VECTOR_FREE(&account->windows);
}
