/* A rank's detail split into rows without overlap. Every span and mark is in exactly one lane.
 * Times are as stored. Lanes never change once built, so any thread may build or read them. */
#ifndef RANKLINE_MODEL_LANES_H
#define RANKLINE_MODEL_LANES_H

#include "base/pool.h"
#include "model/detail.h"
#include "model/span_index.h"

enum lane_kind { LANE_SPANS, LANE_MARKS, LANE_COUNTER };

struct lane {
    enum lane_kind kind;
    size_t track; /* index in the detail */
    size_t depth; /* among the lanes of its track, from 0; a span lies below those that hold it */
    /* Ids index the track's spans, marks or samples. Groups are span classes. Empty for a counter,
     * which has the next three instead. */
    struct span_index index;
    double lowest;
    double highest;
    double *peaks; /* a binary tree over blocks of samples, of each subtree's highest value */
};

/* The marks of a call and of the wait that has the same `request`, as positions in the lanes. The
 * two are neighbours in one lane. */
struct lane_link {
    uint32_t call_lane;
    uint32_t call_entry;
    uint32_t wait_lane;
    uint32_t wait_entry;
};

/* Borrows its detail. */
struct lanes {
    const struct detail *detail;
    VECTOR(struct lane) list;       /* streams first, then threads, async events and counters */
    VECTOR(struct lane_link) links; /* by the call's lane and entry */
    size_t *first_lanes;            /* for each track, where its lanes begin */
};

/* Costs n log n at worst. NULL if `progress`, which may be NULL, is cancelled. */
struct lanes *lanes_build(const struct detail *detail, const struct progress *progress);
void lanes_free(struct lanes *lanes);
size_t lanes_bytes(const struct lanes *lanes);

/* The span or mark at a position in a lane that is no counter. The next and previous span of a
 * lane are at the next and previous position. */
const struct span *lanes_span(const struct lanes *lanes, size_t lane, size_t entry);

/* Where one of the detail's spans or marks is. False if it is not in `track`. */
bool lanes_locate(const struct lanes *lanes, size_t track, const struct span *span, size_t *lane,
                  size_t *entry);

/* The innermost span of the same track that holds this one. False if there is none. */
bool lanes_parent(const struct lanes *lanes, size_t lane, size_t entry, size_t *parent_lane,
                  size_t *parent_entry);

/* Whether a mark is a call whose wait comes next in its lane. */
bool lanes_awaited(const struct lanes *lanes, size_t lane, size_t entry);

/* How many of a counter's samples are at or before `time_ns`. */
size_t lanes_samples_until(const struct lanes *lanes, size_t lane, int64_t time_ns);

/* The highest value that a counter has during `range`. False before its first sample. */
bool lanes_counter_peak(const struct lanes *lanes, size_t lane, struct interval range,
                        double *value);

#endif
