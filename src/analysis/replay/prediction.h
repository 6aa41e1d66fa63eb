/* A job made of replayed steps. */
#ifndef RANKLINE_ANALYSIS_REPLAY_PREDICTION_H
#define RANKLINE_ANALYSIS_REPLAY_PREDICTION_H

#include "model/job.h"

/* A predicted job with the same ranks, which have done nothing yet. Once its steps are added, the
 * caller calls job_finish. */
struct job *prediction_new(const struct job *measured);

/* Adds a step, after all earlier ones, from a graph whose workers are the ranks and whose tasks
 * start at `start_ns` from the start of `extent`. */
void prediction_add_step(struct job *job, int64_t step, struct interval extent,
                         const struct task_graph *graph, const int64_t *start_ns);

#endif
