#include "analysis/replay/whatif.h"

#include "analysis/measure/stats_tables.h"
#include "analysis/replay/collectives.h"
#include "analysis/replay/ladder.h"
#include "analysis/replay/reorder.h"
#include "analysis/replay/rescale.h"
#include "base/quantity.h"
#include "sim/pipeline.h"

#include <math.h>

/* An unchanged replay that misses the measurement by more than this earns a warning. */
#define TRUSTED_MISS 0.05

struct whatif {
    const struct job *job;
    const struct changes *changes;
    struct replay replay;
    struct measure measure;
    struct durations durations;
    struct schedule_match match;
    struct reorder reorder; /* without a schedule if the order stays */

    /* Two figures for the whole job stand for everything between the items. Were each item to keep
     * its own measured delay, the unchanged replay would match by construction, and tell nothing.
     */
    int64_t latency_ns; /* from an input's end to the start of work that was waiting for it */
    int64_t pause_ns;   /* between two items of a rank that had nothing to wait for */

    struct prediction *prediction;
    int64_t end_ns;   /* of its last window so far */
    int64_t shift_ns; /* how much later than the measured one the next predicted step starts */
};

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

static bool measure_delays(struct whatif *whatif, struct error *error)
{
    struct replay *replay = &whatif->replay;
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
    whatif->latency_ns = take_typical(&latencies);
    whatif->pause_ns = take_typical(&pauses);
    return replay_finish(replay, NULL, error);
}

static int64_t time_between(const struct measure *measure, int64_t step)
{
    /* Only the last step's is needed: the others' follow from where the next one starts. */
    const struct step_measure *last = &VECTOR_LAST(&measure->steps);
    return last->number == step ? quantity_max(last->between_ns, 0) : 0;
}

static bool record_step(struct whatif *whatif, struct task_graph *graph, struct engine *engine,
                        struct error *error)
{
    const struct replay *replay = &whatif->replay;
    const struct changes *changes = whatif->changes;
    pipeline_set_latency(graph, changes->has_latency ? changes->latency_ns : whatif->latency_ns);
    const int64_t window_ns = engine_run(engine, graph, whatif->pause_ns);
    /* Steps that were measured to overlap may not do so here, or a rank's items would too. */
    const int64_t start_ns =
        quantity_max(quantity_add(replay->window.start_ns, whatif->shift_ns), whatif->end_ns);
    whatif->end_ns = quantity_add(start_ns, window_ns);
    if (whatif->end_ns > TIME_LIMIT_NS) {
        return error_set(error, "the prediction would run for more than a century");
    }
    const struct interval extent = {
        start_ns, quantity_add(whatif->end_ns, time_between(&whatif->measure, replay->step))};
    for (size_t i = 0; i < graph->tasks.count; i++) {
        const struct task *task = &graph->tasks.at[i];
        const int64_t begins_ns = start_ns + engine->start_ns[i];
        prediction_add_work(whatif->prediction->job->ranks.at[task->worker], &task->work,
                            replay->step,
                            (struct interval){begins_ns, begins_ns + task->duration_ns}, extent);
    }
    whatif->shift_ns = whatif->end_ns - replay->window.end_ns;
    whatif->prediction->predicted_ns += window_ns;
    return true;
}

static bool predict_step(struct whatif *whatif, const struct rescale *rescale, struct error *error)
{
    struct replay *replay = &whatif->replay;
    pipeline_set_latency(&replay->graph, whatif->latency_ns);
    const int64_t replayed_ns = engine_run(&replay->engine, &replay->graph, whatif->pause_ns);
    whatif->prediction->replayed_ns = quantity_add(whatif->prediction->replayed_ns, replayed_ns);
    whatif->prediction->measured_ns =
        quantity_add(whatif->prediction->measured_ns, interval_length(replay->window));
    whatif->prediction->steps++;
    rescale_step(rescale, replay);
    if (whatif->reorder.schedule == NULL) {
        return record_step(whatif, &replay->graph, &replay->engine, error);
    }
    struct task_graph graph = {0};
    struct engine engine = {0};
    const bool done = reorder_step(&whatif->reorder, replay, &graph, error) &&
                      engine_plan(&engine, &graph, error) &&
                      record_step(whatif, &graph, &engine, error);
    engine_free(&engine);
    graph_free(&graph);
    return done;
}

static void note_assumptions(const struct whatif *whatif, bool has_peers, struct problems *notes)
{
    const struct changes *changes = whatif->changes;
    problems_note(notes,
                  "assumed: as is typical of the run, a transfer takes %s%s and a rank pauses %s "
                  "between items; the time between windows stays",
                  quantity_time(whatif->latency_ns).text,
                  changes->has_latency ? " before the change" : "",
                  quantity_time(whatif->pause_ns).text);
    if (changes->balance) {
        problems_note(notes, "assumed: work can be divided among the stages exactly, and its total "
                             "stays; ranks and microbatches differ as they did");
    }
    if (changes->scales.count > 0) {
        problems_note(notes, "assumed: all the work that is scaled changes alike%s",
                      has_peers ? ", and tensor-parallel peers wait for the slowest" : "");
    }
}

static bool predict(struct whatif *whatif, struct problems *notes, struct error *error)
{
    const struct changes *changes = whatif->changes;
    struct rescale rescale = rescale_open(whatif->job, changes, &whatif->durations);
    note_assumptions(whatif, rescale.has_peers, notes);
    bool done = (changes->schedule == NULL && changes->microbatches == 0 && changes->chunks == 0) ||
                reorder_plan(&whatif->reorder, &whatif->replay, &whatif->durations, &whatif->match,
                             changes, notes, error);
    whatif->prediction->job = prediction_new(whatif->job);
    while (done && replay_next(&whatif->replay)) {
        done = predict_step(whatif, &rescale, error);
    }
    rescale_close(&rescale);
    job_finish(whatif->prediction->job);
    return done ? replay_finish(&whatif->replay, notes, error)
                : error_set(error, "%s: %s", whatif->job->title, error->message);
}

static void add_difference(struct buffer *line, double ratio, const char *less, const char *more)
{
    buffer_format(line, "%s %s", quantity_share(fabs(ratio - 1)).text, ratio <= 1 ? less : more);
}

/* The change is stated against the measured time, since that is what a user would see change. */
static void add_prediction(struct buffer *line, const struct prediction *prediction,
                           const struct changes *changes, const char *what)
{
    const double ratio =
        (double)prediction->predicted_ns / fmax((double)prediction->measured_ns, 1);
    buffer_add_text(line, "With ");
    changes_describe(changes, line);
    buffer_format(line, ", %s is predicted to take %s", what,
                  quantity_time(prediction->predicted_ns / prediction->steps).text);
    if (fabs(ratio - 1) >= SHARE_UNSEEN) {
        buffer_add_text(line, ", ");
        add_difference(line, ratio, "less", "more");
    }
}

static void add_summary(struct answer *answer, const struct job *job,
                        const struct prediction *prediction, const struct changes *changes)
{
    const int64_t steps = prediction->steps;
    const double ratio = (double)prediction->replayed_ns / (double)prediction->measured_ns;
    struct buffer text = {0};
    if (fabs(ratio - 1) < SHARE_UNSEEN) {
        buffer_add_text(&text, "the same as");
    } else {
        add_difference(&text, ratio, "under", "over");
    }
    answer_say(answer, "Replayed unchanged, it takes %s, %s the %s %s.%s",
               quantity_time(prediction->replayed_ns / steps).text, text.bytes,
               job->nature == JOB_MEASURED ? "measured" : "simulated",
               quantity_time(prediction->measured_ns / steps).text,
               fabs(ratio - 1) > TRUSTED_MISS
                   ? " The replay misses something in this run, so treat the prediction as rough."
                   : "");
    buffer_cut(&text, 0);
    changes_describe(changes, &text);
    answer_put(answer, "measured_ns", COLUMN_TIME, cell_integer(prediction->measured_ns / steps));
    answer_put(answer, "replayed_ns", COLUMN_TIME, cell_integer(prediction->replayed_ns / steps));
    answer_put(answer, "predicted_ns", COLUMN_TIME, cell_integer(prediction->predicted_ns / steps));
    answer_put(answer, "change", COLUMN_TEXT, cell_text(text.bytes));
    answer_put(answer, "steps", COLUMN_COUNT, cell_integer(steps));
    buffer_free(&text);
}

static void report(const struct whatif *whatif, struct answer *answer)
{
    const struct prediction *prediction = whatif->prediction;
    const struct scope everything = SCOPE_EVERYTHING;
    struct measure measure = measure_job(prediction->job, &everything);
    const struct schedule *schedule =
        whatif->reorder.schedule != NULL ? whatif->reorder.schedule : whatif->match.schedule;
    struct buffer line = {0};
    add_prediction(&line, prediction, whatif->changes, "a step's window");
    if (whatif->changes->microbatches > 0) {
        const double each_ns = (double)prediction->predicted_ns / whatif->changes->microbatches;
        buffer_add_text(&line, " (");
        add_difference(&line,
                       each_ns * whatif->match.microbatches / (double)prediction->measured_ns,
                       "less", "more");
        buffer_add_text(&line, " for each microbatch)");
    }
    answer_say(answer, "%s, and the bubble goes from %s%s to %s.", line.bytes,
               quantity_share(whatif->measure.bubble).text, job_caveat(whatif->job),
               quantity_share(measure.bubble).text);
    add_summary(answer, whatif->job, prediction, whatif->changes);
    answer_put(answer, "schedule", COLUMN_TEXT, cell_text(schedule ? schedule->name : NULL));
    answer_put(answer, "measured_bubble", COLUMN_SHARE, cell_real(whatif->measure.bubble));
    answer_put(answer, "bubble", COLUMN_SHARE, cell_real(measure.bubble));
    answer_put(answer, "latency_ns", COLUMN_TIME, cell_integer(whatif->latency_ns));
    answer_put(answer, "pause_ns", COLUMN_TIME, cell_integer(whatif->pause_ns));
    stats_add_tables(answer, prediction->job, &measure);
    buffer_free(&line);
    measure_free(&measure);
}

static bool answer_for_pipeline(const struct job *job, const struct question *question,
                                const struct changes *changes, struct prediction *prediction,
                                struct answer *answer, struct error *error)
{
    struct whatif whatif = {.job = job, .changes = changes, .prediction = prediction};
    bool done = replay_open(&whatif.replay, job, &question->scope, question->progress, error) &&
                changes_check(changes, job, whatif.replay.stages, error) &&
                measure_delays(&whatif, error);
    if (done) {
        whatif.measure = measure_job(job, &whatif.replay.scope);
        whatif.durations = durations_of_job(job, &whatif.replay.scope);
        whatif.match = schedule_match_job(job, &whatif.replay.scope);
        done = predict(&whatif, &answer->problems, error);
    }
    if (done) {
        report(&whatif, answer);
    }
    durations_free(&whatif.durations);
    measure_free(&whatif.measure);
    replay_close(&whatif.replay);
    return done;
}

static bool answer_for_collectives(const struct job *job, const struct question *question,
                                   const struct changes *changes, struct prediction *prediction,
                                   struct answer *answer, struct error *error)
{
    if (changes == NULL || !changes_only_scale_ranks(changes)) {
        return error_set(error,
                         "%s: no pipeline was recognised, so only a rank can be changed, as in "
                         "--scale rank:2=0.8",
                         job->title);
    }
    if (!measure_check_scope(job, &question->scope, error) ||
        !changes_check(changes, job, 0, error) ||
        !collectives_predict(job, &question->scope, changes, prediction, answer, error)) {
        return false;
    }
    struct buffer line = {0};
    add_prediction(&line, prediction, changes, "an iteration");
    answer_say(answer, "%s.", line.bytes);
    add_summary(answer, job, prediction, changes);
    buffer_free(&line);
    return true;
}

/* A zero-bubble schedule for the same stages, or else more microbatches. */
static void suggest_schedule(const struct job *job, const struct ladder *ladder,
                             const struct schedule_match *match, struct changes *changes)
{
    const bool trains = durations_backward_ns(&ladder->durations) > 0;
    const bool splits = ladder->durations.even_ns[WORK_WEIGHT_GRAD] > 0;
    if (trains && !splits && job->pp_size > 1) {
        changes->schedule = match->chunks == 1 ? &schedule_zb_h1 : &schedule_zb_v;
    } else if (match->schedule != NULL) {
        changes->microbatches = 2 * match->microbatches;
    } else {
        changes->has_latency = true;
    }
}

/* The change that best meets a ladder's cause. */
static struct changes suggest_changes(const struct job *job, const struct ladder *ladder,
                                      const struct schedule_match *match)
{
    const struct culprit *culprit = &ladder->culprits[ladder->cause];
    struct changes changes = {
        .balance = ladder->cause == CAUSE_STAGE_IMBALANCE,
        .even_microbatches = ladder->cause == CAUSE_UNEVEN_MICROBATCHES,
        .has_latency = ladder->cause == CAUSE_COMMUNICATION,
    };
    if (ladder->cause == CAUSE_SLOW_RANK && culprit->rank_index != UNKNOWN) {
        const int32_t rank = job->ranks.at[culprit->rank_index]->place.rank;
        VECTOR_PUSH(&changes.scales, (struct scale){SCALE_RANK, rank, 1 / culprit->ratio});
    } else if (ladder->cause == CAUSE_SCHEDULE) {
        suggest_schedule(job, ladder, match, &changes);
    }
    return changes;
}

static bool answer_with_suggestion(const struct job *job, const struct question *question,
                                   struct prediction *prediction, struct answer *answer,
                                   struct error *error)
{
    struct ladder ladder;
    bool done = ladder_climb(&ladder, job, question, NULL, error);
    if (done) {
        const struct schedule_match match = schedule_match_job(job, &ladder.scope);
        struct changes suggested = suggest_changes(job, &ladder, &match);
        done = answer_for_pipeline(job, question, &suggested, prediction, answer, error);
        changes_free(&suggested);
    }
    ladder_free(&ladder);
    return done;
}

bool whatif_answer(const struct job *job, const struct question *question,
                   const struct changes *changes, struct answer *answer, struct job **predicted,
                   struct error *error)
{
    struct prediction prediction = {0};
    const bool done =
        !replay_applies(job)
            ? answer_for_collectives(job, question, changes, &prediction, answer, error)
        : changes != NULL ? answer_for_pipeline(job, question, changes, &prediction, answer, error)
                          : answer_with_suggestion(job, question, &prediction, answer, error);
    if (done && predicted != NULL) {
        *predicted = prediction.job;
    } else {
        job_free(prediction.job);
    }
    return done;
}
