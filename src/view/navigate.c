#include "view/navigate.h"

#include "base/quantity.h"
#include "view/arrange.h"
#include "view/focus.h"
#include "view/state.h"

#include <string.h>

enum {
    MOST_REMEMBERED_VIEWS = 256,
    /* Something too short to see is zoomed in on with this many of its lengths on either side. */
    FRAMING_LENGTHS = 4,
    FITTING_MARGIN_DIVISOR = 20,
};

static void keep_cursor_in_view(struct position *position)
{
    const struct interval seen = viewport_time(&position->viewport);
    position->cursor_ns =
        quantity_max(seen.start_ns, quantity_min(position->cursor_ns, seen.end_ns - 1));
}

static void confine(struct viewer *viewer)
{
    viewport_confine(&viewer->position.viewport, viewer->subject->bounds);
    keep_cursor_in_view(&viewer->position);
}

static struct interval with_margin(const struct viewer *viewer, struct interval time,
                                   int64_t margin_ns)
{
    const struct interval wide = {quantity_add(time.start_ns, -margin_ns),
                                  quantity_add(time.end_ns, margin_ns)};
    return interval_cover(time, interval_clip(wide, viewer->subject->bounds));
}

void navigate_fit(struct viewer *viewer, struct interval time)
{
    struct position *position = &viewer->position;
    position->viewport = viewport_fit(time, position->viewport.columns);
    position->fitted = time;
    keep_cursor_in_view(position);
}

void navigate_set_columns(struct viewer *viewer, int columns)
{
    struct position *position = &viewer->position;
    if (position->viewport.columns == columns) {
        return;
    }
    /* Fitting rounds up, so fitting the view itself would widen it at every resize. */
    const struct viewport as_fitted = viewport_fit(position->fitted, position->viewport.columns);
    const bool moved = as_fitted.left_ns != position->viewport.left_ns ||
                       as_fitted.cell_ns != position->viewport.cell_ns;
    const struct interval time = moved ? viewport_time(&position->viewport) : position->fitted;
    position->viewport.columns = columns;
    navigate_fit(viewer, time);
}

bool navigate_reveal(struct viewer *viewer, struct interval time)
{
    struct viewport *viewport = &viewer->position.viewport;
    const struct interval seen = viewport_time(viewport);
    const bool fits = interval_length(time) <= interval_length(seen);
    if (fits ? time.start_ns >= seen.start_ns && time.start_ns < seen.end_ns &&
                   time.end_ns <= seen.end_ns
             : interval_length(interval_clip(time, seen)) > 0) {
        return false;
    }
    const int64_t near_edge_ns = time.start_ns >= seen.start_ns ? time.start_ns : time.end_ns;
    viewport_centre(viewport, fits ? middle_of(time) : near_edge_ns);
    confine(viewer);
    return true;
}

void navigate_frame(struct viewer *viewer, struct interval time)
{
    const struct viewport *viewport = &viewer->position.viewport;
    const int64_t length_ns = interval_length(time);
    if (length_ns > interval_length(viewport_time(viewport))) {
        navigate_fit(viewer, with_margin(viewer, time, length_ns / FITTING_MARGIN_DIVISOR));
    } else if (length_ns > 0 && length_ns < viewport->cell_ns / 2) {
        const int64_t margin_ns = quantity_min(length_ns, INT64_MAX / 8) * FRAMING_LENGTHS;
        navigate_fit(viewer, with_margin(viewer, time, margin_ns));
    } else {
        navigate_reveal(viewer, time);
    }
}

void navigate_follow_steps(struct viewer *viewer)
{
    const struct measure *steps = &viewer->subject->steps;
    const struct interval seen = viewport_time(&viewer->position.viewport);
    struct number_range shown = {INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < steps->steps.count; i++) {
        const struct step_measure *step = &steps->steps.at[i];
        if (interval_length(interval_clip(step->window, seen)) >
            interval_length(step->window) / 2) {
            shown.first = quantity_min(shown.first, step->number);
            shown.last = step->number;
        }
    }
    const struct step_measure *nearest = subject_step_near(viewer->subject, seen);
    if (nearest != NULL) {
        viewer->position.steps = shown.first < shown.last
                                     ? shown
                                     : (struct number_range){nearest->number, nearest->number};
    }
}

void navigate_remember(struct viewer *viewer)
{
    const struct position *now = &viewer->position;
    viewer->gliding = false;
    if (viewer->history.count > 0) {
        const struct position *last = &VECTOR_LAST(&viewer->history);
        if (last->viewport.left_ns == now->viewport.left_ns &&
            last->viewport.cell_ns == now->viewport.cell_ns &&
            selection_equal(&last->selection, &now->selection)) {
            return;
        }
    }
    if (viewer->history.count == MOST_REMEMBERED_VIEWS) {
        viewer->history.count--;
        memmove(viewer->history.at, viewer->history.at + 1, viewer->history.count * sizeof *now);
    }
    VECTOR_PUSH(&viewer->history, *now);
}

void navigate_back(struct viewer *viewer, int unused)
{
    (void)unused;
    if (viewer->history.count == 0) {
        state_remark(viewer, "no earlier view");
        return;
    }
    const struct position earlier = viewer->history.at[--viewer->history.count];
    const struct selection *selection = &earlier.selection;
    const int columns = viewer->position.viewport.columns;
    selection_go_to_rank(viewer, selection->rank_index, selection->lane);
    const struct selection found = viewer->position.selection;
    viewer->position = earlier;
    viewer->gliding = false;
    navigate_set_columns(viewer, columns);
    if (found.rank_index != selection->rank_index || found.lane != selection->lane) {
        selection_take_row(viewer, viewer->arrangement.selected_row);
    }
}

/* A run of pans and zooms is one move to go back over. */
static void glide(struct viewer *viewer)
{
    if (!viewer->gliding) {
        navigate_remember(viewer);
    }
    viewer->gliding = true;
}

void navigate_to_time(struct viewer *viewer, int64_t time_ns)
{
    const bool moved = navigate_reveal(viewer, (struct interval){time_ns, time_ns});
    viewer->position.cursor_ns = time_ns;
    keep_cursor_in_view(&viewer->position);
    if (moved) {
        navigate_follow_steps(viewer);
    }
    selection_follow_cursor(viewer);
}

void navigate_cursor(struct viewer *viewer, int columns)
{
    const struct viewport *viewport = &viewer->position.viewport;
    const int column = viewport_column(viewport, viewer->position.cursor_ns);
    navigate_to_time(viewer, middle_of(viewport_cell(viewport, column + columns)));
}

void navigate_pan(struct viewer *viewer, int pans)
{
    if (viewer->panes.focused) {
        focus_scroll_pane_sideways(viewer, pans);
        return;
    }
    struct position *position = &viewer->position;
    const int column = viewport_column(&position->viewport, position->cursor_ns);
    const int columns = position->viewport.columns * pans / PANS_PER_PAGE;
    const int wanted = columns != 0 ? columns : pans;
    const int64_t left_ns = position->viewport.left_ns;
    glide(viewer);
    viewport_pan(&position->viewport, wanted);
    confine(viewer);
    /* The cursor rides along, and goes on alone once the view has reached an end. */
    const int alone = position->viewport.left_ns == left_ns ? wanted : 0;
    position->cursor_ns = middle_of(viewport_cell(&position->viewport, column + alone));
    keep_cursor_in_view(position);
    navigate_follow_steps(viewer);
    selection_follow_cursor(viewer);
}

void navigate_drag(struct viewer *viewer, int columns)
{
    const int64_t cursor_ns = viewer->position.cursor_ns;
    glide(viewer);
    viewport_pan(&viewer->position.viewport, columns);
    confine(viewer);
    navigate_follow_steps(viewer);
    if (viewer->position.cursor_ns != cursor_ns) {
        selection_follow_cursor(viewer);
    }
}

void navigate_zoom_about(struct viewer *viewer, int steps, int64_t about_ns)
{
    const int64_t cursor_ns = viewer->position.cursor_ns;
    glide(viewer);
    viewport_zoom(&viewer->position.viewport, steps, about_ns);
    confine(viewer);
    navigate_follow_steps(viewer);
    if (!viewer->position.selection.chosen || viewer->position.cursor_ns != cursor_ns) {
        selection_follow_cursor(viewer);
    }
}

void navigate_zoom(struct viewer *viewer, int steps)
{
    navigate_zoom_about(viewer, steps, viewer->position.cursor_ns);
}

/* Selects the first thing in the row that begins in view. */
static void select_first(struct viewer *viewer, struct interval time)
{
    const struct arrangement *arrangement = &viewer->arrangement;
    const struct pick before = {.kind = PICK_NOTHING,
                                .time = {time.start_ns - 1, time.start_ns - 1}};
    const struct pick first =
        timeline_neighbour(viewer->subject->timeline,
                           &arrangement->rows.list.at[arrangement->selected_row], before, 1);
    if (first.kind != PICK_NOTHING && first.time.start_ns < time.end_ns) {
        selection_choose(viewer, first);
    } else {
        navigate_to_time(viewer, middle_of(time));
    }
}

void navigate_to_steps(struct viewer *viewer, size_t first, size_t last)
{
    const struct step_measure *steps = viewer->subject->steps.steps.at;
    const struct interval time = interval_cover(steps[first].window, steps[last].window);
    const struct interval cursor = {viewer->position.cursor_ns, viewer->position.cursor_ns};
    const struct interval from = subject_step_near(viewer->subject, cursor)->window;
    navigate_remember(viewer);
    navigate_fit(viewer, time);
    viewer->marking.range = INTERVAL_NOTHING;
    viewer->following.microbatch = UNKNOWN;
    viewer->position.steps = (struct number_range){steps[first].number, steps[last].number};
    if (cursor.start_ns >= time.start_ns && cursor.start_ns < time.end_ns) {
        return;
    }
    /* The cursor keeps its place within the step, so that steps are easy to compare. */
    const int64_t into_step_ns = interval_length((struct interval){from.start_ns, cursor.start_ns});
    navigate_to_time(viewer, time.start_ns + quantity_min(into_step_ns, interval_length(time) - 1));
}

void navigate_start(struct viewer *viewer)
{
    const struct measure *steps = &viewer->subject->steps;
    const struct scope *scope = &viewer->options.question.scope;
    const bool one_step = steps->steps.count > 0 && scope->window != WINDOW_TRACE &&
                          !scope_has_range(scope) && scope->first_step == INT64_MIN;
    const bool all_steps = steps->steps.count > 0 && scope->window != WINDOW_TRACE;
    const struct interval time = one_step    ? steps->steps.at[0].window
                                 : all_steps ? steps->extent
                                             : viewer->subject->bounds;
    viewer->position = (struct position){
        .viewport.columns = 1, .selection.lane = SELECTION_NO_LANE, .steps = NUMBER_RANGE_ALL};
    if (one_step) {
        viewer->position.steps.first = viewer->position.steps.last = steps->steps.at[0].number;
    }
    viewer->arrangement.first_row = viewer->arrangement.selected_row = 0;
    navigate_fit(viewer, time);
    arrange_follow_scope(viewer);
    arrange_refresh(viewer);
    selection_take_row(viewer, 0);
    select_first(viewer, time);
}

void navigate_step(struct viewer *viewer, int direction)
{
    const struct measure *steps = &viewer->subject->steps;
    const struct number_range shown = viewer->position.steps;
    size_t index = subject_find_step(viewer->subject, shown.first) + (size_t)direction;
    if (shown.first != shown.last && steps->steps.count > 0) {
        const struct interval cursor = {viewer->position.cursor_ns, viewer->position.cursor_ns};
        index = (size_t)(subject_step_near(viewer->subject, cursor) - steps->steps.at);
        index += steps->steps.count == 1 ? (size_t)direction : 0;
    }
    if (index < steps->steps.count) {
        arrange_unpin(viewer);
        navigate_to_steps(viewer, index, index);
    } else if (direction == 0) {
        navigate_fit_all(viewer, 0);
    } else if (!loading_next_folder(viewer, direction)) {
        state_remark(viewer, "no %s step", direction > 0 ? "later" : "earlier");
    }
}

void navigate_fit_all(struct viewer *viewer, int unused)
{
    (void)unused;
    navigate_remember(viewer);
    navigate_fit(viewer, viewer->subject->bounds);
    navigate_follow_steps(viewer);
}

void navigate_fit_selection(struct viewer *viewer, int unused)
{
    (void)unused;
    const struct pick pick = viewer->position.selection.pick;
    const struct interval marked = marking_range(viewer);
    const bool whole_range = interval_length(marked) > 0;
    const struct interval time = whole_range ? marked : pick.time;
    if (!whole_range && (pick.kind == PICK_NOTHING || interval_length(time) == 0)) {
        state_warn(viewer, "nothing with a length is selected");
        return;
    }
    navigate_remember(viewer);
    navigate_fit(viewer, with_margin(viewer, time, interval_length(time) / FITTING_MARGIN_DIVISOR));
    navigate_follow_steps(viewer);
    if (whole_range) {
        selection_follow_cursor(viewer);
    } else {
        selection_choose(viewer, pick);
    }
}
