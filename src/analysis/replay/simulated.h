/* The reports of `rankline simulate`. */
#ifndef RANKLINE_ANALYSIS_REPLAY_SIMULATED_H
#define RANKLINE_ANALYSIS_REPLAY_SIMULATED_H

#include "analysis/analysis.h"

/* The stats of a simulated job, with `end_ns` and the table `workers`: the share of the time until
 * then that each worker was in use. People see that table only for a task graph. */
analysis_function simulated_answer;

/* The table `schedules`: step time, bubble and peak in flight of each job, under its title. */
bool simulated_compare(const struct job *const *jobs, size_t job_count,
                       const struct question *question, struct answer *answer, struct error *error);

#endif
