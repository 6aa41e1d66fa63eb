/* Sets of half-open stretches of time. A set is *merged* when it is sorted and no two of its
 * stretches touch; a zeroed set is empty and merged. */
#ifndef RANKLINE_BASE_INTERVALS_H
#define RANKLINE_BASE_INTERVALS_H

#include "base/vector.h"

#include <stdint.h>

struct interval {
    int64_t start_ns;
    int64_t end_ns;
};

/* Holds nothing, and gives way to any other in interval_cover. */
#define INTERVAL_NOTHING ((struct interval){INT64_MAX, INT64_MIN})
#define INTERVAL_EVERYTHING ((struct interval){INT64_MIN, INT64_MAX})

struct intervals {
    VECTOR_FIELDS(struct interval);
};

/* Zero for an empty or inverted interval. */
static inline int64_t interval_length(struct interval interval)
{
    return interval.end_ns > interval.start_ns ? interval.end_ns - interval.start_ns : 0;
}

/* The smallest interval that holds both. */
static inline struct interval interval_cover(struct interval a, struct interval b)
{
    return (struct interval){a.start_ns < b.start_ns ? a.start_ns : b.start_ns,
                             a.end_ns > b.end_ns ? a.end_ns : b.end_ns};
}

/* What both hold; inverted if nothing. */
static inline struct interval interval_clip(struct interval a, struct interval b)
{
    return (struct interval){a.start_ns > b.start_ns ? a.start_ns : b.start_ns,
                             a.end_ns < b.end_ns ? a.end_ns : b.end_ns};
}

/* Adds a stretch unless it is empty. A merged set stays merged if starts never go back. */
static inline void intervals_add(struct intervals *set, struct interval added)
{
    if (added.end_ns <= added.start_ns) {
        return;
    }
    struct interval *last = set->count > 0 ? &VECTOR_LAST(set) : NULL;
    if (last != NULL && added.start_ns >= last->start_ns && added.start_ns <= last->end_ns) {
        *last = interval_cover(*last, added);
    } else {
        VECTOR_PUSH(set, added);
    }
}

/* Makes any set merged. */
void intervals_merge(struct intervals *set);

/* The rest take merged sets. Results are merged, and the caller frees them with VECTOR_FREE. */

struct intervals intervals_subtract(const struct intervals *a, const struct intervals *b);

/* Subtracts in place. */
void intervals_remove(struct intervals *set, const struct intervals *removed);

/* Intersects in place. */
void intervals_keep(struct intervals *set, const struct intervals *kept);

/* Index of the first stretch that ends after `time_ns`, or the count. */
size_t intervals_find(const struct intervals *set, int64_t time_ns);

/* The stretch that holds an instant, or NULL. */
static inline const struct interval *intervals_at(const struct intervals *set, int64_t time_ns)
{
    const size_t index = intervals_find(set, time_ns);
    return index < set->count && set->at[index].start_ns <= time_ns ? &set->at[index] : NULL;
}

/* Time that the set holds inside `within`. */
int64_t intervals_total(const struct intervals *set, struct interval within);

/* First to last instant that the set holds inside `within`, or INTERVAL_NOTHING. */
struct interval intervals_extent(const struct intervals *set, struct interval within);

#endif
