#include "formats/chakra/dependencies.h"

#include "base/map.h"
#include "base/memory.h"

#include <stdbool.h>

static int compare_dependencies(const void *left, const void *right)
{
    const struct dependency *a = left;
    const struct dependency *b = right;
    return COMPARE(map_key(a->node, a->on), map_key(b->node, b->on));
}

static void sort_uniquely(struct dependencies *dependencies)
{
    VECTOR_SORT(dependencies, compare_dependencies);
    size_t kept = 0;
    for (size_t i = 0; i < dependencies->count; i++) {
        if (kept == 0 ||
            compare_dependencies(&dependencies->at[kept - 1], &dependencies->at[i]) != 0) {
            dependencies->at[kept++] = dependencies->at[i];
        }
    }
    dependencies->count = kept;
}

uint32_t *dependencies_order(struct dependencies *dependencies, size_t node_count)
{
    sort_uniquely(dependencies);
    /* For each node, the index of the next dependency to follow; it has none if that is another's.
     */
    size_t *next = memory_alloc(node_count, sizeof *next);
    for (size_t i = dependencies->count; i-- > 0;) {
        next[dependencies->at[i].node] = i;
    }
    uint32_t *positions = memory_alloc(node_count, sizeof *positions);
    bool *seen = memory_alloc(node_count, sizeof *seen);
    VECTOR(uint32_t) path = {0};
    uint32_t placed = 0;
    for (uint32_t first = 0; first < node_count; first++) {
        if (!seen[first]) {
            VECTOR_PUSH(&path, first);
        }
        while (path.count > 0) {
            const uint32_t node = VECTOR_LAST(&path);
            seen[node] = true;
            const size_t i = next[node]++;
            if (i >= dependencies->count || dependencies->at[i].node != node) {
                positions[node] = placed++;
                path.count--;
            } else if (!seen[dependencies->at[i].on]) {
                VECTOR_PUSH(&path, dependencies->at[i].on);
            }
        }
    }
    VECTOR_FREE(&path);
    free(seen);
    free(next);
    return positions;
}
