#include "view/timeline/step_times.h"

#include "base/memory.h"
#include "base/quantity.h"

#include <inttypes.h>

#define NAME_COLUMNS 9
#define CAPTION_COLUMNS 43
#define FEWEST_BAR_COLUMNS 24
#define WIDEST_PITCH 4

/* Taller bars are cut off, so that one long step does not flatten the rest. */
#define TALLEST_IN_MEDIANS 3

/* Bar i begins at x + i * pitch. */
struct bars {
    int x;
    int pitch;
    size_t count;
};

static struct bars place_bars(const struct measure *steps, struct rect area)
{
    const int name = area.width > 2 * NAME_COLUMNS ? NAME_COLUMNS : 0;
    const int caption =
        area.width - name - CAPTION_COLUMNS >= FEWEST_BAR_COLUMNS ? CAPTION_COLUMNS : 0;
    const int64_t room = quantity_max(0, area.width - name - caption);
    const int64_t count = quantity_min((int64_t)steps->steps.count, room);
    return (struct bars){area.x + name,
                         count > 0 ? (int)quantity_min(room / count, WIDEST_PITCH) : 1,
                         (size_t)count};
}

static size_t first_of_bar(const struct measure *steps, struct bars bars, size_t bar)
{
    return bars.count > 0 ? bar * steps->steps.count / bars.count : 0;
}

size_t step_times_longest(const struct measure *steps, size_t first, size_t end)
{
    size_t longest = first;
    for (size_t i = first; i < end; i++) {
        longest =
            steps->steps.at[i].iteration_ns > steps->steps.at[longest].iteration_ns ? i : longest;
    }
    return longest;
}

static int64_t median_time(const struct measure *steps)
{
    int64_t *times_ns = memory_alloc(steps->steps.count, sizeof *times_ns);
    for (size_t i = 0; i < steps->steps.count; i++) {
        times_ns[i] = steps->steps.at[i].iteration_ns;
    }
    const int64_t median_ns = quantity_median(times_ns, steps->steps.count);
    free(times_ns);
    return median_ns;
}

/* A sliver of a step at the edge of the view does not put it in view. */
static bool is_seen(const struct step_measure *step, struct interval seen)
{
    return 2 * interval_length(interval_clip(step->window, seen)) >=
           quantity_max(1, quantity_min(interval_length(step->window), interval_length(seen)));
}

static struct style bar_style(const struct theme *theme, bool unusual, bool seen)
{
    struct style style = theme->styles[unusual ? THEME_WARNING
                                       : seen  ? THEME_ACCENT
                                               : THEME_BORDER];
    if (seen && theme->depth == COLOURS_256) {
        style.background = theme->styles[THEME_SELECTED_UNFOCUSED].background;
    } else if (seen) {
        style.attributes |= STYLE_UNDERLINE;
    }
    return style;
}

void step_times_paint(const struct measure *steps, struct interval seen, const struct theme *theme,
                      struct canvas *canvas, struct rect area)
{
    const struct bars bars = place_bars(steps, area);
    canvas_fill(canvas, area, ' ', theme->styles[THEME_TEXT]);
    if (bars.count == 0 || area.height <= 0) {
        return;
    }
    const struct step_measure *all = steps->steps.at;
    const struct step_measure *longest = &all[step_times_longest(steps, 0, steps->steps.count)];
    const int64_t median_ns = median_time(steps);
    const int64_t top_ns = longest->iteration_ns / TALLEST_IN_MEDIANS > median_ns
                               ? TALLEST_IN_MEDIANS * median_ns
                               : longest->iteration_ns;
    for (size_t bar = 0; bar < bars.count; bar++) {
        const size_t first = first_of_bar(steps, bars, bar);
        const size_t end = first_of_bar(steps, bars, bar + 1);
        bool in_view = false;
        for (size_t i = first; i < end; i++) {
            in_view |= is_seen(&all[i], seen);
        }
        const struct step_measure *step = &all[step_times_longest(steps, first, end)];
        const struct rect place = {bars.x + (int)bar * bars.pitch, area.y,
                                   bars.pitch - (bars.pitch > 1), area.height};
        canvas_bar(canvas, place, (double)step->iteration_ns / (double)quantity_max(top_ns, 1),
                   bar_style(theme, step->unusual, in_view));
    }
    const int y = area.y + area.height - 1;
    const int end = area.x + area.width;
    int x = bars.x + (int)bars.count * bars.pitch + 1;
    canvas_text(canvas, area.x, y, bars.x - area.x, theme->styles[THEME_DIM], "  steps");
    if (end - x >= CAPTION_COLUMNS - 1) {
        x += canvas_format(canvas, x, y, end - x, theme->styles[THEME_DIM], "median %s, ",
                           quantity_time(median_ns).text);
        canvas_format(canvas, x, y, end - x,
                      theme->styles[longest->unusual ? THEME_WARNING : THEME_DIM],
                      "longest %s (step %" PRId64 ")", quantity_time(longest->iteration_ns).text,
                      longest->number);
    }
}

size_t step_times_at(const struct measure *steps, struct rect area, int x)
{
    const struct bars bars = place_bars(steps, area);
    const size_t bar = x < bars.x ? SIZE_MAX : (size_t)((x - bars.x) / bars.pitch);
    return bar < bars.count ? step_times_longest(steps, first_of_bar(steps, bars, bar),
                                                 first_of_bar(steps, bars, bar + 1))
                            : SIZE_MAX;
}
