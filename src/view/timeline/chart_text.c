#include "view/timeline/chart.h"

#include "base/quantity.h"
#include "base/text.h"

#include <string.h>

/* Rows are painted this many at a time, so that memory does not grow with the job. */
#define PAGE_ROWS 64

static void drop_backgrounds(struct style *styles, size_t count, int16_t background)
{
    for (size_t i = 0; i < count; i++) {
        if (styles[i].background == background) {
            styles[i].background = COLOUR_DEFAULT;
        }
    }
}

/* A chart lands among other output, so it keeps the terminal's own page and text. */
static struct theme without_page(const struct theme *original)
{
    struct theme theme = *original;
    drop_backgrounds(theme.styles, THEME_ROLE_COUNT, original->styles[THEME_TEXT].background);
    for (enum ink ink = 0; ink < INK_COUNT; ink++) {
        const int16_t idle = original->inks[INK_IDLE].at[0].background;
        drop_backgrounds(theme.inks[ink].at, theme.inks[ink].count, idle);
        drop_backgrounds(theme.later[ink].at, theme.later[ink].count, idle);
    }
    theme.styles[THEME_TEXT] = STYLE_PLAIN;
    /* Plain text gets pasted into places whose fonts do not line blocks up. */
    theme_set_glyphs(&theme, theme.ascii || theme.depth == COLOURS_NONE);
    if (theme.depth == COLOURS_8) {
        const struct style dim = {COLOUR_DEFAULT, COLOUR_DEFAULT, STYLE_DIM};
        theme.styles[THEME_DIM] = theme.styles[THEME_AXIS] = theme.inks[INK_IDLE].at[0] = dim;
        theme.inks[INK_WAIT].at[0] = theme.inks[INK_OPTIMIZER].at[0] = dim;
    }
    return theme;
}

/* Writes the canvas from line `first` on. */
static void write_canvas(FILE *stream, const struct canvas *canvas, int first,
                         const struct theme *theme)
{
    const struct canvas rest = {canvas->width, canvas->height - first, canvas->ascii,
                                canvas_at(canvas, 0, first)};
    struct buffer text = {0};
    (theme->depth == COLOURS_NONE ? canvas_add_plain : canvas_add_ansi)(&text, &rest);
    fputs(buffer_text(&text), stream);
    buffer_free(&text);
}

static void write_title(FILE *stream, const struct chart *chart, size_t columns, bool ascii)
{
    const char *title = chart->rows.job->title;
    const bool one_line = text_width(title, ascii) + 2 + chart->caption.length <= columns;
    struct buffer text = {0};
    text_add_clipped(&text, title, columns, ascii);
    buffer_add_text(&text, one_line ? ": " : "\n");
    const char *rest = buffer_text(&chart->caption);
    for (size_t length = chart->caption.length; length > columns;) {
        size_t cut = columns;
        while (cut > 1 && rest[cut] != ' ') {
            cut--;
        }
        buffer_format(&text, "%.*s\n", (int)cut, rest);
        rest += cut + 1;
        length -= cut + 1;
    }
    fprintf(stream, "%s%s\n", buffer_text(&text), rest);
    buffer_free(&text);
}

static void write_legend(FILE *stream, const struct chart *chart, const struct theme *theme,
                         const char *partial_glyphs, struct rect plot, struct canvas *canvas)
{
    const int columns = canvas->width;
    const int left = columns - plot.x < CHART_FEWEST_COLUMNS ? 0 : plot.x;
    for (size_t next = 0; next < chart->legend->count;) {
        canvas_reset(canvas, columns, 1, theme->ascii);
        legend_paint(chart->legend, &next, theme, canvas,
                     (struct rect){left, 0, columns - left, 1});
        write_canvas(stream, canvas, 0, theme);
    }
    if (partial_glyphs[0] != '\0') {
        canvas_reset(canvas, columns, 1, theme->ascii);
        canvas_format(canvas, left, 0, columns - left, STYLE_PLAIN, "%s partly idle",
                      partial_glyphs);
        write_canvas(stream, canvas, 0, theme);
    }
}

/* Adds to `found` the glyphs of partly busy cells that a plot has. */
static void find_partial_glyphs(const struct chart *chart, const struct theme *theme,
                                const struct canvas *canvas, struct rect plot, struct buffer *found)
{
    for (size_t i = 0; i <= chart->legend->count; i++) {
        const bool faint = i == chart->legend->count;
        const uint32_t glyph = faint ? THEME_FAINT_TEXTURE
                                     : theme->textures[chart->legend->at[i].ink][TEXTURE_PARTIAL];
        bool seek = (faint || glyph != theme->textures[chart->legend->at[i].ink][TEXTURE_FIRST]) &&
                    strchr(buffer_text(found), (int)glyph) == NULL;
        for (int y = plot.y; seek && y < canvas->height; y++) {
            for (int x = plot.x; seek && x < plot.x + plot.width; x++) {
                seek = canvas_at(canvas, x, y)->character != glyph;
            }
            if (!seek) {
                buffer_add_char(found, (char)glyph);
            }
        }
    }
}

void chart_write_text(FILE *stream, const struct chart_request *request)
{
    const int columns =
        (int)quantity_max(CHART_FEWEST_COLUMNS, quantity_min(request->columns, CHART_MOST_COLUMNS));
    const struct theme theme = without_page(request->theme);
    struct chart chart;
    chart_make(&chart, request);
    write_title(stream, &chart, (size_t)columns, theme.ascii);

    struct scene scene = {.rows = &chart.rows,
                          .theme = &theme,
                          .area = {0, 0, columns, TIMELINE_AXIS_LINES},
                          .steps = &chart.measure,
                          .highlights = HIGHLIGHTS_NONE,
                          .unmetered = true};
    const struct rect plot = timeline_plot(&chart.rows, scene.area);
    scene.viewport = viewport_fit(chart.time, plot.width);
    struct canvas canvas = {0};
    struct buffer partial = {0};
    for (; scene.first_row < chart.rows.list.count; scene.first_row += PAGE_ROWS) {
        const size_t rest = chart.rows.list.count - scene.first_row;
        scene.area.height = TIMELINE_AXIS_LINES + (int)(rest < PAGE_ROWS ? rest : PAGE_ROWS);
        canvas_reset(&canvas, columns, scene.area.height, theme.ascii);
        timeline_paint(chart.timeline, &scene, &canvas);
        if (theme.depth == COLOURS_NONE && !chart.legend->marks) {
            find_partial_glyphs(&chart, &theme, &canvas, plot, &partial);
        }
        write_canvas(stream, &canvas, scene.first_row == 0 ? 0 : TIMELINE_AXIS_LINES, &theme);
    }
    if (canvas.width > 0) {
        write_legend(stream, &chart, &theme, buffer_text(&partial), plot, &canvas);
    }
    buffer_free(&partial);
    canvas_free(&canvas);
    chart_free(&chart);
}
