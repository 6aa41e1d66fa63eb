/* A rank's detail split into rows without overlap. Every span and mark is in one lane, but
 * for a thread with libraries' Python frames, which is laid out twice: without them and whole.
 * Times are as stored. Lanes never change once built, so any thread may build or read them. */
#ifndef RANKLINE_MODEL_LANES_H
#define RANKLINE_MODEL_LANES_H

#include "base/pool.h"
#include "model/detail.h"
#include "model/span_index.h"

enum lane_kind { LANE_SPANS, LANE_MARKS, LANE_COUNTER };

/* Which layout of its track a lane belongs to. The profiler's own tracks are only in the last. */
enum lane_frames { FRAMES_EITHER, FRAMES_OWN, FRAMES_ALL };

struct lane {
    enum lane_kind kind;
    enum lane_frames frames;
    size_t track; /* index in the detail */
    size_t depth; /* among its track's lanes in its layout; a span lies below those that hold it */
    /* Ids index the track's spans or marks. Groups are span classes. Empty for a counter,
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
    VECTOR(struct lane) list; /* streams, threads, async events, counters; the fullest first */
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

/* Where one of the detail's spans or marks is, in the user's own layout if it is there. False if it
 * is not in `track`. */
bool lanes_locate(const struct lanes *lanes, size_t track, const struct span *span, size_t *lane,
                  size_t *entry);

/* The innermost span of the same track that holds this one. False if there is none. */
bool lanes_parent(const struct lanes *lanes, size_t lane, size_t entry, size_t *parent_lane,
                  size_t *parent_entry);

/* The longest span directly inside this one. False if there is none. */
bool lanes_child(const struct lanes *lanes, size_t lane, size_t entry, size_t *child_lane,
                 size_t *child_entry);

/* The same for what a stretch of a rank's time holds: the longest span that lies inside it and is
 * not all of it, on the thread or stream where such spans take most time. */
bool lanes_longest_within(const struct lanes *lanes, struct interval time, bool all_frames,
                          size_t *lane, size_t *entry);

/* Moves a position to the layout with all frames, or to the user's own. A frame that is not there
 * gives way to the nearest span around it that is. False, changing nothing, if there is none. */
bool lanes_refold(const struct lanes *lanes, bool all_frames, size_t *lane, size_t *entry);

static inline bool lane_is_in_layout(const struct lane *lane, bool all_frames)
{
    return lane->frames != (all_frames ? FRAMES_OWN : FRAMES_ALL);
}

/* Whether a lane has anything during `time`. A counter always has. */
bool lanes_has_any(const struct lanes *lanes, size_t lane, struct interval time);

/* Whether a mark is a call whose wait comes next in its lane. */
bool lanes_awaited(const struct lanes *lanes, size_t lane, size_t entry);

/* How many of a counter's samples are at or before `time_ns`. */
size_t lanes_samples_until(const struct lanes *lanes, size_t lane, int64_t time_ns);

/* The highest value that a counter has during `range`. False before its first sample. */
bool lanes_counter_peak(const struct lanes *lanes, size_t lane, struct interval range,
                        double *value);

#endif
