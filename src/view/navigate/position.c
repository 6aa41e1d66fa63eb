#include "view/navigate/position.h"

enum {
    /* Something too short to see is zoomed in on with this many of its lengths on either side. */
    FRAMING_LENGTHS = 4,
    FITTING_MARGIN_DIVISOR = 20,
    COLUMNS_FOR_A_NAME = 12,
};

void position_put_cursor(struct position *position, int64_t time_ns)
{
    const struct interval seen = viewport_time(&position->viewport);
    position->cursor_ns = quantity_max(seen.start_ns, quantity_min(time_ns, seen.end_ns - 1));
}

void position_confine(struct position *position)
{
    viewport_confine(&position->viewport, position->selection.shown->bounds);
    position_put_cursor(position, position->cursor_ns);
}

static struct interval with_margin(const struct position *position, struct interval time,
                                   int64_t margin_ns)
{
    const struct interval wide = {quantity_add(time.start_ns, -margin_ns),
                                  quantity_add(time.end_ns, margin_ns)};
    return interval_cover(time, interval_clip(wide, position->selection.shown->bounds));
}

void position_fit(struct position *position, struct interval time)
{
    position->viewport = viewport_fit(time, position->viewport.columns);
    position->fitted = time;
    position_put_cursor(position, position->cursor_ns);
}

void position_fit_loosely(struct position *position, struct interval time)
{
    position_fit(position,
                 with_margin(position, time, interval_length(time) / FITTING_MARGIN_DIVISOR));
}

void position_set_columns(struct position *position, int columns)
{
    if (position->viewport.columns == columns) {
        return;
    }
    /* Fitting rounds up, so fitting the view itself would widen it at every resize. */
    const struct viewport as_fitted = viewport_fit(position->fitted, position->viewport.columns);
    const bool moved = as_fitted.left_ns != position->viewport.left_ns ||
                       as_fitted.cell_ns != position->viewport.cell_ns;
    const struct interval time = moved ? viewport_time(&position->viewport) : position->fitted;
    position->viewport.columns = columns;
    position_fit(position, time);
}

bool position_reveal(struct position *position, struct interval time)
{
    struct viewport *viewport = &position->viewport;
    const struct interval seen = viewport_time(viewport);
    const bool fits = interval_length(time) <= interval_length(seen);
    if (fits ? time.start_ns >= seen.start_ns && time.start_ns < seen.end_ns &&
                   time.end_ns <= seen.end_ns
             : interval_length(interval_clip(time, seen)) > 0) {
        return false;
    }
    const int64_t near_edge_ns = time.start_ns >= seen.start_ns ? time.start_ns : time.end_ns;
    viewport_centre(viewport, fits ? middle_of(time) : near_edge_ns);
    position_confine(position);
    return true;
}

void position_frame(struct position *position, struct interval time)
{
    const struct viewport *viewport = &position->viewport;
    const int64_t length_ns = interval_length(time);
    if (length_ns > interval_length(viewport_time(viewport))) {
        position_fit_loosely(position, time);
    } else if (length_ns > 0 && length_ns < viewport->cell_ns / 2) {
        const int64_t margin_ns = quantity_min(length_ns, INT64_MAX / 8) * FRAMING_LENGTHS;
        position_fit(position, with_margin(position, time, margin_ns));
    } else {
        position_reveal(position, time);
    }
}

void position_magnify(struct position *position, struct interval time)
{
    const int64_t length_ns = interval_length(time);
    if (length_ns > 0 && length_ns / COLUMNS_FOR_A_NAME < position->viewport.cell_ns &&
        position->viewport.columns > 3 * COLUMNS_FOR_A_NAME) {
        position_fit(position, with_margin(position, time, length_ns));
    }
}

void position_follow_steps(struct position *position)
{
    const struct measure *steps = &position->selection.shown->steps;
    const struct interval seen = viewport_time(&position->viewport);
    struct number_range shown = {INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < steps->steps.count; i++) {
        const struct step_measure *step = &steps->steps.at[i];
        if (interval_length(interval_clip(step->window, seen)) >
            interval_length(step->window) / 2) {
            shown.first = quantity_min(shown.first, step->number);
            shown.last = step->number;
        }
    }
    const struct step_measure *nearest = shown_step_near(position->selection.shown, seen);
    if (nearest != NULL) {
        position->steps = shown.first < shown.last
                              ? shown
                              : (struct number_range){nearest->number, nearest->number};
    }
}

/* A gap may run from one step's drain into the next step's fill. Only its part on the cursor's
 * side of each edge of a window is one thing. */
static struct interval cut_at_windows(const struct position *position, struct interval gap)
{
    const int64_t cursor_ns = position->cursor_ns;
    const struct measure *steps = &position->selection.shown->steps;
    for (size_t i = 0; i < steps->steps.count; i++) {
        const int64_t edges_ns[] = {steps->steps.at[i].window.start_ns,
                                    steps->steps.at[i].window.end_ns};
        for (size_t j = 0; j < 2; j++) {
            if (edges_ns[j] > gap.start_ns && edges_ns[j] < gap.end_ns) {
                *(edges_ns[j] <= cursor_ns ? &gap.start_ns : &gap.end_ns) = edges_ns[j];
            }
        }
    }
    return gap;
}

void position_pick(struct position *position, const struct row *row)
{
    const int column = viewport_column(&position->viewport, position->cursor_ns);
    struct pick pick = timeline_pick(position->selection.shown->timeline, row,
                                     viewport_cell(&position->viewport, column));
    if (pick.kind == PICK_GAP && row->kind == ROW_RANK) {
        pick.time = cut_at_windows(position, pick.time);
    }
    position->selection.pick = pick;
    position->selection.chosen = false;
}

void position_choose(struct position *position, struct pick pick)
{
    const struct interval seen = interval_clip(pick.time, viewport_time(&position->viewport));
    position->selection.pick = pick;
    position->selection.chosen = true;
    if (seen.start_ns <= seen.end_ns) {
        position->cursor_ns = middle_of(seen);
    }
}
