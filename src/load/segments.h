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
};

struct segments {
    VECTOR_FIELDS(struct segment);
};

/* Frees segments that still own their ranks. */
void segments_free(struct segments *segments);

/* Where step folders each count time from the same start, sets the files' `shift_ns` so that they
 * follow one another, and is true: they must then be read again. */
bool segments_plan_shifts(const struct segments *segments, struct trace_files *files);

/* Moves the ranks to the job, each made of all its segments. Afterwards a segment's `rank` is the
 * whole that it is part of, duplicates are gone, and the segments of a rank are together in order.
 */
void segments_join(struct segments *segments, const struct trace_files *files, struct job *job);

#endif
