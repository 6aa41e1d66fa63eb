/* Timed tasks as the spans of ranks. */
#ifndef RANKLINE_SIM_RECORD_H
#define RANKLINE_SIM_RECORD_H

#include "model/recording.h"

/* The name of the track of a worker that has no lane. */
#define RECORD_PLAIN_LANE "simulated"

/* Appends a rank for each rank number among the graph's workers, with a track for each worker.
 * `partners` has each message's other end, or TASK_NONE; `pipeline` says that the workers are a
 * pipeline's ranks, in order. */
void record_graph(const struct task_graph *graph, const int64_t *start_ns, const uint32_t *partners,
                  bool pipeline, const char *file, struct recording *recording);

#endif
