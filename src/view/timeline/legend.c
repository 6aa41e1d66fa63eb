#include "view/timeline/legend.h"

#include "view/timeline/strip.h"

#include <string.h>

#define SWATCH_COLUMNS 2
#define GAP_COLUMNS 2

void legend_finish(struct legend *legend, const struct job *job)
{
    legend->count = 0;
    legend->marks = job->busy_from == BUSY_NONE;
    for (enum ink ink = INK_IDLE + 1; ink < INK_COUNT; ink++) {
        const bool inferred = ink == INK_FORWARD && legend->inferred;
        if (legend->cells[ink] > 0) {
            legend->at[legend->count++] = (struct legend_entry){
                ink, false, inferred ? "forward (inferred)" : theme_ink_name(ink)};
        }
        if (ink == INK_OVERLAPPED && legend->later) {
            legend->at[legend->count++] = (struct legend_entry){INK_FORWARD, true, "later chunk"};
        }
    }
    const char *rest = job_has_pipeline(job) ? "bubble" : theme_ink_name(INK_IDLE);
    if (!legend->marks && legend->cells[INK_IDLE] > 0) {
        legend->at[legend->count++] = (struct legend_entry){INK_IDLE, false, rest};
    }
}

void legend_fit(struct legend *legend, int columns)
{
    while (legend->count > 1) {
        int width = -GAP_COLUMNS;
        size_t rarest = 0;
        for (size_t i = 0; i < legend->count; i++) {
            width += GAP_COLUMNS + SWATCH_COLUMNS + 1 + (int)strlen(legend->at[i].words);
            rarest = legend->cells[legend->at[i].ink] <= legend->cells[legend->at[rarest].ink]
                         ? i
                         : rarest;
        }
        if (width <= columns) {
            return;
        }
        memmove(&legend->at[rarest], &legend->at[rarest + 1],
                (--legend->count - rarest) * sizeof *legend->at);
    }
}

struct style legend_style(const struct legend_entry *entry, const struct theme *theme, size_t cell)
{
    if (entry->later) {
        return theme->later[cell % 2 == 0 ? INK_FORWARD : INK_BACKWARD].at[0];
    }
    const struct shades *shades = &theme->inks[entry->ink];
    return shades->at[ink_is_work(entry->ink) ? cell % shades->count : 0];
}

int legend_paint(const struct legend *legend, size_t *next, const struct theme *theme,
                 struct canvas *canvas, struct rect line)
{
    int used = 0;
    for (; *next < legend->count; ++*next) {
        const struct legend_entry *entry = &legend->at[*next];
        const int left = used > 0 ? used + GAP_COLUMNS : 0;
        const int words_left = left + SWATCH_COLUMNS + 1;
        if (words_left + canvas_text_width(canvas, entry->words) > line.width) {
            break;
        }
        const bool is_mark = legend->marks && entry->ink != INK_UNFINISHED;
        for (int i = is_mark; i < SWATCH_COLUMNS; i++) {
            struct style style = legend_style(entry, theme, (size_t)i);
            uint32_t glyph = theme_fill(theme, entry->ink, style, entry->later);
            /* A full cell would run into the row above and the tabs below. */
            const bool square = glyph == ' ' && !theme->ascii && style.background != COLOUR_DEFAULT;
            if (square || (is_mark && !theme_is_textured(theme, style))) {
                style = (struct style){style.background, theme->styles[THEME_TEXT].background, 0};
                glyph = theme->glyphs[GLYPH_SQUARE];
            }
            canvas_put(canvas, line.x + left + i, line.y,
                       is_mark ? theme->glyphs[GLYPH_MARK] : glyph, style);
        }
        used =
            words_left + canvas_text(canvas, line.x + words_left, line.y, line.width - words_left,
                                     theme->styles[THEME_DIM], entry->words);
    }
    return used;
}
