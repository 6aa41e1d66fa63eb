#include "base/vector.h"

#include "base/memory.h"

#include <stdint.h>
#include <string.h>

/* Linux aligns a mapping to huge pages only if its length is a multiple of theirs, and otherwise
 * breaks them up whenever it moves. The allocator's header must fit too. */
enum { HUGE_PAGE_BYTES = 2 << 20, HEADER_BYTES = 64, LEAST_BYTES_TO_ROUND = 3 << 20 };

void *vector_grow(void *at, size_t *capacity, size_t wanted, size_t size)
{
    const size_t grown = *capacity + *capacity / 2 + 2;
    *capacity = wanted > grown ? wanted : grown;
    size_t bytes = 0;
    if (__builtin_mul_overflow(*capacity, size, &bytes) || bytes < LEAST_BYTES_TO_ROUND ||
        bytes > PTRDIFF_MAX) {
        return memory_resize(at, *capacity, size);
    }
    bytes = ((bytes + HEADER_BYTES - 1) / HUGE_PAGE_BYTES + 1) * HUGE_PAGE_BYTES - HEADER_BYTES;
    *capacity = bytes / size;
    return memory_resize(at, bytes, 1);
}

void *vector_trim(void *at, size_t *capacity, size_t count, size_t size)
{
    if (count == *capacity) {
        return at;
    }
    *capacity = count;
    return memory_resize(at, count, size);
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

void vector_sort(void *at, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    vector_sort_inline(at, count, size, compare);
}

void *vector_copy(const void *at, size_t bytes)
{
    return bytes > 0 ? memcpy(memory_resize(NULL, bytes, 1), at, bytes) : NULL;
}
