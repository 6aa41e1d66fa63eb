/* How the spans of a track nest. A span's parent is the innermost span that holds it whole, and its
 * self time is its length less the union of its children. Two kinds of span belong in no call
 * stack, so have no parent and no children: one that starts inside another and ends after it, and
 * one that is `detached`. An overlap of up to a microsecond is taken for rounding. A kernel or copy
 * has no children. A label begins and ends inside the Python frames that open and close it, and so
 * crosses them; it holds what lies between them all the same, and they stay its parent's children.
 * Every function costs a pass over the track, up to the end of what it covers. */
#ifndef RANKLINE_MODEL_SELF_TIME_H
#define RANKLINE_MODEL_SELF_TIME_H

#include "base/quantity.h"
#include "model/detail.h"

struct name_total {
    name_id name;
    /* A span that outlasts its step is cut, and each step has a row for its part alone. Those rows
     * share a number here, and all but the first count 0. Other rows have 0. */
    uint32_t part_of;
    int64_t count;
    int64_t total_ns;
    int64_t self_ns;
    int64_t min_ns;
    int64_t max_ns;
    bool is_kernel; /* so its name may be shortened */
    bool computes;  /* a kernel that does; known only in a step's own totals */
    bool is_step;   /* a step marker */
};

#define NESTING_NO_PARENT SIZE_MAX

struct nesting {
    size_t parent; /* index in the track's spans */
    int64_t self_ns;
};

/* Of one span, by its index in the track's spans. */
struct nesting self_time_of_span(const struct track *track, size_t index);

/* Calls `visit` once for every span that starts before `within` ends, children before their parent.
 * Self time counts only what lies inside `within`. */
void self_time_walk(const struct track *track, struct interval within,
                    void (*visit)(void *context, size_t index, struct nesting nesting),
                    void *context);

/* For a span that is cut into parts: the self time of the next one. `*next` begins one past the
 * span's index. All the parts together cost a pass over the spans inside it. */
int64_t self_time_of_part(const struct track *track, size_t *next, struct interval part);

struct name_totals {
    VECTOR_FIELDS(struct name_total);
};

/* Whether totals by name count this span. They leave out the whole-recording span, restated
 * summaries, and notes on the device, which repeat a host span's name. */
static inline bool self_time_is_counted(const struct span *span)
{
    return span->role != ROLE_RECORDING && span->role != ROLE_DEVICE_NOTE &&
           span->role < ROLE_SUMMARY_ITEM;
}

/* Counts one span of this length and self time. A zeroed total is empty. */
static inline void self_time_count(struct name_total *total, int64_t length_ns, int64_t self_ns)
{
    total->min_ns = total->count == 0 ? length_ns : quantity_min(total->min_ns, length_ns);
    total->max_ns = quantity_max(total->max_ns, length_ns);
    total->total_ns = quantity_add(total->total_ns, length_ns);
    total->self_ns = quantity_add(total->self_ns, self_ns);
    total->count++;
}

/* Totals by name of the spans that reach into `within` (stored time), each cut to it. Marks of
 * communication count as spans of no length. Names are the detail's. The caller frees the result
 * with VECTOR_FREE. */
struct name_totals self_time_totals(const struct detail *detail, struct interval within);

#endif
