#include "view/timeline/chart.h"

#include "analysis/replay/schedule_match.h"
#include "base/quantity.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>

static void choose_time(struct chart *chart, const struct chart_request *request)
{
    const struct job *job = request->job;
    struct scope scope = request->scope;
    chart->measure = measure_job(job, &scope);
    const bool chose = scope_has_range(&scope) || scope.first_step != INT64_MIN ||
                       scope.last_step != INT64_MAX || scope.window == WINDOW_TRACE;
    if (!chose && chart->measure.steps.count > 1) {
        scope.first_step = scope.last_step = chart->measure.steps.at[0].number;
        measure_free(&chart->measure);
        chart->measure = measure_job(job, &scope);
    }
    chart->time = chart->measure.extent;
    if (scope_has_range(&scope) || scope.window == WINDOW_TRACE ||
        interval_length(chart->time) == 0) {
        chart->time = measure_trace_window(job, &scope);
    }
    bool left_open = false;
    for (size_t i = 0; i < job->ranks.count; i++) {
        left_open |=
            job->ranks.at[i]->calls.count > 0 && VECTOR_LAST(&job->ranks.at[i]->calls).unfinished;
    }
    /* Calls that never ended need room to run on. */
    if (left_open && job->busy_from == BUSY_NONE && !scope_has_range(&scope)) {
        chart->time.end_ns = quantity_add(chart->time.end_ns, interval_length(chart->time) / 4);
    }
    /* A mark at the very end needs a column too. */
    if (job->busy_from == BUSY_NONE && chart->time.start_ns <= chart->time.end_ns) {
        chart->time.end_ns++;
    }
}

static void add_steps(struct buffer *out, const struct job *job, const struct measure *measure)
{
    if (measure->steps.count == 0 || job->steps.count < 2) {
        return;
    }
    if (measure->steps.count == 1) {
        buffer_format(out, ", step %" PRId64, measure->steps.at[0].number);
    } else {
        buffer_format(out, ", steps %" PRId64 "-%" PRId64, measure->steps.at[0].number,
                      VECTOR_LAST(&measure->steps).number);
    }
    if (measure->steps.count < job->steps.count) {
        buffer_format(out, " (%zu of %zu)", measure->steps.count, job->steps.count);
    }
}

static void write_caption(struct chart *chart, const struct job *job, const struct scope *scope,
                          bool folded)
{
    struct buffer *out = &chart->caption;
    const size_t count = job->ranks.count;
    if (count > 0 && job->ranks.at[0]->kind == RANK_PROCESS) {
        buffer_format(out, "%zu process%s", count, count == 1 ? "" : "es");
    } else {
        buffer_format(out, "%zu rank%s", count, text_plural(count));
    }
    buffer_add_text(out, folded ? " (the busiest of each stage)" : "");
    const struct schedule *schedule = schedule_match_job(job, scope).schedule;
    if (schedule != NULL) {
        buffer_format(out, ", %s", schedule->title);
    }
    add_steps(out, job, &chart->measure);
    if (!isnan(chart->measure.bubble)) {
        const bool pipeline = job_has_pipeline(job);
        buffer_format(out, ", %s %s%s of %s%s", pipeline ? "bubble" : "idle",
                      pipeline && !job->complete ? "at least " : "",
                      quantity_share(chart->measure.bubble).text,
                      quantity_time(chart->measure.window_ns).text, job_caveat(job));
    }
    buffer_add_text(out, job->synthetic ? ", synthetic" : "");
}

void chart_make(struct chart *chart, const struct chart_request *request)
{
    const struct job *job = request->job;
    const bool folded = !request->unfolded && rows_start_folded(job);
    *chart = (struct chart){.timeline = timeline_new(job)};
    chart->legend = row_source_legend(chart->timeline);
    choose_time(chart, request);
    rows_build(&chart->rows,
               &(struct rows_request){
                   .job = job, .measure = &chart->measure, .folded = folded, .sealed = true});
    write_caption(chart, job, &request->scope, folded);
}

void chart_free(struct chart *chart)
{
    measure_free(&chart->measure);
    rows_free(&chart->rows);
    timeline_free(chart->timeline);
    buffer_free(&chart->caption);
}
