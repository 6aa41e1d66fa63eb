#include "view/timeline/row_paint.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "model/span_name.h"
#include "view/timeline/strip.h"

#include <math.h>
#include <string.h>

#define RIGHT_EIGHTH 0x2595U
#define FULL_BLOCK 0x2588U
#define DARK_SHADE 0x2593U
#define LOWER_HALF (CANVAS_BOTTOM_BLOCKS + CELL_EIGHTHS / 2)

/* Less of a name than this tells nothing. */
#define FEWEST_NAME_COLUMNS 4

/* An item that is this much of a cell short of its label nearly always has room once rounded. */
#define LABEL_SLACK_CELLS 0.25

struct look {
    struct style style;
    uint32_t fill;
    bool textured;
};

struct painter {
    const struct row_source *source;
    const struct theme *theme;
    struct canvas *canvas;
    struct rect area;
    int64_t cell_ns;
    enum finish finish;
    bool on_page;
    bool has_feet; /* a later chunk has the shades of the first, and its own only at its foot */
    unsigned flag_mask;
    struct row_cell *cells; /* a copy, as labels move edges */
    struct style steady_style;
};

enum finish row_paint_finest(const struct row_cell *cells, int count)
{
    int crowded = 0;
    int used = 0;
    for (int column = 0; column < count; column++) {
        crowded += cells[column].crowded && cells[column].main.entry == NO_ENTRY;
        used += cells[column].main.ink != INK_IDLE;
    }
    return 2 * crowded > used ? FINISH_PLAIN : FINISH_FINE;
}

/* Whether something that long can hold a label, and a blank after it. */
static bool has_room(int64_t length_ns, int columns, int64_t cell_ns)
{
    return (double)length_ns >= (columns + 1 - LABEL_SLACK_CELLS) * (double)cell_ns;
}

static bool is_later(const struct row_source *source, struct content content)
{
    const struct work_item *item = row_source_item(source, content.entry);
    return item != NULL && item->work.chunk > 0;
}

/* Whether work takes one shade, whatever its microbatch: it has none, or is too narrow for a
 * number, and a ramp would only blur its kind and chunk. */
static bool is_plain_work(const struct row_source *source, struct content content, int64_t cell_ns)
{
    const struct work_item *item = row_source_item(source, content.entry);
    if (source->lanes != NULL || !ink_is_work(content.ink)) {
        return false;
    }
    return item == NULL ||
           (item->work.microbatch == UNKNOWN && !strip_shows_pipeline(source->rank)) ||
           !has_room(item->end_ns - item->start_ns, 1, cell_ns);
}

static struct style pick_shade(const struct shades *shades, const struct row_source *source,
                               struct content content)
{
    const bool shaded = content.entry != NO_ENTRY && shades->count > 1;
    /* The first of the named shades is a rank's own, which its lanes must stand out from. */
    const size_t first = content.ink == INK_NAMED && source->lanes != NULL && shades->count > 2;
    return shades
        ->at[shaded ? first + row_source_shade(source, content.entry) % (shades->count - first)
                    : 0];
}

static struct style shade_of(const struct row_source *source, const struct theme *theme,
                             struct content content, bool later, int64_t cell_ns)
{
    const struct shades *shades = &(later ? theme->later : theme->inks)[content.ink];
    const bool keeps_ramp = theme->is_format_1 && cell_ns < INT64_MAX;
    /* The first shade of all is the dullest. */
    return !keeps_ramp && is_plain_work(source, content, cell_ns)
               ? shades->at[!later % shades->count]
               : pick_shade(shades, source, content);
}

static bool has_feet(const struct theme *theme)
{
    return theme->depth == COLOURS_256 && !theme->is_format_1;
}

struct style row_paint_shade(const struct row_source *source, const struct theme *theme,
                             struct content content, int64_t cell_ns)
{
    return shade_of(source, theme, content, is_later(source, content) && !has_feet(theme), cell_ns);
}

const struct style *row_paint_foot(const struct row_source *source, const struct theme *theme,
                                   struct content content)
{
    return has_feet(theme) && is_later(source, content) ? theme->later[content.ink].at : NULL;
}

/* The role that a highlight replaces a shade with, or THEME_ROLE_COUNT. */
static enum theme_role highlight_role(const struct painter *painter, struct content content)
{
    const bool quiet = row_cells_is_quiet(painter->source, content.ink);
    if ((content.flags & CONTENT_PICKED) != 0) {
        return quiet ? THEME_PICKED_GAP : THEME_PICKED;
    }
    if ((content.flags & CONTENT_MATCH) != 0) {
        return THEME_MATCH;
    }
    const bool has_no_colour = painter->theme->depth == COLOURS_NONE || quiet;
    return (content.flags & CONTENT_LIT) != 0 && has_no_colour ? THEME_CRITICAL : THEME_ROLE_COUNT;
}

static struct look look_of(const struct painter *painter, struct content content)
{
    const struct theme *theme = painter->theme;
    const bool quiet = row_cells_is_quiet(painter->source, content.ink);
    content.flags &= painter->flag_mask;
    const bool later = !painter->has_feet && is_later(painter->source, content);
    const bool plain = painter->finish >= FINISH_PLAIN;
    const enum theme_role role = highlight_role(painter, content);
    const bool faded = (content.flags & (CONTENT_FADED | CONTENT_LIT)) == CONTENT_FADED && !quiet;
    if (painter->on_page && content.ink == INK_IDLE && role == THEME_ROLE_COUNT) {
        return (struct look){theme->styles[THEME_TEXT], ' ', true};
    }
    struct look look = {0};
    if (role != THEME_ROLE_COUNT) {
        look.style = theme->styles[role];
    } else if (faded) {
        look.style =
            plain ? theme->faded.at[0] : pick_shade(&theme->faded, painter->source, content);
    } else {
        content.entry = plain && !later ? NO_ENTRY : content.entry;
        look.style =
            shade_of(painter->source, theme, content, later, plain ? INT64_MAX : painter->cell_ns);
    }
    look.textured = theme_is_textured(theme, look.style);
    look.fill = theme_fill(theme, content.ink, look.style, later);
    if (role != THEME_ROLE_COUNT && quiet) {
        /* With few colours a lit gap has the style of lit work, and needs its glyphs. */
        const bool tinted = theme->depth == COLOURS_256 && role == THEME_PICKED_GAP &&
                            (content.ink == INK_IDLE || ink_is_host(content.ink));
        look.fill = tinted ? ' ' : theme->textures[content.ink][TEXTURE_FIRST];
    } else if ((look.style.attributes & STYLE_REVERSE) != 0 && look.textured && !theme->ascii) {
        /* In reverse a dark texture would pass for a light one. */
        look.fill = theme->glyphs[GLYPH_HORIZONTAL];
    } else if (faded && look.textured && theme->depth != COLOURS_NONE) {
        look.fill = theme->textures[INK_FORWARD][TEXTURE_FIRST];
    } else if (later && theme->depth == COLOURS_8 && !look.textured) {
        look.fill = theme->textures[INK_IDLE][TEXTURE_FIRST];
    }
    return look;
}

/* The style that draws a glyph in the colour of `front` on that of `back`. */
static struct style blend(struct look front, struct look back)
{
    if (front.textured) {
        return (struct style){front.style.foreground, back.style.background,
                              front.style.attributes};
    }
    return (struct style){front.style.background, back.style.background, 0};
}

static void fill_column(const struct painter *painter, int column, uint32_t character,
                        struct style style)
{
    const struct rect area = painter->area;
    for (int y = area.y; y < area.y + area.height; y++) {
        canvas_put(painter->canvas, area.x + column, y, character, style);
    }
}

static int label_line(const struct painter *painter)
{
    return painter->area.y + (painter->area.height - 1) / 2;
}

static void paint_edge(const struct painter *painter, int column)
{
    const struct row_cell *cell = &painter->cells[column];
    const struct look left = look_of(painter, cell->main_is_right ? cell->other : cell->main);
    const struct look right = look_of(painter, cell->main_is_right ? cell->main : cell->other);
    int eighths = cell->main_is_right ? CELL_EIGHTHS - cell->eighths : cell->eighths;
    /* Many fonts leave a seam above their blocks, so the less of the cell is glyph the better. In a
     * tall bar the seams are notches, and worth an eighth to keep short. */
    if (painter->area.height > 1 && eighths > CELL_EIGHTHS / 2) {
        eighths = eighths == CELL_EIGHTHS / 2 + 1 ? CELL_EIGHTHS / 2 : CELL_EIGHTHS - 1;
    }
    const bool from_right = eighths == CELL_EIGHTHS - 1;
    const int16_t glyph = (from_right ? right : left).style.background;
    const int16_t rest = (from_right ? left : right).style.background;
    /* The terminal's own background can be a foreground only in reverse. */
    const struct style style = glyph == COLOUR_DEFAULT
                                   ? (struct style){rest, COLOUR_DEFAULT, STYLE_REVERSE}
                                   : (struct style){glyph, rest, 0};
    fill_column(painter, column, from_right ? RIGHT_EIGHTH : CANVAS_LEFT_BLOCKS - (uint32_t)eighths,
                style);
}

/* A bar that is empty only for a share of 0 and full only for one of 1. */
static void paint_bar(struct canvas *canvas, struct rect column, double share, struct look front,
                      struct look back)
{
    const int most = CELL_EIGHTHS * column.height;
    int level = (int)(share * most + 0.5);
    level += level == 0 && share > 0;
    level -= level == most && share < 1;
    for (int y = column.y + column.height - 1; y >= column.y; y--, level -= CELL_EIGHTHS) {
        if (level <= 0) {
            canvas_put(canvas, column.x, y, back.fill, back.style);
        } else if (level >= CELL_EIGHTHS) {
            canvas_put(canvas, column.x, y, front.fill, front.style);
        } else if (canvas->ascii) {
            canvas_put(canvas, column.x, y, level > CELL_EIGHTHS / 2 ? ':' : THEME_FAINT_TEXTURE,
                       blend(front, back));
        } else {
            canvas_put(canvas, column.x, y, CANVAS_BOTTOM_BLOCKS + (uint32_t)level,
                       blend(front, back));
        }
    }
}

static uint32_t partial_texture(const struct theme *theme, const struct row_cell *cell)
{
    return cell->share >= 0.5 ? theme->textures[cell->main.ink][TEXTURE_PARTIAL]
                              : THEME_FAINT_TEXTURE;
}

static struct rect column_area(const struct painter *painter, int column)
{
    return (struct rect){painter->area.x + column, painter->area.y, 1, painter->area.height};
}

static bool stands_out(const struct painter *painter, struct content content)
{
    return (content.flags & painter->flag_mask & (CONTENT_PICKED | CONTENT_MATCH)) != 0;
}

static void paint_partial(const struct painter *painter, int column)
{
    const struct theme *theme = painter->theme;
    const struct row_cell *cell = &painter->cells[column];
    const struct look front = look_of(painter, cell->main);
    struct look back = look_of(painter, cell->other);
    const bool height_tells_all =
        theme->textures[cell->main.ink][TEXTURE_PARTIAL] > CANVAS_BOTTOM_BLOCKS;
    if (stands_out(painter, cell->main)) {
        /* A low bar alone would be easy to miss. */
        back = (struct look){theme->styles[THEME_PICKED_GAP], ' ', false};
        if (theme->ascii || front.style.background == back.style.background) {
            fill_column(painter, column, partial_texture(theme, cell), front.style);
            return;
        }
    }
    if (theme->ascii || (front.textured && !height_tells_all)) {
        fill_column(painter, column, partial_texture(theme, cell),
                    cell->share >= 0.5 ? front.style : blend(front, back));
    } else {
        paint_bar(painter->canvas, column_area(painter, column), cell->share, front, back);
    }
}

static void paint_mark(const struct painter *painter, int column)
{
    const struct row_cell *cell = &painter->cells[column];
    const struct look front = look_of(painter, cell->main);
    const struct look back = look_of(painter, cell->other);

    fill_column(painter, column, back.fill, back.style);
    canvas_put(painter->canvas, painter->area.x + column, label_line(painter),
               painter->theme->glyphs[GLYPH_MARK],
               stands_out(painter, cell->main) ? front.style : blend(front, back));
}

/* Bars in one pair of colours, which costs no changes. */
static void paint_steady(const struct painter *painter, int column)
{
    const struct theme *theme = painter->theme;
    const struct row_cell *cell = &painter->cells[column];
    const bool faded = (cell->main.flags & painter->flag_mask & CONTENT_FADED) != 0;
    const struct style ink = faded ? theme->faded.at[0] : painter->steady_style;
    const struct style style = blend((struct look){ink, ' ', theme_is_textured(theme, ink)},
                                     (struct look){theme->inks[INK_IDLE].at[0], ' ', true});
    const bool whole = cell->shape == SHAPE_WHOLE;
    if (cell->shape == SHAPE_MARK) {
        fill_column(painter, column, theme->glyphs[GLYPH_MARK], style);
    } else if (row_cells_is_quiet(painter->source, cell->main.ink)) {
        fill_column(painter, column, ' ', style);
    } else if (theme->ascii) {
        fill_column(painter, column,
                    whole ? theme->textures[cell->main.ink][TEXTURE_FIRST]
                          : partial_texture(theme, cell),
                    style);
    } else {
        paint_bar(painter->canvas, column_area(painter, column), whole ? 1 : cell->share,
                  (struct look){style, theme->glyphs[GLYPH_BLOCK], true},
                  (struct look){style, ' ', true});
    }
}

static void paint_cell(const struct painter *painter, int column)
{
    const struct row_cell *cell = &painter->cells[column];
    const unsigned flags = cell->main.flags & painter->flag_mask;
    if (painter->finish == FINISH_STEADY && (flags & ~(unsigned)CONTENT_FADED) == 0) {
        paint_steady(painter, column);
    } else if (cell->shape == SHAPE_EDGE) {
        paint_edge(painter, column);
    } else if (cell->shape == SHAPE_PARTIAL) {
        paint_partial(painter, column);
    } else if (cell->shape == SHAPE_MARK) {
        paint_mark(painter, column);
    } else {
        const struct look look = look_of(painter, cell->main);
        const uint32_t fill = cell->linked ? painter->theme->glyphs[GLYPH_HORIZONTAL] : look.fill;
        /* A wait is one line through the middle of a row, however tall. */
        const bool thin = cell->main.ink == INK_WAIT && look.textured;
        fill_column(painter, column, thin ? theme_swatch(painter->theme, INK_IDLE).character : fill,
                    look.style);
        if (thin) {
            canvas_put(painter->canvas, painter->area.x + column, label_line(painter), fill,
                       look.style);
        }
    }
}

/* Columns from `first` up to `end`. */
struct columns {
    int first;
    int end;
};

/* The longest stretch of a run that text can take without hiding anything, or touching the label
 * of what comes next. With `snapping`, that includes edges that could be made whole. */
static struct columns find_room(const struct painter *painter, struct columns run, bool snapping)
{
    run.end--;
    struct columns best = {run.first, run.first};
    int first = run.first;
    for (int column = run.first; column < run.end; column++) {
        const struct row_cell before = painter->cells[column];
        const bool usable =
            snapping ? row_cells_snap(painter->source, painter->cells, painter->area.width, column)
                     : before.shape == SHAPE_WHOLE;
        painter->cells[column] = before;
        if (!usable) {
            first = column + 1;
        } else if (column + 1 - first > best.end - best.first) {
            best = (struct columns){first, column + 1};
        }
    }
    return best;
}

/* Writes in the middle of `room`, or among glyphs at its start, where it marks the beginning. */
static void write_label(const struct painter *painter, struct columns room, struct look look,
                        const char *text)
{
    const int width = canvas_text_width(painter->canvas, text);
    /* In a bar of solid glyphs, plain text would be a hole. */
    const bool solid = look.fill == FULL_BLOCK || look.fill == DARK_SHADE;
    look.style.attributes |= solid ? STYLE_REVERSE : 0;
    const int left =
        room.first + (solid || !look.textured ? (room.end - room.first - width + 1) / 2 : 0);
    for (int column = left; column < left + width; column++) {
        if (painter->cells[column].shape == SHAPE_EDGE) {
            row_cells_snap(painter->source, painter->cells, painter->area.width, column);
            paint_cell(painter, column);
        }
    }
    const int x = painter->area.x + left;
    canvas_text(painter->canvas, x, label_line(painter), width, look.style, text);
    if (look.fill >= 'a' && look.fill <= 'z' && left + width < room.end) {
        canvas_put(painter->canvas, x + width, label_line(painter), ' ', look.style);
    }
}

static void label_run(const struct painter *painter, struct columns run, struct look look)
{
    const struct columns rooms[] = {find_room(painter, run, false), find_room(painter, run, true)};
    if (rooms[1].end == rooms[1].first) {
        return;
    }
    const struct content content = painter->cells[run.first].main;
    const struct entry_label label = row_source_label(painter->source, content.entry, content.ink);
    const int columns = rooms[0].end - rooms[0].first;
    if (label.name != NULL && columns >= (int)strnlen(label.name, FEWEST_NAME_COLUMNS)) {
        struct buffer name = {0};
        span_name_add_fitted(&name, label.name, (size_t)columns, painter->canvas->ascii);
        write_label(painter, rooms[0], look, buffer_text(&name));
        buffer_free(&name);
    }
    for (size_t form = 0; form < COUNT_OF(label.forms); form++) {
        const int width = (int)strlen(label.forms[form]);
        const bool suits = width > 0 && has_room(label.length_ns, width, painter->cell_ns);
        for (size_t i = 0; i < COUNT_OF(rooms) && suits; i++) {
            if (rooms[i].end - rooms[i].first >= width) {
                write_label(painter, rooms[i], look, label.forms[form]);
                return;
            }
        }
    }
}

/* A mark's name goes in the gap after it. A rank's calls differ only in the ends of their names, so
 * those are shown whole or not at all. */
static void label_mark(const struct painter *painter, int column)
{
    int end = column + 1;
    while (end < painter->area.width && painter->cells[end].shape == SHAPE_WHOLE &&
           painter->cells[end].main.ink == INK_IDLE) {
        end++;
    }
    const struct entry_label label = row_source_label(
        painter->source, painter->cells[column].main.entry, painter->cells[column].main.ink);
    const char *name = label.name != NULL ? label.name : label.forms[0];
    if (end - column - 2 >= (painter->source->lanes != NULL
                                 ? FEWEST_NAME_COLUMNS
                                 : canvas_text_width(painter->canvas, name))) {
        struct style style = painter->theme->inks[INK_IDLE].at[0];
        style = (struct style){painter->theme->styles[THEME_TEXT].foreground, style.background, 0};
        canvas_name(painter->canvas, painter->area.x + column + 1, label_line(painter),
                    end - column - 2, style, name);
    }
}

/* Neighbours that look alike are parted by a line. */
static void part_from_previous(const struct painter *painter, struct columns run, struct look look)
{
    const struct row_cell *cell = &painter->cells[run.first];
    if (run.first == 0 || cell->main.entry == NO_ENTRY || run.end - run.first < 2 ||
        cell->shape != SHAPE_WHOLE || cell[-1].shape != SHAPE_WHOLE ||
        row_cells_is_quiet(painter->source, cell->main.ink) ||
        (painter->has_feet &&
         is_later(painter->source, cell->main) != is_later(painter->source, cell[-1].main))) {
        return;
    }
    const struct look before = look_of(painter, cell[-1].main);
    if (row_source_item(painter->source, cell->main.entry) != NULL &&
        is_plain_work(painter->source, cell->main, painter->cell_ns)) {
        return;
    }
    if (before.fill == look.fill && before.style.background == look.style.background) {
        const int16_t page = painter->theme->styles[THEME_TEXT].background;
        if (!look.textured && page != COLOUR_DEFAULT) {
            look.style.foreground = page;
        }
        fill_column(painter, run.first, painter->theme->glyphs[GLYPH_TICK], look.style);
    }
}

static void add_labels(const struct painter *painter)
{
    for (struct columns run = {0, 0}; run.end < painter->area.width;) {
        run.first = run.end;
        run.end =
            row_cells_run_end(painter->source, painter->cells, painter->area.width, run.first);
        const struct row_cell *cell = &painter->cells[run.first];
        if (cell->shape == SHAPE_MARK) {
            label_mark(painter, run.first);
        } else if (cell->main.entry != NO_ENTRY ||
                   (painter->source->lanes == NULL && cell->main.ink != INK_IDLE)) {
            const struct look look =
                look_of(painter, painter->cells[(run.first + run.end) / 2].main);
            part_from_previous(painter, run, look);
            label_run(painter, run, look);
        }
    }
}

/* Six ramps side by side are confetti. Three tell the kind, and the feet the chunk. */
static void add_feet(const struct painter *painter)
{
    const struct rect area = painter->area;
    for (int column = 0; column < area.width; column++) {
        const struct row_cell *cell = &painter->cells[column];
        const struct style *foot = row_paint_foot(painter->source, painter->theme, cell->main);
        const bool faded = (cell->main.flags & painter->flag_mask) == CONTENT_FADED;
        if (foot != NULL && cell->shape == SHAPE_WHOLE && !faded) {
            const struct style body = look_of(painter, cell->main).style;
            canvas_put(painter->canvas, area.x + column, area.y + area.height - 1, LOWER_HALF,
                       (struct style){foot->background, body.background, 0});
        }
    }
}

/* Eighths need two plain colours that differ. */
static void settle_edges(const struct painter *painter)
{
    const struct row_source *source = painter->source;
    const int count = painter->area.width;
    const bool tall = painter->area.height > 1;
    bool possible = painter->finish == FINISH_FINE && !painter->theme->ascii;
    for (int column = 0; possible && column < count; column++) {
        struct row_cell *cell = &painter->cells[column];
        if (cell->shape != SHAPE_EDGE) {
            continue;
        }
        const struct look main = look_of(painter, cell->main);
        const struct look other = look_of(painter, cell->other);
        const bool alike = main.style.background == other.style.background;
        possible = (!main.textured || row_cells_is_quiet(source, cell->main.ink)) &&
                   (!other.textured || row_cells_is_quiet(source, cell->other.ink));
        if (possible &&
            (alike || !row_cells_edge_tells(source, painter->cells, count, column, tall))) {
            possible = row_cells_snap(source, painter->cells, count, column) || !alike;
        }
        if (possible && tall) {
            row_cells_widen_gap(source, painter->cells, count, column);
        }
    }
    if (!possible) {
        row_cells_drop_edges(source, painter->cells, count);
    }
}

/* The ink of all the busy cells, or INK_COUNT if they differ. */
static enum ink only_ink(const struct band *band)
{
    enum ink only = INK_IDLE;
    for (int column = 0; column < band->area.width; column++) {
        const enum ink ink = band->cells[column].main.ink;
        if (!row_cells_is_quiet(&band->source, ink)) {
            only = only == INK_IDLE || only == ink ? ink : INK_COUNT;
        }
    }
    return only;
}

bool row_paint_is_mixed(const struct band *band)
{
    return band->finish == FINISH_STEADY && only_ink(band) == INK_COUNT;
}

void row_paint(const struct band *band, const struct theme *theme, bool lit, struct canvas *canvas)
{
    const size_t count = (size_t)band->area.width;
    const enum ink ink = band->finish == FINISH_STEADY ? only_ink(band) : INK_IDLE;
    const struct painter painter = {
        .source = &band->source,
        .theme = theme,
        .canvas = canvas,
        .area = band->area,
        .cell_ns = band->cell_ns,
        .on_page = band->on_page,
        .has_feet = band->area.height > 1 && band->finish < FINISH_STEADY && !theme->ascii &&
                    has_feet(theme),
        .finish = band->finish,
        .flag_mask = lit ? ~0U : 0,
        .cells = memory_resize(NULL, count, sizeof *band->cells),
        .steady_style = ink == INK_COUNT ? theme->mixed.at[0] : theme->inks[ink].at[0]};
    memcpy(painter.cells, band->cells, count * sizeof *band->cells);
    settle_edges(&painter);
    for (int column = 0; column < band->area.width; column++) {
        paint_cell(&painter, column);
    }
    if (band->finish < FINISH_BARE) {
        add_labels(&painter);
    }
    if (painter.has_feet) {
        add_feet(&painter);
    }
    free(painter.cells);
}

void row_paint_counter(const struct row_source *source, const struct viewport *viewport,
                       const struct theme *theme, struct rect area, struct canvas *canvas)
{
    const struct lane *lane = &source->lanes->list.at[source->lane];
    const struct painter painter = {.source = source, .theme = theme, .flag_mask = ~0U};
    const struct look back = look_of(&painter, (struct content){NO_ENTRY, INK_IDLE, 0});
    const double floor = fmin(0, lane->lowest);
    /* An eighth of a line parts a peak from the lane above. */
    const double top = theme->ascii ? 1 : 1 - 1.0 / (CELL_EIGHTHS * area.height);
    const int64_t end_ns =
        quantity_max(source->rank->extent.end_ns,
                     VECTOR_LAST(&source->lanes->detail->tracks.at[lane->track].samples).time_ns);
    for (int column = 0; column < area.width; column++) {
        const struct interval time = row_source_stored(source, viewport_cell(viewport, column));
        const bool picked =
            source->picked.start_ns < time.end_ns &&
            quantity_max(source->picked.end_ns - 1, source->picked.start_ns) >= time.start_ns;
        double value = floor;
        if (time.start_ns <= end_ns) {
            lanes_counter_peak(source->lanes, source->lane, time, &value);
        }
        const double share = (value - floor) / (lane->highest - floor);
        const struct content content = {NO_ENTRY, INK_COUNTER, picked ? CONTENT_PICKED : 0};
        paint_bar(canvas, (struct rect){area.x + column, area.y, 1, area.height},
                  share > 0 ? fmin(share, 1) * top : 0, look_of(&painter, content), back);
    }
}
