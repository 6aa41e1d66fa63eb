/* Typed growable arrays. A zeroed vector is empty; growth invalidates pointers into it.
 * The macros evaluate `vector`, a pointer, more than once. */
#ifndef RANKLINE_BASE_VECTOR_H
#define RANKLINE_BASE_VECTOR_H

#include <stdlib.h>

#define VECTOR_FIELDS(type) \
    type *at;               \
    size_t count;           \
    size_t capacity

#define VECTOR(type)         \
    struct {                 \
        VECTOR_FIELDS(type); \
    }

/* Makes room for `wanted` elements in all. */
#define VECTOR_RESERVE(vector, wanted)                                                 \
    ((void)((vector)->at = vector_reserve((vector)->at, &(vector)->capacity, (wanted), \
                                          sizeof *(vector)->at)))

/* Appends one value, which may be a compound literal but must not refer to the vector. */
#define VECTOR_PUSH(vector, ...)                  \
    (VECTOR_RESERVE(vector, (vector)->count + 1), \
     (void)((vector)->at[(vector)->count++] = (__VA_ARGS__)))

/* Appends `added` elements copied from `elements`. */
#define VECTOR_APPEND(vector, elements, added)          \
    (VECTOR_RESERVE(vector, (vector)->count + (added)), \
     vector_append((vector)->at, &(vector)->count, (elements), (added), sizeof *(vector)->at))

/* Gives a vector that was copied by assignment elements of its own. */
#define VECTOR_UNSHARE(vector)                    \
    ((void)((vector)->capacity = (vector)->count, \
            (vector)->at = vector_copy((vector)->at, (vector)->count * sizeof *(vector)->at)))

#define VECTOR_LAST(vector) ((vector)->at[(vector)->count - 1])

#define VECTOR_SORT(vector, compare) \
    vector_sort((vector)->at, (vector)->count, sizeof *(vector)->at, (compare))

#define VECTOR_FREE(vector) \
    ((void)(free((vector)->at), (vector)->at = NULL, (vector)->count = (vector)->capacity = 0))

/* Advances `index` towards `end` past all that `is_before`, an expression of `index` that is true
 * up to some point and false from there on. It takes logarithmic time. */
#define BISECT(index, end, is_before)                              \
    do {                                                           \
        size_t bisect_low = (index);                               \
        size_t bisect_high = (end);                                \
        while (bisect_low < bisect_high) {                         \
            (index) = bisect_low + (bisect_high - bisect_low) / 2; \
            if (is_before) {                                       \
                bisect_low = (index) + 1;                          \
            } else {                                               \
                bisect_high = (index);                             \
            }                                                      \
        }                                                          \
        (index) = bisect_low;                                      \
    } while (0)

/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* For sorting plain numbers into rising order. */
int vector_compare_int32(const void *a, const void *b);
int vector_compare_int64(const void *a, const void *b);

void *vector_grow(void *at, size_t *capacity, size_t wanted, size_t size)
    __attribute__((returns_nonnull));
void *vector_copy(const void *at, size_t bytes);
void vector_append(void *at, size_t *count, const void *elements, size_t added, size_t size);

/* A stable sort that costs one pass on sorted input and little on a few sorted runs. */
void vector_sort(void *at, size_t count, size_t size, int (*compare)(const void *, const void *));

static inline void *vector_reserve(void *at, size_t *capacity, size_t wanted, size_t size)
{
    return at != NULL && wanted <= *capacity ? at : vector_grow(at, capacity, wanted, size);
}

#endif
