#include "analysis/replay/whatif.h"

#include "analysis/measure/stats_tables.h"
#include "analysis/replay/collectives.h"
#include "analysis/replay/ladder.h"
#include "base/quantity.h"

#include <math.h>

/* An unchanged replay that misses the measurement by more than this earns a warning. */
#define TRUSTED_MISS 0.05

static void add_difference(struct buffer *line, double ratio, const char *less, const char *more)
{
    buffer_format(line, "%s %s", quantity_share(fabs(ratio - 1)).text, ratio <= 1 ? less : more);
}

void whatif_describe(struct buffer *line, const struct replay_result *prediction,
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

void whatif_add_summary(struct answer *answer, const struct job *job,
                        const struct replay_result *prediction)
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
    answer_put(answer, "measured_ns", COLUMN_TIME, cell_integer(prediction->measured_ns / steps));
    answer_put(answer, "replayed_ns", COLUMN_TIME, cell_integer(prediction->replayed_ns / steps));
    answer_put(answer, "predicted_ns", COLUMN_TIME, cell_integer(prediction->predicted_ns / steps));
    answer_put(answer, "steps", COLUMN_COUNT, cell_integer(steps));
    buffer_free(&text);
}

static void add_summary(struct answer *answer, const struct job *job,
                        const struct replay_result *prediction, const struct changes *changes)
{
    struct buffer text = {0};
    whatif_add_summary(answer, job, prediction);
    changes_describe(changes, &text);
    answer_put(answer, "change", COLUMN_TEXT, cell_text(text.bytes));
    buffer_free(&text);
}

static void add_memory(struct answer *answer, const struct predictor *predictor,
                       const struct changes *changes, struct memory_peak peak)
{
    const struct layer_costs *layers = &predictor->layers;
    const double today = predictor->peak.memory;
    struct buffer text = {0};
    buffer_add_text(&text, "The fullest rank goes from ");
    buffer_add_text(&text, split_memory_text(layers, today).text);
    buffer_add_text(&text, " to ");
    split_describe_memory(layers, peak.memory, &text);
    if (layers->capacity_bytes != UNKNOWN && peak.memory > (double)layers->capacity_bytes) {
        buffer_format(&text, ", which is more than its device's %s",
                      quantity_size((uint64_t)layers->capacity_bytes).text);
    } else if (peak.memory > today * (1 + SHARE_UNSEEN)) {
        buffer_format(&text, ": its memory grows by %s, so check that it fits",
                      quantity_share(peak.memory / today - 1).text);
    }
    answer_say(answer, "%s.", text.bytes);
    buffer_cut(&text, 0);
    split_describe(&changes->layers, &text);
    answer_put(answer, "layers", COLUMN_TEXT, cell_text(text.bytes));
    answer_put(answer, "peak_in_flight", COLUMN_COUNT, cell_integer(peak.in_flight));
    answer_put(answer, "peak_bytes", COLUMN_BYTES,
               layers->in_bytes ? cell_integer(duration_round(peak.memory)) : cell_null());
    answer_put(answer, "memory_ratio", COLUMN_REAL, cell_real(peak.memory / today));
    split_report(layers, answer);
    buffer_free(&text);
}

static void report(const struct predictor *predictor, const struct changes *changes,
                   const struct replay_result *prediction, struct answer *answer)
{
    const struct scope everything = SCOPE_EVERYTHING;
    struct measure measure = measure_job(prediction->job, &everything);
    const struct schedule *schedule =
        changes->schedule != NULL ? changes->schedule : predictor->match.schedule;
    struct buffer line = {0};
    whatif_describe(&line, prediction, changes, "a step's window");
    if (changes->microbatches > 0) {
        const double each_ns = (double)prediction->predicted_ns / changes->microbatches;
        buffer_add_text(&line, " (");
        add_difference(&line,
                       each_ns * predictor->match.microbatches / (double)prediction->measured_ns,
                       "less", "more");
        buffer_add_text(&line, " for each microbatch)");
    }
    answer_say(answer, "%s, and the bubble goes from %s%s to %s.", line.bytes,
               quantity_share(predictor->measure.bubble).text, job_caveat(predictor->job),
               quantity_share(measure.bubble).text);
    add_summary(answer, predictor->job, prediction, changes);
    answer_put(answer, "schedule", COLUMN_TEXT, cell_text(schedule ? schedule->name : NULL));
    answer_put(answer, "measured_bubble", COLUMN_SHARE, cell_real(predictor->measure.bubble));
    answer_put(answer, "bubble", COLUMN_SHARE, cell_real(measure.bubble));
    answer_put(answer, "latency_ns", COLUMN_TIME, cell_integer(predictor->latency_ns));
    answer_put(answer, "pause_ns", COLUMN_TIME, cell_integer(predictor->pause_ns));
    stats_add_tables(answer, prediction->job, &measure);
    if (changes->layers.count > 0) {
        add_memory(answer, predictor, changes, prediction->peak);
    }
    buffer_free(&line);
    measure_free(&measure);
}

static bool answer_for_pipeline(const struct job *job, const struct question *question,
                                const struct changes *changes, struct replay_result *prediction,
                                struct answer *answer, struct error *error)
{
    struct predictor predictor;
    prediction->job = prediction_new(job);
    const bool done =
        predictor_open(&predictor, job, question, error) &&
        changes_check(changes, job, predictor.replay.stages, error) &&
        (changes->layers.count == 0 ||
         predictor_find_layers(&predictor, &changes->layers_now, &answer->problems, error)) &&
        predictor_run(&predictor, changes, prediction, &answer->problems, error);
    if (done) {
        report(&predictor, changes, prediction, answer);
    }
    predictor_close(&predictor);
    return done;
}

static bool answer_for_collectives(const struct job *job, const struct question *question,
                                   const struct changes *changes, struct replay_result *prediction,
                                   struct answer *answer, struct error *error)
{
    if (changes == NULL || !changes_only_scale_ranks(changes)) {
        return error_set(error,
                         "%s: no pipeline was recognised, so only a rank can be changed, as in "
                         "--scale rank:2=0.8",
                         job->title);
    }
    const bool has_range = scope_has_range(&question->scope);
    struct scope scope = question->scope;
    if (!measure_check_scope(job, &scope, error) || !changes_check(changes, job, 0, error) ||
        (has_range && replay_whole_steps(job, &question->scope, &scope, error) == 0) ||
        !collectives_predict(job, &scope, changes, prediction, answer, error)) {
        return false;
    }
    if (has_range) {
        problems_note(&answer->problems, "a replay takes whole steps");
    }
    struct buffer line = {0};
    whatif_describe(&line, prediction, changes, "an iteration");
    answer_say(answer, "%s.", line.bytes);
    add_summary(answer, job, prediction, changes);
    buffer_free(&line);
    return true;
}

/* A zero-bubble schedule for the same stages, or else more microbatches. */
static void suggest_schedule(const struct job *job, const struct ladder *ladder,
                             const struct schedule_match *match, struct changes *changes)
{
    const bool trains = durations_backward_ns(ladder->durations.even_ns) > 0;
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
                                   struct replay_result *prediction, struct answer *answer,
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
    struct replay_result prediction = {0};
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
