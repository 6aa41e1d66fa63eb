#include "view/timeline/timeline.h"

#include "base/memory.h"
#include "view/timeline/axis.h"
#include "view/timeline/bands.h"
#include "view/timeline/memory_curve.h"

#include <math.h>
#include <stdio.h>

#define POINTER_COLUMNS 2
#define BUBBLE_COLUMNS 7
#define NARROWEST_WITH_BUBBLES 40
#define NARROWEST_WITH_NAMES 16

/* The names of lanes get this share of the width, up to a limit. */
#define LANE_NAME_SHARE 6
#define LANE_NAME_MOST_COLUMNS 24

struct rect timeline_plot(const struct rows *rows, struct rect area)
{
    const int for_lanes = (int)quantity_min(area.width / LANE_NAME_SHARE, LANE_NAME_MOST_COLUMNS);
    const int wanted = (int)quantity_max(rows->label_columns, rows->any_open ? for_lanes : 0);
    const int margin = (rows->sealed ? 0 : POINTER_COLUMNS) + 1;
    const int left = area.width < NARROWEST_WITH_NAMES
                         ? 0
                         : (int)quantity_min(wanted + margin, area.width * 2 / 5);
    const int right = area.width < NARROWEST_WITH_BUBBLES ? 0 : BUBBLE_COLUMNS + !rows->sealed;
    return (struct rect){area.x + left, area.y + TIMELINE_AXIS_LINES,
                         (int)quantity_max(1, area.width - left - right),
                         (int)quantity_max(0, area.height - TIMELINE_AXIS_LINES)};
}

static struct style name_style(const struct scene *scene, size_t index, enum theme_role otherwise)
{
    const enum theme_role selected =
        scene->highlights.focused ? THEME_SELECTED : THEME_SELECTED_UNFOCUSED;
    return scene->theme->styles[index == scene->highlights.row ? selected : otherwise];
}

static void paint_name(const struct scene *scene, size_t index, struct rect line,
                       struct canvas *canvas)
{
    const struct row *row = &scene->rows->list.at[index];
    const struct style style = name_style(scene, index,
                                          row->suspect            ? THEME_WARNING
                                          : row->kind == ROW_RANK ? THEME_TEXT
                                                                  : THEME_DIM);
    const uint32_t *glyphs = scene->theme->glyphs;
    canvas_fill(canvas, line, ' ', style);
    if (!scene->rows->sealed) {
        if (row->open || index == scene->highlights.row) {
            canvas_put(canvas, line.x, line.y, glyphs[row->open ? GLYPH_OPENED : GLYPH_POINTER],
                       style);
        }
        if (row->suspect || row->pinned) {
            canvas_put(canvas, line.x + 1, line.y, glyphs[row->suspect ? GLYPH_MARK : GLYPH_PIN],
                       name_style(scene, index, row->suspect ? THEME_WARNING : THEME_ACCENT));
        }
        line.x += POINTER_COLUMNS;
        line.width -= POINTER_COLUMNS;
    }
    if (row->kind == ROW_MESSAGE) {
        return;
    }
    if (row->continues && index != scene->first_row) {
        canvas_put(canvas, line.x, line.y, glyphs[GLYPH_BOUNDARY], style);
        return;
    }
    struct buffer text = {0};
    struct buffer tag = {0};
    rows_add_name(&text, scene->rows, index);
    rows_add_tag(&tag, scene->rows, index);
    /* A lane that is away from its rank's row is nothing without its tag. */
    const int room = line.width - (row->away ? (int)tag.length + 1 : 0);
    const int used = canvas_name(canvas, line.x, line.y, room, style, buffer_text(&text));
    if (used + 1 + (int)tag.length <= line.width) {
        canvas_text_right(canvas, line.x, line.y, line.width, name_style(scene, index, THEME_DIM),
                          buffer_text(&tag));
    }
    buffer_free(&tag);
    buffer_free(&text);
}

/* At most six characters. */
static struct quantity_text abbreviate(double value)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    size_t prefix = 0;
    for (; fabs(value) >= 999.5 && prefix + 1 < COUNT_OF(prefixes); prefix++) {
        value /= 1000;
    }
    struct quantity_text text;
    snprintf(text.text, sizeof text.text, "%.3g%s", value, prefixes[prefix]);
    return text;
}

/* Whether the view reaches the step that hung, where whom a rank awaits tells more than its bubble.
 */
static bool shows_hang(const struct scene *scene)
{
    return scene->hang != NULL && (scene->steps->steps.count == 0 ||
                                   viewport_time(&scene->viewport).end_ns >
                                       middle_of(VECTOR_LAST(&scene->steps->steps).window));
}

static void paint_awaited(const struct scene *scene, const struct hang_rank *rank, struct rect line,
                          struct canvas *canvas)
{
    const struct theme *theme = scene->theme;
    if (rank->fault != HANG_NONE) {
        canvas_text(canvas, line.x + 1, line.y, line.width, theme->styles[THEME_WARNING],
                    "suspect");
    } else if (rank->waits_for != UNKNOWN && line.width > 0) {
        canvas_put(canvas, line.x, line.y, theme->glyphs[GLYPH_POINTER], theme->styles[THEME_DIM]);
        canvas_format(canvas, line.x + 2, line.y, line.width - 1, theme->styles[THEME_TEXT], "r%d",
                      rank->waits_for);
    }
}

/* A rank's bubble or part in a hang, or the top of a counter's scale. */
static void paint_figure(const struct scene *scene, const struct row *row, struct rect line,
                         struct canvas *canvas)
{
    const struct style *styles = scene->theme->styles;
    if (row->kind == ROW_RANK && shows_hang(scene)) {
        paint_awaited(scene, &scene->hang->ranks[row->rank_index], line, canvas);
    } else if (row_is_counter(row)) {
        canvas_text_right(canvas, line.x, line.y, line.width, styles[THEME_DIM],
                          abbreviate(row->lanes->list.at[row->lane].highest).text);
    } else if (!scene->figures_lag) {
        canvas_text_right(canvas, line.x, line.y, line.width, styles[THEME_TEXT],
                          rows_bubble_text(scene->rows, row, canvas->ascii).text);
    }
}

static void paint_memory(const struct scene *scene, const struct row *row, struct rect plot,
                         struct rect place, struct canvas *canvas)
{
    const struct rank *rank = scene->rows->job->ranks.at[row->rank_index];
    const struct rect area = {plot.x, place.y + place.height, plot.width, row->memory_lines};
    if (area.height == 0 || area.y + area.height > plot.y + plot.height) {
        return;
    }
    memory_curve_paint(scene, rank, area, canvas);
    const struct quantity_text peak =
        quantity_size((uint64_t)quantity_max(0, rank->memory.peak_bytes));
    const int room = plot.x - scene->area.x - 1;
    const struct style style = scene->theme->styles[THEME_DIM];
    if (room >= canvas_text_width(canvas, peak.text)) {
        canvas_text_right(canvas, scene->area.x, area.y + area.height / 2, room, style, peak.text);
        canvas_text_right(canvas, scene->area.x, area.y, area.height > 1 ? room : 0, style, "peak");
    }
}

/* What lies beside the plot, and how many rows are out of sight above and below it. */
static void paint_margins(const struct scene *scene, struct rect plot, struct canvas *canvas)
{
    const struct rows *rows = scene->rows;
    const struct rect area = scene->area;
    const int name_columns = plot.x - area.x - 1;
    const int figure_x = plot.x + plot.width;
    const int figure_columns = (int)quantity_min(area.x + area.width - figure_x, BUBBLE_COLUMNS);
    size_t index;
    struct rect place;
    FOR_ROWS_IN_SIGHT(scene, plot, index, place)
    {
        const struct row *row = &rows->list.at[index];
        const int y = bands_name_line(scene, row, place);
        if (name_columns > POINTER_COLUMNS) {
            paint_name(scene, index, (struct rect){area.x, y, name_columns, 1}, canvas);
        }
        paint_figure(scene, row, (struct rect){figure_x, y, figure_columns, 1}, canvas);
        paint_memory(scene, row, plot, place, canvas);
        if (row->kind == ROW_MESSAGE) {
            canvas_text(canvas, plot.x, y, plot.width, scene->theme->styles[THEME_DIM],
                        row->message);
        }
    }
    const struct style style = scene->theme->styles[THEME_AXIS];
    if (shows_hang(scene) || rows->job->busy_from != BUSY_NONE) {
        canvas_text_right(canvas, figure_x, area.y, figure_columns, style,
                          shows_hang(scene)             ? "awaits"
                          : job_has_pipeline(rows->job) ? "bubble"
                                                        : "idle");
    }
    const size_t hidden[] = {scene->first_row > rows->fixed ? scene->first_row - rows->fixed : 0,
                             index < rows->list.count ? rows->list.count - index : 0};
    if (scene->heading != NULL && hidden[0] + hidden[1] == 0) {
        canvas_text(canvas, area.x, area.y, plot.x - area.x, scene->theme->styles[THEME_WARNING],
                    scene->heading);
    }
    int used = 0;
    for (size_t i = 0; i < COUNT_OF(hidden); i++) {
        if (hidden[i] > 0 && used + 2 < name_columns && !rows->sealed) {
            canvas_put(canvas, area.x + used, area.y,
                       scene->theme->glyphs[i == 0 ? GLYPH_UP : GLYPH_OPENED], style);
            used += 2 + canvas_format(canvas, area.x + used + 1, area.y, name_columns - used - 1,
                                      style, "%zu", hidden[i]);
        }
    }
}

/* Whether a cell shows no work, so that a line or a tint can go there. */
static bool is_empty(const struct theme *theme, const struct canvas_cell *cell)
{
    const struct canvas_cell idle = theme_swatch(theme, INK_IDLE);
    return cell != NULL && cell->style.background == idle.style.background &&
           (cell->style.attributes & STYLE_REVERSE) == 0 &&
           (cell->character == idle.character || cell->character == ' ' ||
            cell->character == theme->textures[INK_WAIT][TEXTURE_FIRST] ||
            cell->character == theme->glyphs[GLYPH_BOUNDARY]);
}

/* Draws on the empty cells of `area`; a `character` of 0 keeps theirs. */
static void paint_behind(const struct theme *theme, struct rect area, uint32_t character,
                         struct style style, struct canvas *canvas)
{
    for (int y = area.y; y < area.y + area.height; y++) {
        for (int x = area.x; x < area.x + area.width; x++) {
            struct canvas_cell *cell = canvas_at(canvas, x, y);
            if (is_empty(theme, cell)) {
                cell->character = character != 0 ? character : cell->character;
                cell->style = style;
            }
        }
    }
}

static void paint_line_at(const struct scene *scene, struct rect area, int64_t time_ns,
                          enum glyph glyph, struct style style, struct canvas *canvas)
{
    const int column = viewport_column(&scene->viewport, time_ns);
    if (column >= 0 && column < area.width) {
        style.background = scene->theme->inks[INK_IDLE].at[0].background;
        paint_behind(scene->theme, (struct rect){area.x + column, area.y, 1, area.height},
                     scene->theme->glyphs[glyph], style, canvas);
    }
}

static void paint_step_lines(const struct scene *scene, struct rect plot, struct canvas *canvas)
{
    for (size_t i = 0; i < scene->steps->steps.count; i++) {
        const int64_t start_ns = scene->steps->steps.at[i].window.start_ns;
        const int column = viewport_column(&scene->viewport, start_ns);
        if (column <= 0 || column == plot.width) {
            continue;
        }
        struct rect place;
        size_t row;
        FOR_ROWS_IN_SIGHT(scene, plot, row, place)
        {
            if (scene->rows->list.at[row].kind == ROW_RANK) {
                paint_line_at(scene, place, start_ns, GLYPH_BOUNDARY,
                              scene->theme->inks[INK_IDLE].at[0], canvas);
            }
        }
    }
}

/* The cursor shows in the selected row alone, so that moving it costs few bytes. */
static void paint_guides(const struct scene *scene, struct rect plot, struct canvas *canvas)
{
    const struct theme *theme = scene->theme;
    if (axis_shows_steps(scene->steps, scene->viewport.cell_ns, AXIS_STEP_LINE_COLUMNS)) {
        paint_step_lines(scene, plot, canvas);
    }
    struct rect selected;
    if (bands_place(scene, plot, scene->highlights.row, &selected)) {
        paint_line_at(scene, selected, scene->highlights.cursor_ns, GLYPH_VERTICAL,
                      theme->styles[THEME_CURSOR], canvas);
    }
    struct rect place;
    size_t row;
    FOR_ROWS_IN_SIGHT(scene, plot, row, place)
    {
        paint_behind(theme, axis_columns(&scene->viewport, place, scene->highlights.range), 0,
                     theme->styles[THEME_RANGE], canvas);
    }
}

void timeline_paint(struct timeline *timeline, const struct scene *scene, struct canvas *canvas)
{
    if (scene->area.width <= 0 || scene->area.height <= 0) {
        return;
    }
    const struct rect plot = timeline_plot(scene->rows, scene->area);
    struct scene fitted = *scene;
    fitted.viewport.columns = plot.width;
    canvas_fill(canvas, scene->area, ' ', scene->theme->styles[THEME_TEXT]);
    axis_paint(&fitted, plot, canvas);
    struct legend *legend = row_source_legend(timeline);
    /* A printed chart comes in pages, which share one legend. */
    if (!scene->rows->sealed) {
        *legend = (struct legend){0};
    }
    bands_paint(timeline, &fitted, plot, canvas);
    legend_finish(legend, scene->rows->job);
    paint_guides(&fitted, plot, canvas);
    paint_margins(&fitted, plot, canvas);
}

int timeline_legend(struct timeline *timeline, const struct theme *theme, struct canvas *canvas,
                    int x, int y, int columns)
{
    struct legend legend = *row_source_legend(timeline);
    int used = 0;
    if (legend.mixed && !theme->ascii && columns > 2) {
        const struct style style = theme->mixed.at[0];
        canvas_fill(canvas, (struct rect){x, y, 2, 1},
                    theme_is_textured(theme, style) ? theme->glyphs[GLYPH_BLOCK] : ' ', style);
        used = 2 + canvas_text(canvas, x + 2, y, columns - 2, theme->styles[THEME_DIM],
                               " mixed (zoom in)  ");
    }
    size_t next = 0;
    legend_fit(&legend, columns - used);
    return used + legend_paint(&legend, &next, theme, canvas,
                               (struct rect){x + used, y, columns - used, 1});
}
