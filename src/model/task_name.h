/* What messages call a task. */
#ifndef RANKLINE_MODEL_TASK_NAME_H
#define RANKLINE_MODEL_TASK_NAME_H

#include "base/buffer.h"
#include "model/graph.h"

/* Longer names are cut, so that a message has room for several. */
#define TASK_NAME_MOST_BYTES 60

/* Appends work as a schedule CSV spells it: "3B0". */
void task_name_add_work(const struct work *work, struct buffer *out);

/* Appends a task and its place: `3B0 (row 4, column 2)`, `"mm" (task 7 of worker 1)`. */
void task_name_add(const struct task_graph *graph, uint32_t task, struct buffer *out);

#endif
