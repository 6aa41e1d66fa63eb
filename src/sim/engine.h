/* The one engine behind every simulation and replay. Each worker runs its tasks in order. A task
 * starts when its worker is free and its inputs exist; the tasks of a collective start together.
 * The order in which tasks can be timed does not depend on their durations, so it is planned once
 * and run as often as wanted. Both cost time linear in tasks and edges. */
#ifndef RANKLINE_SIM_ENGINE_H
#define RANKLINE_SIM_ENGINE_H

#include "base/error.h"
#include "model/graph.h"

#define ENGINE_MOST_EDGES 200000000

#define TASK_NONE UINT32_MAX

/* Arrays are indexed by task. A zeroed engine can be freed. */
struct engine {
    int64_t *start_ns; /* of the latest run */

    uint32_t *sequence;   /* every task after all that it waits for; a collective's side by side */
    uint32_t *leader;     /* the first task of its collective, or itself */
    uint32_t *follower;   /* the next on its worker, or TASK_NONE */
    uint32_t *first_edge; /* where its outgoing edges begin in `edges`; one more than the tasks */
    uint32_t *edges;
};

/* False, naming a cycle with its workers and tasks, if the graph would get stuck.
 * The caller frees the engine either way. */
bool engine_plan(struct engine *engine, const struct task_graph *graph, struct error *error);

/* Times the planned graph, whose durations and latencies may have changed since, and returns when
 * it ends, or INT64_MAX if that overflows. A worker pauses for `pause_ns` between its tasks. */
int64_t engine_run(struct engine *engine, const struct task_graph *graph, int64_t pause_ns);

void engine_free(struct engine *engine);

#endif
