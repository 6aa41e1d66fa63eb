/* What a pipeline's work waits for, whatever the schedule: a forward for the stage before, a
 * backward for its own forward and the stage after, a weight gradient for its input gradient. */
#ifndef RANKLINE_SIM_PIPELINE_H
#define RANKLINE_SIM_PIPELINE_H

#include "model/graph.h"
#include "sim/costs.h"

/* Plain work: F, B or W. An I counts as a B. */
struct work_parts {
    struct work at[3];
    size_t count;
};

/* The one or two parts that some work does, and those that it needs. */
struct work_parts pipeline_parts(const struct work *work);
struct work_parts pipeline_inputs(const struct work *work, int32_t stages);

/* Whether `wanted` is one of the work's parts. */
bool pipeline_makes(const struct work *work, const struct work *wanted);

/* One more than the highest stage that the work, or any task, names. */
static inline int32_t pipeline_stages_of(const struct work *work)
{
    const bool later_half = work->kind == WORK_OVERLAPPED && work->backward_stage > work->stage;
    const int32_t highest = later_half ? work->backward_stage : work->stage;
    return highest < INT32_MAX ? highest + 1 : highest;
}

/* Some frameworks say B for the input gradient, and then W follows every B. */
bool pipeline_b_is_input_grad(const struct task *tasks, size_t count);

/* Adds the edges between tasks that all have a kind, stage and microbatch, without latency, and
 * counts the inputs that nobody makes and the work that is done twice. `replicas` numbers each
 * worker's pipeline, from 0; one that lacks a stage altogether borrows the first that has it. */
size_t pipeline_link(struct task_graph *graph, int32_t stages, const uint32_t *replicas);

/* Gives a latency to the edges between different workers. */
void pipeline_set_latency(struct task_graph *graph, int64_t latency_ns);

/* Gives an `order_only` graph its edges and durations. False, naming the tasks, if work is done
 * twice, left half done or lacks an input, and likewise if the costs do not fit. */
bool pipeline_complete(struct task_graph *graph, const struct costs *costs, struct error *error);

#endif
