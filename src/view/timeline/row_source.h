/* What a row is drawn from, the same for a rank's strip and for a lane. A source borrows from the
 * timeline and the row, and is made anew for each frame. Its times are as stored. */
#ifndef RANKLINE_VIEW_TIMELINE_ROW_SOURCE_H
#define RANKLINE_VIEW_TIMELINE_ROW_SOURCE_H

#include "view/timeline/legend.h"
#include "view/timeline/scene.h"

#define NO_ENTRY SIZE_MAX

/* The indices of one job's rank rows, each made when first needed. It borrows the job, and belongs
 * to one thread at a time. */
struct timeline;

struct timeline *timeline_new(const struct job *job);
void timeline_free(struct timeline *timeline);

/* Before the first frame: makes the indices that would hold one up, and borrows the job's hang, or
 * NULL if there is none. */
void timeline_prepare(struct timeline *timeline, const struct hang *hang);

/* Of entries in an index, rising. */
struct positions {
    VECTOR_FIELDS(uint32_t);
};

struct row_source {
    struct timeline *timeline;
    const struct job *job;
    const struct rank *rank;
    const struct lanes *lanes; /* NULL for a strip */
    size_t lane;
    const struct span_index *index;
    const struct span_index *waits; /* of a lane: the beginnings of calls; NULL if there are none */
    uint8_t inks[SPAN_INDEX_GROUPS]; /* of each group */
    int64_t shift_ns;                /* from job time to stored time */

    bool pauses_add_up; /* as strip_pauses_add_up says; then even the briefest must show */

    /* Set by row_source_highlight. */
    const struct positions *matches;  /* NULL without a search */
    const struct positions *followed; /* the lit microbatch; NULL if none is or this is a lane */
    const struct intervals *critical; /* job time; NULL if none is shown or this is a lane */
    struct interval picked;
};

/* `row` is a rank row or a lane row. */
struct row_source row_source_of(struct timeline *timeline, const struct row *row);

/* The kernels that run beside a rank row's compute. False if it shows none. */
bool row_source_of_traffic(struct timeline *timeline, const struct row *row,
                           struct row_source *source);

/* Makes a strip leave out what row_source_of_traffic shows. */
void row_source_drop_traffic(struct row_source *source);

/* Costs a pass over the row when the search or the microbatch is new to it. */
void row_source_highlight(struct row_source *source, const struct row *row,
                          const struct highlights *highlights, bool selected);

/* Lets go of what is known about names, whose tables may be gone by the next frame. */
void row_source_end_frame(struct timeline *timeline);

struct legend *row_source_legend(struct timeline *timeline);

struct interval row_source_stored(const struct row_source *source, struct interval job_time);
struct interval row_source_job_time(const struct row_source *source, struct interval stored);

/* The item or the call that an entry of a strip is part of, or NULL; also for NO_ENTRY. */
const struct work_item *row_source_item(const struct row_source *source, size_t entry);
const struct call *row_source_call(const struct row_source *source, size_t entry);

/* Whether two entries of one ink are parts of one thing. */
bool row_source_same(const struct row_source *source, size_t first, size_t second);

/* Which of its ink's shades an entry takes, to be reduced modulo their count. */
uint32_t row_source_shade(const struct row_source *source, size_t entry);

struct entry_label {
    const char *name;  /* unsanitised, and may be cut short; NULL if the forms below are used */
    char forms[3][40]; /* longest first, each to be shown whole or not at all; may be empty */
    int64_t length_ns; /* of the item that they name, so that like items get like forms; else
                          INT64_MAX */
};

struct entry_label row_source_label(const struct row_source *source, size_t entry, enum ink ink);

#endif
