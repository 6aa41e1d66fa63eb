/* From spans to what they mean: first each rank alone, then once over the job. */
#ifndef RANKLINE_RECOGNISE_RECOGNISE_H
#define RANKLINE_RECOGNISE_RECOGNISE_H

#include "base/pool.h"
#include "model/job.h"

struct rules;

enum layout_axis { AXIS_TP, AXIS_CP, AXIS_DP, AXIS_PP, AXIS_COUNT };

/* How ranks are numbered, fastest-varying axis first. Zeroed means that the user gave none. */
struct layout {
    size_t count;
    enum layout_axis axes[AXIS_COUNT];
    int32_t sizes[AXIS_COUNT];
};

struct job_options {
    struct layout layout;
    bool keep_clocks; /* --align none */
    const struct progress *progress;
};

/* Classes the spans of the rank's detail and fills in its summary. The detail stays, for the caller
 * to keep or drop. Different ranks may be recognised at once; this one may use `threads`. */
void recognise_rank(struct rank *rank, const struct rules *rules, size_t threads,
                    struct problems *problems);

/* The pass over summarised ranks, in any order and without their details: gives a number to each
 * rank that lacks one, sorts them, works out the layout and every item's stage, matches
 * communication, corrects clocks and calls job_finish. Fails if the given layout cannot hold. */
bool recognise_job(struct job *job, const struct job_options *options, struct error *error);

#endif
