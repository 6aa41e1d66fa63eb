#include "base/vector.h"

#include "base/memory.h"

#include <stdint.h>
#include <string.h>

void *vector_grow(void *at, size_t *capacity, size_t wanted, size_t size)
{
    const size_t grown = *capacity + *capacity / 2 + 2;
    *capacity = wanted > grown ? wanted : grown;
    return memory_resize(at, *capacity, size);
}

void vector_append(void *at, size_t *count, const void *elements, size_t added, size_t size)
{
    if (added > 0) {
        memcpy((char *)at + *count * size, elements, added * size);
        *count += added;
    }
}

int vector_compare_int32(const void *a, const void *b)
{
    return COMPARE(*(const int32_t *)a, *(const int32_t *)b);
}

int vector_compare_int64(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

struct sorter {
    char *at;
    size_t size;
    int (*compare)(const void *, const void *);
    VECTOR(char) spare;
};

/* The first index in [low, high) whose element compares with `pivot` as `least` or more. */
static size_t find_edge(const struct sorter *sorter, size_t low, size_t high, size_t pivot,
                        int least)
{
    BISECT(low, high,
           sorter->compare(sorter->at + low * sorter->size, sorter->at + pivot * sorter->size) <
               least);
    return low;
}

/* Merges the sorted runs [low, middle) and [middle, high), moving only what interleaves. */
static void merge_runs(struct sorter *sorter, size_t low, size_t middle, size_t high)
{
    const size_t size = sorter->size;
    low = find_edge(sorter, low, middle, middle, 1);
    high = find_edge(sorter, middle, high, middle - 1, 0);
    sorter->spare.count = 0;
    VECTOR_APPEND(&sorter->spare, sorter->at + low * size, (middle - low) * size);

    const char *left = sorter->spare.at;
    const char *const left_end = left + sorter->spare.count;
    const char *right = sorter->at + middle * size;
    const char *const right_end = sorter->at + high * size;
    char *out = sorter->at + low * size;
    for (; left < left_end && right < right_end; out += size) {
        const char **lesser = sorter->compare(right, left) < 0 ? &right : &left;
        memcpy(out, *lesser, size);
        *lesser += size;
    }
    memcpy(out, left, (size_t)(left_end - left));
}

void vector_sort(void *at, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    struct sorter sorter = {.at = at, .size = size, .compare = compare};
    /* Runs are merged as a binary counter carries, so at most one waits for each bit. */
    size_t waiting[sizeof(size_t) * 8 + 1] = {0};
    size_t depth = 0;
    size_t end = 0;
    for (size_t runs = 1; end < count; runs++) {
        waiting[depth++] = end++;
        while (end < count && compare(sorter.at + (end - 1) * size, sorter.at + end * size) <= 0) {
            end++;
        }
        for (size_t carry = runs; depth > 1 && (carry % 2 == 0 || end == count); carry /= 2) {
            depth--;
            merge_runs(&sorter, waiting[depth - 1], waiting[depth], end);
        }
    }
    VECTOR_FREE(&sorter.spare);
}

void *vector_copy(const void *at, size_t bytes)
{
    return bytes > 0 ? memcpy(memory_resize(NULL, bytes, 1), at, bytes) : NULL;
}
