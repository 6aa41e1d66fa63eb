/* A row of stretches of time that do not overlap, indexed so that any range of it is summed up in
 * logarithmic time. A zeroed index is empty. */
#ifndef RANKLINE_MODEL_SPAN_INDEX_H
#define RANKLINE_MODEL_SPAN_INDEX_H

#include "base/intervals.h"

/* Each stretch belongs to a group below this, such as its class. */
#define SPAN_INDEX_GROUPS 64

struct span_entry {
    int64_t start_ns;
    int64_t end_ns; /* not before the start */
    uint32_t id;    /* the owner's, to find what it stands for */
    uint8_t group;
};

struct span_index {
    VECTOR(struct span_entry) entries; /* fewer than 2^32 */

    /* Set by span_index_finish, for whole blocks of entries. */
    uint8_t groups[SPAN_INDEX_GROUPS]; /* the ones in use, rising */
    size_t group_count;
    int64_t *totals; /* for each block and group in use, the time before the block */
};

/* What lies in a range of time. */
struct span_summary {
    size_t first; /* the entries from `first` up to `end` touch it */
    size_t end;
    int64_t group_ns[SPAN_INDEX_GROUPS];
    int64_t busy_ns; /* their sum */
};

/* Appends an entry that starts no sooner than the last one ends. */
void span_index_add(struct span_index *index, struct span_entry entry);

/* Builds the index, in linear time, once every entry is added. */
void span_index_finish(struct span_index *index);
void span_index_free(struct span_index *index);
size_t span_index_bytes(const struct span_index *index);

/* The first entry, at or after `from`, that ends after `time_ns` or has no length and lies at it;
 * or the count. It is quickest when the answer is near `from`. */
size_t span_index_find(const struct span_index *index, size_t from, int64_t time_ns);

/* Sums up `range`, which is not empty. No entry before `from` may touch it. Only the times of the
 * groups in use are written, so `summary` starts zeroed or as this index last left it. */
void span_index_summarise(const struct span_index *index, size_t from, struct interval range,
                          struct span_summary *summary);

#endif
