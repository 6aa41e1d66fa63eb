#include "view/timeline/bands.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "view/timeline/row_paint.h"
#include "view/timeline/strip.h"

/* A pan sends the whole plot again. With the axis and a pane, this keeps that under 16 KB on a
 * screen of 120 by 40, which is an eighth of a second at one megabit. Larger screens get more. */
#define BUDGET_BYTES 13000
#define BUDGET_CELLS INT64_C(4800)

/* What curses sends to reach a line, and to change attributes. */
#define MOVE_BYTES 8
#define ATTRIBUTE_BYTES 10

struct metered_band {
    struct band band;
    bool is_rank;
    int64_t bytes; /* 0 until it has been painted */
};

struct bands {
    VECTOR_FIELDS(struct metered_band);
};

static bool has_traffic(const struct scene *scene, const struct row *row)
{
    const struct rank *rank = scene->rows->job->ranks.at[row->rank_index];
    return row->kind == ROW_RANK && strip_shows_kernels(rank) &&
           rank->device[CLASS_COLLECTIVE].count + rank->device[CLASS_P2P].count > 0;
}

bool bands_place(const struct scene *scene, struct rect plot, size_t row, struct rect *place)
{
    const struct rows *rows = scene->rows;
    if (row >= rows->list.count || rows_line_of(rows, scene->first_row, row) < 0) {
        return false;
    }
    const int top = rows_line_of(rows, scene->first_row, row);
    int height = rows->list.at[row].height - rows->list.at[row].memory_lines;
    /* A rank with lines to spare leaves its last one empty. */
    height -=
        rows->list.at[row].kind == ROW_RANK && height > 1 + has_traffic(scene, &rows->list.at[row]);
    *place = (struct rect){plot.x, plot.y + top, plot.width,
                           (int)quantity_min(height, plot.height - top)};
    return place->height > 0;
}

/* A row of kernels gives its last lines to communication, so that overlap shows. */
static int traffic_lines(const struct scene *scene, const struct row *row, struct rect place)
{
    return has_traffic(scene, row) ? (place.height + 1) / 3 : 0;
}

int bands_name_line(const struct scene *scene, const struct row *row, struct rect place)
{
    return place.y + (place.height - traffic_lines(scene, row, place) - 1) / 2;
}

/* A call or a lane's span reads as one block, without a notch at its end, and a speck of a copy
 * would only be dust beside it. So does a crowd on a thread, whose lanes would else be a saw. */
static void tidy(struct band *band)
{
    const struct lanes *lanes = band->source.lanes;
    const bool on_thread =
        lanes != NULL &&
        lanes->detail->tracks.at[lanes->list.at[band->source.lane].track].kind == TRACK_THREAD;
    for (struct row_cell *cell = band->cells; cell < band->cells + band->area.width; cell++) {
        const bool is_block = lanes != NULL ? on_thread || cell->main.entry != NO_ENTRY
                                            : ink_is_traffic(cell->main.ink);
        if (cell->shape != SHAPE_PARTIAL || !is_block) {
            continue;
        }
        /* A long selection only lies over a speck, and must not bring it out. */
        const unsigned sought =
            CONTENT_MATCH |
            (interval_length(band->source.picked) < band->cell_ns ? CONTENT_PICKED : 0);
        if (cell->share >= 0.5) {
            cell->shape = SHAPE_WHOLE;
        } else if (cell->main.ink == INK_MEMORY && (cell->main.flags & sought) == 0 &&
                   cell->share < 0.5 / CELL_EIGHTHS) {
            *cell = (struct row_cell){.main = cell->other, .other = cell->other};
        }
    }
}

static void add_band(struct bands *bands, const struct scene *scene, const struct row *row,
                     const struct row_source *source, struct rect area)
{
    struct row_cell *cells = memory_resize(NULL, (size_t)area.width, sizeof *cells);
    row_cells_sample(source, &scene->viewport, cells);
    const struct band band = {
        *source, cells, area, scene->viewport.cell_ns, row_paint_finest(cells, area.width), false};
    VECTOR_PUSH(bands, (struct metered_band){.band = band, .is_rank = row->kind == ROW_RANK});
    tidy(&VECTOR_LAST(bands).band);
}

/* A call is picked whole, though compute may hide some of it; all else lies clear of traffic. */
static bool picks_traffic(const struct row_source *source)
{
    const struct span_index *strip = source->index;
    for (size_t i = 0; interval_length(source->picked) > 0 && i < source->rank->calls.count; i++) {
        const struct call *call = &source->rank->calls.at[i];
        if (call->start_ns == source->picked.start_ns && call->end_ns == source->picked.end_ns) {
            return true;
        }
    }
    const size_t at = span_index_find(strip, 0, source->picked.start_ns);
    return at < strip->entries.count && ink_is_traffic(strip->entries.at[at].group);
}

static void add_row(struct timeline *timeline, const struct scene *scene, size_t index,
                    struct rect place, struct bands *bands, struct canvas *canvas)
{
    const struct row *row = &scene->rows->list.at[index];
    const bool selected = index == scene->highlights.row;
    struct row_source source = row_source_of(timeline, row);
    row_source_highlight(&source, row, &scene->highlights, selected);
    const int lines = traffic_lines(scene, row, place);
    struct row_source traffic;
    if (lines > 0 && row_source_of_traffic(timeline, row, &traffic)) {
        place.height -= lines;
        /* The selection is lit in the band that holds it. */
        if (picks_traffic(&source)) {
            traffic.picked = source.picked;
            source.picked = INTERVAL_NOTHING;
        }
        row_source_drop_traffic(&source);
        add_band(bands, scene, row, &traffic,
                 (struct rect){place.x, place.y + place.height, place.width, lines});
        VECTOR_LAST(bands).band.on_page = place.height + lines == row->height - row->memory_lines;
    }
    if (row_is_counter(row)) {
        row_paint_counter(&source, &scene->viewport, scene->theme, place, canvas);
    } else {
        add_band(bands, scene, row, &source, place);
    }
}

static int colour_bytes(int colour)
{
    return colour == COLOUR_DEFAULT ? 0 : colour < 8 ? 5 : colour < 100 ? 10 : 11;
}

/* Curses sends both colours whenever either changes, and resets them to reach a default. */
static int change_bytes(struct style from, struct style to)
{
    const bool resets = (to.foreground == COLOUR_DEFAULT && from.foreground != COLOUR_DEFAULT) ||
                        (to.background == COLOUR_DEFAULT && from.background != COLOUR_DEFAULT);
    return colour_bytes(to.foreground) + colour_bytes(to.background) + (resets ? 8 : 0) +
           (from.attributes != to.attributes ? ATTRIBUTE_BYTES + 8 : 0);
}

static int64_t bytes_to_send(const struct canvas *canvas, struct rect area)
{
    int64_t bytes = 0;
    const int width = (int)quantity_min(area.width, canvas->width - area.x);
    for (int y = area.y; y < area.y + area.height; y++) {
        const struct canvas_cell *cells = canvas_at(canvas, area.x, y);
        struct style pen = STYLE_PLAIN;
        bytes += MOVE_BYTES;
        for (int x = 0; cells != NULL && x < width; x++) {
            const struct style wanted = canvas_pen(&cells[x], width - x, pen);
            const uint32_t character = cells[x].character;
            bytes += (character < 0x80    ? 1
                      : character < 0x800 ? 2
                                          : 3) +
                     (style_equal(pen, wanted) ? 0 : change_bytes(pen, wanted));
            pen = wanted;
        }
    }
    return bytes;
}

/* Highlights are left out, so that moving the selection never changes how the rest looks. */
static void meter(struct metered_band *metered, const struct scene *scene, struct canvas *canvas)
{
    row_paint(&metered->band, scene->theme, false, canvas);
    metered->bytes = bytes_to_send(canvas, metered->band.area);
}

/* The band that costs most for each line, of those that can still give something up; or NULL. */
static const struct metered_band *costliest(const struct bands *bands)
{
    const struct metered_band *found = NULL;
    for (size_t i = 0; i < bands->count; i++) {
        const struct metered_band *each = &bands->at[i];
        if (each->band.finish < FINISH_STEADY &&
            (found == NULL ||
             each->bytes * found->band.area.height > found->bytes * each->band.area.height)) {
            found = each;
        }
    }
    return found;
}

/* The least that a band can cost while each kind has its colour. */
static int64_t fewest_bytes(const struct band *band, const struct theme *theme)
{
    int64_t bytes = band->area.width;
    for (int column = 1; column < band->area.width; column++) {
        const enum ink ink = band->cells[column].main.ink;
        if (ink != band->cells[column - 1].main.ink) {
            bytes += colour_bytes(theme->inks[ink].at[0].background);
        }
    }
    return bytes * band->area.height;
}

/* Saves trying every finish on bands that will end in the last. */
static void give_up_early(struct bands *bands, const struct theme *theme, int64_t budget)
{
    int64_t bytes = 0;
    int64_t rank_bytes = 0;
    int64_t lines = 0;
    for (size_t i = 0; i < bands->count; i++) {
        const int64_t least = fewest_bytes(&bands->at[i].band, theme);
        bytes += least;
        rank_bytes += bands->at[i].is_rank ? least : 0;
        lines += bands->at[i].band.area.height;
    }
    for (size_t i = 0; i < bands->count && bytes > budget; i++) {
        struct band *band = &bands->at[i].band;
        if (bands->at[i].is_rank ? rank_bytes > budget
                                 : fewest_bytes(band, theme) * lines > budget * band->area.height) {
            band->finish = FINISH_STEADY;
        }
    }
}

/* Ranks are compared with one another, so their rows give up the same things together. */
static void keep_to_budget(struct bands *bands, const struct scene *scene, struct rect plot,
                           struct canvas *canvas)
{
    const int64_t budget = BUDGET_BYTES *
                           quantity_max((int64_t)canvas->width * canvas->height, BUDGET_CELLS) /
                           BUDGET_CELLS;
    give_up_early(bands, scene->theme, budget);
    for (size_t i = 0; i < bands->count; i++) {
        meter(&bands->at[i], scene, canvas);
    }
    int64_t bytes = bytes_to_send(canvas, plot);
    for (const struct metered_band *chosen;
         bytes > budget && (chosen = costliest(bands)) != NULL;) {
        const enum finish finish = chosen->band.finish + 1;
        for (size_t i = 0; i < bands->count; i++) {
            struct metered_band *each = &bands->at[i];
            if (each->band.finish < finish &&
                (each == chosen || (each->is_rank && chosen->is_rank))) {
                each->band.finish = finish;
                bytes -= each->bytes;
                meter(each, scene, canvas);
                bytes += each->bytes;
            }
        }
    }
}

static bool has_highlights(const struct band *band)
{
    unsigned flags = 0;
    for (int column = 0; column < band->area.width; column++) {
        flags |= band->cells[column].main.flags | band->cells[column].other.flags;
    }
    return flags != 0;
}

void bands_paint(struct timeline *timeline, const struct scene *scene, struct rect plot,
                 struct canvas *canvas)
{
    struct bands bands = {0};
    struct rect place;
    size_t row;
    FOR_ROWS_IN_SIGHT(scene, plot, row, place)
    {
        if (scene->rows->list.at[row].kind != ROW_MESSAGE) {
            add_row(timeline, scene, row, place, &bands, canvas);
        }
    }
    if (!scene->unmetered && scene->theme->depth != COLOURS_NONE) {
        keep_to_budget(&bands, scene, plot, canvas);
    }
    struct legend *legend = row_source_legend(timeline);
    for (size_t i = 0; i < bands.count; i++) {
        const struct band *band = &bands.at[i].band;
        legend->mixed |= row_paint_is_mixed(band);
        if (bands.at[i].is_rank) {
            row_cells_note(&band->source, band->cells, band->area.width, legend);
        }
        if (bands.at[i].bytes == 0 || has_highlights(&bands.at[i].band)) {
            row_paint(&bands.at[i].band, scene->theme, true, canvas);
        }
        free(bands.at[i].band.cells);
    }
    VECTOR_FREE(&bands);
    row_source_end_frame(timeline);
}
