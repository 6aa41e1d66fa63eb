/* A piece is what one file holds of one rank. This puts the pieces of each rank together. */
#ifndef RANKLINE_LOAD_PIECES_H
#define RANKLINE_LOAD_PIECES_H

#include "load/discover/trace_file.h"

struct piece {
    size_t file;           /* index in the run's files */
    size_t position;       /* among the ranks of that file */
    bool has_siblings;     /* the file holds other ranks too */
    struct rank *rank;     /* summarised, and without its detail */
    struct detail *detail; /* owned; NULL unless it was kept */
};

struct pieces {
    VECTOR_FIELDS(struct piece);
};

/* Frees pieces that still own their ranks. */
void pieces_free(struct pieces *pieces);

/* Where step folders each count time from the same start, sets the files' `shift_ns` so that they
 * follow one another, and is true: they must then be read again. */
bool pieces_plan_shifts(const struct pieces *pieces, struct trace_files *files);

/* Moves the ranks to the job, each made of all its pieces. Afterwards a piece's `rank` is the whole
 * that it is part of, duplicates are gone, and the pieces of a rank are together in order. */
void pieces_join(struct pieces *pieces, const struct trace_files *files, struct job *job);

#endif
