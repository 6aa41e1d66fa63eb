#include "view/arrange.h"

#include "base/quantity.h"
#include "view/filter.h"
#include "view/navigate.h"
#include "view/state.h"

enum {
    FEWEST_LINES_FOR_TITLE = 5,
    FEWEST_LINES_FOR_STATUS = 3,
    FEWEST_BODY_LINES_FOR_PANE = 10,
    FEWEST_COLUMNS_FOR_PANE = 24,
    FEWEST_LINES_FOR_LEGEND = 10, /* of the timeline's room */
    TIMELINE_LINES_BESIDE_LARGE_PANE = 5,
    TIMELINE_PERCENT_BESIDE_PANE = 62,
};

static int smaller(int a, int b)
{
    return a < b ? a : b;
}

static void place_bars(struct screen *screen)
{
    const int title = screen->lines >= FEWEST_LINES_FOR_TITLE;
    const int status = screen->lines >= FEWEST_LINES_FOR_STATUS;
    screen->title = (struct rect){0, 0, screen->columns, title};
    screen->body = (struct rect){0, title, screen->columns, screen->lines - title - status};
    screen->status = (struct rect){0, screen->lines - status, screen->columns, status};
}

static bool has_pane(const struct viewer *viewer)
{
    return viewer->arrangement.pane_size != PANE_SIZE_HIDDEN &&
           viewer->screen.body.height >= FEWEST_BODY_LINES_FOR_PANE &&
           viewer->screen.columns >= FEWEST_COLUMNS_FOR_PANE;
}

/* The lines that the timeline may have. */
static int timeline_room(const struct viewer *viewer)
{
    const int body = viewer->screen.body.height;
    if (!has_pane(viewer)) {
        return body;
    }
    return viewer->arrangement.pane_size == PANE_SIZE_LARGE
               ? TIMELINE_LINES_BESIDE_LARGE_PANE
               : body * TIMELINE_PERCENT_BESIDE_PANE / 100;
}

static void place_body(struct viewer *viewer)
{
    struct screen *screen = &viewer->screen;
    const struct rect body = screen->body;
    const int room = timeline_room(viewer);
    const int wanted = viewer->arrangement.rows.lines + TIMELINE_AXIS_LINES;
    const int legend = wanted < room || room >= 2 * FEWEST_LINES_FOR_LEGEND;
    const int tabs = has_pane(viewer);
    screen->timeline = (struct rect){0, body.y, body.width, smaller(wanted, room - legend)};
    screen->legend = (struct rect){0, body.y + screen->timeline.height, body.width, legend};
    screen->tabs = (struct rect){0, screen->legend.y + legend, body.width, tabs};
    const int pane_top = screen->tabs.y + tabs;
    screen->pane = (struct rect){0, pane_top, body.width, tabs * (body.y + body.height - pane_top)};
    viewer->panes.focused = viewer->panes.focused && has_pane(viewer);
}

static int row_lines(const struct viewer *viewer)
{
    const int lines = viewer->screen.timeline.height - TIMELINE_AXIS_LINES;
    return lines > 1 ? lines : 1;
}

/* The row that stands in for a rank without one: that of its stage, else the nearest in number. */
static size_t find_stand_in(const struct rows *rows, size_t rank_index)
{
    const int32_t stage = rows->job->ranks.at[rank_index]->place.pp_rank;
    size_t best = 0;
    int64_t best_distance = INT64_MAX;
    for (size_t i = 0; i < rows->list.count; i++) {
        const struct row *row = &rows->list.at[i];
        const bool folds_it =
            row->members > 0 && rows->job->ranks.at[row->rank_index]->place.pp_rank == stage;
        const int64_t distance =
            folds_it ? 0 : llabs((int64_t)row->rank_index - (int64_t)rank_index);
        if (row->kind == ROW_RANK && distance < best_distance) {
            best = i;
            best_distance = distance;
        }
    }
    return best;
}

static size_t find_selected_row(const struct rows *rows, const struct selection *selection)
{
    size_t row = SIZE_MAX;
    if (selection->lane != SELECTION_NO_LANE) {
        row = rows_find_lane(rows, selection->rank_index, selection->lane);
    }
    for (size_t i = 0; row == SIZE_MAX && i < rows->list.count; i++) {
        row = rows->list.at[i].rank_index == selection->rank_index ? i : row;
    }
    return row != SIZE_MAX ? row : find_stand_in(rows, selection->rank_index);
}

static void scroll_to_lanes(struct viewer *viewer)
{
    struct arrangement *arrangement = &viewer->arrangement;
    const struct rows *rows = &arrangement->rows;
    size_t last = arrangement->selected_row;
    while (last + 1 < rows->list.count && rows->list.at[last + 1].kind != ROW_RANK) {
        last++;
    }
    arrangement->first_row = rows_scroll(rows, arrangement->first_row, last, row_lines(viewer));
}

/* Keeps the selected row where it was on the screen, whatever came or went above it. */
static void find_selection(struct viewer *viewer)
{
    struct arrangement *arrangement = &viewer->arrangement;
    const struct selection *selection = &viewer->position.selection;
    const size_t above = arrangement->selected_row - arrangement->first_row;
    const size_t found = find_selected_row(&arrangement->rows, selection);
    arrangement->selected_row = found;
    arrangement->first_row = found > above ? found - above : 0;
    if (arrangement->show_lanes) {
        scroll_to_lanes(viewer);
        arrangement->show_lanes = false;
    }
    arrange_go_to_row(viewer, found);
    const struct row *row = &arrangement->rows.list.at[found];
    if (row->rank_index != selection->rank_index ||
        (row->kind == ROW_LANE) != (selection->lane != SELECTION_NO_LANE)) {
        selection_take_row(viewer, found);
    }
}

void arrange_refresh(struct viewer *viewer)
{
    struct arrangement *arrangement = &viewer->arrangement;
    if (!arrangement->stale) {
        return;
    }
    arrangement->stale = false;
    place_bars(&viewer->screen);
    if (viewer->subject == NULL) {
        return;
    }
    const struct rows_request request = {
        .job = state_job(viewer),
        .measure = arrangement->measure.ranks.count > 0 ? &arrangement->measure : NULL,
        .views = viewer->subject->views,
        .order = arrangement->order,
        .folded = arrangement->folded,
        .lines = timeline_room(viewer) - TIMELINE_AXIS_LINES,
    };
    rows_build(&arrangement->rows, &request);
    place_body(viewer);
    navigate_set_columns(viewer, timeline_plot(&arrangement->rows, viewer->screen.timeline).width);
    find_selection(viewer);
}

static bool same_scope(const struct scope *a, const struct scope *b)
{
    return a->first_step == b->first_step && a->last_step == b->last_step &&
           a->range.start_ns == b->range.start_ns && a->range.end_ns == b->range.end_ns;
}

bool arrange_measures_all(const struct viewer *viewer)
{
    return same_scope(&viewer->arrangement.scope, &viewer->options.question.scope);
}

void arrange_follow_scope(struct viewer *viewer)
{
    struct arrangement *arrangement = &viewer->arrangement;
    const struct scope scope = state_scope(viewer);
    if (arrangement->measure.ranks.count > 0 && same_scope(&scope, &arrangement->scope)) {
        return;
    }
    measure_free(&arrangement->measure);
    arrangement->scope = scope;
    arrangement->measure = measure_job(state_job(viewer), &scope);
    arrangement->stale = true;
    bubbles_forget(&viewer->bubbles);
    panes_outdate(viewer);
    critical_path_outdate(viewer);
}

void arrange_go_to_row(struct viewer *viewer, size_t row)
{
    struct arrangement *arrangement = &viewer->arrangement;
    arrangement->selected_row = row;
    arrangement->first_row =
        rows_scroll(&arrangement->rows, arrangement->first_row, row, row_lines(viewer));
    if (arrangement->first_row > row) {
        arrangement->first_row = row;
    }
}

void arrange_expose_rank(struct viewer *viewer, size_t rank_index)
{
    const struct job *job = state_job(viewer);
    struct rank_view *views = viewer->subject->views;
    const struct rank *rank = job->ranks.at[rank_index];
    if (views[rank_index].hidden) {
        filter_clear(viewer);
        state_remark(viewer, "filter cleared, to show rank %d", rank->place.rank);
    }
    if (!viewer->arrangement.folded) {
        return;
    }
    for (size_t i = 0; i < job->ranks.count; i++) {
        if (job->ranks.at[i]->place.pp_rank == rank->place.pp_rank) {
            views[i].pinned = i == rank_index;
        }
    }
    viewer->arrangement.stale = true;
}

size_t arrange_rows_end(const struct viewer *viewer)
{
    const struct rows *rows = &viewer->arrangement.rows;
    const int bottom = rows->list.at[viewer->arrangement.first_row].top + row_lines(viewer) - 1;
    const size_t last = rows_at_line(rows, bottom);
    return last != SIZE_MAX ? last + 1 : rows->list.count;
}

bool arrange_unpin(struct viewer *viewer)
{
    bool any = false;
    for (size_t i = 0; i < state_job(viewer)->ranks.count; i++) {
        any = any || viewer->subject->views[i].pinned;
        viewer->subject->views[i].pinned = false;
    }
    viewer->arrangement.stale |= any;
    return any;
}

void arrange_forget(struct viewer *viewer)
{
    struct arrangement *arrangement = &viewer->arrangement;
    rows_free(&arrangement->rows);
    measure_free(&arrangement->measure);
    arrangement->stale = true;
}

void arrange_cycle_order(struct viewer *viewer)
{
    struct arrangement *arrangement = &viewer->arrangement;
    arrangement->order = (arrangement->order + 1) % ORDER_COUNT;
    arrangement->stale = true;
    arrange_refresh(viewer);
    /* Whoever sorts a long list wants to see what comes first. */
    if (arrangement->rows.lines > row_lines(viewer)) {
        selection_take_row(viewer, 0);
    }
    const bool idle = arrangement->order == ORDER_BUBBLE && !job_has_pipeline(state_job(viewer));
    state_remark(viewer, "rows by %s", idle ? "idle time" : rows_order_name(arrangement->order));
}

void arrange_toggle_fold(struct viewer *viewer, int unused)
{
    (void)unused;
    struct arrangement *arrangement = &viewer->arrangement;
    if (!arrangement->folded && !rows_can_fold(state_job(viewer))) {
        state_warn(viewer, "nothing to fold: no stage has several ranks");
        return;
    }
    arrangement->folded = !arrangement->folded;
    arrangement->stale = true;
    arrange_unpin(viewer);
    bubbles_forget(&viewer->bubbles);
    state_remark(viewer, arrangement->folded ? "folded: each stage shows its busiest rank"
                                             : "a row for each rank");
}

void arrange_cycle_pane_size(struct viewer *viewer, int unused)
{
    (void)unused;
    struct arrangement *arrangement = &viewer->arrangement;
    arrangement->pane_size = (arrangement->pane_size + 1) % PANE_SIZE_COUNT;
    arrangement->stale = true;
}
