#include "base/intervals.h"

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const struct interval *)a)->start_ns, ((const struct interval *)b)->start_ns);
}

void intervals_merge(struct intervals *set)
{
    VECTOR_SORT_INLINE(set, compare_starts);
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++) {
        const struct interval next = set->at[i];
        if (kept > 0 && next.start_ns <= set->at[kept - 1].end_ns) {
            set->at[kept - 1] = interval_cover(set->at[kept - 1], next);
        } else if (next.start_ns < next.end_ns) {
            set->at[kept++] = next;
        }
    }
    set->count = kept;
}

struct intervals intervals_subtract(const struct intervals *a, const struct intervals *b)
{
    struct intervals result = {0};
    if (a->count > 0) {
        VECTOR_RESERVE(&result, a->count);
    }
    size_t j = a->count > 0 ? intervals_find(b, a->at[0].start_ns) : 0;
    for (size_t i = 0; i < a->count; i++) {
        struct interval rest = a->at[i];
        while (j < b->count && b->at[j].end_ns <= rest.start_ns) {
            j++;
        }
        for (size_t k = j; k < b->count && b->at[k].start_ns < rest.end_ns; k++) {
            intervals_add(&result, (struct interval){rest.start_ns, b->at[k].start_ns});
            rest.start_ns = b->at[k].end_ns;
        }
        intervals_add(&result, rest);
    }
    return result;
}

void intervals_remove(struct intervals *set, const struct intervals *removed)
{
    if (set->count > 0 && removed->count > 0) {
        struct intervals rest = intervals_subtract(set, removed);
        VECTOR_FREE(set);
        *set = rest;
    }
}

void intervals_keep(struct intervals *set, const struct intervals *kept)
{
    struct intervals outside = intervals_subtract(set, kept);
    intervals_remove(set, &outside);
    VECTOR_FREE(&outside);
}

size_t intervals_find(const struct intervals *set, int64_t time_ns)
{
    size_t index = 0;
    BISECT(index, set->count, set->at[index].end_ns <= time_ns);
    return index;
}

int64_t intervals_total(const struct intervals *set, struct interval within)
{
    int64_t total_ns = 0;
    for (size_t i = intervals_find(set, within.start_ns);
         i < set->count && set->at[i].start_ns < within.end_ns; i++) {
        total_ns += interval_length(interval_clip(set->at[i], within));
    }
    return total_ns;
}

struct interval intervals_extent(const struct intervals *set, struct interval within)
{
    const size_t first = intervals_find(set, within.start_ns);
    size_t end = intervals_find(set, within.end_ns);
    end += end < set->count && set->at[end].start_ns < within.end_ns;
    if (first >= end || within.end_ns <= within.start_ns) {
        return INTERVAL_NOTHING;
    }
    return interval_clip(interval_cover(set->at[first], set->at[end - 1]), within);
}
