/* A segment is what one file holds of one rank. This puts the segments of each rank together. */
#ifndef RANKLINE_LOAD_SEGMENTS_H
#define RANKLINE_LOAD_SEGMENTS_H

#include "load/discover/trace_file.h"

struct segment {
    size_t file;           /* index in the run's files */
    size_t position;       /* among the ranks of that file */
    bool has_siblings;     /* the file holds other ranks too */
    struct rank *rank;     /* summarised, and without its detail */
    struct detail *detail; /* owned; NULL unless it was kept */
    uint32_t identity;     /* the same for all segments of a rank; set by segments_identify */
    uint64_t notes;        /* segment_note_bit of each of the run's notes that its file made */
};

/* 0 for a note that came too late to have a bit. */
static inline uint64_t segment_note_bit(name_id note)
{
    return note < 64 ? UINT64_C(1) << note : 0;
}

struct segments {
    VECTOR_FIELDS(struct segment);
};

/* Frees segments that still own their ranks. */
void segments_free(struct segments *segments);

/* Frees its rank and detail, and leaves NULL. */
void segment_drop(struct segment *segment);

/* Whether two recordings are of the same time, and not one after the other. */
bool segments_same_time(struct interval a, struct interval b);

/* Comes before the rest. */
void segments_identify(struct segments *segments, const struct trace_files *files);

/* A segment, with what orders it among the others. */
struct segment_key {
    int64_t major;
    int64_t minor;
    size_t index;
};

struct segment_order {
    VECTOR_FIELDS(struct segment_key);
};

/* Those not dropped: by rank, in order of first sight, and then by time. The caller frees it. */
struct segment_order segments_by_rank(const struct segments *segments);

/* Where step folders each count time from the same start, sets the files' `shift_ns` so that they
 * follow one another, and is true: they must then be read again. */
bool segments_plan_shifts(const struct segments *segments, struct trace_files *files);

/* Moves the ranks to the job, each made of all its segments. Afterwards a segment's `rank` is the
 * whole that it is part of, duplicates are gone, and the segments of a rank are together in order.
 */
void segments_join(struct segments *segments, const struct trace_files *files, struct job *job);

#endif
