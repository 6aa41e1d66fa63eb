#include "view/timeline/axis.h"

#include "base/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define LABEL_GAP_COLUMNS 4
#define FEWEST_TICK_COLUMNS 8

struct quantity_text axis_label(const struct axis *axis, int64_t time_ns)
{
    struct quantity_text label = {"0"};
    if (time_ns == 0) {
        return label;
    }
    const int64_t size_ns = time_ns < 0 ? -time_ns : time_ns;
    int64_t digit_ns = axis->unit_ns;
    int length = snprintf(label.text, sizeof label.text, "%s%" PRId64 "%s", time_ns < 0 ? "-" : "",
                          size_ns / digit_ns, axis->decimals > 0 ? "." : "");
    for (int i = 0; i < axis->decimals; i++) {
        digit_ns /= 10;
        label.text[length++] = (char)('0' + size_ns / digit_ns % 10);
    }
    snprintf(label.text + length, sizeof label.text - (size_t)length, "%s", axis->unit);
    return label;
}

bool axis_is_ordinal(const struct job *job)
{
    return job->ranks.count > 0 && job->ranks.at[0]->time_base == TIME_ORDER;
}

struct axis axis_choose(struct interval shown, int64_t character_ns, bool ordinal)
{
    static const struct {
        int64_t ns;
        const char *name;
    } units[] = {{NS_PER_S, "s"}, {NS_PER_MS, "ms"}, {NS_PER_US, "us"}, {1, "ns"}};
    static const int64_t multiples[] = {1, 2, 5};
    const int64_t furthest_ns = quantity_max(-shown.start_ns, shown.end_ns);
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(units) && units[unit].ns > furthest_ns) {
        unit++;
    }
    struct axis axis = {.unit_ns = units[unit].ns, .unit = units[unit].name};
    if (ordinal) {
        axis = (struct axis){.unit_ns = NS_PER_US, .unit = ""};
    }
    int64_t power_ns = ordinal ? NS_PER_US : 1;
    for (size_t rung = 0;; rung++) {
        power_ns *= rung > 0 && rung % COUNT_OF(multiples) == 0 ? 10 : 1;
        axis.step_ns = power_ns * multiples[rung % COUNT_OF(multiples)];
        axis.decimals = 0;
        for (int64_t digit_ns = axis.unit_ns; digit_ns > power_ns; digit_ns /= 10) {
            axis.decimals++;
        }
        const int64_t columns = (int64_t)strlen(axis_label(&axis, furthest_ns).text);
        if (axis.step_ns > INT64_MAX / 10 ||
            axis.step_ns / character_ns >=
                quantity_max(columns + LABEL_GAP_COLUMNS, FEWEST_TICK_COLUMNS)) {
            break;
        }
    }
    axis.first_ns = shown.start_ns / axis.step_ns * axis.step_ns;
    axis.first_ns += axis.first_ns < shown.start_ns ? axis.step_ns : 0;
    return axis;
}

bool axis_shows_steps(const struct measure *steps, int64_t cell_ns, int columns)
{
    return steps != NULL && steps->steps.count > 1 &&
           interval_length(steps->extent) / (int64_t)steps->steps.count / cell_ns >= columns;
}

struct rect axis_columns(const struct viewport *viewport, struct rect area, struct interval time)
{
    time = interval_clip(time, viewport_time(viewport));
    if (interval_length(time) == 0) {
        return (struct rect){area.x, area.y, 0, 0};
    }
    const int first = viewport_column(viewport, time.start_ns);
    const int last = viewport_column(viewport, time.end_ns - 1);
    return (struct rect){area.x + first, area.y, last + 1 - first, area.height};
}

/* The line of the axis. `cursor` is a column of it, or lies outside. */
struct ruler {
    const struct scene *scene;
    struct canvas *canvas;
    struct rect line;
    int cursor;
};

/* Writes a tick and its label, if they fit and keep clear of the cursor and of what is there. */
static void add_label(const struct ruler *ruler, int64_t time_ns, enum theme_role role,
                      const char *text)
{
    const struct rect line = ruler->line;
    const int column = viewport_column(&ruler->scene->viewport, time_ns);
    const int end = column + 1 + (int)strlen(text);
    if (column < 0 || end > line.width || (ruler->cursor > column && ruler->cursor < end)) {
        return;
    }
    for (int x = column > 0 ? column - 1 : 0; x <= end && x < line.width; x++) {
        const struct canvas_cell *cell = canvas_at(ruler->canvas, line.x + x, line.y);
        if (cell == NULL || cell->character != ' ') {
            return;
        }
    }
    const struct theme *theme = ruler->scene->theme;
    canvas_put(ruler->canvas, line.x + column, line.y, theme->glyphs[GLYPH_TICK],
               theme->styles[role]);
    canvas_text(ruler->canvas, line.x + column + 1, line.y, end - column - 1, theme->styles[role],
                text);
}

static void add_steps(const struct ruler *ruler, struct interval shown)
{
    const struct measure *steps = ruler->scene->steps;
    for (size_t i = 0; i < steps->steps.count; i++) {
        const int64_t start_ns = steps->steps.at[i].window.start_ns;
        if (start_ns >= shown.start_ns && start_ns < shown.end_ns) {
            char text[32];
            snprintf(text, sizeof text, "step %" PRId64, steps->steps.at[i].number);
            add_label(ruler, start_ns, THEME_ACCENT, text);
        }
    }
}

void axis_paint(const struct scene *scene, struct rect plot, struct canvas *canvas)
{
    const struct viewport *viewport = &scene->viewport;
    const struct theme *theme = scene->theme;
    const struct interval shown = viewport_time(viewport);
    const struct rect line = {plot.x, plot.y - 1, plot.width, 1};
    const struct ruler ruler = {scene, canvas, line,
                                viewport_column(viewport, scene->highlights.cursor_ns)};
    if (axis_shows_steps(scene->steps, viewport->cell_ns, AXIS_STEP_NAME_COLUMNS)) {
        add_steps(&ruler, shown);
    }
    const struct axis axis =
        axis_choose(shown, viewport->cell_ns, axis_is_ordinal(scene->rows->job));
    for (int64_t time_ns = axis.first_ns; time_ns < shown.end_ns;
         time_ns = quantity_add(time_ns, axis.step_ns)) {
        add_label(&ruler, time_ns, THEME_AXIS, axis_label(&axis, time_ns).text);
    }
    canvas_restyle(canvas, axis_columns(viewport, line, scene->highlights.range),
                   theme->styles[THEME_RANGE]);
    if (ruler.cursor >= 0 && ruler.cursor < line.width) {
        canvas_put(canvas, line.x + ruler.cursor, line.y, theme->glyphs[GLYPH_OPENED],
                   theme->styles[THEME_CURSOR]);
    }
}
