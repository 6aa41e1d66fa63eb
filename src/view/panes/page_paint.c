/* Paints the part of a page that is in view. */
#include "view/panes/page.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "model/span_name.h"
#include "view/timeline/strip.h"

#include <math.h>
#include <string.h>

enum { NARROWEST_BAR = 8, WIDEST_BAR = 50, LOWER_THREE_QUARTERS_BLOCK = 0x2586 };

/* Twice as far out as is alarming, so that bad and worse can be told apart. */
#define HOTTEST_RATIO (1 + 2 * (HEAT_HOT - 1))

struct bar_part {
    const char *key;
    enum ink ink;
};

struct bar {
    const struct table *table;
    size_t row;
    const struct theme *theme;
    struct canvas *canvas;
    struct rect area;
    int16_t background; /* of the line */
    double filled;      /* share of the width */
};

/* NAN for a cell that is missing or null. */
static double value_of(const struct bar *bar, const char *key)
{
    for (size_t i = 0; i < bar->table->columns.count; i++) {
        const struct column *column = &bar->table->columns.at[i];
        const struct cell *cell = table_cell(bar->table, bar->row, i);
        if (strcmp(column->key, key) == 0 && cell->known && column->type != COLUMN_TEXT) {
            return column_is_real(column) ? cell->real : (double)cell->integer;
        }
    }
    return NAN;
}

/* Edges are rounded rather than lengths, so that the parts always add up. */
static void fill_to(struct bar *bar, double share, enum ink ink)
{
    if (!(share > bar->filled)) {
        return;
    }
    const int from = (int)lround(bar->filled * bar->area.width);
    bar->filled = fmin(share, 1);
    const int until = (int)lround(bar->filled * bar->area.width);
    struct canvas_cell swatch = theme_swatch(bar->theme, ink);
    /* Full cells would run into the bars above and below. */
    if (canvas_is_blank(&swatch) && swatch.style.background != COLOUR_DEFAULT &&
        !bar->theme->ascii) {
        swatch.character = LOWER_THREE_QUARTERS_BLOCK;
        swatch.style = (struct style){swatch.style.background, bar->background, 0};
    }
    canvas_fill(bar->canvas, (struct rect){bar->area.x + from, bar->area.y, until - from, 1},
                swatch.character, swatch.style);
}

static void add_parts(struct bar *bar, const struct bar_part *parts, size_t count, double whole,
                      double most_share)
{
    for (size_t i = 0; i < count; i++) {
        const double share = value_of(bar, parts[i].key) / whole;
        if (isfinite(share)) {
            fill_to(bar, fmin(bar->filled + share, most_share), parts[i].ink);
        }
    }
}

/* Without a pipeline, labels give work items that are no part of busy time. */
static bool has_pipeline_columns(const struct table *table)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        if (strcmp(table->columns.at[i].key, "fill_ns") == 0) {
            return table->columns.at[i].shown != SHOWN_NEVER;
        }
    }
    return false;
}

/* The bar beside a row: how its time divides, in the timeline's colours. Which bar it gets follows
 * from the keys of its table's columns; some get none. */
static void paint_bar(const struct table *table, size_t row, const struct theme *theme,
                      struct canvas *canvas, struct rect area)
{
    static const struct bar_part work[] = {{"forward_ns", INK_FORWARD},
                                           {"backward_ns", INK_BACKWARD},
                                           {"weight_ns", INK_WEIGHT},
                                           {"overlapped_ns", INK_OVERLAPPED}};
    static const struct bar_part device[] = {{"compute_ns", INK_COMPUTE},
                                             {"collective_ns", INK_COLLECTIVE},
                                             {"p2p_ns", INK_P2P},
                                             {"memory_ns", INK_MEMORY},
                                             {"misc_ns", INK_MISC}};
    const struct canvas_cell *first = canvas_at(canvas, area.x, area.y);
    if (first == NULL) {
        return;
    }
    struct bar bar = {table, row, theme, canvas, area, first->style.background, 0};
    const double window_ns = value_of(&bar, "window_ns");
    const double busy_share = 1 - value_of(&bar, "bubble");
    if (!isnan(busy_share)) {
        if (has_pipeline_columns(table)) {
            add_parts(&bar, work, COUNT_OF(work), window_ns, busy_share);
        }
        fill_to(&bar, busy_share, INK_COMPUTE);
        fill_to(&bar, 1, INK_IDLE);
    } else if (window_ns > 0 && !isnan(value_of(&bar, "compute_ns"))) {
        add_parts(&bar, device, COUNT_OF(device), window_ns, 1);
        fill_to(&bar, 1, INK_IDLE);
    } else {
        fill_to(&bar, value_of(&bar, "share"), INK_COMPUTE);
    }
}

struct page_painter {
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

static struct style style_of(const struct page_painter *painter, enum theme_role role)
{
    const enum theme_role shown = painter->look.outdated ? THEME_DIM : role;
    return painter->look.theme->styles[painter->selected ? THEME_SELECTED : shown];
}

static void put_text(const struct page_painter *painter, int x, enum theme_role role,
                     const char *text)
{
    canvas_text(painter->canvas, x, painter->y, painter->right - x, style_of(painter, role), text);
}

static void paint_text(struct page_painter *painter, const struct page_line *line)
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

static void paint_title_cell(struct page_painter *painter, const struct page_table *table,
                             size_t shown, int x)
{
    const struct grid_column *column = &table->grid.columns.at[shown];
    const struct column *source = &table->grid.table->columns.at[column->index];
    const bool sorted = table->sorted_by == shown;
    const struct style style = style_of(painter, sorted ? THEME_ACCENT : THEME_HEADING);
    (source->type == COLUMN_TEXT ? canvas_text : canvas_text_right)(
        painter->canvas, x, painter->y, (int)column->width, style, source->title);
    if (sorted) {
        canvas_put(painter->canvas, x + (int)column->width, painter->y,
                   painter->look.theme->glyphs[GLYPH_OPENED], style);
    }
}

/* The bar of a part of the account has that part's colour on the timeline. */
static struct style colour_by_part(const struct theme *theme, const struct cell *name,
                                   struct style style)
{
    for (enum part part = 0; name != NULL && name->known && part < PART_UNKNOWN; part++) {
        const struct style ink = theme->inks[strip_ink_of_part(part)].at[0];
        if (strcmp(name->text, part_name(part)) == 0 && !theme_is_textured(theme, ink)) {
            style.foreground = ink.background;
        }
    }
    return style;
}

static void paint_row_cell(struct page_painter *painter, struct page_place place, size_t shown,
                           int x)
{
    const struct grid *grid = &place.table->grid;
    const struct grid_column *column = &grid->columns.at[shown];
    const struct cell *cell = table_cell(grid->table, place.row, column->index);
    const bool is_bar = grid->table->columns.at[column->index].type == COLUMN_BAR;
    struct style style =
        style_of(painter, is_bar || place.table->notes.count > 0 ? THEME_ACCENT : THEME_TEXT);
    if (is_bar && !painter->selected) {
        style =
            colour_by_part(painter->look.theme, table_find(grid->table, place.row, "part"), style);
    }
    if (grid->table->columns.at[column->index].type == COLUMN_HEAT && cell->known &&
        !painter->look.outdated) {
        style = theme_heat(painter->look.theme,
                           fmax(0, fmin((cell->real - 1) / (HOTTEST_RATIO - 1), 1)));
        canvas_fill(painter->canvas, (struct rect){x - 1, painter->y, (int)column->width + 2, 1},
                    ' ', style);
    }
    buffer_cut(&painter->text, 0);
    const char *key = grid->table->columns.at[column->index].key;
    if (grid->table->targets.at[place.row].name != NULL && cell->known &&
        (strcmp(key, "name") == 0 || strcmp(key, "short_name") == 0)) {
        /* A name in a tree keeps its indent. */
        const size_t indent =
            (size_t)quantity_min((int64_t)strspn(cell->text, " +"), (int64_t)column->width / 2);
        buffer_add(&painter->text, cell->text, indent);
        span_name_add_fitted(&painter->text, cell->text + strspn(cell->text, " +"),
                             column->width - indent, grid->ascii);
    } else {
        grid_add_cell(&painter->text, grid, place.row, shown);
    }
    canvas_text(painter->canvas, x, painter->y, painter->right - x, style,
                buffer_text(&painter->text));
}

static bool has_own_bar(const struct grid *grid)
{
    for (size_t i = 0; i < grid->columns.count; i++) {
        if (grid->table->columns.at[grid->columns.at[i].index].type == COLUMN_BAR) {
            return true;
        }
    }
    return false;
}

/* A column that does not fit is left out, since part of a number is a wrong number. */
static void paint_cells(struct page_painter *painter, struct page_place place)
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
    if (place.part == PAGE_ROW && room >= NARROWEST_BAR && !has_own_bar(grid) &&
        place.table->notes.count == 0) {
        paint_bar(grid->table, place.row, painter->look.theme, painter->canvas,
                  (struct rect){bar_left, painter->y, room < WIDEST_BAR ? room : WIDEST_BAR, 1});
    }
}

bool page_holds_heading(const struct page *page, const struct page_scroll *scroll, int lines)
{
    return lines > 2 && page_locate(page, scroll->top).part == PAGE_ROW;
}

static bool heads_table(const struct page *page, size_t line)
{
    const enum page_part part = page_locate(page, line).part;
    return part == PAGE_TITLE || part == PAGE_HEADING;
}

void page_paint(const struct page *page, const struct page_scroll *scroll, struct page_look look,
                struct canvas *canvas, struct rect area)
{
    struct page_painter painter = {.page = page,
                                   .scroll = scroll,
                                   .look = look,
                                   .canvas = canvas,
                                   .left = area.x + PAGE_MARGIN_COLUMNS,
                                   .right = area.x + area.width - PAGE_MARGIN_COLUMNS};
    /* A heading waits until there is room for a row below it. */
    int lines = area.height;
    while (lines > 1 && heads_table(page, scroll->top + (size_t)lines - 1)) {
        lines--;
    }
    for (int i = 0; i < lines; i++) {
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
        if (place.text != NULL) {
            paint_text(&painter, place.text);
        } else if (place.part == PAGE_TITLE) {
            put_text(&painter, painter.left, THEME_DIM, place.table->grid.table->title);
        } else if (place.part != PAGE_NOTHING) {
            paint_cells(&painter, place);
        }
    }
    buffer_free(&painter.text);
}
