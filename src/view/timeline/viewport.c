#include "view/timeline/viewport.h"

#include "base/quantity.h"

/* Cell widths are a number below this times a power of two. Rungs are then under 1% apart, and
 * halving a width and doubling it again gives it back. */
#define LADDER_MANTISSA_LIMIT 256

/* No view reaches further than this from zero or is wider, so no sum of the two overflows. */
#define REACH_NS (INT64_MAX / 4)

static int64_t within_reach(int64_t time_ns)
{
    return quantity_max(-REACH_NS, quantity_min(time_ns, REACH_NS));
}

static int64_t floor_to(int64_t time_ns, int64_t unit_ns)
{
    const int64_t rest_ns = time_ns % unit_ns;
    return time_ns - (rest_ns < 0 ? rest_ns + unit_ns : rest_ns);
}

/* The lowest rung at or above `cell_ns`. */
static int64_t ladder_rung(int64_t cell_ns)
{
    int64_t unit_ns = 1;
    while (cell_ns / unit_ns >= LADDER_MANTISSA_LIMIT) {
        unit_ns *= 2;
    }
    return quantity_max(1, floor_to(cell_ns + unit_ns - 1, unit_ns));
}

static void set_left(struct viewport *viewport, int64_t left_ns)
{
    viewport->left_ns = floor_to(within_reach(left_ns), viewport->cell_ns);
}

struct viewport viewport_fit(struct interval time, int columns)
{
    const int64_t start_ns = time.start_ns == INT64_MAX ? 0 : within_reach(time.start_ns);
    const int64_t end_ns = quantity_max(start_ns, within_reach(time.end_ns));
    const int64_t length_ns = quantity_min(end_ns - start_ns, REACH_NS);
    struct viewport viewport = {.columns = columns > 1 ? columns : 1};
    viewport.cell_ns = ladder_rung((length_ns + viewport.columns - 1) / viewport.columns);
    set_left(&viewport, start_ns);
    /* The grid may cost up to a column. A single column can straddle a grid line at any width. */
    while (viewport.columns > 1 && viewport_time(&viewport).end_ns < start_ns + length_ns) {
        viewport.cell_ns = ladder_rung(viewport.cell_ns + 1);
        set_left(&viewport, start_ns);
    }
    return viewport;
}

static void set_cell(struct viewport *viewport, int64_t cell_ns, int64_t about_ns)
{
    const struct interval shown = viewport_time(viewport);
    about_ns = quantity_max(shown.start_ns, quantity_min(about_ns, shown.end_ns - 1));
    const int column = viewport_column(viewport, about_ns);
    viewport->cell_ns = cell_ns;
    set_left(viewport, about_ns - column * cell_ns);
}

void viewport_zoom(struct viewport *viewport, int steps, int64_t about_ns)
{
    int64_t cell_ns = viewport->cell_ns;
    for (; steps > 0 && cell_ns > 1; steps--) {
        cell_ns /= 2;
    }
    for (; steps < 0 && cell_ns <= REACH_NS / 2 / viewport->columns; steps++) {
        cell_ns *= 2;
    }
    set_cell(viewport, cell_ns, about_ns);
}

void viewport_pan(struct viewport *viewport, int columns)
{
    const int64_t most = REACH_NS / viewport->cell_ns + 1;
    const int64_t moved = quantity_max(-most, quantity_min(columns, most));
    set_left(viewport, quantity_add(viewport->left_ns, moved * viewport->cell_ns));
}

void viewport_shift(struct viewport *viewport, int64_t shift_ns)
{
    set_left(viewport, quantity_add(viewport->left_ns + viewport->cell_ns / 2, shift_ns));
}

void viewport_centre(struct viewport *viewport, int64_t time_ns)
{
    set_left(viewport, within_reach(time_ns) - viewport->columns / 2 * viewport->cell_ns);
}

void viewport_confine(struct viewport *viewport, struct interval bounds)
{
    const struct viewport widest = viewport_fit(bounds, viewport->columns);
    if (viewport->cell_ns > widest.cell_ns) {
        *viewport = widest;
        return;
    }
    const int64_t half_ns = viewport->columns / 2 * viewport->cell_ns;
    const int64_t start_ns = bounds.start_ns == INT64_MAX ? 0 : within_reach(bounds.start_ns);
    const int64_t last_ns = quantity_max(start_ns, within_reach(bounds.end_ns));
    set_left(viewport,
             quantity_max(start_ns - half_ns, quantity_min(viewport->left_ns, last_ns - half_ns)));
}

struct interval viewport_time(const struct viewport *viewport)
{
    return (struct interval){viewport->left_ns,
                             viewport->left_ns + viewport->columns * viewport->cell_ns};
}

struct interval viewport_cell(const struct viewport *viewport, int column)
{
    const int64_t start_ns = viewport->left_ns + column * viewport->cell_ns;
    return (struct interval){start_ns, start_ns + viewport->cell_ns};
}

int viewport_column(const struct viewport *viewport, int64_t time_ns)
{
    const struct interval shown = viewport_time(viewport);
    if (time_ns < shown.start_ns) {
        return -1;
    }
    return time_ns >= shown.end_ns ? viewport->columns
                                   : (int)((time_ns - shown.start_ns) / viewport->cell_ns);
}
