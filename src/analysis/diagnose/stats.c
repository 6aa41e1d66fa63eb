/* Busy time and bubble: the summary, and its sentences. */
#include "analysis/measure/stats_tables.h"
#include "analysis/replay/schedule_match.h"
#include "base/quantity.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

struct stats {
    const struct job *job;
    const struct question *question;
    struct measure measure;
    struct schedule_match match;
    struct answer *answer;
};

static double idle_over_busy(const struct measure *measure)
{
    return measure->bubble / (1 - measure->bubble);
}

static void put_summary(const struct stats *stats)
{
    const struct job *job = stats->job;
    const struct measure *measure = &stats->measure;
    const struct schedule *schedule = stats->match.schedule;
    const bool timed = job->busy_from != BUSY_NONE;
    struct answer *answer = stats->answer;
    answer_put(answer, "ranks", COLUMN_COUNT, cell_integer((int64_t)job->ranks.count));
    answer_put(answer, "world_size", COLUMN_COUNT, cell_if_known(job->world_size));
    answer_put(answer, "steps", COLUMN_COUNT, cell_integer((int64_t)measure->steps.count));
    answer_put(answer, "spans", COLUMN_COUNT, cell_integer(job->span_count));
    answer_put(answer, "busy_from", COLUMN_TEXT, cell_text(busy_source_name(job->busy_from)));
    answer_put(answer, "complete", COLUMN_FLAG, cell_integer(job->complete));
    answer_put(answer, "simulated", COLUMN_FLAG, cell_integer(job->nature != JOB_MEASURED));
    answer_put(answer, "synthetic", COLUMN_FLAG, cell_integer(job->synthetic));
    answer_put(answer, "schedule", COLUMN_TEXT,
               cell_text(schedule != NULL ? schedule->name : NULL));
    answer_put(answer, "microbatches", COLUMN_COUNT, cell_if_known(stats->match.microbatches));
    answer_put(answer, "window", COLUMN_TEXT,
               cell_text(window_mode_name(stats->question->scope.window)));
    answer_put(answer, "window_ns", COLUMN_TIME,
               cell_if_known(timed ? measure->window_ns : UNKNOWN));
    answer_put(answer, "between_ns", COLUMN_TIME, cell_if_known(measure->between_ns));
    answer_put(answer, "bubble", COLUMN_SHARE, cell_real(measure->bubble));
    answer_put(answer, "idle_over_busy", COLUMN_SHARE, cell_real(idle_over_busy(measure)));
    answer_put(answer, "schedule_bubble", COLUMN_SHARE, cell_real(stats->match.bubble));
    answer_put(answer, "typical_bubble", COLUMN_SHARE, cell_real(measure->typical_bubble));
    answer_put(answer, "typical_window_ns", COLUMN_TIME,
               cell_if_known(measure->typical_steps > 0 ? measure->typical_window_ns : UNKNOWN));
}

/* Whether the headline leaves unusual steps out. */
static bool leads_with_typical(const struct stats *stats)
{
    return stats->measure.typical_steps < stats->measure.steps.count &&
           !isnan(stats->measure.typical_bubble) && stats->question->scope.window != WINDOW_TRACE;
}

static void add_window_name(struct buffer *line, const struct stats *stats)
{
    const struct quantity_text length = quantity_time(stats->measure.window_ns);
    const size_t steps = stats->measure.steps.count;
    const struct scope *scope = &stats->question->scope;
    if (scope->window == WINDOW_TRACE) {
        buffer_format(line, "the %s recording, optimizer counted busy", length.text);
    } else if (leads_with_typical(stats)) {
        buffer_format(line, "a typical %s window",
                      quantity_time(stats->measure.typical_window_ns).text);
    } else if (scope->window == WINDOW_OWN) {
        buffer_format(line, "each rank's own window%s, %s on average", text_plural(steps),
                      length.text);
    } else if (steps > 1) {
        buffer_format(line, "%s in %zu %swindows", length.text, steps,
                      measure_steps_overlap(&stats->measure) ? "overlapping " : "");
    } else {
        buffer_format(line, "the %s window", length.text);
    }
    buffer_add_text(line, scope_has_range(scope) ? " in the range" : "");
}

static bool any_rank_has_pipeline(const struct job *job)
{
    for (size_t i = 0; i < job->ranks.count; i++) {
        if (job->ranks.at[i]->busy_from >= BUSY_INFERRED) {
            return true;
        }
    }
    return false;
}

static void say_headline(const struct stats *stats)
{
    const struct job *job = stats->job;
    struct buffer line = {0};
    buffer_format(&line, "%s %s%s%s of ", job_has_pipeline(job) ? "bubble" : "idle",
                  job->complete ? "" : "at least ",
                  quantity_share(leads_with_typical(stats) ? stats->measure.typical_bubble
                                                           : stats->measure.bubble)
                      .text,
                  job_caveat(job));
    add_window_name(&line, stats);
    if (!job->complete) {
        buffer_add_text(&line, ": a lower bound, since stages are missing");
    } else if (!job_has_pipeline(job) && any_rank_has_pipeline(job)) {
        buffer_add_text(&line, "; only some ranks have pipeline work: choose them with --ranks");
    } else if (job->busy_from == BUSY_KERNELS) {
        buffer_add_text(&line, "; no pipeline was recognised, so busy means a compute kernel runs");
    } else if (job->busy_from == BUSY_SPANS) {
        buffer_add_text(&line, job->ranks.at[0]->account.basis == ACCOUNT_OF_OPERATORS
                                   ? "; no pipeline was recognised, so busy means an operator runs"
                                   : "; no pipeline work found, so any span counts as busy");
    } else if (schedule_match_explains(&stats->match, stats->measure.bubble) &&
               job->nature == JOB_MEASURED && stats->question->scope.window == WINDOW_WORK &&
               !scope_has_range(&stats->question->scope)) {
        buffer_format(&line, "; the schedule alone gives %s",
                      quantity_share(stats->match.bubble).text);
    }
    answer_say(stats->answer, "%s", line.bytes);
    buffer_free(&line);
}

static void say_unusual(const struct stats *stats)
{
    const struct measure *measure = &stats->measure;
    const struct step_measure *worst = NULL;
    for (size_t i = 0; i < measure->steps.count; i++) {
        const struct step_measure *step = &measure->steps.at[i];
        worst = step->unusual && (worst == NULL || step->iteration_ns > worst->iteration_ns)
                    ? step
                    : worst;
    }
    if (worst == NULL) {
        return;
    }
    const size_t others = measure->steps.count - measure->typical_steps - 1;
    struct buffer line = {0};
    buffer_format(&line, "step %" PRId64 " is unusual, at %s", worst->number,
                  quantity_time(worst->iteration_ns).text);
    if (others > 0) {
        buffer_format(&line, ", as %s %zu more", others == 1 ? "is" : "are", others);
    }
    answer_say(stats->answer, "%s; the tables hold every step, which gives %s", line.bytes,
               quantity_share(measure->bubble).text);
    buffer_free(&line);
}

/* Idle over busy is for comparing a pipeline with the papers; above 100% it only alarms. */
static void say_iteration(const struct stats *stats)
{
    const struct measure *measure = &stats->measure;
    struct buffer line = {0};
    if (stats->match.schedule != NULL) {
        buffer_format(&line, "; %s", stats->match.schedule->title);
    }
    if (measure_steps_overlap(measure)) {
        buffer_format(&line, "; a step starts every %s",
                      quantity_time(measure_mean_iteration(measure)).text);
    } else if (measure->between_ns != UNKNOWN) {
        buffer_format(&line, "; %siteration %s, with %s between windows",
                      leads_with_typical(stats) ? "mean " : "",
                      quantity_time(measure_mean_iteration(measure)).text,
                      quantity_time(measure_mean_between(measure)).text);
    }
    if (job_has_pipeline(stats->job) && !leads_with_typical(stats) &&
        idle_over_busy(measure) <= 1) {
        buffer_format(&line, "; idle / busy %s", quantity_share(idle_over_busy(measure)).text);
    }
    if (!job_has_pipeline(stats->job) && !leads_with_typical(stats) && measure->exposed_ns > 0) {
        buffer_format(
            &line, "; %s of the window is idle in collectives",
            quantity_share((double)measure->exposed_ns / (double)measure->window_ns).text);
    }
    if (line.length > 0) {
        answer_say(stats->answer, "%s", line.bytes + strlen("; "));
    }
    buffer_free(&line);
}

static void add_throughput(const struct stats *stats)
{
    const struct job *job = stats->job;
    const struct question *question = stats->question;
    const int64_t gpus = quantity_max(job->world_size, (int64_t)job->ranks.count);
    const int64_t iteration_ns = measure_mean_iteration(&stats->measure);
    const char *obstacle = NULL;
    if (iteration_ns == 0) {
        obstacle = "no step has a length";
    } else if (scope_has_range(&question->scope)) {
        obstacle = "the operation count is for whole steps, and a range was chosen";
    } else if (!job->complete && job->world_size == UNKNOWN) {
        obstacle = "ranks are missing and the size of the job is not known; give --layout";
    }
    const double tflops =
        obstacle != NULL ? NAN : question->step_flops / (double)iteration_ns / 1e3 / (double)gpus;
    const double utilisation = question->peak_tflops > 0 ? tflops / question->peak_tflops : NAN;
    answer_put(stats->answer, "flops", COLUMN_REAL, cell_real(question->step_flops));
    answer_put(stats->answer, "tflops_per_gpu", COLUMN_REAL, cell_real(tflops));
    answer_put(stats->answer, "utilisation", COLUMN_SHARE, cell_real(utilisation));
    if (obstacle != NULL) {
        problems_note(&stats->answer->problems, "no TFLOP/s, because %s", obstacle);
        return;
    }
    struct buffer line = {0};
    buffer_format(&line, "%.4g TFLOP/s per GPU: %.4g operations in %s on %s GPU%s", tflops,
                  question->step_flops, quantity_time(iteration_ns).text, quantity_count(gpus).text,
                  text_plural((size_t)gpus));
    if (!isnan(utilisation)) {
        buffer_format(&line, "; utilisation %s of %.4g", quantity_share(utilisation).text,
                      question->peak_tflops);
    }
    answer_say(stats->answer, "%s", line.bytes);
    buffer_free(&line);
}

bool stats_answer(const struct job *job, const struct question *question, struct answer *answer,
                  struct error *error)
{
    if (!measure_check_scope(job, &question->scope, error)) {
        return false;
    }
    struct stats stats = {job, question, measure_job(job, &question->scope),
                          schedule_match_job(job, &question->scope), answer};
    if (measure_steps_overlap(&stats.measure)) {
        stats.match.bubble = NAN; /* it is that of one step alone */
    }
    put_summary(&stats);
    if (job->busy_from == BUSY_NONE) {
        answer_say(answer, "no busy time or bubble: nothing here has a duration%s",
                   job->ranks.at[0]->calls_from != CALLS_TRACED
                       ? "; rankline hang says who waits for whom"
                       : "");
    } else if (isnan(stats.measure.bubble)) {
        answer_say(answer, "no busy time or bubble: no work falls in the chosen part");
    } else {
        say_headline(&stats);
        say_iteration(&stats);
        if (leads_with_typical(&stats)) {
            say_unusual(&stats);
        }
    }
    if (question->step_flops > 0) {
        add_throughput(&stats);
    }
    stats_add_tables(answer, job, &stats.measure);
    measure_free(&stats.measure);
    return true;
}
