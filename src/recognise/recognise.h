/* From spans to what they mean: first each rank alone, then once over the job. */
#ifndef RANKLINE_RECOGNISE_RECOGNISE_H
#define RANKLINE_RECOGNISE_RECOGNISE_H

#include "base/pool.h"
#include "recognise/layout/numbers.h"
#include "recognise/rank/recognise_rank.h"

struct job_options {
    struct layout layout;
    bool keep_clocks; /* --align none */
    const struct progress *progress;
    struct rank_choice choice;
};

/* The pass over summarised ranks, in any order and without their details: numbers and sorts them,
 * works out the layout and every item's stage, matches communication, corrects clocks and calls
 * job_finish. Fails if the given layout cannot hold, or no rank is chosen. */
bool recognise_job(struct job *job, const struct job_options *options, struct error *error);

#endif
