#include "analysis/replay/replay.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "sim/pipeline.h"

#include <inttypes.h>

/* A step is replayed while at most one of this many items is lost or repeated. */
enum { ITEMS_PER_FAULT = 100 };

struct stage_count {
    const struct job *job;
    _Atomic int32_t most;
};

static void count_stages_of_rank(void *context, size_t index, size_t worker)
{
    (void)worker;
    struct stage_count *count = context;
    const struct rank *rank = count->job->ranks.at[index];
    int32_t stages = 0;
    for (size_t i = 0; i < rank->items.count; i++) {
        stages = (int32_t)quantity_max(stages, pipeline_stages_of(&rank->items.at[i].work));
    }
    int32_t most = count->most;
    while (most < stages && !atomic_compare_exchange_weak(&count->most, &most, stages)) {
    }
}

static int32_t count_stages(const struct job *job)
{
    struct stage_count count = {job, 0};
    job_each_rank(job, count_stages_of_rank, &count);
    return count.most;
}

bool replay_applies(const struct job *job)
{
    return !job->complete || (job_has_pipeline(job) && (job->pp_size > 1 || count_stages(job) > 1));
}

static bool refuse_incomplete(const struct job *job, struct error *error)
{
    struct buffer text = {0};
    job_describe_missing_stages(&text, job);
    error_format(error, "%s: %s, and a replay needs a rank of every stage", job->title, text.bytes);
    buffer_free(&text);
    return false;
}

static int likeness(const struct place *a, const struct place *b)
{
    return 4 * (a->dp_rank == b->dp_rank) + 2 * (a->tp_rank == b->tp_rank) +
           (a->cp_rank == b->cp_rank);
}

struct candidate {
    int32_t pp_rank;
    int32_t rank_index;
    int likeness;
};

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    return a->pp_rank != b->pp_rank ? COMPARE(a->pp_rank, b->pp_rank)
                                    : COMPARE(b->likeness, a->likeness);
}

struct rank_indices replay_pipeline_of(const struct job *job, size_t rank_index)
{
    VECTOR(struct candidate) all = {0};
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct place *place = &job->ranks.at[i]->place;
        const int alike =
            i == rank_index ? INT32_MAX : likeness(place, &job->ranks.at[rank_index]->place);
        VECTOR_PUSH(&all, (struct candidate){place->pp_rank, (int32_t)i, alike});
    }
    VECTOR_SORT(&all, compare_candidates);
    struct rank_indices ranks = {0};
    for (size_t i = 0; i < all.count; i++) {
        if (i == 0 || all.at[i].pp_rank != all.at[i - 1].pp_rank) {
            VECTOR_PUSH(&ranks, all.at[i].rank_index);
        }
    }
    VECTOR_FREE(&all);
    return ranks;
}

/* Ranks that share a whole place, as when nothing tells replicas apart, are paired off in order. */
static void number_pipelines(struct replay *replay)
{
    const struct job *job = replay->job;
    struct map shards = {0};
    struct map places = {0};
    struct map seen = {0};
    struct map pipelines = {0};
    replay->pipelines = memory_alloc(job->ranks.count, sizeof *replay->pipelines);
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct place *place = &job->ranks.at[i]->place;
        const size_t shard =
            map_number(&shards, map_key((uint32_t)place->tp_rank, (uint32_t)place->cp_rank));
        const uint32_t line =
            (uint32_t)map_number(&places, map_key((uint32_t)place->dp_rank, (uint32_t)shard));
        const uint64_t key = map_key(line, (uint32_t)place->pp_rank);
        const size_t earlier = place->pp_rank != UNKNOWN ? map_get(&seen, key) + 1 : 0;
        map_put(&seen, key, earlier);
        replay->pipelines[i] = (uint32_t)map_number(&pipelines, map_key(line, (uint32_t)earlier));
    }
    map_free(&shards);
    map_free(&places);
    map_free(&seen);
    map_free(&pipelines);
}

size_t replay_whole_steps(const struct job *job, const struct scope *scope, struct scope *whole,
                          struct error *error)
{
    size_t count = 0;
    *whole = (struct scope){INT64_MAX, INT64_MIN, INTERVAL_EVERYTHING, WINDOW_WORK};
    for (size_t i = 0; i < job->steps.count; i++) {
        const int64_t number = job->steps.at[i];
        if (scope_has_step(scope, number) &&
            interval_length(interval_clip(measure_step_window(job, number), scope->range)) > 0) {
            whole->first_step = quantity_min(whole->first_step, number);
            whole->last_step = number;
            count++;
        }
    }
    if (count == 0) {
        error_format(error, "%s: no work falls in the chosen part", job->title);
    }
    return count;
}

bool replay_open(struct replay *replay, const struct job *job, const struct scope *scope,
                 const struct progress *progress, struct error *error)
{
    *replay = (struct replay){.job = job, .progress = progress};
    if (!measure_check_scope(job, scope, error)) {
        return false;
    }
    if (!job->complete) {
        return refuse_incomplete(job, error);
    }
    if (!replay_applies(job)) {
        return error_set(error, "%s: no pipeline was recognised, so none can be replayed",
                         job->title);
    }
    replay->step_count = replay_whole_steps(job, scope, &replay->scope, error);
    if (replay->step_count == 0) {
        return false;
    }
    replay->overridden = scope_has_range(scope) || scope->window != WINDOW_WORK;
    replay->stages = count_stages(job);
    number_pipelines(replay);
    for (size_t i = 0; i < job->ranks.count; i++) {
        VECTOR_PUSH(&replay->graph.workers, (struct worker){.rank = job->ranks.at[i]->place.rank});
    }
    return true;
}

static bool add_tasks(struct replay *replay, size_t rank_index, struct error *error)
{
    const struct rank *rank = replay->job->ranks.at[rank_index];
    struct item_walk walk = rank_walk_step(rank, replay->step);
    for (const struct work_item *item = NULL; (item = rank_next_item(&walk)) != NULL;) {
        if (!work_is_numbered(&item->work)) {
            return error_set(error,
                             "the work of rank %d has no %s numbers, so what it waits for is not "
                             "known; label the run's forwards and backwards, or see --rule",
                             rank->place.rank, item->work.stage < 0 ? "stage" : "microbatch");
        }
        VECTOR_PUSH(&replay->graph.tasks, (struct task){.worker = (uint32_t)rank_index,
                                                        .duration_ns = item->busy_ns,
                                                        .work = item->work});
        VECTOR_PUSH(&replay->items,
                    (struct item_ref){(int32_t)rank_index, (int32_t)(item - rank->items.at)});
    }
    return true;
}

static bool take_step(struct replay *replay, struct error *error)
{
    struct task_graph *graph = &replay->graph;
    const size_t rank_count = replay->only != NULL ? replay->only->count : replay->job->ranks.count;
    graph->tasks.count = graph->edges.count = replay->items.count = 0;
    engine_free(&replay->engine);
    for (size_t i = 0; i < rank_count; i++) {
        if (!add_tasks(replay, replay->only != NULL ? (size_t)replay->only->at[i] : i, error)) {
            return false;
        }
    }
    if (graph->tasks.count == 0) {
        return error_set(error, "it holds no forward or backward");
    }
    const size_t faults = pipeline_link(graph, replay->stages, replay->pipelines);
    if (faults > graph->tasks.count / ITEMS_PER_FAULT) {
        return error_set(error, "%s of its %s work items repeat another or lack their input",
                         quantity_count((int64_t)faults).text,
                         quantity_count((int64_t)graph->tasks.count).text);
    }
    if (!engine_plan(&replay->engine, graph, error)) {
        return false;
    }
    replay->faults += faults;
    return true;
}

bool replay_next(struct replay *replay)
{
    const struct job *job = replay->job;
    while (replay->next_step < job->steps.count && !progress_cancelled(replay->progress)) {
        replay->step = job->steps.at[replay->next_step++];
        if (!scope_has_step(&replay->scope, replay->step)) {
            continue;
        }
        replay->window = measure_step_window(job, replay->step);
        if (interval_length(replay->window) == 0) {
            continue;
        }
        struct error error;
        if (take_step(replay, &error)) {
            replay->steps_replayed++;
            return true;
        }
        if (replay->steps_left_out++ == 0) {
            error_format(&replay->obstacle, "step %" PRId64 " cannot be replayed: %s", replay->step,
                         error.message);
        }
    }
    return false;
}

static void note_omissions(const struct replay *replay, struct problems *notes)
{
    if (replay->steps_left_out > 0) {
        problems_note(notes, "%zu step%s left out; %s", replay->steps_left_out,
                      text_plural(replay->steps_left_out), replay->obstacle.message);
    }
    if (replay->faults > 0) {
        problems_note(notes,
                      "%zu of the work items' inputs were not recorded, or were recorded twice; "
                      "the replay does not wait for those that are missing",
                      replay->faults);
    }
    if (replay->overridden) {
        problems_note(notes, "a replay takes whole steps, each over its window of work");
    }
}

bool replay_finish(struct replay *replay, struct problems *notes, struct error *error)
{
    if (progress_cancelled(replay->progress)) {
        return error_set(error, "cancelled");
    }
    if (replay->steps_replayed == 0) {
        return error_set(error, "%s: %s", replay->job->title, replay->obstacle.message);
    }
    if (notes != NULL) {
        note_omissions(replay, notes);
    }
    replay->next_step = replay->steps_replayed = replay->steps_left_out = replay->faults = 0;
    return true;
}

bool replay_steps_overlap(const struct job *job)
{
    struct measure measure = measure_job(job, &SCOPE_EVERYTHING);
    const bool overlap = measure_steps_overlap(&measure);
    measure_free(&measure);
    return overlap;
}

bool replay_is_obstructed(const struct job *job, const struct scope *scope, struct error *cause)
{
    struct replay replay;
    const bool is_whole = replay_open(&replay, job, scope, NULL, cause);
    bool obstructed = is_whole && !replay_next(&replay);
    *cause = replay.obstacle;
    if (is_whole && !obstructed && replay_steps_overlap(job)) {
        error_format(cause, REPLAY_OVERLAP);
        obstructed = true;
    }
    replay_close(&replay);
    return obstructed;
}

void replay_close(struct replay *replay)
{
    engine_free(&replay->engine);
    graph_free(&replay->graph);
    VECTOR_FREE(&replay->items);
    free(replay->pipelines);
    replay->pipelines = NULL;
}

const struct work_item *replay_item(const struct replay *replay, uint32_t task)
{
    return job_item(replay->job, replay->items.at[task]);
}

static int64_t end_of(const struct replay *replay, uint32_t task)
{
    const struct job *job = replay->job;
    return job_time(job, job->ranks.at[replay->items.at[task].rank],
                    replay_item(replay, task)->end_ns);
}

/* An item with a wait inside it counts as having started that much later. */
static int64_t start_of(const struct replay *replay, uint32_t task)
{
    return end_of(replay, task) - replay_item(replay, task)->busy_ns;
}

static void consider(const struct replay *replay, struct delay *delays, uint32_t from, uint32_t to)
{
    const int64_t delay_ns = quantity_add(start_of(replay, to), -end_of(replay, from));
    if (delays[to].after == TASK_NONE || delay_ns < delays[to].delay_ns) {
        delays[to] = (struct delay){from, delay_ns};
    }
}

struct delay *replay_delays(const struct replay *replay)
{
    const struct task_graph *graph = &replay->graph;
    struct delay *delays = memory_alloc(graph->tasks.count, sizeof *delays);
    for (uint32_t i = 0; i < graph->tasks.count; i++) {
        delays[i] =
            (struct delay){TASK_NONE, quantity_add(start_of(replay, i), -replay->window.start_ns)};
        if (i > 0 && graph->tasks.at[i - 1].worker == graph->tasks.at[i].worker) {
            consider(replay, delays, i - 1, i);
        }
    }
    for (size_t i = 0; i < graph->edges.count; i++) {
        consider(replay, delays, graph->edges.at[i].from, graph->edges.at[i].to);
    }
    return delays;
}

uint32_t replay_last_task(const struct replay *replay)
{
    uint32_t last = 0;
    for (uint32_t i = 1; i < replay->graph.tasks.count; i++) {
        last = end_of(replay, i) >= end_of(replay, last) ? i : last;
    }
    return last;
}
