#include "view/timeline/legend.h"

#include "view/timeline/strip.h"

#define SWATCH_COLUMNS 2
#define GAP_COLUMNS 2

const char *timeline_ink_name(enum ink ink)
{
    static const char *const names[INK_COUNT] = {
#define X(constant, key, words, ...) words,
        THEME_INKS(X)
#undef X
    };
    return names[ink];
}

static void find_inks(const struct rank *rank, bool used[static INK_COUNT], bool *chunked)
{
    for (size_t i = 0; i < rank->items.count; i++) {
        used[strip_ink_of_work(rank->items.at[i].work.kind)] = true;
        *chunked |= rank->items.at[i].work.chunk > 0;
    }
    for (size_t i = 0; rank->busy_from == BUSY_NONE && i < rank->calls.count; i++) {
        used[strip_ink_of_call(rank->calls.at[i].kind)] = true;
    }
    used[INK_NAMED] |= rank->busy_from == BUSY_SPANS;
    used[INK_UNRECORDED] |= rank->unrecorded.count > 0;
    if (!strip_shows_kernels(rank)) {
        used[INK_WAIT] |= rank->waits.count > 0;
        used[INK_OPTIMIZER] |= rank->optimizer.count > 0;
        return;
    }
    for (enum span_class each = 0; each < DEVICE_CLASS_COUNT; each++) {
        used[strip_ink_of_class(each)] |= rank->device[each].count > 0;
    }
}

struct legend legend_of_job(const struct job *job)
{
    bool used[INK_COUNT] = {false};
    bool chunked = false;
    for (size_t i = 0; i < job->ranks.count; i++) {
        find_inks(job->ranks.at[i], used, &chunked);
    }
    struct legend legend = {.marks = job->busy_from == BUSY_NONE};
    for (enum ink ink = INK_IDLE + 1; ink < INK_COUNT; ink++) {
        if (used[ink]) {
            legend.at[legend.count++] = (struct legend_entry){ink, false, timeline_ink_name(ink)};
        }
        if (ink == INK_OVERLAPPED && chunked) {
            legend.at[legend.count++] = (struct legend_entry){INK_FORWARD, true, "later chunk"};
        }
    }
    const char *rest = job_has_pipeline(job) ? "bubble" : timeline_ink_name(INK_IDLE);
    if (!legend.marks) {
        legend.at[legend.count++] = (struct legend_entry){INK_IDLE, false, rest};
    }
    return legend;
}

struct style legend_style(const struct legend_entry *entry, const struct theme *theme, size_t cell)
{
    const struct shades *shades = entry->later ? theme->later : theme->inks;
    return shades[entry->ink].at[ink_is_work(entry->ink) ? cell % shades[entry->ink].count : 0];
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
        if (legend->marks) {
            struct style style = legend_style(entry, theme, 0);
            if (!theme_is_textured(theme, style)) {
                style = (struct style){style.background, theme->styles[THEME_TEXT].background, 0};
            }
            canvas_put(canvas, line.x + words_left - 2, line.y, theme->glyphs[GLYPH_MARK], style);
        }
        for (int i = 0; i < SWATCH_COLUMNS && !legend->marks; i++) {
            const struct style style = legend_style(entry, theme, (size_t)i);
            canvas_put(canvas, line.x + left + i, line.y,
                       theme_fill(theme, entry->ink, style, entry->later), style);
        }
        used =
            words_left + canvas_text(canvas, line.x + words_left, line.y, line.width - words_left,
                                     theme->styles[THEME_DIM], entry->words);
    }
    return used;
}
