/* Jobs made by hand, and pictures of them. */
#ifndef RANKLINE_TESTS_DRAWING_H
#define RANKLINE_TESTS_DRAWING_H

#include "view/timeline/timeline.h"

/* A pipeline with a stage for each rank, and no work yet. */
struct job *drawing_job(size_t ranks);

/* Adds an item, after the rank's others, to step 0. */
struct work_item *drawing_add_item(struct rank *rank, enum work_kind kind, int32_t microbatch,
                                   int64_t start_ns, int64_t end_ns);

/* Adds a span or a mark to the end of a track. */
struct span *drawing_add_span(struct detail *detail, size_t track, const char *name,
                              int64_t start_ns, int64_t end_ns);
void drawing_add_call_mark(struct detail *detail, size_t track, const char *operation,
                           uint64_t request, int64_t time_ns);

/* Everything it takes to paint a job. Change `request` or `scene` and paint again. */
struct drawing {
    struct job *job;
    struct timeline *timeline;
    struct rank_view *views;
    struct lanes *lanes; /* of the first rank, once it is open */
    struct theme theme;
    struct rows_request request;
    struct rows rows;
    struct scene scene;
    struct canvas canvas;
    struct rect plot;
    struct buffer text;
};

/* Takes the job. The plot has `columns` cells of `cell_ns` from time zero, and `lines` lines. */
void drawing_open(struct drawing *drawing, struct job *job, enum colour_depth depth, bool ascii,
                  int columns, int lines, int64_t cell_ns);
void drawing_open_lanes(struct drawing *drawing);
void drawing_paint(struct drawing *drawing);
void drawing_close(struct drawing *drawing);

/* A cell or a line of the plot. The line is valid until the next call. */
struct canvas_cell drawing_cell(const struct drawing *drawing, int column, int line);
const char *drawing_line(struct drawing *drawing, int line);

#endif
