#include "view/selection.h"

#include "base/quantity.h"
#include "view/arrange.h"
#include "view/navigate.h"
#include "view/state.h"

static const struct row *selected_row(const struct viewer *viewer)
{
    return &viewer->arrangement.rows.list.at[viewer->arrangement.selected_row];
}

/* A gap may run from one step's drain into the next step's fill. Only its part on the cursor's
 * side of each edge of a window is one thing. */
static struct interval cut_at_windows(const struct viewer *viewer, struct interval gap)
{
    const int64_t cursor_ns = viewer->position.cursor_ns;
    const struct measure *steps = &viewer->subject->steps;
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

void selection_follow_cursor(struct viewer *viewer)
{
    struct position *position = &viewer->position;
    const struct row *row = selected_row(viewer);
    const int column = viewport_column(&position->viewport, position->cursor_ns);
    struct pick pick =
        timeline_pick(viewer->subject->timeline, row, viewport_cell(&position->viewport, column));
    if (pick.kind == PICK_GAP && row->kind == ROW_RANK) {
        pick.time = cut_at_windows(viewer, pick.time);
    }
    position->selection.pick = pick;
    position->selection.chosen = false;
}

void selection_take_row(struct viewer *viewer, size_t row)
{
    struct selection *selection = &viewer->position.selection;
    const struct rows *rows = &viewer->arrangement.rows;
    row -= rows->list.at[row].kind == ROW_MESSAGE;
    selection->rank_index = rows->list.at[row].rank_index;
    selection->lane =
        rows->list.at[row].kind == ROW_LANE ? rows->list.at[row].lane : SELECTION_NO_LANE;
    arrange_go_to_row(viewer, row);
    selection_follow_cursor(viewer);
}

void selection_choose(struct viewer *viewer, struct pick pick)
{
    struct position *position = &viewer->position;
    const struct interval seen = interval_clip(pick.time, viewport_time(&position->viewport));
    position->selection.pick = pick;
    position->selection.chosen = true;
    if (seen.start_ns <= seen.end_ns) {
        position->cursor_ns = middle_of(seen);
    }
}

void selection_go_to_rank(struct viewer *viewer, size_t rank_index, size_t lane)
{
    if (lane != SELECTION_NO_LANE && viewer->subject->held[rank_index].lanes != NULL) {
        open_ranks_visit(viewer, rank_index);
    }
    arrange_expose_rank(viewer, rank_index);
    arrange_refresh(viewer);
    const struct rows *rows = &viewer->arrangement.rows;
    const size_t row =
        lane != SELECTION_NO_LANE ? rows_find_lane(rows, rank_index, lane) : SIZE_MAX;
    const size_t own_row = rows_find_rank(rows, rank_index);
    if (own_row != SIZE_MAX) {
        /* Passing by the rank's own row keeps it in sight, if there is room for both. */
        arrange_go_to_row(viewer, own_row);
        selection_take_row(viewer, row != SIZE_MAX ? row : own_row);
    }
}

void selection_jump(struct viewer *viewer, size_t rank_index, size_t lane, size_t index)
{
    navigate_remember(viewer);
    selection_go_to_rank(viewer, rank_index, lane);
    const struct selection *selection = &viewer->position.selection;
    if (selection->rank_index == rank_index && selection->lane == lane) {
        const struct pick pick =
            timeline_pick_index(viewer->subject->timeline, selected_row(viewer), index);
        navigate_frame(viewer, pick.time);
        navigate_follow_steps(viewer);
        selection_choose(viewer, pick);
    }
}

void selection_move(struct viewer *viewer, int direction)
{
    struct pick from = viewer->position.selection.pick;
    if (from.kind == PICK_NOTHING || from.kind == PICK_GAP) {
        from.time = (struct interval){viewer->position.cursor_ns, viewer->position.cursor_ns};
    }
    const struct pick next =
        timeline_neighbour(viewer->subject->timeline, selected_row(viewer), from, direction);
    const struct interval bounds = viewer->subject->bounds;
    if (next.kind == PICK_NOTHING || next.time.start_ns > bounds.end_ns ||
        next.time.end_ns < bounds.start_ns) {
        state_remark(viewer, "nothing %s in this row", direction > 0 ? "later" : "earlier");
        return;
    }
    if (navigate_reveal(viewer, next.time)) {
        navigate_follow_steps(viewer);
    }
    selection_choose(viewer, next);
}

const struct rank *selection_rank(const struct viewer *viewer)
{
    return state_job(viewer)->ranks.at[viewer->position.selection.rank_index];
}

const struct lanes *selection_lanes(const struct viewer *viewer)
{
    const struct selection *selection = &viewer->position.selection;
    return selection->lane != SELECTION_NO_LANE ? viewer->subject->held[selection->rank_index].lanes
                                                : NULL;
}

const struct track *selection_track(const struct viewer *viewer)
{
    const struct lanes *lanes = selection_lanes(viewer);
    const size_t lane = viewer->position.selection.lane;
    return lanes != NULL ? &lanes->detail->tracks.at[lanes->list.at[lane].track] : NULL;
}

const struct span *selection_span(const struct viewer *viewer)
{
    const struct selection *selection = &viewer->position.selection;
    const struct lanes *lanes = selection_lanes(viewer);
    return lanes != NULL && selection->pick.kind == PICK_SPAN
               ? lanes_span(lanes, selection->lane, selection->pick.index)
               : NULL;
}

const struct work_item *selection_item(const struct viewer *viewer)
{
    const struct pick *pick = &viewer->position.selection.pick;
    return pick->kind == PICK_ITEM ? &selection_rank(viewer)->items.at[pick->index] : NULL;
}

static bool is_communication(enum ink ink)
{
    return ink == INK_P2P || ink == INK_COLLECTIVE;
}

const struct call *selection_call(const struct viewer *viewer)
{
    const struct rank *rank = selection_rank(viewer);
    const struct span *span = selection_span(viewer);
    const struct pick *pick = &viewer->position.selection.pick;
    if (span == NULL && !(pick->kind == PICK_STRETCH && is_communication(pick->ink))) {
        return NULL;
    }
    const struct interval time = job_stored_interval(state_job(viewer), rank, pick->time);
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        const bool same_time = call->start_ns == time.start_ns && call->end_ns == time.end_ns;
        if (span == NULL || span->record == RECORD_NONE
                ? same_time
                : call->record == span->record && call->start_ns <= span->end_ns &&
                      call->end_ns >= span->start_ns) {
            return call;
        }
    }
    return NULL;
}

bool selection_is_bubble(const struct viewer *viewer)
{
    const struct selection *selection = &viewer->position.selection;
    const struct pick *pick = &selection->pick;
    if (selection->lane != SELECTION_NO_LANE ||
        !(pick->kind == PICK_GAP || (pick->kind == PICK_STRETCH && pick->ink == INK_WAIT))) {
        return false;
    }
    const struct step_measure *step = subject_step_near(viewer->subject, pick->time);
    return step != NULL && interval_length(interval_clip(step->window, pick->time)) > 0;
}

bool selection_has_cause(const struct viewer *viewer)
{
    return job_has_pipeline(state_job(viewer)) && selection_is_bubble(viewer);
}

bool selection_equal(const struct selection *a, const struct selection *b)
{
    return a->rank_index == b->rank_index && a->lane == b->lane && a->pick.kind == b->pick.kind &&
           a->pick.index == b->pick.index && a->pick.time.start_ns == b->pick.time.start_ns &&
           a->pick.time.end_ns == b->pick.time.end_ns;
}
