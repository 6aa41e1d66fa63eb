/* What each column of a row holds, before it has any colours or glyphs. Two promises are kept here:
 * a cell that is busy throughout never shows a gap, and what goes unshown of a rank's bubble
 * is under a quarter of a cell in any one place, and a negligible share of its work in all. */
#ifndef RANKLINE_VIEW_TIMELINE_ROW_CELLS_H
#define RANKLINE_VIEW_TIMELINE_ROW_CELLS_H

#include "view/timeline/row_source.h"

enum content_flag {
    CONTENT_PICKED = 1,
    CONTENT_MATCH = 2,
    CONTENT_LIT = 4,   /* of the microbatch that is followed, or on the critical path */
    CONTENT_FADED = 8, /* while something else is lit */
};

struct content {
    size_t entry; /* or NO_ENTRY, for a gap or a crowd */
    enum ink ink;
    unsigned flags; /* of enum content_flag */
};

enum cell_shape {
    SHAPE_WHOLE,   /* all `main` */
    SHAPE_EDGE,    /* `main` and `other` side by side */
    SHAPE_PARTIAL, /* `main` for a share of the time, against `other` */
    SHAPE_MARK,    /* `main` has no length, and lies on `other` */
};

struct row_cell {
    enum cell_shape shape;
    struct content main;
    struct content other;
    int eighths;        /* of an edge, those of `main`: at least half */
    bool main_is_right; /* of an edge */
    double share;       /* of a partial cell, between 0 and 1 */
    bool tiny_pause;    /* of an edge: `other` is a pause that is tiny beside the work around it */
    bool crowded;       /* it holds more than it can show side by side */
    bool linked;        /* between a call and its wait */
};

/* Fills one cell for each of the viewport's columns. */
void row_cells_sample(const struct row_source *source, const struct viewport *viewport,
                      struct row_cell *cells);

/* Adds what the cells show to a legend. */
void row_cells_note(const struct row_source *source, const struct row_cell *cells, int count,
                    struct legend *legend);

/* Whether an ink stands for time in which a row does nothing. */
bool row_cells_is_quiet(const struct row_source *source, enum ink ink);

/* Whether an edge is worth its eighths, even if it could be made whole: in a row of one line it
 * gives the length of a gap, or shows a kind that the next cell does not. On a tall row the seams
 * that fonts leave between blocks would make it ragged. */
bool row_cells_edge_tells(const struct row_source *source, const struct row_cell *cells, int count,
                          int column, bool tall);

/* Makes an edge whole, unless that hides a gap or a span that the next cell does not show. */
bool row_cells_snap(const struct row_source *source, struct row_cell *cells, int count, int column);

/* Gives the whole of an edge's cell to its gap, if that is nearly half and the work goes on. */
void row_cells_widen_gap(const struct row_source *source, struct row_cell *cells, int count,
                         int column);

/* Leaves no edges: those that cannot be made whole become partial. */
void row_cells_drop_edges(const struct row_source *source, struct row_cell *cells, int count);

/* Where the run of cells that show the same thing as `column` ends. */
int row_cells_run_end(const struct row_source *source, const struct row_cell *cells, int count,
                      int column);

#endif
