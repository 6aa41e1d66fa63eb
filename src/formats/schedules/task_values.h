/* The named values that a task graph's tasks make and need, turned into edges. */
#ifndef RANKLINE_FORMATS_SCHEDULES_TASK_VALUES_H
#define RANKLINE_FORMATS_SCHEDULES_TASK_VALUES_H

#include "base/error.h"
#include "model/graph.h"

enum value_use { VALUE_INPUT, VALUE_OUTPUT };

struct value_mention {
    name_id value;
    uint32_t task;
    enum value_use use;
};

/* Zeroed to begin with. */
struct task_values {
    struct names names;
    VECTOR(struct value_mention) mentions;
};

/* Mentions are added in the order of the tasks, a task's inputs before its outputs. */
void task_values_add(struct task_values *values, enum value_use use, const char *name,
                     uint32_t task);

/* Adds an edge to each task from the maker of each of its inputs. A value that its own worker made
 * earlier is there already; any other must have one maker, or several in one collective. False,
 * naming the value and the tasks, if it does not. */
bool task_values_link(const struct task_values *values, struct task_graph *graph,
                      struct error *error);

void task_values_free(struct task_values *values);

#endif
