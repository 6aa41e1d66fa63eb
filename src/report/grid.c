#include "report/grid.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Text is never cut shorter than this to make room. */
enum { NARROWEST_TEXT_COLUMNS = 16 };

/* A whole bar. */
enum { BAR_COLUMNS = 20 };

static struct quantity_text format_number(enum column_type type, const struct cell *cell)
{
    struct quantity_text number = {""};
    switch (type) {
    case COLUMN_COUNT:
        return quantity_count(cell->integer);
    case COLUMN_TIME:
        return quantity_time(cell->integer);
    case COLUMN_BYTES:
        return quantity_size((uint64_t)cell->integer);
    case COLUMN_SHARE:
        return quantity_share(cell->real);
    case COLUMN_FLAG:
        return cell->integer != 0 ? (struct quantity_text){"yes"} : (struct quantity_text){"no"};
    case COLUMN_REAL:
    case COLUMN_HEAT:
        snprintf(number.text, sizeof number.text, "%.2f", cell->real);
        return number;
    default:
        snprintf(number.text, sizeof number.text, "%" PRId64, cell->integer);
        return number;
    }
}

/* A cell as people read it. The result may point into `scratch`. */
static const char *format_cell(const struct table *table, size_t row, size_t column,
                               struct quantity_text *scratch)
{
    const struct cell *cell = table_cell(table, row, column);
    const enum column_type type = table->columns.at[column].type;
    if (!cell->known) {
        return "-";
    }
    if (type == COLUMN_TEXT) {
        return cell->text;
    }
    *scratch = format_number(type, cell);
    return scratch->text;
}

static bool is_used(const struct column *column, const struct cell *cell)
{
    if (!cell->known) {
        return false;
    }
    if (column->type == COLUMN_TEXT) {
        return cell->text[0] != '\0';
    }
    return column_is_real(column) ? cell->real != 0 : cell->integer != 0;
}

static bool is_shown(const struct table *table, size_t index)
{
    const struct column *column = &table->columns.at[index];
    const bool depends = column->shown == SHOWN_IF_USED || column->shown == SHOWN_IF_KNOWN;
    for (size_t row = 0; depends && row < table_row_count(table); row++) {
        const struct cell *cell = table_cell(table, row, index);
        if (column->shown == SHOWN_IF_KNOWN ? cell->known : is_used(column, cell)) {
            return true;
        }
    }
    return column->shown == SHOWN_ALWAYS;
}

static size_t natural_width(const struct table *table, size_t index, bool ascii)
{
    if (table->columns.at[index].type == COLUMN_BAR) {
        return BAR_COLUMNS;
    }
    size_t width = text_width(table->columns.at[index].title, ascii);
    for (size_t row = 0; row < table_row_count(table); row++) {
        struct quantity_text scratch;
        const size_t needed = text_width(format_cell(table, row, index, &scratch), ascii);
        width = needed > width ? needed : width;
    }
    return width;
}

static bool is_text(const struct grid *grid, const struct grid_column *column)
{
    return grid->table->columns.at[column->index].type == COLUMN_TEXT;
}

static void place_columns(struct grid *grid)
{
    grid->width = 0;
    for (size_t i = 0; i < grid->columns.count; i++) {
        struct grid_column *column = &grid->columns.at[i];
        column->left = i > 0 ? grid->width + grid->gap : 0;
        grid->width = column->left + column->width;
    }
}

/* Takes the excess from the widest text first. */
static void narrow_text(struct grid *grid, size_t most_columns)
{
    while (grid->width > most_columns) {
        struct grid_column *widest = NULL;
        for (size_t i = 0; i < grid->columns.count; i++) {
            struct grid_column *column = &grid->columns.at[i];
            if (is_text(grid, column) &&
                column->width > (widest != NULL ? widest->width : NARROWEST_TEXT_COLUMNS)) {
                widest = column;
            }
        }
        if (widest == NULL) {
            return;
        }
        const size_t spare = widest->width - NARROWEST_TEXT_COLUMNS;
        const size_t excess = grid->width - most_columns;
        widest->width -= excess < spare ? excess : spare;
        place_columns(grid);
    }
}

struct grid grid_fit(const struct table *table, size_t most_columns, bool ascii)
{
    struct grid grid = {.table = table, .gap = GRID_GAP_COLUMNS, .ascii = ascii};
    for (size_t i = 0; i < table->columns.count; i++) {
        if (is_shown(table, i)) {
            VECTOR_PUSH(&grid.columns, (struct grid_column){i, 0, natural_width(table, i, ascii)});
        }
    }
    place_columns(&grid);
    if (most_columns > 0) {
        /* A last column without a title only illustrates the others. */
        while (grid.width > most_columns && grid.columns.count > 1 &&
               table->columns.at[VECTOR_LAST(&grid.columns).index].title[0] == '\0') {
            grid.columns.count--;
            place_columns(&grid);
        }
        narrow_text(&grid, most_columns);
    }
    if (most_columns > 0 && grid.width > most_columns &&
        grid.width - (grid.columns.count - 1) * (grid.gap - 1) <= most_columns) {
        grid.gap = 1;
        place_columns(&grid);
    }
    return grid;
}

void grid_free(struct grid *grid)
{
    VECTOR_FREE(&grid->columns);
}

/* Text is set to the left of its column, and numbers to the right. */
static void add_field(struct buffer *out, const struct grid *grid, const struct grid_column *column,
                      const char *text)
{
    size_t used = 0;
    if (!is_text(grid, column)) {
        used = column->width - text_width(text, grid->ascii);
        buffer_repeat(out, " ", used);
    }
    used += text_add_clipped(out, text, column->width, grid->ascii);
    buffer_repeat(out, " ", column->width - used);
}

static void add_bar(struct buffer *out, double share, size_t width, bool ascii)
{
    static const char *const eighths[] = {" ",      "\u258f", "\u258e", "\u258d", "\u258c",
                                          "\u258b", "\u258a", "\u2589", "\u2588"};
    const size_t whole = COUNT_OF(eighths) - 1;
    size_t left = (size_t)lround(fmin(fmax(share, 0), 1) * (double)(width * whole));
    for (size_t i = 0; i < width; i++) {
        const size_t here = left < whole ? left : whole;
        buffer_add_text(out, !ascii ? eighths[here] : here >= whole / 2 ? "#" : " ");
        left -= here;
    }
}

void grid_add_cell(struct buffer *out, const struct grid *grid, size_t row, size_t shown_column)
{
    const struct grid_column *column = &grid->columns.at[shown_column];
    const struct cell *cell = table_cell(grid->table, row, column->index);
    if (grid->table->columns.at[column->index].type == COLUMN_BAR && cell->known) {
        add_bar(out, cell->real, column->width, grid->ascii);
        return;
    }
    struct quantity_text scratch;
    add_field(out, grid, column, format_cell(grid->table, row, column->index, &scratch));
}

void grid_add_title(struct buffer *out, const struct grid *grid, size_t shown_column)
{
    const struct grid_column *column = &grid->columns.at[shown_column];
    add_field(out, grid, column, grid->table->columns.at[column->index].title);
}
