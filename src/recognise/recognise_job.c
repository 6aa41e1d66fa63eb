#include "recognise/numbering.h"
#include "recognise/places.h"
#include "recognise/recognise.h"

bool recognise_job(struct job *job, const struct job_options *options, struct error *error)
{
    recognise_numbers(job, options);
    if (job->ranks.count > 0 && !places_settle(job, &options->layout, error)) {
        return false;
    }
    job_finish(job);
    return true;
}
