#include "recognise/layout/shape.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "recognise/layout/pipelines.h"

/* A step's landmarks. Any may be NULL. */
struct landmarks {
    const struct work_item *before; /* the item before the first forward, in any step */
    const struct work_item *first_forward;
    const struct work_item *last_warm_up;
    const struct work_item *first_backward;
    bool numbered_once;  /* forwards have rising microbatches, so the rank holds one stage */
    bool lost_beginning; /* its first forwards are not in the trace */
};

static int64_t fullest_step(const struct job *job)
{
    struct map totals = {0};
    int64_t best = 0;
    size_t most = 0;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        for (size_t first = 0, end = 0; first < rank->items.count; first = end) {
            const int64_t step = rank->items.at[first].step;
            end = rank->steps.count == 1 ? rank->items.count : end;
            while (end < rank->items.count && rank->items.at[end].step == step) {
                end++;
            }
            const size_t before = map_get(&totals, (uint64_t)step);
            const size_t total = (before == MAP_ABSENT ? 0 : before) + end - first;
            map_put(&totals, (uint64_t)step, total);
            if (total > most) {
                most = total;
                best = step;
            }
        }
    }
    map_free(&totals);
    return best;
}

static struct landmarks walk_step(const struct rank *rank, int64_t step, struct shape *shape)
{
    struct landmarks marks = {.numbered_once = true};
    int32_t backwards = 0;
    int32_t depth = 0;
    int32_t last_microbatch = UNKNOWN;
    int32_t backwards_at_forward = 0;
    bool alternates = true;
    for (size_t i = 0; i < rank->items.count; i++) {
        const struct work_item *item = &rank->items.at[i];
        const enum work_kind kind = item->step == step ? item->work.kind : WORK_NONE;
        if (work_runs_forward(kind)) {
            if (shape->forwards++ == 0) {
                marks.first_forward = item;
                marks.lost_beginning |= item->work.microbatch > 0 && item->work.stage == UNKNOWN;
                marks.before = i > 0 ? item - 1 : NULL;
            }
            if (backwards == 0) {
                marks.last_warm_up = item;
                depth++;
            }
            alternates &= backwards == 0 || backwards == backwards_at_forward + 1;
            backwards_at_forward = backwards;
            marks.numbered_once &= item->work.microbatch > last_microbatch;
            last_microbatch = item->work.microbatch;
        }
        marks.lost_beginning |= work_runs_backward(kind) && marks.first_forward == NULL;
        if (work_runs_backward(kind) && marks.first_forward != NULL) {
            backwards++;
            marks.first_backward = marks.first_backward == NULL ? item : marks.first_backward;
            shape->turn_ns = marks.first_backward->start_ns - marks.first_forward->end_ns;
            shape->span_ns = item->end_ns - marks.first_forward->start_ns;
        }
    }
    if (alternates && marks.numbered_once && backwards > 0 && backwards == shape->forwards) {
        shape->depth = depth;
    }
    return marks;
}

static bool brings_first_input(const struct call *call, const struct landmarks *marks)
{
    const struct work_item *forward = marks->first_forward;
    /* Where a wait lies inside the item, its input came later than its start. */
    const int64_t waited_ns = forward->end_ns - forward->start_ns - forward->busy_ns;
    const int64_t latest_ns =
        waited_ns > 0 ? forward->end_ns : forward->start_ns + pipelines_slack(forward);
    return call->kind != CALL_SEND && call->end_ns <= latest_ns &&
           (marks->before == NULL || call->end_ns > marks->before->end_ns);
}

/* A batch between forwards may only receive, but the one before the first backward cannot. */
static bool reaches_next_stage(const struct call *call, const struct landmarks *marks)
{
    const struct work_item *backward = marks->first_backward;
    const struct work_item *from =
        call->kind == CALL_SEND ? marks->first_forward : marks->last_warm_up;
    return call->kind != CALL_RECEIVE && call->start_ns >= from->end_ns - pipelines_slack(from) &&
           (backward == NULL || call->start_ns <= backward->start_ns + pipelines_slack(backward));
}

static void read_transfers(const struct rank *rank, const struct landmarks *marks,
                           struct shape *shape)
{
    bool any = false;
    bool batched = false;
    bool upstream = false;
    bool launched_upstream = false;
    bool any_launched = false;
    bool downstream = false;
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        if (call_kind_is_transfer(call->kind)) {
            any = true;
            batched |= call->kind == CALL_BATCH;
            const bool has_launch = call->on_device && call->posted_ns < call->start_ns;
            any_launched |= has_launch;
            if (brings_first_input(call, marks)) {
                upstream = true;
                launched_upstream |= has_launch;
                shape->source = call->peer;
            }
            downstream |= reaches_next_stage(call, marks);
        }
    }
    /* What was launched before the recording began may be left from the step before. */
    const bool may_be_left =
        upstream && marks->before == NULL && any_launched && !launched_upstream;
    if (any && !may_be_left) {
        shape->is_first = upstream ? NO : YES;
    }
    if (any && marks->numbered_once && (marks->first_backward != NULL || !batched)) {
        shape->is_last = downstream ? NO : YES;
    }
}

struct shaping {
    const struct job *job;
    int64_t step;
    struct shape *shapes;
};

static void shape_rank(void *context, size_t index, size_t worker)
{
    (void)worker;
    const struct shaping *shaping = context;
    const struct rank *rank = shaping->job->ranks.at[index];
    struct shape shape = {.depth = UNKNOWN, .source = UNKNOWN};
    const struct landmarks marks = rank->busy_from >= BUSY_INFERRED
                                       ? walk_step(rank, shaping->step, &shape)
                                       : (struct landmarks){0};
    if (marks.first_forward != NULL && marks.last_warm_up != NULL) {
        shape.has_forward = true;
        shape.first_forward =
            (struct interval){marks.first_forward->start_ns, marks.first_forward->end_ns};
        read_transfers(rank, &marks, &shape);
        shape.is_damaged =
            marks.lost_beginning || shape_lost_kernels(rank, rank_find_step(rank, shaping->step));
    }
    shaping->shapes[index] = shape;
}

struct shape *shape_of_ranks(const struct job *job)
{
    struct shape *shapes = memory_alloc(job->ranks.count, sizeof *shapes);
    job_each_rank(job, shape_rank, &(struct shaping){job, fullest_step(job), shapes});
    size_t damaged = 0;
    size_t whole = 0;
    for (size_t i = 0; i < job->ranks.count; i++) {
        damaged += shapes[i].is_damaged;
        whole += shapes[i].has_forward && !shapes[i].is_damaged;
    }
    /* Where most ranks lost something, as at the end of a recording, they are all there is. */
    for (size_t i = 0; i < job->ranks.count; i++) {
        if (shapes[i].is_damaged && damaged <= whole) {
            shapes[i] = (struct shape){
                .has_forward = true, .is_damaged = true, .depth = UNKNOWN, .source = UNKNOWN};
        } else {
            shapes[i].is_damaged = false;
        }
    }
    return shapes;
}

bool shape_lost_kernels(const struct rank *rank, const struct rank_step *step)
{
    return step != NULL && intervals_total(&rank->unrecorded, step->extent) > 0;
}

int32_t shape_stages_left(const struct shape *shape)
{
    if (shape->is_last == YES) {
        return 1;
    }
    return shape->depth < shape->forwards ? shape->depth : UNKNOWN;
}
