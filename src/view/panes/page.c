#include "view/panes/page.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "model/work.h"
#include "report/report.h"

#include <math.h>
#include <string.h>

struct page *page_new(int columns, bool ascii)
{
    struct page *page = memory_alloc(1, sizeof *page);
    page->columns = columns > 1 ? columns : 1;
    page->ascii = ascii;
    page->source = &page->answer;
    return page;
}

static void free_lines(struct page_lines *lines)
{
    for (size_t i = 0; i < lines->count; i++) {
        free(lines->at[i].label);
        free(lines->at[i].text);
    }
    VECTOR_FREE(lines);
}

void page_free(struct page *page)
{
    if (page == NULL) {
        return;
    }
    for (size_t i = 0; i < page->tables.count; i++) {
        grid_free(&page->tables.at[i].grid);
        VECTOR_FREE(&page->tables.at[i].rows);
        VECTOR_FREE(&page->tables.at[i].notes_before);
        free_lines(&page->tables.at[i].notes);
    }
    VECTOR_FREE(&page->tables);
    free_lines(&page->head);
    free_lines(&page->foot);
    answer_free(&page->answer);
    free(page);
}

/* `line` gives the first line's label and the look of all. */
static void wrap(const struct page *page, struct page_lines *lines, struct page_line line,
                 const char *text)
{
    struct buffer safe = {0};
    text_add_safe(&safe, text, page->ascii);
    const char *at = buffer_text(&safe);
    const char *const end = at + safe.length;
    do {
        const char *const next = text_next_line(at, (size_t)(page->columns - line.indent));
        line.text = memory_copy_bytes(at, (size_t)(next - at));
        VECTOR_PUSH(lines, line);
        line.role = line.label != NULL ? THEME_TEXT : line.role;
        line.label = NULL;
        line.continues = true;
        at = next;
    } while (at < end);
    buffer_free(&safe);
}

void page_add_text(const struct page *page, struct page_lines *lines, enum theme_role role,
                   const char *text)
{
    wrap(page, lines, (struct page_line){.role = role}, text);
}

void page_add_field(const struct page *page, struct page_lines *lines, enum theme_role role,
                    const char *label, const char *value)
{
    const int half = page->columns / 2;
    const int needed = (int)text_width(label, page->ascii) + 2;
    const int indent = needed > PAGE_LABEL_COLUMNS ? needed : PAGE_LABEL_COLUMNS;
    wrap(page, lines,
         (struct page_line){memory_copy_text(label), NULL, indent < half ? indent : half, role,
                            false},
         value);
}

void page_add_problems(const struct page *page, struct page_lines *lines,
                       const struct problems *problems)
{
    struct buffer text = {0};
    for (size_t i = 0; i < problems->list.count; i++) {
        buffer_cut(&text, 0);
        report_describe_problem(&text, &problems->list.at[i]);
        page_add_field(page, lines, THEME_WARNING, problem_kind_name(problems->list.at[i].kind),
                       buffer_text(&text));
    }
    for (name_id note = 1; note < names_count(&problems->notes); note++) {
        page_add_field(page, lines, THEME_DIM, "note", names_text(&problems->notes, note));
    }
    buffer_free(&text);
}

void page_clear_head(struct page *page)
{
    free_lines(&page->head);
}

void page_add_sentences(struct page *page, size_t first, size_t end)
{
    for (size_t i = first; i < end && i < page->source->lines.count; i++) {
        page_add_text(page, &page->head, i == 0 ? THEME_STRONG : THEME_TEXT,
                      page->source->lines.at[i]);
    }
}

struct sort_entry {
    double value;
    size_t row;
};

static int compare_largest_first(const void *left, const void *right)
{
    const struct sort_entry *a = left;
    const struct sort_entry *b = right;
    return COMPARE(b->value, a->value);
}

static bool is_quantity(const struct grid *grid, size_t shown_column)
{
    const enum column_type type =
        grid->table->columns.at[grid->columns.at[shown_column].index].type;
    return type != COLUMN_TEXT && type != COLUMN_NUMBER && type != COLUMN_FLAG &&
           type != COLUMN_BAR;
}

static void sort_rows(struct page_table *laid, size_t shown_column)
{
    const struct table *table = laid->grid.table;
    const size_t column = laid->grid.columns.at[shown_column].index;
    const size_t count = laid->rows.count;
    struct sort_entry *entries = memory_alloc(count, sizeof *entries);
    for (size_t i = 0; i < count; i++) {
        const struct cell *cell = table_cell(table, laid->rows.at[i], column);
        entries[i] = (struct sort_entry){-INFINITY, laid->rows.at[i]};
        if (cell->known) {
            entries[i].value =
                column_is_real(&table->columns.at[column]) ? cell->real : (double)cell->integer;
        }
    }
    vector_sort(entries, count, sizeof *entries, compare_largest_first);
    laid->sorted_by = shown_column;
    for (size_t i = 0; i < count; i++) {
        laid->rows.at[i] = entries[i].row;
    }
    free(entries);
}

static void wrap_notes(const struct page *page, struct page_table *laid)
{
    const int indent = (int)quantity_min(GRID_NOTE_INDENT_COLUMNS, page->columns / 2);
    for (size_t i = 0; laid->grid.table->notes.count > 0 && i <= laid->rows.count; i++) {
        const char *note =
            i < laid->rows.count ? table_note(laid->grid.table, laid->rows.at[i]) : NULL;
        VECTOR_PUSH(&laid->notes_before, laid->notes.count);
        if (note != NULL) {
            wrap(page, &laid->notes, (struct page_line){.indent = indent, .role = THEME_TEXT},
                 note);
        }
    }
}

void page_fit_tables(struct page *page, size_t sort, int32_t rank_index)
{
    for (size_t i = 0; i < page->source->tables.count; i++) {
        const struct table *table = page->source->tables.at[i];
        struct page_table laid = {.sorted_by = SIZE_MAX};
        for (size_t row = 0; table->audience != TABLE_FOR_PROGRAMS && row < table_row_count(table);
             row++) {
            const struct row_target *target = &table->targets.at[row];
            if (rank_index == UNKNOWN || target->rank_index == rank_index ||
                (target->rank_index == UNKNOWN && target->name != NULL)) {
                VECTOR_PUSH(&laid.rows, row);
            }
        }
        if (laid.rows.count > 0) {
            laid.grid = grid_fit(table, (size_t)page->columns, page->ascii);
            VECTOR_PUSH(&page->tables, laid);
        }
        for (size_t at = page->tables.count;
             laid.rows.count > 0 && table->notes.count > 0 && at-- > 1;) {
            page->tables.at[at] = page->tables.at[at - 1];
            page->tables.at[at - 1] = laid;
        }
    }
    for (size_t i = 0;
         sort > 0 && page->tables.count > 0 && i < page->tables.at[0].grid.columns.count; i++) {
        if (is_quantity(&page->tables.at[0].grid, i) && --sort == 0) {
            sort_rows(&page->tables.at[0], i);
        }
    }
    for (size_t i = 0; i < page->tables.count; i++) {
        wrap_notes(page, &page->tables.at[i]);
    }
}

size_t page_sort_choices(const struct page *page)
{
    size_t count = 0;
    for (size_t i = 0; page->tables.count > 0 && i < page->tables.at[0].grid.columns.count; i++) {
        count += is_quantity(&page->tables.at[0].grid, i);
    }
    return count;
}

/* Lines above a table's heading: a blank one, and its title. */
static size_t lines_above(const struct page *page, size_t table)
{
    return (size_t)(table > 0 || page->roomy) + (page->tables.at[table].grid.table->title != NULL);
}

size_t page_line_count(const struct page *page)
{
    size_t count = page->head.count + page->foot.count;
    for (size_t i = 0; i < page->tables.count; i++) {
        count += lines_above(page, i) + 1 + page->tables.at[i].rows.count +
                 page->tables.at[i].notes.count;
    }
    return count;
}

static struct page_place locate_row(const struct page_table *table, size_t line)
{
    if (table->notes.count == 0) {
        return (struct page_place){.part = PAGE_ROW, .table = table, .row = table->rows.at[line]};
    }
    size_t next = 0;
    BISECT(next, table->rows.count, next + table->notes_before.at[next] <= line);
    const bool is_row = next - 1 + table->notes_before.at[next - 1] == line;
    return (struct page_place){is_row ? PAGE_ROW : PAGE_NOTE,
                               is_row ? NULL : &table->notes.at[line - next], table,
                               table->rows.at[next - 1]};
}

struct page_place page_locate(const struct page *page, size_t line)
{
    if (line < page->head.count) {
        return (struct page_place){.part = PAGE_TEXT, .text = &page->head.at[line]};
    }
    line -= page->head.count;
    for (size_t i = 0; i < page->tables.count; i++) {
        const struct page_table *table = &page->tables.at[i];
        const size_t heading = lines_above(page, i);
        const size_t rows = table->rows.count + table->notes.count;
        if (line <= heading) {
            const bool blank = (i > 0 || page->roomy) && line == 0;
            const enum page_part part = line == heading ? PAGE_HEADING : PAGE_TITLE;
            return (struct page_place){.part = blank ? PAGE_NOTHING : part, .table = table};
        }
        line -= heading + 1;
        if (line < rows) {
            return locate_row(table, line);
        }
        line -= rows;
    }
    return line < page->foot.count
               ? (struct page_place){.part = PAGE_TEXT, .text = &page->foot.at[line]}
               : (struct page_place){.part = PAGE_NOTHING};
}

static void add_row_text(struct buffer *out, const struct grid *grid, size_t row)
{
    struct buffer padded = {0};
    for (size_t i = 0; i < grid->columns.count; i++) {
        const size_t index = grid->columns.at[i].index;
        const struct cell *cell = table_cell(grid->table, row, index);
        buffer_repeat(out, "\t", i > 0);
        if (grid->table->columns.at[index].type == COLUMN_TEXT) {
            text_add_safe(out, cell->known ? cell->text : "", false);
        } else {
            buffer_cut(&padded, 0);
            grid_add_cell(&padded, grid, row, i);
            buffer_add_text(out, padded.bytes + strspn(padded.bytes, " "));
        }
    }
    buffer_repeat(out, "\t", table_note(grid->table, row) != NULL);
    text_add_safe(out, table_note(grid->table, row) != NULL ? table_note(grid->table, row) : "",
                  false);
    buffer_free(&padded);
}

void page_add_line_text(struct buffer *out, const struct page *page, size_t line)
{
    struct page_place place = page_locate(page, line);
    if (place.part == PAGE_ROW) {
        add_row_text(out, &place.table->grid, place.row);
    }
    while (place.part == PAGE_TEXT && place.text->continues) {
        place = page_locate(page, --line);
    }
    for (bool first = true; place.part == PAGE_TEXT && (first || place.text->continues);
         first = false) {
        buffer_add_text(out, place.text->text);
        place = page_locate(page, ++line);
    }
}
