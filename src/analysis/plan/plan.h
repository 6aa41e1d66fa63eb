/* The best splits and orders for a measured pipeline, with the same ranks and microbatches. */
#ifndef RANKLINE_ANALYSIS_PLAN_PLAN_H
#define RANKLINE_ANALYSIS_PLAN_PLAN_H

#include "analysis/replay/changes.h"

/* Zeroed gives the defaults. Nothing in it is owned. */
struct plan_request {
    const struct changes *fixed; /* its schedule, chunks and layers_now count; may be NULL */
    uint64_t most_bytes;         /* of a rank */
    double most_memory_factor;   /* or the same as a factor of today's peak */
    const char *csv_path;        /* where the caller will put the best plan's order */
};

/* Fills `answer` as an analysis does. Unless they are NULL, `csv` gets the best plan's order as
 * PyTorch reads it, and `predicted` its job, as whatif_answer gives one. */
bool plan_answer(const struct job *job, const struct question *question,
                 const struct plan_request *request, struct answer *answer, struct buffer *csv,
                 struct job **predicted, struct error *error);

#endif
