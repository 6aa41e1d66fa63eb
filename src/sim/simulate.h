/* From work without times to a recording like any other. */
#ifndef RANKLINE_SIM_SIMULATE_H
#define RANKLINE_SIM_SIMULATE_H

#include "model/recording.h"
#include "sim/costs.h"
#include "sim/schedule.h"

/* The name of the track of a worker that has no lane. */
#define SIMULATE_PLAIN_LANE "simulated"

/* Moves `from` to the end of `into` and leaves it empty, as for the files of a run's ranks.
 * Collectives of the same name then match. Workers whose rank is UNKNOWN get `rank`. Fails past the
 * limit on tasks, or if either is `order_only` and `into` is not empty. */
bool simulate_join(struct task_graph *into, struct task_graph *from, int32_t rank,
                   struct error *error);

/* Runs a graph and adds its ranks, each with a sorted detail, to `recording`, which becomes
 * `simulated`. An `order_only` graph first gets edges and `costs`, which may be NULL for the
 * defaults. `name` is the ranks' file and begins any error. The graph may be the recording's own;
 * it stays the caller's to free. A graph that gets stuck adds nothing. */
bool simulate_graph(struct task_graph *graph, const struct costs *costs, const char *name,
                    struct recording *recording, struct error *error);

/* Builds and runs a schedule. Every failure is a wrong size or cost, and so wrong usage. */
bool simulate_schedule(const struct schedule *schedule, struct schedule_size size,
                       const struct costs *costs, struct recording *recording, struct error *error);

#endif
