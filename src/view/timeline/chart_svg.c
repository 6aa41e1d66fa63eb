/* The chart as a picture. It is sampled as the terminal's is, with a column for each pixel, so its
 * size does not grow with the number of spans. */
#include "view/timeline/chart.h"

#include "base/memory.h"
#include "base/text.h"
#include "view/canvas/palette.h"
#include "view/timeline/axis.h"
#include "view/timeline/row_paint.h"
#include "view/timeline/strip.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Lengths are in pixels. */
#define WIDTH 1200
#define MARGIN 20
#define CHARACTER_WIDTH 7
#define LABEL_CHARACTER_WIDTH 6.8
#define LABEL_GAP 4
#define PLOT_TOP 84
#define FIGURE_WIDTH 62
#define TALL_PITCH 34
#define SHORT_PITCH 15
#define MOST_TALL_ROWS 16
#define LEGEND_HEIGHT 46
#define SWATCH_WIDTH 20
#define SWATCH_HEIGHT 12
#define SWATCH_SHADES 4

/* Items at least this wide get a hairline between them. */
#define NARROWEST_OUTLINED 5

/* Of a bar's height; more would reach its label. */
#define FOOT_SHARE 0.2

struct picture {
    FILE *stream;
    const struct chart *chart;
    const struct theme *theme;
    struct viewport viewport;
    int left;
    int pitch;
    int bar_height;
    int bottom;
};

struct svg_box {
    double x;
    double y;
    double width;
    double height;
};

static uint32_t ink_rgb(struct style style)
{
    return style.foreground == COLOUR_DEFAULT ? 0x1c1c1c : palette_rgb(style.foreground);
}

static uint32_t paper_rgb(struct style style)
{
    return style.background == COLOUR_DEFAULT ? 0xffffff : palette_rgb(style.background);
}

static uint32_t role_rgb(const struct picture *picture, enum theme_role role)
{
    return ink_rgb(picture->theme->styles[role]);
}

static void write_box(const struct picture *picture, struct svg_box box, const char *more,
                      uint32_t rgb)
{
    fprintf(picture->stream,
            "<rect x=\"%.7g\" y=\"%.7g\" width=\"%.7g\" height=\"%.4g\" fill=\"#%06" PRIx32
            "\"%s/>\n",
            box.x, box.y, box.width, box.height, rgb, more);
}

/* `more` is markup of ours; `text` may be anything. */
static void write_text(const struct picture *picture, double x, int y, const char *more,
                       uint32_t rgb, const char *text, size_t columns)
{
    struct buffer safe = {0};
    text_add_clipped(&safe, text, columns, false);
    fprintf(picture->stream, "<text x=\"%.7g\" y=\"%d\" fill=\"#%06" PRIx32 "\"%s>", x, y, rgb,
            more);
    for (const char *at = buffer_text(&safe); *at != '\0'; at++) {
        if (strchr("<>&", *at) != NULL) {
            fputs(*at == '<' ? "&lt;" : *at == '>' ? "&gt;" : "&amp;", picture->stream);
        } else {
            fputc(*at, picture->stream);
        }
    }
    fputs("</text>\n", picture->stream);
    buffer_free(&safe);
}

/* Without colours of their own, inks are told apart by how dark they are. */
static struct style with_colour(const struct theme *theme, enum ink ink, bool later,
                                struct style style)
{
    if (theme->depth != COLOURS_NONE || ink == INK_WAIT || ink == INK_UNRECORDED) {
        return style;
    }
    static const int16_t greys[INK_COUNT] = {
        [INK_IDLE] = 255,       [INK_FORWARD] = 249, [INK_BACKWARD] = 236,   [INK_WEIGHT] = 245,
        [INK_OVERLAPPED] = 240, [INK_COMPUTE] = 238, [INK_COLLECTIVE] = 243, [INK_P2P] = 247,
        [INK_MEMORY] = 250,     [INK_MISC] = 252,    [INK_NAMED] = 241,      [INK_OPTIMIZER] = 253};
    const int16_t grey = (int16_t)((greys[ink] != 0 ? greys[ink] : 251) + (later ? 2 : 0));
    return (struct style){grey < 244 ? 231 : 16, grey, 0};
}

static void write_block(const struct picture *picture, struct svg_box box, enum ink ink,
                        struct style style)
{
    if (ink == INK_WAIT || ink == INK_UNRECORDED) {
        fprintf(picture->stream,
                "<path d=\"M%.7g %.7gh%.7g\" stroke=\"#%06" PRIx32 "\" stroke-width=\"%.4g\" "
                "stroke-dasharray=\"2 2\" opacity=\"0.7\"/>\n",
                box.x, box.y + box.height / 2, box.width, ink_rgb(style),
                ink == INK_WAIT ? 1.5 : box.height);
    } else {
        write_box(picture, box, "", paper_rgb(style));
    }
}

static struct style style_of(const struct picture *picture, const struct row_source *source,
                             struct content content)
{
    const struct work_item *item = row_source_item(source, content.entry);
    return with_colour(picture->theme, content.ink, item != NULL && item->work.chunk > 0,
                       row_paint_shade(source, picture->theme, content, picture->viewport.cell_ns));
}

static void write_label(const struct picture *picture, const struct row_source *source,
                        struct content content, struct svg_box box)
{
    const struct entry_label label = row_source_label(source, content.entry, content.ink);
    const char *const forms[] = {label.name != NULL ? label.name : "", label.forms[0],
                                 label.forms[1], label.forms[2]};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const size_t length = strlen(forms[i]);
        if (length > 0 && (double)length * LABEL_CHARACTER_WIDTH + LABEL_GAP <= box.width) {
            write_text(picture, box.x + box.width / 2, (int)(box.y + box.height / 2) + 4,
                       " class=\"item\"", ink_rgb(style_of(picture, source, content)), forms[i],
                       length);
            return;
        }
    }
}

/* Heights go in eighths, so that neighbours can share a rectangle. A lone pause of less than a
 * pixel gets none: it would be a notch, and the hairline between its items stands for it. */
static int height_eighths(const struct row_cell *cell)
{
    if (cell->shape != SHAPE_PARTIAL || (!cell->crowded && cell->share >= 0.5)) {
        return CELL_EIGHTHS;
    }
    return (int)quantity_max(1, quantity_min(lround(cell->share * CELL_EIGHTHS), 7));
}

static void write_cells(struct picture *picture, const struct row_source *source,
                        const struct row_cell *cells, int top)
{
    const int count = picture->viewport.columns;
    int run_end = 0;
    for (int first = 0, end = 0; first < count; first = end) {
        const struct row_cell *cell = &cells[first];
        run_end = first < run_end ? run_end : row_cells_run_end(source, cells, count, first);
        end = first + 1;
        while (end < run_end && height_eighths(&cells[end]) == height_eighths(cell) &&
               (height_eighths(cell) == CELL_EIGHTHS || cells[end].other.ink == cell->other.ink)) {
            end++;
        }
        if (cell->main.ink == INK_IDLE) {
            continue;
        }
        const double height = (double)picture->bar_height * height_eighths(cell) / CELL_EIGHTHS;
        struct svg_box box = {picture->left + first, top + picture->bar_height - height,
                              end - first, height};
        const bool outlined = end - first >= NARROWEST_OUTLINED && end < count && end == run_end &&
                              !row_cells_is_quiet(source, cells[end].main.ink);
        if (height < picture->bar_height && cell->other.ink != INK_IDLE) {
            write_block(picture,
                        (struct svg_box){box.x, top, box.width, picture->bar_height - height},
                        cell->other.ink, style_of(picture, source, cell->other));
        }
        write_block(picture, box, cell->main.ink, style_of(picture, source, cell->main));
        const struct style *foot = row_paint_foot(source, picture->theme, cell->main);
        if (foot != NULL) {
            const double foot_height = box.height * FOOT_SHARE;
            write_box(
                picture,
                (struct svg_box){box.x, box.y + box.height - foot_height, box.width, foot_height},
                "", paper_rgb(*foot));
        }
        if (outlined) {
            write_box(picture, (struct svg_box){box.x + box.width - 1, box.y, 1, box.height},
                      " opacity=\"0.45\"", paper_rgb(picture->theme->styles[THEME_TEXT]));
        }
        if (height_eighths(cell) == CELL_EIGHTHS) {
            write_label(picture, source, cell->main, box);
        }
    }
}

static void write_row(struct picture *picture, size_t index, struct row_cell *cells)
{
    const struct rows *rows = &picture->chart->rows;
    const struct row *row = &rows->list.at[index];
    const struct theme *theme = picture->theme;
    const int top = PLOT_TOP + (int)index * picture->pitch;
    const int baseline = top + picture->bar_height / 2 + 4;
    struct buffer text = {0};
    rows_add_name(&text, rows, index);
    buffer_add_char(&text, ' ');
    rows_add_tag(&text, rows, index);
    buffer_cut(&text, text.length - text_ends_with(text.bytes, " "));
    write_text(picture, MARGIN, baseline, "", role_rgb(picture, THEME_TEXT), buffer_text(&text),
               (size_t)rows->label_columns + 1);
    write_text(picture, WIDTH - MARGIN, baseline, " text-anchor=\"end\"",
               role_rgb(picture, THEME_TEXT), rows_bubble_text(rows, row, false).text, SIZE_MAX);
    buffer_free(&text);

    write_box(picture,
              (struct svg_box){picture->left, top, picture->viewport.columns, picture->bar_height},
              "", paper_rgb(with_colour(theme, INK_IDLE, false, theme->inks[INK_IDLE].at[0])));
    const struct row_source source = row_source_of(picture->chart->timeline, row);
    row_cells_sample(&source, &picture->viewport, cells);
    row_cells_drop_edges(&source, cells, picture->viewport.columns);
    row_cells_note(&source, cells, picture->viewport.columns, picture->chart->legend);
    write_cells(picture, &source, cells, top);
}

static void write_axis(const struct picture *picture)
{
    const struct interval shown = viewport_time(&picture->viewport);
    const struct axis axis = axis_choose(shown, picture->viewport.cell_ns * CHARACTER_WIDTH,
                                         axis_is_ordinal(picture->chart->rows.job));
    const uint32_t rgb = role_rgb(picture, THEME_AXIS);
    for (int64_t time_ns = axis.first_ns; time_ns < shown.end_ns;
         time_ns = quantity_add(time_ns, axis.step_ns)) {
        const int x = picture->left + viewport_column(&picture->viewport, time_ns);
        write_box(picture, (struct svg_box){x, PLOT_TOP - 7, 1, 5}, " opacity=\"0.6\"", rgb);
        write_text(picture, x, PLOT_TOP - 12, " text-anchor=\"middle\"", rgb,
                   axis_label(&axis, time_ns).text, SIZE_MAX);
    }
    const struct job *job = picture->chart->rows.job;
    if (job->busy_from != BUSY_NONE) {
        write_text(picture, WIDTH - MARGIN, PLOT_TOP - 12, " text-anchor=\"end\"", rgb,
                   job_has_pipeline(job) ? "bubble" : "idle", SIZE_MAX);
    }
}

static void write_legend(const struct picture *picture)
{
    const struct legend *legend = picture->chart->legend;
    const int top = picture->bottom + 16;
    int x = picture->left;
    for (size_t i = 0; i < legend->count; i++) {
        const struct legend_entry *entry = &legend->at[i];
        const int shades = ink_is_work(entry->ink) ? SWATCH_SHADES : 1;
        for (int shade = 0; shade < shades; shade++) {
            const double width = (double)SWATCH_WIDTH / shades;
            write_block(picture, (struct svg_box){x + shade * width, top, width, SWATCH_HEIGHT},
                        entry->ink,
                        with_colour(picture->theme, entry->ink, entry->later,
                                    legend_style(entry, picture->theme, (size_t)shade)));
        }
        x += SWATCH_WIDTH + 6;
        write_text(picture, x, top + 10, "", role_rgb(picture, THEME_DIM), entry->words, SIZE_MAX);
        x += (int)strlen(entry->words) * CHARACTER_WIDTH + 14;
    }
}

static void write_head(const struct picture *picture)
{
    const int height = picture->bottom + LEGEND_HEIGHT;
    fprintf(picture->stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
            "viewBox=\"0 0 %d %d\" font-family=\"Helvetica, Arial, sans-serif\" font-size=\"12\">\n"
            "<style>rect{shape-rendering:crispEdges}"
            ".item{font-size:11px;text-anchor:middle}</style>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#%06" PRIx32 "\"/>\n",
            WIDTH, height, WIDTH, height, paper_rgb(picture->theme->styles[THEME_TEXT]));
    write_text(picture, MARGIN, 28, " font-size=\"15\" font-weight=\"bold\"",
               role_rgb(picture, THEME_STRONG), picture->chart->rows.job->title, WIDTH / 10);
    write_text(picture, MARGIN, 46, "", role_rgb(picture, THEME_DIM),
               buffer_text(&picture->chart->caption), SIZE_MAX);
}

void chart_write_svg(FILE *stream, const struct chart_request *request)
{
    struct chart chart;
    chart_make(&chart, request);
    const bool tall = chart.rows.list.count <= MOST_TALL_ROWS;
    struct picture picture = {.stream = stream,
                              .chart = &chart,
                              .theme = request->theme,
                              .left = MARGIN + (chart.rows.label_columns + 1) * CHARACTER_WIDTH,
                              .pitch = tall ? TALL_PITCH : SHORT_PITCH,
                              .bar_height = tall ? TALL_PITCH - 4 : SHORT_PITCH - 1};
    picture.bottom = PLOT_TOP + (int)chart.rows.list.count * picture.pitch;
    picture.viewport = viewport_fit(chart.time, WIDTH - MARGIN - FIGURE_WIDTH - picture.left);
    /* Fitting rounds up, which would let in a sliver of the next step. */
    if (request->job->busy_from != BUSY_NONE && interval_length(chart.time) > WIDTH) {
        picture.viewport.columns = viewport_column(&picture.viewport, chart.time.end_ns);
    }
    write_head(&picture);
    write_axis(&picture);
    struct row_cell *cells = memory_alloc((size_t)picture.viewport.columns, sizeof *cells);
    for (size_t row = 0; row < chart.rows.list.count; row++) {
        write_row(&picture, row, cells);
    }
    free(cells);
    legend_finish(chart.legend, request->job);
    /* An entry is about a character wider here than on a terminal. */
    legend_fit(chart.legend, (WIDTH - picture.left) / CHARACTER_WIDTH - (int)chart.legend->count);
    write_legend(&picture);
    fputs("</svg>\n", stream);
    chart_free(&chart);
}
