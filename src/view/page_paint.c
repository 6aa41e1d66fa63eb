#include "view/page_paint.h"

#include "view/share_bar.h"

#include <math.h>

enum { NARROWEST_BAR = 8, WIDEST_BAR = 50 };

/* Twice as far out as is alarming, so that bad and worse can be told apart. */
#define HOTTEST_RATIO (1 + 2 * (HEAT_HOT - 1))

struct painter {
    const struct page *page;
    const struct page_scroll *scroll;
    struct page_look look;
    struct canvas *canvas;
    int left;
    int right;
    int y;
    bool selected; /* the line being painted */
    struct buffer text;
};

static struct style style_of(const struct painter *painter, enum theme_role role)
{
    const enum theme_role shown = painter->look.outdated ? THEME_DIM : role;
    return painter->look.theme->styles[painter->selected ? THEME_SELECTED : shown];
}

static void put_text(const struct painter *painter, int x, enum theme_role role, const char *text)
{
    canvas_text(painter->canvas, x, painter->y, painter->right - x, style_of(painter, role), text);
}

static void paint_text(struct painter *painter, const struct page_line *line)
{
    if (line->label != NULL) {
        canvas_text(painter->canvas, painter->left, painter->y, line->indent - 1,
                    style_of(painter, line->role), line->label);
    }
    /* The space at which a line was wrapped may lie just past the edge. */
    canvas_text(painter->canvas, painter->left + line->indent, painter->y,
                painter->page->columns - line->indent + 1,
                style_of(painter, line->label != NULL ? THEME_TEXT : line->role), line->text);
}

/* How far the columns after the first move left once `skipped` of them are out of view. */
static size_t shift_of(const struct grid *grid, size_t skipped)
{
    return skipped > 0 ? grid->columns.at[1 + skipped].left - grid->columns.at[1].left : 0;
}

static size_t most_skipped(const struct page *page, const struct grid *grid)
{
    size_t skipped = 0;
    while (skipped + 2 < grid->columns.count &&
           grid->width - shift_of(grid, skipped) > (size_t)page->columns) {
        skipped++;
    }
    return skipped;
}

size_t page_most_skipped(const struct page *page)
{
    size_t most = 0;
    for (size_t i = 0; i < page->tables.count; i++) {
        const size_t skipped = most_skipped(page, &page->tables.at[i].grid);
        most = skipped > most ? skipped : most;
    }
    return most;
}

static void paint_title_cell(struct painter *painter, const struct page_table *table, size_t shown,
                             int x)
{
    const struct grid_column *column = &table->grid.columns.at[shown];
    const struct column *source = &table->grid.table->columns.at[column->index];
    const bool sorted = table->order != NULL && table->sorted_by == shown;
    const struct style style = style_of(painter, sorted ? THEME_ACCENT : THEME_HEADING);
    (source->type == COLUMN_TEXT ? canvas_text : canvas_text_right)(
        painter->canvas, x, painter->y, (int)column->width, style, source->title);
    if (sorted) {
        canvas_put(painter->canvas, x + (int)column->width, painter->y,
                   painter->look.theme->glyphs[GLYPH_OPENED], style);
    }
}

static void paint_row_cell(struct painter *painter, struct page_place place, size_t shown, int x)
{
    const struct grid *grid = &place.table->grid;
    const struct grid_column *column = &grid->columns.at[shown];
    const struct cell *cell = table_cell(grid->table, place.row, column->index);
    struct style style = style_of(painter, THEME_TEXT);
    if (grid->table->columns.at[column->index].type == COLUMN_HEAT && cell->known &&
        !painter->look.outdated) {
        style = theme_heat(painter->look.theme,
                           fmax(0, fmin((cell->real - 1) / (HOTTEST_RATIO - 1), 1)));
        canvas_fill(painter->canvas, (struct rect){x - 1, painter->y, (int)column->width + 2, 1},
                    ' ', style);
    }
    buffer_cut(&painter->text, 0);
    grid_add_cell(&painter->text, grid, place.row, shown);
    canvas_text(painter->canvas, x, painter->y, painter->right - x, style, painter->text.bytes);
}

/* A column that does not fit is left out, since part of a number is a wrong number. */
static void paint_cells(struct painter *painter, struct page_place place)
{
    const struct grid *grid = &place.table->grid;
    const size_t most = most_skipped(painter->page, grid);
    const size_t skipped =
        painter->scroll->skipped_columns < most ? painter->scroll->skipped_columns : most;
    const struct style marker = style_of(painter, THEME_ACCENT);
    for (size_t i = 0; i < grid->columns.count; i += i == 0 ? 1 + skipped : 1) {
        const struct grid_column *column = &grid->columns.at[i];
        const int x = painter->left + (int)(column->left - (i > 0 ? shift_of(grid, skipped) : 0));
        if (x + (int)column->width > painter->right) {
            canvas_put(painter->canvas, painter->right, painter->y,
                       place.part == PAGE_HEADING ? '>' : ' ', marker);
            break;
        }
        if (place.part == PAGE_HEADING) {
            paint_title_cell(painter, place.table, i, x);
        } else {
            paint_row_cell(painter, place, i, x);
        }
    }
    if (skipped > 0 && place.part == PAGE_HEADING) {
        canvas_put(painter->canvas, painter->left - 1, painter->y, '<', marker);
    }
    const int bar_left = painter->left + (int)grid->width + GRID_GAP_COLUMNS;
    const int room = painter->right - bar_left;
    if (place.part == PAGE_ROW && room >= NARROWEST_BAR) {
        share_bar_paint(
            grid->table, place.row, painter->look.theme, painter->canvas,
            (struct rect){bar_left, painter->y, room < WIDEST_BAR ? room : WIDEST_BAR, 1});
    }
}

bool page_holds_heading(const struct page *page, const struct page_scroll *scroll, int lines)
{
    return lines > 2 && page_locate(page, scroll->top).part == PAGE_ROW;
}

void page_paint(const struct page *page, const struct page_scroll *scroll, struct page_look look,
                struct canvas *canvas, struct rect area)
{
    struct painter painter = {.page = page,
                              .scroll = scroll,
                              .look = look,
                              .canvas = canvas,
                              .left = area.x + PAGE_MARGIN_COLUMNS,
                              .right = area.x + area.width - PAGE_MARGIN_COLUMNS};
    for (int i = 0; i < area.height; i++) {
        const size_t line = scroll->top + (size_t)i;
        struct page_place place = page_locate(page, line);
        if (i == 0 && page_holds_heading(page, scroll, area.height)) {
            place.part = PAGE_HEADING;
        }
        painter.y = area.y + i;
        painter.selected = look.focused && line == scroll->line;
        if (painter.selected) {
            const struct style style = style_of(&painter, THEME_SELECTED);
            canvas_fill(canvas, (struct rect){area.x, painter.y, area.width, 1}, ' ', style);
            canvas_put(canvas, area.x, painter.y, look.theme->glyphs[GLYPH_POINTER], style);
        }
        if (place.part == PAGE_TEXT) {
            paint_text(&painter, place.text);
        } else if (place.part == PAGE_TITLE) {
            put_text(&painter, painter.left, THEME_DIM, place.table->grid.table->title);
        } else if (place.part != PAGE_NOTHING) {
            paint_cells(&painter, place);
        }
    }
    buffer_free(&painter.text);
}
