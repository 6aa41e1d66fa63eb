/* Answers and problems for people. */
#include "base/quantity.h"
#include "base/text.h"
#include "report/grid.h"
#include "report/report.h"

#include <inttypes.h>

#define ANSI_BOLD "\033[1m"
#define ANSI_RESET "\033[m"

/* A job of thousands of ranks may have one fault in every file. */
enum { MOST_LINES_OF_A_KIND = 20 };

/* Writes the line without trailing blanks, and empties it. */
static void put_line(FILE *stream, struct buffer *line, bool bold)
{
    while (line->length > 0 && line->bytes[line->length - 1] == ' ') {
        buffer_cut(line, line->length - 1);
    }
    fprintf(stream, bold ? ANSI_BOLD "%s" ANSI_RESET "\n" : "%s\n", buffer_text(line));
    buffer_cut(line, 0);
}

static void put_sentence(FILE *stream, const char *text, const struct report_style *style,
                         size_t indent, bool bold)
{
    const size_t columns = style->columns > 2 * indent ? style->columns - indent : style->columns;
    struct buffer safe = {0};
    struct buffer line = {0};
    text_add_safe(&safe, text, style->ascii);
    for (const char *at = buffer_text(&safe); *at != '\0';) {
        const char *const next = text_next_line(at, columns > 0 ? columns : SIZE_MAX);
        buffer_repeat(&line, " ", style->columns > 0 ? style->columns - columns : indent);
        buffer_add(&line, at, (size_t)(next - at));
        put_line(stream, &line, bold && style->colour);
        at = next;
    }
    buffer_free(&safe);
    buffer_free(&line);
}

/* Colours for a ratio that stands out; NULL for any other cell. */
static const char *heat_colours(const struct column *column, const struct cell *cell)
{
    if (column->type != COLUMN_HEAT || !cell->known || cell->real < HEAT_WARM) {
        return NULL;
    }
    return cell->real < HEAT_HOT ? "\033[30;43m" : "\033[1;37;41m";
}

/* Some of a grid's columns, from `first` to before `end`, led by the one that names the rows. */
struct block {
    const struct grid *grid;
    size_t first;
    size_t end;
};

static size_t next_column(const struct block *block, size_t column)
{
    return column == 0 ? block->first : column + 1;
}

static void put_heading(FILE *stream, const struct block *block, bool colour)
{
    struct buffer line = {0};
    for (size_t i = 0; i < block->end; i = next_column(block, i)) {
        buffer_repeat(&line, " ", i > 0 ? block->grid->gap : 0);
        grid_add_title(&line, block->grid, i);
    }
    put_line(stream, &line, colour);
    buffer_free(&line);
}

static void put_row(FILE *stream, const struct block *block, size_t row, bool colour)
{
    const struct grid *grid = block->grid;
    struct buffer line = {0};
    for (size_t i = 0; i < block->end; i = next_column(block, i)) {
        const size_t index = grid->columns.at[i].index;
        const char *colours = colour ? heat_colours(&grid->table->columns.at[index],
                                                    table_cell(grid->table, row, index))
                                     : NULL;
        buffer_repeat(&line, " ", i > 0 ? grid->gap : 0);
        buffer_add_text(&line, colours != NULL ? colours : "");
        grid_add_cell(&line, grid, row, i);
        buffer_add_text(&line, colours != NULL ? ANSI_RESET : "");
    }
    put_line(stream, &line, false);
    buffer_free(&line);
}

/* As many columns from `first` on as fit, and at least one if there is any. */
static struct block fit_block(const struct grid *grid, size_t first, size_t most_columns)
{
    struct block block = {grid, first, first};
    for (size_t width = grid->columns.at[0].width; block.end < grid->columns.count; block.end++) {
        width += grid->gap + grid->columns.at[block.end].width;
        if (most_columns > 0 && width > most_columns && block.end > first) {
            break;
        }
    }
    return block;
}

/* Columns that do not fit follow below, since a terminal would break every row in two. */
static void put_table(FILE *stream, const struct table *table, const struct report_style *style)
{
    if (table->title != NULL) {
        put_sentence(stream, table->title, style, 0, false);
    }
    struct grid grid = grid_fit(table, style->columns, style->ascii);
    struct block block = {.end = 1};
    do {
        block = fit_block(&grid, block.end, style->columns);
        fputs(block.first > 1 ? "\n" : "", stream);
        put_heading(stream, &block, style->colour);
        for (size_t row = 0; row < table_row_count(table); row++) {
            put_row(stream, &block, row, style->colour);
            if (block.end == grid.columns.count && table_note(table, row) != NULL) {
                put_sentence(stream, table_note(table, row), style, GRID_NOTE_INDENT_COLUMNS,
                             false);
            }
        }
    } while (block.end < grid.columns.count);
    grid_free(&grid);
}

void report_text(FILE *stream, const struct answer *answer, const struct report_style *style)
{
    for (size_t i = 0; i < answer->lines.count; i++) {
        put_sentence(stream, answer->lines.at[i], style, 0, i == 0);
    }
    bool first = answer->lines.count == 0;
    for (size_t i = 0; i < answer->tables.count; i++) {
        const struct table *table = answer->tables.at[i];
        if (table->audience != TABLE_FOR_PROGRAMS && table_row_count(table) > 0) {
            fputs(first ? "" : "\n", stream);
            put_table(stream, table, style);
            first = false;
        }
    }
}

void report_describe_problem(struct buffer *out, const struct problem *problem)
{
    if (problem->file != NULL) {
        buffer_add_text(out, problem->file);
        if (problem->offset != PROBLEM_NO_OFFSET) {
            buffer_format(out, ", byte %" PRId64, problem->offset);
        }
        buffer_add_text(out, ": ");
    }
    buffer_add_text(out, problem->message);
    if (problem->count > 1) {
        buffer_format(out, " (%s times)", quantity_count(problem->count).text);
    }
}

/* Writes the message made safe, and empties it. */
static void put_message(FILE *stream, const char *label, struct buffer *message, bool ascii)
{
    struct buffer line = {0};
    buffer_format(&line, "rankline: %s: ", label);
    text_add_safe(&line, buffer_text(message), ascii);
    put_line(stream, &line, false);
    buffer_free(&line);
    buffer_cut(message, 0);
}

void report_problems(FILE *stream, const struct problems *problems, bool ascii)
{
    struct buffer message = {0};
    for (name_id note = 1; note < names_count(&problems->notes); note++) {
        buffer_add_text(&message, names_text(&problems->notes, note));
        put_message(stream, "note", &message, ascii);
    }
    size_t seen[PROBLEM_KIND_COUNT] = {0};
    for (size_t i = 0; i < problems->list.count; i++) {
        if (seen[problems->list.at[i].kind]++ < MOST_LINES_OF_A_KIND) {
            report_describe_problem(&message, &problems->list.at[i]);
            put_message(stream, "problem", &message, ascii);
        }
    }
    for (enum problem_kind kind = 0; kind < PROBLEM_KIND_COUNT; kind++) {
        if (seen[kind] > MOST_LINES_OF_A_KIND) {
            const size_t more = seen[kind] - MOST_LINES_OF_A_KIND;
            buffer_format(&message, "%s in %zu more file%s; --json lists them all",
                          problem_kind_name(kind), more, text_plural(more));
            put_message(stream, "problem", &message, ascii);
        }
    }
    buffer_free(&message);
}
