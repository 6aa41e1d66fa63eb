#include "recognise/match/transfer_ends.h"

#include "base/quantity.h"
#include "recognise/layout/process_groups.h"

/* A parcel that one of the rank's items must send or receive. */
struct errand {
    size_t item;
    size_t other; /* index of the rank at the other end, or SIZE_MAX */
    struct parcel parcel;
};

/* A call that names neither peer nor cargo. */
struct bare_call {
    const struct call *call;
    const struct call *shapes; /* the batch that announced it, or NULL */
};

struct finder {
    const struct pipelines *pipelines;
    bool peers_are_stages; /* what peer numbers mean on calls that name no group */
    bool shapes_go_first;  /* a batch that carries the shapes precedes each that carries data */
    struct transfer_ends ends;
    size_t index; /* of the rank at hand */
    const struct rank *rank;
    VECTOR(struct errand) errands;
    VECTOR(struct bare_call) bare;
};

static bool is_single(const struct call *call)
{
    return call->kind == CALL_SEND || call->kind == CALL_RECEIVE;
}

/* A peer is a rank within the group, and the group is either the pipeline or the whole job. */
static bool peers_are_stages(const struct job *job)
{
    if (job->pp_size == 1 || job->pp_size == job->world_size) {
        return false;
    }
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        for (size_t j = 0; j < rank->calls.count; j++) {
            const struct call *call = &rank->calls.at[j];
            if (is_single(call) && call->peer != UNKNOWN &&
                process_groups_of_call(rank, call) == NULL &&
                (call->peer == rank->place.pp_rank ||
                 (job->pp_size != UNKNOWN && call->peer >= job->pp_size))) {
                return false;
            }
        }
    }
    return true;
}

static void add_end(struct finder *finder, const struct call *call, size_t other,
                    struct transfer_end end)
{
    if (other != SIZE_MAX && other != finder->index) {
        end.from = (int32_t)(end.sends ? finder->index : other);
        end.to = (int32_t)(end.sends ? other : finder->index);
        end.call = (int32_t)(call - finder->rank->calls.at);
        VECTOR_PUSH(&finder->ends, end);
    }
}

static size_t errand_parcels(const struct finder *finder, const struct work *work, bool sends,
                             struct parcel parcels[static 2])
{
    return sends ? pipelines_outputs(finder->pipelines, work, parcels)
                 : pipelines_inputs(finder->pipelines, work, parcels);
}

/* The next rank in a parcel's direction, or the one before. Interleaving makes the ranks a ring. */
static size_t neighbour(const struct finder *finder, enum work_kind direction, bool sends)
{
    const int32_t size = finder->pipelines->job->pp_size;
    int32_t pp_rank = finder->rank->place.pp_rank;
    if (pp_rank == UNKNOWN) {
        return SIZE_MAX;
    }
    pp_rank += (direction == WORK_FORWARD) == sends ? 1 : -1;
    if (finder->rank->chunks > 1 && size > 0) {
        pp_rank = (pp_rank + size) % size;
    }
    return pipelines_member(finder->pipelines, finder->index, pp_rank);
}

static bool is_bare(const struct call *call)
{
    return call->kind == CALL_BATCH ||
           (is_single(call) && call->peer == UNKNOWN && call->carries.kind == WORK_NONE);
}

static int64_t middle_of(const struct work_item *item)
{
    return item->start_ns + (item->end_ns - item->start_ns) / 2;
}

/* Where sequences vary in length, Megatron makes every exchange twice, the shapes first. Then all
 * of a job's bare calls come in twos between its items, which those of an end stage otherwise never
 * do. */
static bool shapes_go_first(const struct job *job)
{
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        const struct call *first = NULL;
        size_t item = 0;
        for (size_t j = 0; j < rank->calls.count; j++) {
            const struct call *call = &rank->calls.at[j];
            if (!is_bare(call)) {
                continue;
            }
            const size_t before = item;
            while (item < rank->items.count && middle_of(&rank->items.at[item]) < call->end_ns) {
                item++;
            }
            if (first != NULL &&
                (item != before || call->kind != first->kind || call->start_ns < first->end_ns)) {
                return false;
            }
            first = first == NULL ? call : NULL;
        }
        if (first != NULL) {
            return false;
        }
    }
    return true;
}

static void add_named_call(struct finder *finder, const struct call *call)
{
    const struct job *job = finder->pipelines->job;
    const struct process_group *group = process_groups_of_call(finder->rank, call);
    const bool sends = call->kind == CALL_SEND;
    struct parcel parcels[2] = {{WORK_NONE, UNKNOWN, UNKNOWN}};
    const bool staged = errand_parcels(finder, &call->carries, sends, parcels) > 0;
    if (!staged && call->carries.kind != WORK_NONE) {
        parcels[0].direction = call->carries.kind == WORK_FORWARD ? WORK_FORWARD : WORK_BACKWARD;
    }
    size_t other = SIZE_MAX;
    if (group != NULL && call->peer >= 0 && (size_t)call->peer < group->members.count) {
        other = job_find_rank(job, group->members.at[call->peer]);
    } else if (staged) {
        other = pipelines_other_end(finder->pipelines, finder->index, &parcels[0], sends);
    } else if (call->peer != UNKNOWN) {
        other = finder->peers_are_stages && group == NULL
                    ? pipelines_member(finder->pipelines, finder->index, call->peer)
                    : job_find_rank(job, call->peer);
    } else {
        other = neighbour(finder, parcels[0].direction, sends);
    }
    add_end(finder, call, other,
            (struct transfer_end){.sends = sends, .step = call->step, .parcel = parcels[0]});
}

static void list_errands(struct finder *finder, bool sends)
{
    finder->errands.count = 0;
    for (size_t i = 0; i < finder->rank->items.count; i++) {
        struct parcel parcels[2];
        const size_t count =
            errand_parcels(finder, &finder->rank->items.at[i].work, sends, parcels);
        for (size_t j = 0; j < count; j++) {
            const size_t other =
                pipelines_other_end(finder->pipelines, finder->index, &parcels[j], sends);
            if (other != finder->index) {
                VECTOR_PUSH(&finder->errands, (struct errand){i, other, parcels[j]});
            }
        }
    }
}

static void run_errand(struct finder *finder, const struct errand *errand, struct bare_call bare,
                       bool sends, bool by_time)
{
    const struct transfer_end end = {.sends = sends,
                                     .doubtful = by_time && finder->rank->chunks > 1,
                                     .step = finder->rank->items.at[errand->item].step,
                                     .parcel = errand->parcel};
    if (bare.shapes != NULL) {
        add_end(finder, bare.shapes, errand->other, end);
    }
    add_end(finder, bare.call, errand->other, end);
}

/* How many items on from its own a parcel's call may lie. Interleaved schedules run a forward and a
 * backward between two batches. */
static size_t reach_of(const struct rank *rank)
{
    return rank->chunks > 1 ? 2 : 1;
}

/* An output leaves with the first call after its item. */
static void place_outputs(struct finder *finder)
{
    const struct rank *rank = finder->rank;
    size_t next = 0;
    for (size_t i = 0; i < finder->errands.count; i++) {
        const struct errand *errand = &finder->errands.at[i];
        const struct work_item *item = &rank->items.at[errand->item];
        while (next < finder->bare.count &&
               finder->bare.at[next].call->start_ns < item->end_ns - pipelines_slack(item)) {
            next++;
        }
        const size_t limit = errand->item + reach_of(rank);
        const struct call *call = next < finder->bare.count ? finder->bare.at[next].call : NULL;
        if (call != NULL && call->step == item->step &&
            (limit >= rank->items.count || call->start_ns < middle_of(&rank->items.at[limit]))) {
            run_errand(finder, errand, finder->bare.at[next], true, true);
            next += call->kind != CALL_BATCH;
        }
    }
}

/* An input comes with the last call before its item. */
static void place_inputs(struct finder *finder)
{
    const struct rank *rank = finder->rank;
    size_t end = finder->bare.count;
    for (size_t i = finder->errands.count; i-- > 0;) {
        const struct errand *errand = &finder->errands.at[i];
        const struct work_item *item = &rank->items.at[errand->item];
        while (end > 0 && finder->bare.at[end - 1].call->end_ns >
                              pipelines_inputs_due(item) + pipelines_slack(item)) {
            end--;
        }
        const struct call *call = end > 0 ? finder->bare.at[end - 1].call : NULL;
        if (call != NULL &&
            (errand->item < reach_of(rank) || call->end_ns > middle_of(item - reach_of(rank)))) {
            run_errand(finder, errand, finder->bare.at[end - 1], false, true);
            end -= call->kind != CALL_BATCH;
        }
    }
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const struct bare_call *)a)->call->start_ns,
                   ((const struct bare_call *)b)->call->start_ns);
}

static void add_bare_calls(struct finder *finder, bool sends)
{
    bool batched = false;
    const struct call *shapes = NULL;
    finder->bare.count = 0;
    for (size_t i = 0; i < finder->rank->calls.count; i++) {
        const struct call *call = &finder->rank->calls.at[i];
        if (!is_bare(call) || call->kind == (sends ? CALL_RECEIVE : CALL_SEND)) {
            continue;
        }
        if (finder->shapes_go_first && shapes == NULL) {
            shapes = call;
        } else {
            VECTOR_PUSH(&finder->bare, (struct bare_call){call, shapes});
            shapes = NULL;
            batched |= call->kind == CALL_BATCH;
        }
    }
    if (finder->bare.count == 0) {
        return;
    }
    list_errands(finder, sends);
    /* One call for each parcel: order pairs them, however early a receive was posted. */
    if (!batched && finder->bare.count == finder->errands.count) {
        for (size_t i = 0; i < finder->errands.count; i++) {
            run_errand(finder, &finder->errands.at[i], finder->bare.at[i], sends, false);
        }
        return;
    }
    VECTOR_SORT(&finder->bare, compare_starts);
    if (sends) {
        place_outputs(finder);
    } else {
        place_inputs(finder);
    }
}

struct transfer_ends transfer_ends_find(const struct pipelines *pipelines)
{
    const struct job *job = pipelines->job;
    struct finder finder = {.pipelines = pipelines,
                            .peers_are_stages = peers_are_stages(job),
                            .shapes_go_first = shapes_go_first(job)};
    for (finder.index = 0; finder.index < job->ranks.count; finder.index++) {
        finder.rank = job->ranks.at[finder.index];
        for (size_t i = 0; i < finder.rank->calls.count; i++) {
            const struct call *call = &finder.rank->calls.at[i];
            if (is_single(call) && !is_bare(call)) {
                add_named_call(&finder, call);
            }
        }
        add_bare_calls(&finder, true);
        add_bare_calls(&finder, false);
    }
    VECTOR_FREE(&finder.errands);
    VECTOR_FREE(&finder.bare);
    return finder.ends;
}
