#include "view/share_bar.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

enum { LOWER_THREE_QUARTERS_BLOCK = 0x2586 };

struct part {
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

static void add_parts(struct bar *bar, const struct part *parts, size_t count, double whole,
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

void share_bar_paint(const struct table *table, size_t row, const struct theme *theme,
                     struct canvas *canvas, struct rect area)
{
    static const struct part work[] = {{"forward_ns", INK_FORWARD},
                                       {"backward_ns", INK_BACKWARD},
                                       {"weight_ns", INK_WEIGHT},
                                       {"overlapped_ns", INK_OVERLAPPED}};
    static const struct part device[] = {{"compute_ns", INK_COMPUTE},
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
