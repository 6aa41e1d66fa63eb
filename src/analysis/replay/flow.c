#include "analysis/replay/flow.h"

#include "analysis/measure/breakdown.h"
#include "analysis/replay/replay.h"
#include "base/quantity.h"
#include "sim/pipeline.h"

#include <inttypes.h>
#include <stdio.h>

#define NOWHERE INT64_C(-1)

static int64_t end_of(const struct job *job, struct item_ref item)
{
    return job_time(job, job->ranks.at[item.rank], job_item(job, item)->end_ns);
}

static void add_step_items(struct item_refs *items, const struct job *job, int32_t rank_index,
                           int64_t step)
{
    const struct rank *rank = job->ranks.at[rank_index];
    struct item_walk walk = rank_walk_step(rank, step);
    for (const struct work_item *item = NULL; (item = rank_next_item(&walk)) != NULL;) {
        VECTOR_PUSH(items, (struct item_ref){rank_index, (int32_t)(item - rank->items.at)});
    }
}

/* The items of an item's step, on the ranks of its pipeline. */
static struct item_refs pipeline_items(const struct job *job, struct item_ref from)
{
    struct item_refs items = {0};
    struct rank_indices ranks = replay_pipeline_of(job, (size_t)from.rank);
    for (size_t i = 0; i < ranks.count; i++) {
        add_step_items(&items, job, ranks.at[i], job_item(job, from)->step);
    }
    VECTOR_FREE(&ranks);
    return items;
}

/* How far along its way a microbatch is in this work. A weight gradient follows its backward. */
static int64_t distance_of(const struct work *work, int32_t microbatch)
{
    const struct work_parts parts = pipeline_parts(work);
    for (size_t i = 0; i < parts.count && work_is_numbered(work); i++) {
        const struct work *part = &parts.at[i];
        if (part->microbatch == microbatch) {
            return part->kind == WORK_FORWARD ? part->stage
                                              : 4 * (int64_t)INT32_MAX - 2 * (int64_t)part->stage +
                                                    (part->kind == WORK_WEIGHT_GRAD);
        }
    }
    return NOWHERE;
}

struct item_ref flow_follow(const struct job *job, struct item_ref from, int32_t microbatch,
                            enum flow_direction direction)
{
    const struct work *origin = &job_item(job, from)->work;
    microbatch = microbatch != UNKNOWN ? microbatch : origin->microbatch;
    const int64_t here = distance_of(origin, microbatch);
    struct item_ref nearest = ITEM_NONE;
    if (here == NOWHERE) {
        return nearest;
    }
    int64_t least = INT64_MAX;
    struct item_refs items = pipeline_items(job, from);
    for (size_t at = 0; at < items.count; at++) {
        const struct work_item *item = job_item(job, items.at[at]);
        const int64_t there = distance_of(&item->work, microbatch);
        const int64_t stride = direction == FLOW_ON ? there - here : here - there;
        const bool side_branch = item->work.kind == WORK_WEIGHT_GRAD && item->work.stage > 0;
        if (there != NOWHERE && !side_branch && stride > 0 && stride < least) {
            least = stride;
            nearest = items.at[at];
        }
    }
    VECTOR_FREE(&items);
    return nearest;
}

#define TELL(cause, ...) ((void)snprintf((cause)->text, sizeof(cause)->text, __VA_ARGS__))

/* The input from another rank that ended last, and in `*input` which part of its work that is. */
static struct item_ref find_last_input(const struct job *job, struct item_ref waiting,
                                       struct work *input)
{
    /* A weight gradient needs the same gradient as its other half, which may have no item. */
    struct work work = job_item(job, waiting)->work;
    work.kind = work.kind == WORK_WEIGHT_GRAD ? WORK_BACKWARD : work.kind;
    const struct work_parts inputs = pipeline_inputs(&work, INT32_MAX);
    struct item_ref last = ITEM_NONE;
    struct item_refs items = pipeline_items(job, waiting);
    for (size_t at = 0; at < items.count; at++) {
        const struct work_item *item = job_item(job, items.at[at]);
        for (size_t i = 0; i < inputs.count && items.at[at].rank != waiting.rank; i++) {
            if (pipeline_makes(&item->work, &inputs.at[i]) &&
                (last.rank == UNKNOWN || end_of(job, items.at[at]) > end_of(job, last))) {
                last = items.at[at];
                *input = inputs.at[i];
            }
        }
    }
    VECTOR_FREE(&items);
    return last;
}

static void explain_wait(const struct job *job, struct bubble_cause *cause)
{
    const struct item_ref waiting = cause->waiting;
    const struct work_item *item = job_item(job, waiting);
    const struct work_label label = work_label(&item->work);
    if (!work_is_numbered(&item->work)) {
        TELL(cause, "what %s waited for is not known, since it has no stage and microbatch",
             label.text);
        return;
    }
    struct work input = WORK_UNKNOWN;
    cause->awaited = find_last_input(job, waiting, &input);
    if (cause->awaited.rank == UNKNOWN) {
        TELL(cause, "%s %s", label.text,
             job->complete ? "needs nothing from another stage: the time went to data, the host or "
                             "communication"
                           : "needs nothing from the stages that are loaded");
        return;
    }
    const char *what = input.kind == WORK_FORWARD ? "activations" : "gradient";
    const int32_t maker = job->ranks.at[cause->awaited.rank]->place.rank;
    const int64_t made_ns = end_of(job, cause->awaited);
    const int64_t delay_ns = end_of(job, waiting) - item->busy_ns - made_ns;
    const struct item_ref previous = {waiting.rank, waiting.item - 1};
    if (previous.item >= 0 && made_ns <= end_of(job, previous)) {
        TELL(cause,
             "%s waited for communication or the host: rank %d (stage %d) had made its %s %s "
             "before it started",
             label.text, maker, input.stage, what, quantity_time(delay_ns).text);
    } else if (delay_ns > 0) {
        TELL(cause, "%s waited for its %s from rank %d (stage %d), and %s for the transfer",
             label.text, what, maker, input.stage, quantity_time(delay_ns).text);
    } else {
        TELL(cause, "%s waited for its %s from rank %d (stage %d)", label.text, what, maker,
             input.stage);
    }
}

static void explain_drain(const struct job *job, int64_t step, struct bubble_cause *cause)
{
    struct item_refs items = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        add_step_items(&items, job, (int32_t)i, step);
    }
    for (size_t i = 0; i < items.count; i++) {
        if (i == 0 || end_of(job, items.at[i]) >= end_of(job, cause->awaited)) {
            cause->awaited = items.at[i];
        }
    }
    VECTOR_FREE(&items);
    if (cause->awaited.rank != UNKNOWN) {
        TELL(cause, "its work in step %" PRId64 " is done; the step ends with %s on rank %d", step,
             work_label(&job_item(job, cause->awaited)->work).text,
             job->ranks.at[cause->awaited.rank]->place.rank);
    }
}

static void explain_bubble(const struct job *job, size_t rank_index, int64_t time_ns,
                           struct bubble_cause *cause)
{
    const struct rank *rank = job->ranks.at[rank_index];
    size_t next = 0;
    while (next < rank->items.count &&
           job_time(job, rank, rank->items.at[next].end_ns) <= time_ns) {
        next++;
    }
    const struct work_item *before = next > 0 ? &rank->items.at[next - 1] : NULL;
    const struct work_item *after = next < rank->items.count ? &rank->items.at[next] : NULL;
    const bool step_is_over = before != NULL && (after == NULL || after->step != before->step);
    if (step_is_over && time_ns < measure_step_window(job, before->step).end_ns) {
        explain_drain(job, before->step, cause);
    } else if (after != NULL && time_ns >= measure_step_window(job, after->step).start_ns) {
        cause->waiting = (struct item_ref){(int32_t)rank_index, (int32_t)next};
        explain_wait(job, cause);
    } else {
        TELL(cause, "between windows: the optimizer, the gradient exchange or data, not bubble");
    }
}

static int64_t wait_of(const struct call *call)
{
    return call->matched ? interval_length(breakdown_wait_of(call)) : 0;
}

/* Of the calls that run at a stored time, the one that waited longest; NULL if none runs. A send
 * that was posted and left holds nobody up. */
static const struct call *find_running_call(const struct rank *rank, int64_t time_ns)
{
    const struct call *found = NULL;
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        const bool blocks =
            call->kind != CALL_WAIT && !(call->kind == CALL_SEND && call->open_ended);
        if (blocks && call->start_ns <= time_ns && time_ns < call->end_ns &&
            (found == NULL || wait_of(call) > wait_of(found))) {
            found = call;
        }
    }
    return found;
}

static void explain_call(const struct job *job, const struct rank *rank, const struct call *call,
                         struct bubble_cause *cause)
{
    const char *name = names_text(&rank->names, call->name);
    const struct quantity_text transfer = quantity_time(call->transfer_ns);
    if (!call->matched) {
        TELL(cause, "it is not known whom this %.60s waited for: its partner was not found", name);
    } else if (wait_of(call) <= 0 || job->ranks.at[call->partner.rank] == rank) {
        TELL(cause, "this %.60s waited for no other rank; its transfer took %s", name,
             transfer.text);
    } else {
        cause->target = (struct row_target){call->partner.rank,
                                            job_interval(job, rank, breakdown_wait_of(call)), NULL};
        TELL(cause, "this %.60s waited %s for rank %d%s, and %s for the transfer", name,
             quantity_time(wait_of(call)).text, job->ranks.at[call->partner.rank]->place.rank,
             call->kind == CALL_COLLECTIVE ? ", which came last" : "", transfer.text);
    }
}

struct bubble_cause flow_bubble_cause(const struct job *job, size_t rank_index, int64_t time_ns)
{
    const struct rank *rank = job->ranks.at[rank_index];
    const struct bubble_cause unknown = {ITEM_NONE,
                                         ITEM_NONE,
                                         {UNKNOWN, INTERVAL_NOTHING, NULL},
                                         "no call or pipeline work tells what it waited for"};
    struct bubble_cause cause = unknown;
    if (job_has_pipeline(job) && rank->items.count > 0) {
        explain_bubble(job, rank_index, time_ns, &cause);
    }
    const int64_t stored_ns =
        job_stored_interval(job, rank, (struct interval){time_ns, time_ns}).start_ns;
    const struct call *call = find_running_call(rank, stored_ns);
    /* A bubble's cause is its input, whatever call runs beside it; but a collective inside an item,
     * or after a step's last, waits for its own members. */
    const bool is_gap =
        cause.waiting.rank != UNKNOWN && stored_ns < job_item(job, cause.waiting)->start_ns;
    if (call != NULL &&
        (cause.awaited.rank == UNKNOWN || (call->kind == CALL_COLLECTIVE && !is_gap))) {
        struct bubble_cause of_call = unknown;
        explain_call(job, rank, call, &of_call);
        if (of_call.target.rank_index != UNKNOWN || call->kind == CALL_COLLECTIVE ||
            rank->items.count == 0) {
            return of_call;
        }
    }
    if (cause.awaited.rank != UNKNOWN) {
        const struct work_item *item = job_item(job, cause.awaited);
        const struct interval time = {item->start_ns, item->end_ns};
        cause.target = (struct row_target){
            cause.awaited.rank, job_interval(job, job->ranks.at[cause.awaited.rank], time), NULL};
    }
    return cause;
}

static int compare_items(const void *left, const void *right)
{
    const struct item_ref *a = left;
    const struct item_ref *b = right;
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(a->item, b->item);
}

bool flow_critical_path(const struct job *job, const struct scope *scope, struct item_refs *path,
                        struct error *error)
{
    struct replay replay;
    bool found = replay_open(&replay, job, scope, NULL, error);
    while (found && replay_next(&replay)) {
        struct delay *delays = replay_delays(&replay);
        for (uint32_t task = replay_last_task(&replay); task != TASK_NONE;
             task = delays[task].after) {
            VECTOR_PUSH(path, replay.items.at[task]);
        }
        free(delays);
    }
    found = found && replay_finish(&replay, NULL, error);
    replay_close(&replay);
    VECTOR_SORT(path, compare_items);
    return found;
}
