/* Fits a table to a width, for the text report and the panes alike. */
#ifndef RANKLINE_REPORT_GRID_H
#define RANKLINE_REPORT_GRID_H

#include "base/buffer.h"
#include "model/table.h"

#define GRID_GAP_COLUMNS 2
#define GRID_NOTE_INDENT_COLUMNS 4

struct grid_column {
    size_t index; /* in the table */
    size_t left;
    size_t width;
};

/* Borrows its table. */
struct grid {
    const struct table *table;
    VECTOR(struct grid_column) columns; /* the ones shown */
    size_t width;
    size_t gap; /* between columns */
    bool ascii;
};

/* Chooses columns and widths in one pass over the cells. To fit `most_columns` (0 for no limit) it
 * narrows text, and then the gaps if that is enough; else the result is wider. */
struct grid grid_fit(const struct table *table, size_t most_columns, bool ascii);
void grid_free(struct grid *grid);

/* Each appends safe text, padded to the width of the column. */
void grid_add_title(struct buffer *out, const struct grid *grid, size_t shown_column);
void grid_add_cell(struct buffer *out, const struct grid *grid, size_t row, size_t shown_column);

#endif
