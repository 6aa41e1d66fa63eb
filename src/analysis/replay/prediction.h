/* A prediction, and the job that is made of its replayed steps. */
#ifndef RANKLINE_ANALYSIS_REPLAY_PREDICTION_H
#define RANKLINE_ANALYSIS_REPLAY_PREDICTION_H

#include "model/job.h"

/* What a replay with a change gives. Times are sums over the steps. */
struct prediction {
    struct job *job;
    int64_t steps;
    int64_t measured_ns;
    int64_t replayed_ns; /* without the change */
    int64_t predicted_ns;
};

/* A predicted job with the same ranks, which have done nothing yet. Once its work is added, the
 * caller calls job_finish. */
struct job *prediction_new(const struct job *measured);

/* Adds work after all that the rank has, to a step that then covers `extent`. Work of no kind is
 * only busy time. */
void prediction_add_work(struct rank *rank, const struct work *work, int64_t step,
                         struct interval time, struct interval extent);

#endif
