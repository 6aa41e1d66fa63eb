#include "analysis/replay/collectives.h"

#include "analysis/replay/durations.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "sim/engine.h"

/* What happens at an instant of a rank's time. Of those at one instant, the earlier here goes
 * first. */
enum rank_event_kind {
    HIDDEN_END, /* a collective ends while the rank works */
    RELEASE,    /* it ends a stretch in which the rank was blocked */
    STEP_START,
    ARRIVAL,
    LAST_END,
};

struct rank_event {
    int64_t time_ns; /* stored */
    enum rank_event_kind kind;
    uint32_t collective; /* its task */
    int64_t value;       /* the transfer's time until then, or the step's number */
};

struct rank_events {
    VECTOR_FIELDS(struct rank_event);
};

/* A rank's time between two events. */
struct stretch {
    int64_t step;
    int64_t own_ns;
    int64_t fixed_ns; /* blocked in calls that have no partner to wait for */
};

/* The first workers are the ranks. Each collective is a task of no length on a worker of its own,
 * which waits for all arrivals. */
struct model {
    const struct job *job;
    const struct scope *scope;
    struct task_graph graph;
    struct map collectives;           /* their tasks, which come first, by last member's call */
    VECTOR(struct stretch) stretches; /* by task, after the collectives */
    VECTOR(int64_t) last_arrivals_ns; /* by collective; job time, as are the next two */
    struct interval measured;
    struct intervals skipped; /* steps that were not recorded; the replay closes those gaps */
    int64_t *waited_ns;       /* by rank */
};

static bool is_replayed(const struct model *model, const struct call *call)
{
    return call->kind == CALL_COLLECTIVE && call->matched &&
           scope_has_step(model->scope, call->step);
}

static uint32_t task_of(struct model *model, const struct call *call)
{
    return (uint32_t)map_number(
        &model->collectives, map_key((uint32_t)call->partner.rank, (uint32_t)call->partner.call));
}

static int compare_events(const void *left, const void *right)
{
    const struct rank_event *a = left;
    const struct rank_event *b = right;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->kind, b->kind);
}

/* A call releases its rank where the rank was last blocked during its transfer. */
static struct rank_events list_events(struct model *model, const struct rank *rank,
                                      const struct intervals *blocked, struct intervals *replayed)
{
    struct rank_events events = {0};
    struct interval extent = INTERVAL_NOTHING;
    for (size_t i = 0; i < rank->steps.count; i++) {
        const struct rank_step *step = &rank->steps.at[i];
        if (scope_has_step(model->scope, step->number) && interval_length(step->extent) > 0) {
            VECTOR_PUSH(&events,
                        (struct rank_event){step->extent.start_ns, STEP_START, 0, step->number});
            extent = interval_cover(extent, step->extent);
        }
    }
    for (size_t i = 0; i < rank->calls.count && events.count > 0; i++) {
        const struct call *call = &rank->calls.at[i];
        if (!is_replayed(model, call)) {
            continue;
        }
        /* However the clocks disagree, the last member came before the call ended. */
        const int64_t waited_ns = model->last_arrivals_ns.at[task_of(model, call)] -
                                  job_time(model->job, rank, call->start_ns);
        const struct interval transfer = {quantity_min(call->start_ns + waited_ns, call->end_ns),
                                          call->end_ns};
        const struct interval held = intervals_extent(
            blocked,
            (struct interval){quantity_max(transfer.start_ns - 1, call->start_ns), call->end_ns});
        const bool blocks = interval_length(held) > 0;
        const int64_t end_ns = blocks ? held.end_ns : call->end_ns;
        VECTOR_PUSH(&events, (struct rank_event){call->start_ns, ARRIVAL, task_of(model, call), 0});
        if (end_ns > call->start_ns) {
            VECTOR_PUSH(&events,
                        (struct rank_event){end_ns, blocks ? RELEASE : HIDDEN_END,
                                            task_of(model, call), end_ns - transfer.start_ns});
        }
        intervals_add(replayed, (struct interval){call->start_ns, call->end_ns});
        extent = interval_cover(extent, (struct interval){call->start_ns, call->end_ns});
    }
    if (events.count > 0) {
        VECTOR_PUSH(&events, (struct rank_event){extent.end_ns, LAST_END, 0, 0});
    }
    intervals_merge(replayed);
    VECTOR_SORT(&events, compare_events);
    return events;
}

static int64_t replay_time(const struct model *model, int64_t time_ns)
{
    return time_ns - intervals_total(&model->skipped, (struct interval){0, time_ns});
}

/* A task follows each event. Nothing says where the result of a hidden collective is first needed,
 * so it is taken to be where the rank next waits anyway. */
static void add_rank(struct model *model, size_t rank_index)
{
    struct task_graph *graph = &model->graph;
    const struct rank *rank = model->job->ranks.at[rank_index];
    struct intervals blocked = account_times_of(&rank->account, PART_TRANSFER);
    struct intervals replayed = {0};
    struct rank_events events = list_events(model, rank, &blocked, &replayed);
    struct intervals fixed = intervals_subtract(&blocked, &replayed);
    size_t unawaited = 0;
    int64_t step = UNKNOWN;
    for (size_t i = 0; i < events.count && step == UNKNOWN; i++) {
        step = events.at[i].kind == STEP_START ? events.at[i].value : UNKNOWN;
    }
    for (size_t i = 0; i < events.count; i++) {
        const struct rank_event *event = &events.at[i];
        const uint32_t task = (uint32_t)graph->tasks.count;
        const struct task_edge reached = {
            i > 0 ? task - 1 : 0, task,
            i > 0 ? 0 : replay_time(model, job_time(model->job, rank, event->time_ns))};
        if (i == 0) {
            VECTOR_PUSH(&graph->edges, reached);
        }
        if (event->kind == ARRIVAL) {
            VECTOR_PUSH(&graph->edges,
                        (struct task_edge){reached.from, event->collective, reached.latency_ns});
        }
        for (; (event->kind == RELEASE || event->kind == LAST_END) && unawaited <= i; unawaited++) {
            const struct rank_event *end = &events.at[unawaited];
            if (end->kind == RELEASE || end->kind == HIDDEN_END) {
                VECTOR_PUSH(&graph->edges, (struct task_edge){end->collective, task, end->value});
            }
        }
        const struct interval time = {event->time_ns, event[i + 1 < events.count].time_ns};
        const int64_t blocked_ns = intervals_total(&blocked, time);
        const struct interval in_job = job_interval(model->job, rank, time);
        const int64_t own_ns =
            interval_length(time) - blocked_ns - intervals_total(&model->skipped, in_job);
        step = event->kind == STEP_START ? event->value : step;
        VECTOR_PUSH(&graph->tasks, (struct task){.worker = (uint32_t)rank_index});
        VECTOR_PUSH(&model->stretches,
                    (struct stretch){step, own_ns, intervals_total(&fixed, time)});
        model->waited_ns[rank_index] += blocked_ns;
        model->measured = interval_cover(model->measured, in_job);
    }
    VECTOR_FREE(&events);
    VECTOR_FREE(&fixed);
    VECTOR_FREE(&replayed);
    VECTOR_FREE(&blocked);
}

/* The first task stands for the job's origin, from which each rank's start is counted. */
static void build(struct model *model)
{
    const struct job *job = model->job;
    map_number(&model->collectives, UINT64_MAX);
    VECTOR_PUSH(&model->last_arrivals_ns, 0);
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        VECTOR_PUSH(&model->graph.workers, (struct worker){.rank = rank->place.rank});
        for (size_t j = 0; j < rank->calls.count; j++) {
            const struct call *call = &rank->calls.at[j];
            if (!is_replayed(model, call)) {
                continue;
            }
            const uint32_t task = task_of(model, call);
            if (task == model->last_arrivals_ns.count) {
                VECTOR_PUSH(&model->last_arrivals_ns, INT64_MIN);
            }
            int64_t *last_ns = &model->last_arrivals_ns.at[task];
            *last_ns = quantity_max(*last_ns, job_time(job, rank, call->start_ns));
        }
    }
    for (size_t i = 0; i < model->collectives.count; i++) {
        VECTOR_PUSH(&model->graph.tasks,
                    (struct task){.worker = (uint32_t)model->graph.workers.count});
        VECTOR_PUSH(&model->graph.workers, (struct worker){.rank = UNKNOWN});
    }
    for (size_t i = 0; i < job->ranks.count; i++) {
        add_rank(model, i);
    }
}

/* Returns the time from the first rank's start to the last one's end. */
static int64_t run(struct model *model, struct engine *engine, const struct changes *changes)
{
    for (size_t i = 0; i < model->stretches.count; i++) {
        const struct stretch *stretch = &model->stretches.at[i];
        struct task *task = &model->graph.tasks.at[model->collectives.count + i];
        double own_ns = (double)stretch->own_ns;
        for (size_t j = 0; j < changes->scales.count; j++) {
            const struct scale *scale = &changes->scales.at[j];
            own_ns *=
                scale->number == model->graph.workers.at[task->worker].rank ? scale->factor : 1;
        }
        task->duration_ns = duration_round(own_ns) + stretch->fixed_ns;
    }
    return engine_run(engine, &model->graph, 0) - model->measured.start_ns;
}

static void record(const struct model *model, const int64_t *start_ns,
                   struct replay_result *prediction, struct answer *answer)
{
    static const struct column columns[] = {
        {"rank", "rank", COLUMN_NUMBER, SHOWN_ALWAYS},
        {"measured_blocked_ns", "blocked in a step", COLUMN_TIME, SHOWN_ALWAYS},
        {"predicted_blocked_ns", "predicted", COLUMN_TIME, SHOWN_ALWAYS},
    };
    const struct job *job = model->job;
    int64_t *blocked_ns = memory_alloc(job->ranks.count, sizeof *blocked_ns);
    prediction->job = prediction_new(job);
    for (size_t i = 0; i < model->stretches.count; i++) {
        const size_t index = model->collectives.count + i;
        const struct task *task = &model->graph.tasks.at[index];
        const bool follows = task[-1].worker == task->worker;
        const struct stretch *stretch = &model->stretches.at[i];
        blocked_ns[task->worker] +=
            stretch->fixed_ns +
            (follows ? start_ns[index] - start_ns[index - 1] - task[-1].duration_ns : 0);
        if (task->duration_ns > stretch->fixed_ns) {
            const struct interval time = {start_ns[index],
                                          start_ns[index] + task->duration_ns - stretch->fixed_ns};
            prediction_add_work(prediction->job->ranks.at[task->worker], &WORK_UNKNOWN,
                                stretch->step, time, time);
        }
    }
    job_finish(prediction->job);
    prediction->steps = quantity_max((int64_t)prediction->job->steps.count, 1);
    struct table *table = answer_add_table(answer, "ranks", NULL, columns, COUNT_OF(columns));
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct cell cells[] = {cell_integer(job->ranks.at[i]->place.rank),
                                     cell_integer(model->waited_ns[i] / prediction->steps),
                                     cell_integer(blocked_ns[i] / prediction->steps)};
        table_add_row(table, cells, &(struct row_target){(int32_t)i, INTERVAL_NOTHING, NULL});
    }
    free(blocked_ns);
}

bool collectives_predict(const struct job *job, const struct scope *scope,
                         const struct changes *changes, struct replay_result *prediction,
                         struct answer *answer, struct error *error)
{
    struct model model = {.job = job, .scope = scope, .measured = INTERVAL_NOTHING};
    model.waited_ns = memory_alloc(job->ranks.count, sizeof *model.waited_ns);
    model.skipped = measure_skipped_steps(job, scope);
    build(&model);
    struct engine engine = {0};
    bool done = model.collectives.count > 1 && interval_length(model.measured) > 0
                    ? engine_plan(&engine, &model.graph, error) ||
                          error_set(error,
                                    "%s: its collectives cannot be replayed: the ranks do not "
                                    "agree on their order, or there are too many",
                                    job->title)
                    : error_set(error,
                                "%s: no pipeline was recognised, and no collective was matched "
                                "between ranks, so there is nothing to replay",
                                job->title);
    if (done) {
        prediction->measured_ns =
            replay_time(&model, model.measured.end_ns) - model.measured.start_ns;
        prediction->replayed_ns = run(&model, &engine, &(struct changes){0});
        prediction->predicted_ns = run(&model, &engine, changes);
        done = prediction->predicted_ns < TIME_LIMIT_NS / 2 ||
               error_set(error, "the prediction would run for decades");
    }
    if (done) {
        record(&model, engine.start_ns, prediction, answer);
        problems_note(&answer->problems, "assumed: everything that a scaled rank does between its "
                                         "waits is scaled, and transfers keep their times");
    }
    engine_free(&engine);
    graph_free(&model.graph);
    map_free(&model.collectives);
    VECTOR_FREE(&model.stretches);
    VECTOR_FREE(&model.last_arrivals_ns);
    VECTOR_FREE(&model.skipped);
    free(model.waited_ns);
    return done;
}
