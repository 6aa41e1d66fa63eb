/* Chooses a lane for each of a series of spans, taken by start, in logarithmic time however they
 * overlap. A zeroed stack is empty. */
#ifndef RANKLINE_MODEL_LANE_STACK_H
#define RANKLINE_MODEL_LANE_STACK_H

#include "base/intervals.h"

#include <stdbool.h>

struct lane_stack {
    /* A binary tree whose leaves, from `capacity` on, are the lanes. Each node holds the earliest
     * and the latest time at which a lane below it becomes free. */
    struct interval *free_at;
    size_t capacity;
    size_t count; /* of lanes in use */
};

/* Takes the first lane that is free for all of `time`; if `nested`, the first below every span
 * that holds it. */
size_t lane_stack_take(struct lane_stack *stack, struct interval time, bool nested);

void lane_stack_free(struct lane_stack *stack);

#endif
