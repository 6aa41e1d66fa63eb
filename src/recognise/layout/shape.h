/* What one rank's order of work gives away about its place in a pipeline. None of it compares two
 * ranks' clocks. */
#ifndef RANKLINE_RECOGNISE_LAYOUT_SHAPE_H
#define RANKLINE_RECOGNISE_LAYOUT_SHAPE_H

#include "model/job.h"

enum tristate { MAYBE, NO, YES };

/* Taken from one step. */
struct shape {
    bool has_forward;              /* without one, the rest is unknown */
    bool is_damaged;               /* some of the step is lost, so again the rest is unknown */
    struct interval first_forward; /* stored times */
    int64_t span_ns;               /* from there to the end of the last backward; 0 without one */
    int64_t turn_ns; /* from the end of that forward to the start of the first backward */
    int32_t forwards;
    /* Forwards before the first backward, if the order is 1F1B; else UNKNOWN. Below `forwards`, it
     * is the number of stages from this one to the end. */
    int32_t depth;
    enum tristate is_first; /* these two rest on transfers */
    enum tristate is_last;
    int32_t source; /* the peer of the call that brought its first input, or UNKNOWN */
};

/* The shape of each of the job's ranks, in the step with most work. The caller frees them. */
struct shape *shape_of_ranks(const struct job *job);

/* Whether kernels that were launched in the step are missing. */
bool shape_lost_kernels(const struct rank *rank, const struct rank_step *step);

/* The number of stages from this one to the end, or UNKNOWN. */
int32_t shape_stages_left(const struct shape *shape);

#endif
