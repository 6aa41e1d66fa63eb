#include "view/timeline/memory_curve.h"

#include <string.h>

static void mark_failures(const struct scene *scene, const struct rank *rank, struct rect area,
                          struct canvas *canvas)
{
    static const char words[] = "out of memory";
    const struct style style = scene->theme->styles[THEME_WARNING];
    for (size_t i = 0; i < rank->memory.failures.count; i++) {
        const int64_t time_ns =
            job_time(scene->rows->job, rank, rank->memory.failures.at[i].time_ns);
        const int column = viewport_column(&scene->viewport, time_ns);
        const int length = (int)strlen(words);
        if (column >= 0 && column < area.width) {
            const int left =
                column + length < area.width || column < length ? column + 1 : column - length;
            canvas_text(canvas, area.x + left, area.y, area.width - left, style, words);
            canvas_put(canvas, area.x + column, area.y, scene->theme->glyphs[GLYPH_MARK], style);
        }
    }
}

void memory_curve_paint(const struct scene *scene, const struct rank *rank, struct rect area,
                        struct canvas *canvas)
{
    const struct theme *theme = scene->theme;
    const struct memory_curve *curve = &rank->memory.curves.at[rank->memory.main];
    const struct style ink = theme->inks[INK_COUNTER].at[0];
    /* On the colour of the row's gaps it reads as part of that row, and not of the next. */
    struct style style = {ink.background, theme->inks[INK_IDLE].at[0].background, 0};
    if (theme_is_textured(theme, ink)) {
        style.foreground = ink.foreground;
    }
    canvas_fill(canvas, area, ' ', style);
    const int64_t end_ns = quantity_max(rank->extent.end_ns, VECTOR_LAST(&curve->levels).time_ns);
    for (int column = 0; column < area.width; column++) {
        const struct interval time =
            job_stored_interval(scene->rows->job, rank, viewport_cell(&scene->viewport, column));
        const struct memory_level *level = memory_use_highest(curve, time);
        if (level != NULL && level->bytes > 0 && time.start_ns <= end_ns) {
            /* An eighth of a line parts the highest peak from the row above. */
            const double top = 1 - 1.0 / (CELL_EIGHTHS * area.height);
            canvas_bar(canvas, (struct rect){area.x + column, area.y, 1, area.height},
                       top * (double)level->bytes / (double)scene->rows->peak_bytes, style);
        }
    }
    mark_failures(scene, rank, area, canvas);
}
