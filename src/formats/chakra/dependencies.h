/* Which of a list of nodes wait for which, and an order that respects it. */
#ifndef RANKLINE_FORMATS_CHAKRA_DEPENDENCIES_H
#define RANKLINE_FORMATS_CHAKRA_DEPENDENCIES_H

#include "base/vector.h"

#include <stdint.h>

/* Node `node` waits for node `on`; both are indices. */
struct dependency {
    uint32_t node;
    uint32_t on;
};

struct dependencies {
    VECTOR_FIELDS(struct dependency);
};

/* Sorts the dependencies by node, without repeats, and gives each of `node_count` nodes a position
 * after all that it waits for, and otherwise in the order of the list. Where there is a cycle, one
 * of its dependencies is not respected. The caller frees the positions. */
uint32_t *dependencies_order(struct dependencies *dependencies, size_t node_count);

#endif
