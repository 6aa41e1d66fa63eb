#include "analysis/replay/prediction.h"

#include "analysis/replay/reorder.h"
#include "analysis/replay/rescale.h"
#include "base/memory.h"
#include "model/self_time.h"
#include "sim/pipeline.h"

struct job *prediction_new(const struct job *measured)
{
    struct job *job = job_new(measured->title);
    job->nature = JOB_PREDICTED;
    job->synthetic = measured->synthetic;
    job->world_size = measured->world_size;
    job->pp_size = measured->pp_size;
    for (size_t i = 0; i < measured->ranks.count; i++) {
        const struct rank *original = measured->ranks.at[i];
        struct rank *rank = rank_new(NULL);
        rank->place = original->place;
        rank->world_size = original->world_size;
        rank->pp_size = original->pp_size;
        rank->host = names_carry(&rank->names, &original->names, original->host);
        rank->label = names_carry(&rank->names, &original->names, original->label);
        rank->time_base = TIME_FROM_ZERO;
        detail_add_track(rank->detail, TRACK_THREAD, "predicted");
        VECTOR_PUSH(&job->ranks, rank);
    }
    return job;
}

static void add_span(struct detail *detail, const struct work_item *item)
{
    struct facts facts = FACTS_UNKNOWN;
    facts.work = item->work;
    facts.step = item->step;
    const struct span_fields span = {
        .start_ns = item->start_ns,
        .end_ns = item->end_ns,
        .record = RECORD_NONE,
        .name = names_intern_text(&detail->names, span_name_of_work(item->work.kind)),
        .facts = detail_add_facts(detail, &facts),
        .span_class = span_class_of_work(item->work.kind),
    };
    detail_add_span(detail, &detail->tracks.at[0].spans, &span);
}

static struct name_total *total_named(struct rank_step *step, name_id name)
{
    for (size_t i = 0; i < step->totals.count; i++) {
        if (step->totals.at[i].name == name) {
            return &step->totals.at[i];
        }
    }
    VECTOR_PUSH(&step->totals, (struct name_total){.name = name});
    return &VECTOR_LAST(&step->totals);
}

void prediction_add_work(struct rank *rank, const struct work *work, int64_t step,
                         struct interval time, struct interval extent)
{
    const name_id name = names_intern_text(&rank->names, span_name_of_work(work->kind));
    const struct work_item item = {.work = *work,
                                   .start_ns = time.start_ns,
                                   .end_ns = time.end_ns,
                                   .busy_ns = interval_length(time),
                                   .step = step,
                                   .name = name};
    struct rank_step *own = rank_ensure_step(rank, step);
    own->extent = interval_cover(own->extent, extent);
    intervals_add(&own->busy, time);
    self_time_count(total_named(own, name), item.busy_ns, item.busy_ns);
    if (work->kind != WORK_NONE) {
        VECTOR_PUSH(&rank->items, item);
    }
    add_span(rank->detail, &item);
    rank->extent = interval_cover(rank->extent, extent);
    rank->chunks = (int32_t)quantity_max(rank->chunks, work->chunk + 1);
    rank->busy_from = work->kind != WORK_NONE ? BUSY_LABELS : BUSY_SPANS;
    rank->span_count++;
}

struct times {
    VECTOR_FIELDS(int64_t);
};

/* Frees the times. */
static int64_t take_typical(struct times *times)
{
    const int64_t median_ns = times->count > 0 ? quantity_median(times->at, times->count) : 0;
    VECTOR_FREE(times);
    return quantity_max(median_ns, 0);
}

static bool measure_delays(struct predictor *predictor, struct error *error)
{
    struct replay *replay = &predictor->replay;
    struct times latencies = {0};
    struct times pauses = {0};
    while (replay_next(replay)) {
        const struct task *tasks = replay->graph.tasks.at;
        struct delay *delays = replay_delays(replay);
        for (size_t i = 0; i < replay->graph.tasks.count; i++) {
            if (delays[i].after != TASK_NONE) {
                const bool crosses = tasks[delays[i].after].worker != tasks[i].worker;
                VECTOR_PUSH(crosses ? &latencies : &pauses, delays[i].delay_ns);
            }
        }
        free(delays);
    }
    predictor->latency_ns = take_typical(&latencies);
    predictor->pause_ns = take_typical(&pauses);
    return replay_finish(replay, NULL, error);
}

static int64_t time_between(const struct measure *measure, int64_t step)
{
    /* Only the last step's is needed: the others' follow from where the next one starts. */
    const struct step_measure *last = &VECTOR_LAST(&measure->steps);
    return last->number == step ? quantity_max(last->between_ns, 0) : 0;
}

static void keep_peak(struct memory_peak *peak, const struct stage_cost *stages, size_t count,
                      const struct task_graph *graph)
{
    const struct memory_peak own = split_peak(stages, count, graph->tasks.at, graph->tasks.count);
    peak->memory = own.memory > peak->memory ? own.memory : peak->memory;
    peak->in_flight = quantity_max(peak->in_flight, own.in_flight);
}

bool predictor_open(struct predictor *predictor, const struct job *job,
                    const struct question *question, struct error *error)
{
    *predictor = (struct predictor){.job = job};
    if (!replay_open(&predictor->replay, job, &question->scope, question->progress, error) ||
        !measure_delays(predictor, error)) {
        return false;
    }
    if (replay_steps_overlap(job)) {
        return error_set(error, "%s: " REPLAY_OVERLAP, job->title);
    }
    predictor->measure = measure_job(job, &predictor->replay.scope);
    predictor->durations = durations_of_job(job, &predictor->replay.scope);
    predictor->match = schedule_match_job(job, &predictor->replay.scope);
    return true;
}

void predictor_close(struct predictor *predictor)
{
    split_free_costs(&predictor->layers);
    durations_free(&predictor->durations);
    measure_free(&predictor->measure);
    replay_close(&predictor->replay);
}

bool predictor_find_layers(struct predictor *predictor, const struct split *given,
                           struct problems *notes, struct error *error)
{
    struct layer_costs *layers = &predictor->layers;
    struct replay *replay = &predictor->replay;
    if (!replay_next(replay)) {
        return error_set(error, "cancelled");
    }
    if (!split_find_costs(layers, replay, &predictor->durations, given, notes, error)) {
        return false;
    }
    struct stage_cost *stages = memory_alloc(layers->now.count, sizeof *stages);
    split_price(layers, &layers->now, stages);
    do {
        keep_peak(&predictor->peak, stages, layers->now.count, &replay->graph);
    } while (replay_next(replay));
    free(stages);
    return replay_finish(replay, NULL, error);
}

/* One pass over the steps, with one set of changes. */
struct pass {
    struct predictor *predictor;
    const struct changes *changes;
    struct rescale rescale;
    struct reorder reorder;
    struct replay_result *prediction;
    int64_t end_ns;   /* of the last predicted window so far */
    int64_t shift_ns; /* how much later than the measured one the next predicted step starts */
};

static bool record_step(struct pass *pass, struct task_graph *graph, struct engine *engine,
                        struct error *error)
{
    const struct predictor *predictor = pass->predictor;
    const struct replay *replay = &predictor->replay;
    const struct changes *changes = pass->changes;
    struct replay_result *prediction = pass->prediction;
    pipeline_set_latency(graph, changes->has_latency ? changes->latency_ns : predictor->latency_ns);
    const int64_t window_ns = engine_run(engine, graph, predictor->pause_ns);
    /* Steps that were measured to overlap may not do so here, or a rank's items would too. */
    const int64_t start_ns =
        quantity_max(quantity_add(replay->window.start_ns, pass->shift_ns), pass->end_ns);
    pass->end_ns = quantity_add(start_ns, window_ns);
    if (pass->end_ns > TIME_LIMIT_NS) {
        return error_set(error, "the prediction would run for more than a century");
    }
    const struct interval extent = {
        start_ns, quantity_add(pass->end_ns, time_between(&predictor->measure, replay->step))};
    for (size_t i = 0; i < graph->tasks.count && prediction->job != NULL; i++) {
        const struct task *task = &graph->tasks.at[i];
        const int64_t begins_ns = start_ns + engine->start_ns[i];
        prediction_add_work(prediction->job->ranks.at[task->worker], &task->work, replay->step,
                            (struct interval){begins_ns, begins_ns + task->duration_ns}, extent);
    }
    if (pass->reorder.after != NULL) {
        keep_peak(&prediction->peak, pass->reorder.after, changes->layers.count, graph);
    }
    pass->shift_ns = pass->end_ns - replay->window.end_ns;
    prediction->predicted_ns += window_ns;
    return true;
}

static bool predict_step(struct pass *pass, struct error *error)
{
    struct replay *replay = &pass->predictor->replay;
    struct replay_result *prediction = pass->prediction;
    pipeline_set_latency(&replay->graph, pass->predictor->latency_ns);
    const int64_t replayed_ns =
        engine_run(&replay->engine, &replay->graph, pass->predictor->pause_ns);
    prediction->replayed_ns = quantity_add(prediction->replayed_ns, replayed_ns);
    prediction->measured_ns =
        quantity_add(prediction->measured_ns, interval_length(replay->window));
    prediction->steps++;
    rescale_step(&pass->rescale, replay);
    if (!changes_reorder(pass->changes)) {
        return record_step(pass, &replay->graph, &replay->engine, error);
    }
    struct task_graph graph = {0};
    struct engine engine = {0};
    const bool done = reorder_step(&pass->reorder, replay, &graph, error) &&
                      engine_plan(&engine, &graph, error) &&
                      record_step(pass, &graph, &engine, error);
    engine_free(&engine);
    graph_free(&graph);
    return done;
}

static void note_assumptions(const struct predictor *predictor, const struct changes *changes,
                             bool has_peers, struct problems *notes)
{
    problems_note(notes,
                  "assumed: as is typical of the run, a transfer takes %s%s and a rank pauses %s "
                  "between items; the time between windows does not change",
                  quantity_time(predictor->latency_ns).text,
                  changes->has_latency ? " before the change" : "",
                  quantity_time(predictor->pause_ns).text);
    if (changes->balance) {
        problems_note(notes, "assumed: the same total work can be divided among the stages "
                             "exactly; ranks and microbatches stay as uneven as they were");
    }
    if (changes->scales.count > 0) {
        problems_note(notes, "assumed: forwards and backwards are scaled by the same factor%s",
                      has_peers ? ", and tensor-parallel peers wait for the slowest" : "");
    }
}

bool predictor_run(struct predictor *predictor, const struct changes *changes,
                   struct replay_result *prediction, struct problems *notes, struct error *error)
{
    const struct layer_costs *layers = &predictor->layers;
    if (changes->layers.count > 0 && split_total(&changes->layers) != split_total(&layers->now)) {
        return error_set(error, "%s: --layers has %d layers, but the run has %d, counted from %s",
                         predictor->job->title, split_total(&changes->layers),
                         split_total(&layers->now), layers->from);
    }
    struct pass pass = {predictor, changes,
                        rescale_open(predictor->job, changes, &predictor->durations),
                        .prediction = prediction};
    note_assumptions(predictor, changes, pass.rescale.has_peers, notes);
    bool done = !changes_reorder(changes) ||
                reorder_plan(&pass.reorder, &predictor->replay, &predictor->durations,
                             &predictor->match, changes, notes, error);
    struct stage_cost *stages =
        memory_alloc(layers->now.count + changes->layers.count, sizeof *stages);
    if (changes->layers.count > 0) {
        split_price(layers, &layers->now, stages);
        split_price(layers, &changes->layers, stages + layers->now.count);
        pass.reorder.before = stages;
        pass.reorder.after = stages + layers->now.count;
    }
    while (done && replay_next(&predictor->replay)) {
        done = predict_step(&pass, error);
    }
    free(stages);
    rescale_close(&pass.rescale);
    if (prediction->job != NULL) {
        job_finish(prediction->job);
    }
    return done ? replay_finish(&predictor->replay, notes, error)
                : error_set(error, "%s: %s", predictor->job->title, error->message);
}
