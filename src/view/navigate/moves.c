#include "view/navigate/moves.h"

#include "view/timeline/step_times.h"

/* A run of pans and zooms is one move to go back over. */
static void glide(struct navigator *navigator)
{
    if (!navigator->gliding) {
        navigator_remember(navigator);
    }
    navigator->gliding = true;
}

static void move_cursor(struct navigator *navigator, int columns)
{
    const struct viewport *viewport = &navigator->position.viewport;
    const int column = viewport_column(viewport, navigator->position.cursor_ns);
    navigator_to_time(navigator, middle_of(viewport_cell(viewport, column + columns)));
}

static void pan(struct navigator *navigator, int pans)
{
    struct position *position = &navigator->position;
    const int column = viewport_column(&position->viewport, position->cursor_ns);
    const int columns = position->viewport.columns * pans / PANS_PER_PAGE;
    const int wanted = columns != 0 ? columns : pans;
    const int64_t left_ns = position->viewport.left_ns;
    glide(navigator);
    viewport_pan(&position->viewport, wanted);
    position_confine(&navigator->position);
    /* The cursor rides along, and goes on alone once the view has reached an end. */
    const int alone = position->viewport.left_ns == left_ns ? wanted : 0;
    position_put_cursor(position, middle_of(viewport_cell(&position->viewport, column + alone)));
    position_follow_steps(&navigator->position);
    navigator_follow_cursor(navigator);
}

void moves_drag(struct navigator *navigator, int columns)
{
    const int64_t cursor_ns = navigator->position.cursor_ns;
    glide(navigator);
    viewport_pan(&navigator->position.viewport, columns);
    position_confine(&navigator->position);
    position_follow_steps(&navigator->position);
    if (navigator->position.cursor_ns != cursor_ns) {
        navigator_follow_cursor(navigator);
    }
}

void moves_zoom(struct navigator *navigator, int steps, int64_t about_ns)
{
    const int64_t cursor_ns = navigator->position.cursor_ns;
    glide(navigator);
    viewport_zoom(&navigator->position.viewport, steps, about_ns);
    position_confine(&navigator->position);
    position_follow_steps(&navigator->position);
    if (!navigator->position.selection.chosen || navigator->position.cursor_ns != cursor_ns) {
        navigator_follow_cursor(navigator);
    }
}

static void fit_all(struct navigator *navigator)
{
    navigator_remember(navigator);
    position_fit(&navigator->position, navigator->shown->bounds);
    position_follow_steps(&navigator->position);
}

static void fit_selection(struct navigator *navigator)
{
    const struct pick pick = navigator->position.selection.pick;
    const struct interval marked = navigator_marked(navigator);
    const bool whole_range = interval_length(marked) > 0;
    const struct interval time = whole_range ? marked : pick.time;
    if (!whole_range && (pick.kind == PICK_NOTHING || interval_length(time) == 0)) {
        context_warn(navigator->context, "nothing with a length is selected");
        return;
    }
    navigator_remember(navigator);
    position_fit_loosely(&navigator->position, time);
    position_follow_steps(&navigator->position);
    if (whole_range) {
        navigator_follow_cursor(navigator);
    } else {
        position_choose(&navigator->position, pick);
    }
}

static bool move_step(struct navigator *navigator, int direction)
{
    const struct measure *steps = &navigator->shown->steps;
    const struct number_range shown = navigator->position.steps;
    size_t index = shown_find_step(navigator->shown, shown.first) + (size_t)direction;
    if (shown.first != shown.last && steps->steps.count > 0) {
        const struct interval cursor = {navigator->position.cursor_ns,
                                        navigator->position.cursor_ns};
        index = (size_t)(shown_step_near(navigator->shown, cursor) - steps->steps.at);
        index += steps->steps.count == 1 ? (size_t)direction : 0;
    }

    if (index < steps->steps.count) {
        arrangement_demote(&navigator->arrangement);
        navigator_to_step(navigator, index);
    } else if (direction == 0) {
        fit_all(navigator);
    }
    return index < steps->steps.count || direction == 0;
}

static void move_rows(struct navigator *navigator, int rows)
{
    const struct arrangement *arrangement = &navigator->arrangement;
    const size_t count = arrangement->rows.list.count;
    size_t row = index_moved(arrangement->selected_row, rows, count);
    row += rows > 0 && row + 1 < count && arrangement->rows.list.at[row].kind == ROW_MESSAGE;
    if (row != arrangement->selected_row) {
        navigator_take_row(navigator, row);
    }
}

static void move_in_row(struct navigator *navigator, int direction)
{
    struct pick from = navigator->position.selection.pick;
    if (from.kind == PICK_NOTHING || from.kind == PICK_GAP) {
        from.time = (struct interval){navigator->position.cursor_ns, navigator->position.cursor_ns};
    }
    const struct pick next = timeline_neighbour(
        navigator->shown->timeline, arrangement_selected(&navigator->arrangement), from, direction);
    const struct interval bounds = navigator->shown->bounds;
    if (next.kind == PICK_NOTHING || next.time.start_ns > bounds.end_ns ||
        next.time.end_ns < bounds.start_ns) {
        context_remark(navigator->context, "nothing %s in this row",
                       direction > 0 ? "later" : "earlier");
        return;
    }
    if (position_reveal(&navigator->position, next.time)) {
        position_follow_steps(&navigator->position);
    }
    position_choose(&navigator->position, next);
}

static void next_order(struct navigator *navigator)
{
    struct arrangement *arrangement = &navigator->arrangement;
    arrangement_next_order(arrangement);
    navigator_refresh(navigator);
    /* Whoever sorts a long list wants to see what comes first. */
    if (arrangement->rows.lines > arrangement_lines(arrangement)) {
        navigator_take_row(navigator, 0);
    }
    const bool idle =
        arrangement->order == ORDER_BUBBLE && !job_has_pipeline(navigator->shown->job);
    context_remark(navigator->context, "rows by %s",
                   idle ? "idle time" : rows_order_name(arrangement->order));
}

static redo_set toggle_fold(struct navigator *navigator)
{
    const bool folded = !navigator->arrangement.folded;
    if (folded && !rows_can_fold(navigator->shown->job)) {
        context_warn(navigator->context, "nothing to fold: no stage has several ranks");
        return REDO_NOTHING;
    }
    arrangement_fold(&navigator->arrangement, folded);
    context_remark(navigator->context,
                   folded ? "folded: each stage shows its busiest rank" : "a row for each rank");
    return REDO_RANKS;
}

static void to_longest_step(struct navigator *navigator)
{
    const struct measure *steps = &navigator->shown->steps;
    if (steps->steps.count < 2) {
        context_remark(navigator->context, "there are no steps to compare");
        return;
    }
    arrangement_demote(&navigator->arrangement);
    navigator_to_step(navigator, step_times_longest(steps, 0, steps->steps.count));
}

static void toggle_pin(struct navigator *navigator)
{
    const struct selection *selection = &navigator->position.selection;
    const bool pinned = arrangement_toggle_pin(
        &navigator->arrangement, (struct row_id){selection->rank_index, selection->lane});
    context_remark(navigator->context,
                   pinned ? "pinned: this row stays at the top" : "no longer pinned");
}

/* A selected span stays selected in the other layout, or else the nearest frame around it. */
static void toggle_frames(struct navigator *navigator)
{
    const struct selection selection = navigator->position.selection;
    const struct lanes *lanes = selection_lanes(&selection);
    size_t lane = selection.lane;
    size_t entry = selection.pick.index;
    arrangement_toggle_frames(&navigator->arrangement);
    const bool all = navigator->arrangement.all_frames;
    if (lanes != NULL && !lane_is_in_layout(&lanes->list.at[lane], all)) {
        if (selection_span(&selection) != NULL && lanes_refold(lanes, all, &lane, &entry)) {
            navigator_take_entry(navigator, selection.rank_index, lane, entry);
        } else {
            navigator_to_rank(navigator, selection.rank_index, ROW_NO_LANE);
        }
    }
    context_remark(navigator->context,
                   all ? "Python frames: all of them" : "Python frames: your own code only");
}

static void toggle_memory(struct navigator *navigator)
{
    if (navigator->shown->has_memory) {
        arrangement_toggle_memory(&navigator->arrangement);
    } else {
        context_warn(navigator->context,
                     "no memory was recorded here; profile_memory=True records it");
    }
}

redo_set moves_act(struct navigator *navigator, enum action action)
{
    const int amount = action_at(action)->amount;
    switch (action) {
    case ACTION_PAN_LEFT:
    case ACTION_PAN_RIGHT:
    case ACTION_PAGE_LEFT:
    case ACTION_PAGE_RIGHT:
        pan(navigator, amount);
        break;
    case ACTION_ZOOM_IN:
    case ACTION_ZOOM_OUT:
        moves_zoom(navigator, amount, navigator->position.cursor_ns);
        break;
    case ACTION_CURSOR_LEFT:
    case ACTION_CURSOR_RIGHT:
        move_cursor(navigator, amount);
        break;
    case ACTION_PREVIOUS_STEP:
    case ACTION_NEXT_STEP:
    case ACTION_FIT_STEP:
        return move_step(navigator, amount) ? REDO_NOTHING : REDO_IGNORED;
    case ACTION_LONGEST_STEP:
        to_longest_step(navigator);
        break;
    case ACTION_FIT_ALL:
        fit_all(navigator);
        break;
    case ACTION_FIT_SELECTION:
        fit_selection(navigator);
        break;
    case ACTION_MARK:
        if (navigator_is_marking(navigator)) {
            navigator_mark(navigator, navigator_marked(navigator));
        } else {
            navigator_begin_mark(navigator, INTERVAL_NOTHING);
        }
        break;
    case ACTION_BACK:
        navigator_back(navigator);
        break;
    case ACTION_DOWN:
    case ACTION_UP:
    case ACTION_FIRST:
    case ACTION_LAST:
        move_rows(navigator, amount);
        break;
    case ACTION_PAGE_DOWN:
    case ACTION_PAGE_UP:
        move_rows(navigator, arrangement_turn_page(&navigator->arrangement, amount));
        arrangement_go_to_row(&navigator->arrangement, navigator->arrangement.selected_row);
        break;
    case ACTION_ORDER:
        next_order(navigator);
        break;
    case ACTION_FOLD:
        return toggle_fold(navigator);
    case ACTION_PIN:
        toggle_pin(navigator);
        break;
    case ACTION_FRAMES:
        toggle_frames(navigator);
        break;
    case ACTION_CURVES:
        toggle_memory(navigator);
        break;
    case ACTION_PREVIOUS_SPAN:
    case ACTION_NEXT_SPAN:
        move_in_row(navigator, amount);
        break;
    default:
        return REDO_IGNORED;
    }
    return REDO_NOTHING;
}

bool moves_cancel_passing(struct navigator *navigator)
{
    if (navigator_is_marking(navigator)) {
        navigator->marking = MARKING_NONE;
    } else if (navigator->microbatch != UNKNOWN) {
        navigator->microbatch = UNKNOWN;
    } else {
        return false;
    }
    return true;
}

redo_set moves_cancel_lasting(struct navigator *navigator)
{
    if (interval_length(navigator->marking.range) > 0) {
        navigator->marking.range = INTERVAL_NOTHING;
    } else if (!arrangement_demote(&navigator->arrangement) &&
               navigator->arrangement.kept_ranks > 0) {
        arrangement_filter(&navigator->arrangement, NULL);
        return REDO_RANKS;
    }
    return REDO_NOTHING;
}
