#include "recognise/recognise.h"

#include "recognise/layout/places.h"
#include "recognise/layout/stages.h"
#include "recognise/match/clocks.h"

static void match_and_align(struct job *job, bool keep_clocks)
{
    struct pipelines pipelines = pipelines_find(job);
    struct matches matches = matches_new(job);
    matches_find_transfers(&matches, &pipelines);
    matches_find_collectives(&matches);
    clocks_correct(&matches, &pipelines, keep_clocks);
    matches_split(&matches);
    matches_free(&matches);
    pipelines_free(&pipelines);
}

bool recognise_job(struct job *job, const struct job_options *options, struct error *error)
{
    job->is_choice = options->choice.wants != NULL;
    const bool numbered = numbers_give_ranks(job, &options->layout);
    if (options->choice.wants != NULL &&
        !numbers_choose_ranks(job, &options->choice, numbered, error)) {
        return false;
    }
    if (job->ranks.count > 0) {
        numbers_line_up_steps(job);
        if (!places_settle(job, &options->layout, error)) {
            return false;
        }
        if (progress_cancelled(options->progress)) {
            return error_set(error, "cancelled");
        }
        stages_number_items(job);
        /* Dumps and logs show where ranks stopped, so calls without a partner are no fault. */
        if (job->ranks.at[0]->calls_from == CALLS_TRACED) {
            match_and_align(job, options->keep_clocks);
        }
    }
    job_finish(job);
    return true;
}
