#include "recognise/recognise.h"

#include "recognise/layout/numbering.h"
#include "recognise/layout/places.h"
#include "recognise/layout/stages.h"
#include "recognise/layout/step_numbers.h"
#include "recognise/match/clocks.h"
#include "recognise/rank/microbatches.h"

static void match_and_align(struct job *job, bool keep_clocks)
{
    struct pipelines pipelines = pipelines_find(job);
    struct meetings meetings = meetings_new(job);
    meetings_find_transfers(&meetings, &pipelines);
    meetings_find_collectives(&meetings);
    clocks_correct(&meetings, &pipelines, keep_clocks);
    meetings_split(&meetings);
    meetings_free(&meetings);
    pipelines_free(&pipelines);
}

bool recognise_job(struct job *job, const struct job_options *options, struct error *error)
{
    recognise_numbers(job, options);
    if (job->ranks.count > 0) {
        step_numbers_line_up(job);
        if (!places_settle(job, &options->layout, error)) {
            return false;
        }
        if (progress_cancelled(options->progress)) {
            return error_set(error, "cancelled");
        }
        microbatches_check_job(job);
        stages_fill_items(job);
        match_and_align(job, options->keep_clocks);
    }
    job_finish(job);
    return true;
}
