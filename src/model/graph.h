/* Work without times: what the simulator runs. A zeroed graph is empty. */
#ifndef RANKLINE_MODEL_GRAPH_H
#define RANKLINE_MODEL_GRAPH_H

#include "base/buffer.h"
#include "model/operation.h"

/* The most that one graph may hold. */
#define GRAPH_MOST_TASKS 20000000
#define GRAPH_MOST_RANKS 16384

/* Longer names are cut, so that a message has room for several. */
#define TASK_NAME_MOST_BYTES 60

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
    bool communicates;
    enum operation operation; /* if it does */
    int64_t bytes;            /* that it communicates, or UNKNOWN */
    uint32_t cell;            /* its column in a schedule CSV, from 1; else 0 */
    name_id extra;            /* a JSON object to show as its arguments; may be empty */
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
    bool order_only; /* a pipeline's order of work, to which the simulator adds costs and edges */
};

void graph_free(struct task_graph *graph);

/* Appends work as a schedule CSV spells it: "3B0". */
void graph_name_work(const struct work *work, struct buffer *out);

/* Appends a task and its place: `3B0 (row 4, column 2)`, `"mm" (task 7 of worker 1)`. */
void graph_name_task(const struct task_graph *graph, uint32_t task, struct buffer *out);

#endif
