#include "analysis/replay/flow.h"

#include "analysis/replay/replay.h"
#include "base/quantity.h"
#include "sim/pipeline.h"

#include <inttypes.h>
#include <stdio.h>

#define NOWHERE INT64_C(-1)

static const struct work_item *item_at(const struct job *job, struct item_ref item)
{
    return &job->ranks.at[item.rank]->items.at[item.item];
}

static int64_t end_of(const struct job *job, struct item_ref item)
{
    return job_time(job, job->ranks.at[item.rank], item_at(job, item)->end_ns);
}

/* Walks over one step's items on the ranks of a chain. */
struct tour {
    const struct job *job;
    int64_t step;
    struct chain chain;
    size_t link;
    struct item_walk walk;
    struct item_ref item;
};

static struct tour begin_tour(const struct job *job, struct item_ref from)
{
    struct tour tour = {job, item_at(job, from)->step, chain_through(job, (size_t)from.rank), 0,
                        .item = ITEM_NONE};
    tour.walk = chain_walk(job->ranks.at[tour.chain.at[0]], tour.step);
    return tour;
}

/* NULL at the end, which also frees the tour. */
static const struct work_item *next_of_tour(struct tour *tour)
{
    const struct work_item *item = NULL;
    while ((item = chain_next_item(&tour->walk)) == NULL) {
        if (++tour->link == tour->chain.count) {
            VECTOR_FREE(&tour->chain);
            return NULL;
        }
        tour->walk = chain_walk(tour->job->ranks.at[tour->chain.at[tour->link]], tour->step);
    }
    tour->item =
        (struct item_ref){tour->chain.at[tour->link], (int32_t)(item - tour->walk.rank->items.at)};
    return item;
}

/* How far along its way a microbatch is in this work. A weight gradient follows its backward. */
static int64_t distance_of(const struct work *work, int32_t microbatch)
{
    const struct pieces parts = pipeline_parts(work);
    for (size_t i = 0; i < parts.count && chain_has_numbers(work); i++) {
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
    const struct work *origin = &item_at(job, from)->work;
    microbatch = microbatch != UNKNOWN ? microbatch : origin->microbatch;
    const int64_t here = distance_of(origin, microbatch);
    struct item_ref nearest = ITEM_NONE;
    if (here == NOWHERE) {
        return nearest;
    }
    int64_t least = INT64_MAX;
    struct tour tour = begin_tour(job, from);
    for (const struct work_item *item = NULL; (item = next_of_tour(&tour)) != NULL;) {
        const int64_t there = distance_of(&item->work, microbatch);
        const int64_t stride = direction == FLOW_ON ? there - here : here - there;
        const bool side_branch = item->work.kind == WORK_WEIGHT_GRAD && item->work.stage > 0;
        if (there != NOWHERE && !side_branch && stride > 0 && stride < least) {
            least = stride;
            nearest = tour.item;
        }
    }
    return nearest;
}

#define TELL(cause, ...) ((void)snprintf((cause)->text, sizeof(cause)->text, __VA_ARGS__))

/* The input from another rank that ended last, and in `*input` which piece of its work that is. */
static struct item_ref find_last_input(const struct job *job, struct item_ref waiting,
                                       struct work *input)
{
    /* A weight gradient needs the same gradient as its other half, which may have no item. */
    struct work work = item_at(job, waiting)->work;
    work.kind = work.kind == WORK_WEIGHT_GRAD ? WORK_BACKWARD : work.kind;
    const struct pieces inputs = pipeline_inputs(&work, INT32_MAX);
    struct item_ref last = ITEM_NONE;
    struct tour tour = begin_tour(job, waiting);
    for (const struct work_item *item = NULL; (item = next_of_tour(&tour)) != NULL;) {
        for (size_t i = 0; i < inputs.count && tour.item.rank != waiting.rank; i++) {
            if (pipeline_makes(&item->work, &inputs.at[i]) &&
                (last.rank == UNKNOWN || end_of(job, tour.item) > end_of(job, last))) {
                last = tour.item;
                *input = inputs.at[i];
            }
        }
    }
    return last;
}

static void explain_wait(const struct job *job, struct bubble_cause *cause)
{
    const struct item_ref waiting = cause->waiting;
    const struct work_item *item = item_at(job, waiting);
    const struct work_label label = work_label(&item->work);
    if (!chain_has_numbers(&item->work)) {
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
    int64_t last_ns = INT64_MIN;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        struct item_walk walk = chain_walk(rank, step);
        for (const struct work_item *item = NULL; (item = chain_next_item(&walk)) != NULL;) {
            if (job_time(job, rank, item->end_ns) >= last_ns) {
                last_ns = job_time(job, rank, item->end_ns);
                cause->awaited = (struct item_ref){(int32_t)i, (int32_t)(item - rank->items.at)};
            }
        }
    }
    if (cause->awaited.rank != UNKNOWN) {
        TELL(cause, "its work in step %" PRId64 " is done; the step ends with %s on rank %d", step,
             work_label(&item_at(job, cause->awaited)->work).text,
             job->ranks.at[cause->awaited.rank]->place.rank);
    }
}

struct bubble_cause flow_bubble_cause(const struct job *job, size_t rank_index, int64_t time_ns)
{
    const struct rank *rank = job->ranks.at[rank_index];
    struct bubble_cause cause = {ITEM_NONE, ITEM_NONE, "no pipeline work tells what it waited for"};
    if (!job_has_pipeline(job) || rank->items.count == 0) {
        return cause;
    }
    size_t next = 0;
    while (next < rank->items.count &&
           job_time(job, rank, rank->items.at[next].end_ns) <= time_ns) {
        next++;
    }
    const struct work_item *before = next > 0 ? &rank->items.at[next - 1] : NULL;
    const struct work_item *after = next < rank->items.count ? &rank->items.at[next] : NULL;
    const bool step_is_over = before != NULL && (after == NULL || after->step != before->step);
    if (step_is_over && time_ns < measure_step_window(job, before->step).end_ns) {
        explain_drain(job, before->step, &cause);
    } else if (after != NULL && time_ns >= measure_step_window(job, after->step).start_ns) {
        cause.waiting = (struct item_ref){(int32_t)rank_index, (int32_t)next};
        explain_wait(job, &cause);
    } else {
        TELL(&cause, "between windows: the optimizer, the gradient exchange or data, not bubble");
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
