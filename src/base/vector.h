/* Typed growable arrays. A zeroed vector is empty; growth invalidates pointers into it.
 * The macros evaluate `vector`, a pointer, more than once. */
#ifndef RANKLINE_BASE_VECTOR_H
#define RANKLINE_BASE_VECTOR_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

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

/* Gives back the room that it does not use. */
#define VECTOR_TRIM(vector)                                                                \
    ((void)((vector)->at = vector_trim((vector)->at, &(vector)->capacity, (vector)->count, \
                                       sizeof *(vector)->at)))

#define VECTOR_LAST(vector) ((vector)->at[(vector)->count - 1])

#define VECTOR_SORT(vector, compare) \
    vector_sort((vector)->at, (vector)->count, sizeof *(vector)->at, (compare))

/* The same, compiled anew for its comparison: three times as fast, for a kilobyte of code. */
#define VECTOR_SORT_INLINE(vector, compare) \
    vector_sort_inline((vector)->at, (vector)->count, sizeof *(vector)->at, (compare))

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
void *vector_trim(void *at, size_t *capacity, size_t count, size_t size);
void *vector_copy(const void *at, size_t bytes);
void vector_append(void *at, size_t *count, const void *elements, size_t added, size_t size);

/* A stable sort that costs one pass on sorted input and little on a few sorted runs. */
void vector_sort(void *at, size_t count, size_t size, int (*compare)(const void *, const void *));

static inline void *vector_reserve(void *at, size_t *capacity, size_t wanted, size_t size)
{
    return at != NULL && wanted <= *capacity ? at : vector_grow(at, capacity, wanted, size);
}

struct vector_bytes {
    VECTOR_FIELDS(char);
};

/* Merges the sorted runs [low, middle) and [middle, high), moving only what interleaves. The
 * shorter side is set aside, and the merge begins in the room that it leaves. */
static inline __attribute__((always_inline)) void
vector_merge_runs(char *at, size_t low, size_t middle, size_t high, size_t size,
                  int (*compare)(const void *, const void *), struct vector_bytes *spare)
{
    char *const between = at + middle * size;
    size_t end = middle;
    BISECT(low, middle, compare(at + low * size, between) <= 0);
    BISECT(end, high, compare(at + end * size, between - size) < 0);
    const bool forwards = middle - low <= end - middle;
    size_t aside = forwards ? middle - low : end - middle;
    size_t in_place = end - low - aside;
    spare->count = 0;
    VECTOR_APPEND(spare, forwards ? at + low * size : between, aside * size);

    if (forwards) {
        const char *left = spare->at;
        const char *right = between;
        for (char *out = at + low * size; aside > 0; out += size) {
            if (in_place > 0 && compare(right, left) < 0) {
                memcpy(out, right, size);
                right += size;
                in_place--;
            } else {
                memcpy(out, left, size);
                left += size;
                aside--;
            }
        }
        return;
    }
    for (char *const left = at + low * size; aside > 0;) {
        char *out = left + (in_place + aside - 1) * size;
        const char *right = spare->at + (aside - 1) * size;
        if (in_place > 0 && compare(right, left + (in_place - 1) * size) < 0) {
            memcpy(out, left + --in_place * size, size);
        } else {
            memcpy(out, right, size);
            aside--;
        }
    }
}

static inline __attribute__((always_inline)) void
vector_sort_inline(void *elements, size_t count, size_t size,
                   int (*compare)(const void *, const void *))
{
    char *const at = elements;
    struct vector_bytes spare = {0};
    /* Runs are merged as a binary counter carries, so at most one waits for each bit. */
    size_t waiting[sizeof(size_t) * 8 + 1];
    size_t depth = 0;
    size_t end = 0;
    for (size_t runs = 1; end < count; runs++) {
        waiting[depth++] = end++;
        while (end < count && compare(at + (end - 1) * size, at + end * size) <= 0) {
            end++;
        }
        for (size_t carry = runs; depth > 1 && (carry % 2 == 0 || end == count); carry /= 2) {
            depth--;
            vector_merge_runs(at, waiting[depth - 1], waiting[depth], end, size, compare, &spare);
        }
    }
    VECTOR_FREE(&spare);
}

#endif
