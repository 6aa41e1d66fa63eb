#include "model/lane_stack.h"

#include "base/memory.h"
#include "base/quantity.h"

static void join_children(struct lane_stack *stack, size_t node)
{
    stack->free_at[node] = interval_cover(stack->free_at[2 * node], stack->free_at[2 * node + 1]);
}

static void grow(struct lane_stack *stack)
{
    struct interval *old = stack->free_at;
    const size_t old_capacity = stack->capacity;
    stack->capacity = old_capacity == 0 ? 2 : old_capacity * 2;
    stack->free_at = memory_alloc(2 * stack->capacity, sizeof *stack->free_at);
    for (size_t lane = 0; lane < stack->capacity; lane++) {
        stack->free_at[stack->capacity + lane] = lane < old_capacity
                                                     ? old[old_capacity + lane]
                                                     : (struct interval){INT64_MIN, INT64_MIN};
    }
    for (size_t node = stack->capacity - 1; node > 0; node--) {
        join_children(stack, node);
    }
    free(old);
}

/* One past the deepest lane that is taken until `end_ns` or later. */
static size_t below_holders(const struct lane_stack *stack, int64_t end_ns)
{
    if (stack->free_at[1].end_ns < end_ns) {
        return 0;
    }
    size_t node = 1;
    while (node < stack->capacity) {
        node = 2 * node + (stack->free_at[2 * node + 1].end_ns >= end_ns);
    }
    return node - stack->capacity + 1;
}

/* The last lane is never in use, so there is always one. */
static size_t first_free(const struct lane_stack *stack, size_t from, int64_t start_ns)
{
    size_t node = stack->capacity + from;
    while (stack->free_at[node].start_ns > start_ns) {
        while (node % 2 == 1) {
            node /= 2;
        }
        node++;
    }
    while (node < stack->capacity) {
        node = 2 * node + (stack->free_at[2 * node].start_ns > start_ns);
    }
    return node - stack->capacity;
}

size_t lane_stack_take(struct lane_stack *stack, struct interval time, bool nested)
{
    if (stack->count == stack->capacity) {
        grow(stack);
    }
    /* A span that ends where one of no length lies does not hold it. */
    const int64_t held_until_ns = quantity_max(time.end_ns, time.start_ns + 1);
    const size_t from = nested ? below_holders(stack, held_until_ns) : 0;
    const size_t lane = first_free(stack, from, time.start_ns);
    stack->count += lane == stack->count;
    stack->free_at[stack->capacity + lane] = (struct interval){time.end_ns, time.end_ns};
    for (size_t node = (stack->capacity + lane) / 2; node > 0; node /= 2) {
        join_children(stack, node);
    }
    return lane;
}

void lane_stack_free(struct lane_stack *stack)
{
    free(stack->free_at);
    *stack = (struct lane_stack){0};
}
