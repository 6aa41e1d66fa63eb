/* Work without times: what the simulator runs. A zeroed graph is empty. */
#ifndef RANKLINE_MODEL_GRAPH_H
#define RANKLINE_MODEL_GRAPH_H

#include "base/names.h"
#include "model/work.h"

/* The most that one graph may hold. */
#define GRAPH_MOST_TASKS 20000000
#define GRAPH_MOST_RANKS 16384

/* A queue of tasks. Workers with the same rank become the lanes of one row. */
struct worker {
    int32_t rank;
    name_id lane; /* may be empty */
    uint32_t row; /* its line in a schedule CSV, from 1; else 0 */
};

struct task {
    uint32_t worker; /* index; a worker runs its tasks in the order of the graph's list */
    name_id name;    /* may be empty if `work` has a kind */
    int64_t duration_ns;
    struct work work;
    name_id collective; /* tasks that share one start together; empty for none */
    name_id operation;  /* of a task that communicates: "all_reduce", "send"; else empty */
    int64_t bytes;      /* that it communicates, or UNKNOWN */
    uint32_t cell;      /* its column in a schedule CSV, from 1; else 0 */
    name_id extra;      /* a JSON object to show as its arguments; may be empty */
};

/* Task `to` starts no sooner than `latency_ns` after task `from` ends. */
struct task_edge {
    uint32_t from;
    uint32_t to;
    int64_t latency_ns;
};

struct task_graph {
    struct names names;
    VECTOR(struct worker) workers;
    VECTOR(struct task) tasks;
    VECTOR(struct task_edge) edges;
    /* The tasks are a pipeline's order of work alone: costs and edges are the simulator's to add.
     */
    bool order_only;
};

void graph_free(struct task_graph *graph);

#endif
