#include "view/navigate/navigator.h"

#include "base/memory.h"

#include <string.h>

enum { MOST_REMEMBERED_VIEWS = 256 };

void navigator_follow_cursor(struct navigator *navigator)
{
    position_pick(&navigator->position, arrangement_selected(&navigator->arrangement));
}

void navigator_take_row(struct navigator *navigator, size_t row)
{
    struct selection *selection = &navigator->position.selection;
    const struct rows *rows = &navigator->arrangement.rows;
    row = rows->list.at[row].kind == ROW_MESSAGE
              ? rows_find_rank(rows, rows->list.at[row].rank_index)
              : row;
    selection->rank_index = rows->list.at[row].rank_index;
    selection->lane = rows->list.at[row].kind == ROW_LANE ? rows->list.at[row].lane : ROW_NO_LANE;
    arrangement_go_to_row(&navigator->arrangement, row);
    navigator_follow_cursor(navigator);
}

void navigator_refresh(struct navigator *navigator)
{
    struct arrangement *arrangement = &navigator->arrangement;
    struct position *position = &navigator->position;
    if (navigator->shown == NULL) {
        return;
    }
    /* Rows set the width of the view, and the view which lanes have rows; twice settles both. */
    for (int pass = 0; pass < 2; pass++) {
        arrangement_set_seen(arrangement, viewport_time(&position->viewport));
        if (arrangement->stale) {
            arrangement_build(arrangement, &position->selection);
            position_set_columns(position,
                                 timeline_plot(&arrangement->rows, arrangement->area).width);
        }
    }
    const struct row *row = arrangement_selected(arrangement);
    if (row->rank_index != position->selection.rank_index ||
        (row->kind == ROW_LANE) != (position->selection.lane != ROW_NO_LANE)) {
        navigator_take_row(navigator, arrangement->selected_row);
    }
}

/* The steps in view or the marked range, within what the options chose. */
static struct scope scope_in_view(const struct navigator *navigator)
{
    struct scope scope = navigator->shown->scope;
    const struct measure *steps = &navigator->shown->steps;
    const struct number_range shown = navigator->position.steps;
    if (interval_length(navigator->marking.range) > 0) {
        scope.range = interval_clip(scope.range, navigator->marking.range);
    } else if (steps->steps.count > 0 && (shown.first > steps->steps.at[0].number ||
                                          shown.last < VECTOR_LAST(&steps->steps).number)) {
        scope.first_step = shown.first;
        scope.last_step = shown.last;
    }
    return scope;
}

struct measuring {
    struct scope scope;
    struct measure measure;
};

static bool measure_scope(void *work, const struct job *job, struct progress *progress,
                          struct error *error)
{
    (void)progress;
    (void)error;
    struct measuring *measuring = work;
    measuring->measure = measure_job(job, &measuring->scope);
    return true;
}

static redo_set finish_measuring(void *owner, void *work, const struct error *failure)
{
    (void)failure;
    struct measuring *measuring = work;
    arrangement_set_measure(owner, measuring->measure);
    measuring->measure = (struct measure){0};
    return REDO_MEASURE;
}

static void release_measuring(void *work)
{
    measure_free(&((struct measuring *)work)->measure);
}

redo_set navigator_follow_scope(struct navigator *navigator)
{
    static const struct background_kind kind = {measure_scope, finish_measuring, release_measuring};
    struct arrangement *arrangement = &navigator->arrangement;
    if (!arrangement_set_scope(arrangement, scope_in_view(navigator))) {
        return REDO_NOTHING;
    }
    struct measuring *work = memory_alloc(1, sizeof *work);
    work->scope = arrangement->scope;
    background_start(&navigator->context->background, arrangement, &kind, navigator->shown, work);
    return REDO_FIGURES;
}

redo_set navigator_measure_now(struct navigator *navigator)
{
    struct arrangement *arrangement = &navigator->arrangement;
    redo_set redo = navigator_follow_scope(navigator);
    if (arrangement->measure_lags) {
        background_cancel(&navigator->context->background, arrangement);
        arrangement_set_measure(arrangement,
                                measure_job(navigator->shown->job, &arrangement->scope));
        redo |= REDO_MEASURE;
    }
    navigator_refresh(navigator);
    return redo;
}

struct scene navigator_scene(const struct navigator *navigator)
{
    const struct position *position = &navigator->position;
    const struct pick *pick = &position->selection.pick;
    return (struct scene){
        .rows = &navigator->arrangement.rows,
        .theme = &navigator->context->theme,
        .area = navigator->arrangement.area,
        .viewport = position->viewport,
        .first_row = navigator->arrangement.first_row,
        .steps = &navigator->shown->steps,
        .hang = shown_hang(navigator->shown),
        .heading = navigator->shown->measured != navigator->shown ? "predicted" : NULL,
        .figures_lag = navigator->arrangement.measure_lags,
        .highlights = {.row = navigator->arrangement.selected_row,
                       .picked = pick->kind != PICK_NOTHING ? pick->time : INTERVAL_NOTHING,
                       .cursor_ns = position->cursor_ns,
                       .microbatch = navigator->microbatch,
                       .step = navigator->microbatch_step,
                       .range = navigator_marked(navigator)},
    };
}

static bool explain(void *work, const struct job *job, struct progress *progress,
                    struct error *error)
{
    (void)progress;
    (void)error;
    struct explanation *explanation = work;
    explanation->cause = selection_find_cause(job, &explanation->bubble);
    explanation->found = true;
    return true;
}

static redo_set finish_explaining(void *owner, void *work, const struct error *failure)
{
    (void)failure;
    *(struct explanation *)owner = *(const struct explanation *)work;
    return REDO_SELECTION;
}

void navigator_explain(struct navigator *navigator)
{
    static const struct background_kind kind = {explain, finish_explaining, NULL};
    const struct selection *selection = &navigator->position.selection;
    struct explanation *explanation = &navigator->explanation;
    if (selection_has_cause(selection) && !selection_equal(selection, &explanation->bubble)) {
        struct explanation *work = memory_alloc(1, sizeof *work);
        *work = *explanation = (struct explanation){.bubble = *selection};
        background_start(&navigator->context->background, explanation, &kind, navigator->shown,
                         work);
    }
}

const struct bubble_cause *navigator_cause(const struct navigator *navigator)
{
    const struct explanation *last = &navigator->explanation;
    return last->found && selection_equal(&navigator->position.selection, &last->bubble)
               ? &last->cause
               : NULL;
}

void navigator_remember(struct navigator *navigator)
{
    const struct position *now = &navigator->position;
    navigator->gliding = false;
    if (navigator->history.count > 0) {
        const struct position *last = &VECTOR_LAST(&navigator->history);
        if (last->viewport.left_ns == now->viewport.left_ns &&
            last->viewport.cell_ns == now->viewport.cell_ns &&
            selection_equal(&last->selection, &now->selection)) {
            return;
        }
    }
    if (navigator->history.count == MOST_REMEMBERED_VIEWS) {
        navigator->history.count--;
        memmove(navigator->history.at, navigator->history.at + 1,
                navigator->history.count * sizeof *now);
    }
    VECTOR_PUSH(&navigator->history, *now);
}

void navigator_back(struct navigator *navigator)
{
    if (navigator->history.count == 0) {
        context_remark(navigator->context, "no earlier view");
        return;
    }
    const struct position earlier = navigator->history.at[--navigator->history.count];
    const struct selection *selection = &earlier.selection;
    const int columns = navigator->position.viewport.columns;
    navigator_to_rank(navigator, selection->rank_index, selection->lane);
    const struct selection found = navigator->position.selection;
    navigator->position = earlier;
    navigator->gliding = false;
    position_set_columns(&navigator->position, columns);
    if (found.rank_index != selection->rank_index || found.lane != selection->lane) {
        navigator_take_row(navigator, navigator->arrangement.selected_row);
    }
}

void navigator_to_rank(struct navigator *navigator, size_t rank_index, size_t lane)
{
    if (lane != ROW_NO_LANE && navigator->shown->held[rank_index].lanes != NULL) {
        arrangement_visit(&navigator->arrangement, rank_index,
                          navigator->position.selection.rank_index);
    }
    if (navigator->shown->views[rank_index].hidden) {
        arrangement_filter(&navigator->arrangement, NULL);
        context_remark(navigator->context, "filter cleared, to show rank %d",
                       navigator->shown->job->ranks.at[rank_index]->place.rank);
    }
    arrangement_promote(&navigator->arrangement, rank_index);
    struct arrangement *arrangement = &navigator->arrangement;
    /* A lane may have no row until it is the selected one. */
    navigator->position.selection =
        (struct selection){.shown = navigator->shown, .rank_index = rank_index, .lane = lane};
    const size_t first_row = arrangement->first_row;
    arrangement_outdate(arrangement, false);
    navigator_refresh(navigator);
    const size_t row = arrangement->selected_row;
    /* Passing by the rank's own row keeps it in sight, if there is room for both. */
    arrangement_scroll(arrangement, first_row, rows_find_rank(&arrangement->rows, rank_index));
    navigator_take_row(navigator, row);
}

void navigator_take_entry(struct navigator *navigator, size_t rank_index, size_t lane, size_t entry)
{
    struct position *position = &navigator->position;
    navigator_to_rank(navigator, rank_index, lane);
    const int64_t cursor_ns = position->cursor_ns;
    position_choose(position,
                    timeline_pick_index(navigator->shown->timeline,
                                        arrangement_selected(&navigator->arrangement), entry));
    position_put_cursor(position, cursor_ns);
}

void navigator_jump(struct navigator *navigator, size_t rank_index, size_t lane, size_t index)
{
    navigator_remember(navigator);
    navigator_to_rank(navigator, rank_index, lane);
    const struct selection *selection = &navigator->position.selection;
    if (selection->rank_index == rank_index && selection->lane == lane) {
        const struct pick pick = timeline_pick_index(
            navigator->shown->timeline, arrangement_selected(&navigator->arrangement), index);
        position_frame(&navigator->position, pick.time);
        position_follow_steps(&navigator->position);
        position_choose(&navigator->position, pick);
    }
}

void navigator_drill(struct navigator *navigator, size_t rank_index, size_t lane, size_t index)
{
    struct position *position = &navigator->position;
    navigator_jump(navigator, rank_index, lane, index);
    position_magnify(position, position->selection.pick.time);
    position_follow_steps(position);
    position_choose(position, position->selection.pick);
}

void navigator_select(struct navigator *navigator, struct interval time)
{
    struct position *position = &navigator->position;
    const int64_t cursor_ns = position->cursor_ns;
    position_frame(position, time);
    position_follow_steps(position);
    struct pick pick = timeline_pick(navigator->shown->timeline,
                                     arrangement_selected(&navigator->arrangement), time);
    /* A gap may run on into another step, which is another thing. */
    if (pick.kind == PICK_GAP && interval_length(interval_clip(pick.time, time)) > 0) {
        pick.time = interval_clip(pick.time, time);
    }
    position_choose(position, pick);
    position_put_cursor(position, cursor_ns >= time.start_ns && cursor_ns < time.end_ns
                                      ? cursor_ns
                                      : position->cursor_ns);
}

void navigator_to_time(struct navigator *navigator, int64_t time_ns)
{
    const bool moved = position_reveal(&navigator->position, (struct interval){time_ns, time_ns});
    position_put_cursor(&navigator->position, time_ns);
    if (moved) {
        position_follow_steps(&navigator->position);
    }
    navigator_follow_cursor(navigator);
}

void navigator_to_hang(struct navigator *navigator, size_t rank_index)
{
    const struct job *job = navigator->shown->job;
    const struct rank *rank = job->ranks.at[rank_index];
    const struct call *call = navigator->shown->hang.ranks[rank_index].call;
    call = call == NULL && rank->calls.count > 0 ? &VECTOR_LAST(&rank->calls) : call;
    navigator_to_rank(navigator, rank_index, ROW_NO_LANE);
    if (call != NULL) {
        const struct interval time =
            job_interval(job, rank, (struct interval){call->start_ns, call->end_ns});
        navigator_to_time(navigator, time.start_ns);
        position_choose(&navigator->position,
                        timeline_pick(navigator->shown->timeline,
                                      arrangement_selected(&navigator->arrangement), time));
    }
}

void navigator_to_step(struct navigator *navigator, size_t index)
{
    struct position *position = &navigator->position;
    const struct step_measure *step = &navigator->shown->steps.steps.at[index];
    const struct interval time = step->window;
    const struct interval cursor = {position->cursor_ns, position->cursor_ns};
    const struct interval from = shown_step_near(navigator->shown, cursor)->window;
    navigator_remember(navigator);
    position_fit(position, time);
    navigator->marking.range = INTERVAL_NOTHING;
    navigator->microbatch = UNKNOWN;
    position->steps = (struct number_range){step->number, step->number};
    if (cursor.start_ns >= time.start_ns && cursor.start_ns < time.end_ns) {
        return;
    }
    /* The cursor keeps its place within the step, so that steps are easy to compare. */
    const int64_t into_step_ns = interval_length((struct interval){from.start_ns, cursor.start_ns});
    navigator_to_time(navigator,
                      time.start_ns + quantity_min(into_step_ns, interval_length(time) - 1));
}

void navigator_light(struct navigator *navigator, int32_t microbatch, int64_t step)
{
    navigator->microbatch = microbatch;
    navigator->microbatch_step = step;
}

/* What an end of a range rests on: something that the user went to counts whole. */
static struct interval range_end(const struct navigator *navigator)
{
    const struct position *position = &navigator->position;
    return position->selection.chosen ? position->selection.pick.time
                                      : (struct interval){position->cursor_ns, position->cursor_ns};
}

struct interval navigator_marked(const struct navigator *navigator)
{
    return navigator_is_marking(navigator)
               ? interval_cover(navigator->marking.anchor, range_end(navigator))
               : navigator->marking.range;
}

void navigator_begin_mark(struct navigator *navigator, struct interval anchor)
{
    navigator->marking = (struct marking){
        anchor.start_ns <= anchor.end_ns ? anchor : range_end(navigator), INTERVAL_NOTHING};
}

void navigator_mark(struct navigator *navigator, struct interval range)
{
    range = interval_clip(range, navigator->shown->bounds);
    navigator->marking = MARKING_NONE;
    if (interval_length(range) == 0) {
        context_warn(navigator->context, "the range is empty");
        return;
    }
    navigator->marking.range = range;
    context_remark(navigator->context, "%s marked; the figures are for this range until %s",
                   quantity_time(interval_length(range)).text,
                   keymap_hint(&navigator->context->keymap, ACTION_CANCEL).text);
}

static void take_up(struct navigator *navigator, struct shown_job *shown)
{
    VECTOR_FREE(&navigator->history);
    navigator->explanation = (struct explanation){0};
    navigator->marking = MARKING_NONE;
    navigator->position.selection =
        (struct selection){.shown = shown,
                           .rank_index = navigator->position.selection.rank_index,
                           .lane = ROW_NO_LANE};
    navigator->shown = shown;
}

/* Selects the first item of a pipeline that begins in view, and else the longest thing there. */
static void select_first(struct navigator *navigator, struct interval time)
{
    const struct arrangement *arrangement = &navigator->arrangement;
    const struct pick before = {.kind = PICK_NOTHING,
                                .time = {time.start_ns - 1, time.start_ns - 1}};
    const struct row *row = arrangement_selected(arrangement);
    struct timeline *timeline = navigator->shown->timeline;
    const struct pick first = job_has_pipeline(navigator->shown->job)
                                  ? timeline_neighbour(timeline, row, before, 1)
                                  : timeline_pick(timeline, row, time);
    if (first.kind != PICK_NOTHING && first.time.start_ns < time.end_ns) {
        position_choose(&navigator->position, first);
    } else {
        navigator_to_time(navigator, middle_of(time));
    }
}

/* Where no suspect left a file, a rank that waits for one. */
static size_t find_suspect(const struct shown_job *shown)
{
    size_t found = 0;
    for (size_t i = shown->job->ranks.count; i-- > 0;) {
        const struct hang_rank *rank = &shown->hang.ranks[i];
        const bool waits_for_absent =
            rank->waits_for != UNKNOWN && job_find_rank(shown->job, rank->waits_for) == SIZE_MAX;
        if (rank->fault != HANG_NONE ||
            (waits_for_absent && shown->hang.ranks[found].fault == HANG_NONE)) {
            found = i;
        }
    }
    return found;
}

/* When the last rank began the call that it hangs in, or INT64_MIN. */
static int64_t all_hang_from(const struct shown_job *shown)
{
    int64_t latest_ns = INT64_MIN;
    for (size_t i = 0; i < shown->job->ranks.count; i++) {
        const struct call *call = shown->hang.ranks[i].call;
        if (call != NULL) {
            latest_ns = quantity_max(latest_ns,
                                     job_time(shown->job, shown->job->ranks.at[i], call->start_ns));
        }
    }
    return latest_ns;
}

/* A step's window and the start of the calls that hang after it. A timeout may take minutes, beside
 * which the step's work could not be seen. */
static struct interval with_hung_calls(const struct shown_job *shown, struct interval time)
{
    time.end_ns = quantity_max(time.end_ns, all_hang_from(shown));
    time.end_ns = quantity_add(time.end_ns, interval_length(time) / 2);
    return interval_clip(time, shown->bounds);
}

void navigator_start(struct navigator *navigator, struct shown_job *shown)
{
    struct arrangement *arrangement = &navigator->arrangement;
    struct position *position = &navigator->position;
    *position = (struct position){.viewport.columns = 1, .steps = NUMBER_RANGE_ALL};
    arrangement_show(arrangement, shown);
    take_up(navigator, shown);
    navigator->microbatch = UNKNOWN;
    arrangement->first_row = arrangement->selected_row = arrangement->kept_ranks = 0;
    if (shown == NULL) {
        return;
    }
    const struct job *job = shown->job;
    for (size_t i = 0; i < job->ranks.count; i++) {
        arrangement_set_open(arrangement, i, shown_starts_open(shown));
    }
    arrangement_fold(arrangement, rows_start_folded(job));

    const struct measure *steps = &shown->steps;
    const bool by_steps = steps->steps.count > 0 && shown->scope.window != WINDOW_TRACE;
    struct interval time = by_steps ? steps->extent : shown->bounds;
    if (by_steps && !scope_has_range(&shown->scope) && shown->scope.first_step == INT64_MIN) {
        const bool newest = navigator->context->options.follows || hang_is_found(&shown->hang);
        const struct step_measure *step = newest ? &VECTOR_LAST(&steps->steps) : steps->steps.at;
        while (step->unusual && step < &VECTOR_LAST(&steps->steps)) {
            step++;
        }
        time = hang_is_found(&shown->hang) ? with_hung_calls(shown, step->window) : step->window;
        position->steps.first = position->steps.last = step->number;
    }
    position_fit(position, time);
    navigator_measure_now(navigator);
    navigator_take_row(navigator, 0);
    select_first(navigator, time);
    if (hang_is_found(&shown->hang)) {
        navigator_to_hang(navigator, find_suspect(shown));
        /* So the rows below are met in their unfinished calls. */
        position_put_cursor(
            position, quantity_max(position->cursor_ns,
                                   quantity_add(all_hang_from(shown), position->viewport.cell_ns)));
    }
}

/* The scale stays, so that the two can be compared by eye, unless a step that was all in view would
 * no longer be. */
static void carry_view(struct navigator *navigator, const struct shown_job *from,
                       const struct shown_job *to)
{
    struct position *position = &navigator->position;
    const struct interval old = shown_step_window(from, position->steps.first);
    const struct interval new = shown_step_window(to, position->steps.first);
    const struct interval seen = viewport_time(&position->viewport);
    const bool was_whole = seen.start_ns <= old.start_ns && seen.end_ns >= old.end_ns;
    const int64_t shift_ns = quantity_add(new.start_ns, -old.start_ns);
    viewport_shift(&position->viewport, shift_ns);
    position->cursor_ns = quantity_add(position->cursor_ns, shift_ns);
    const struct interval now_seen = viewport_time(&position->viewport);
    if (was_whole && (new.start_ns < now_seen.start_ns || new.end_ns > now_seen.end_ns)) {
        position_fit(
            &navigator->position,
            (struct interval){new.start_ns,
                              quantity_add(new.start_ns, quantity_max(interval_length(new),
                                                                      interval_length(old)))});
    }
}

void navigator_switch(struct navigator *navigator, struct shown_job *to)
{
    const struct shown_job *from = navigator->shown;
    arrangement_carry(&navigator->arrangement, to, false);
    take_up(navigator, to);
    carry_view(navigator, from, to);
    navigator_measure_now(navigator);
    navigator_to_time(navigator, navigator->position.cursor_ns);
}

bool navigator_is_at_newest(const struct navigator *navigator)
{
    const struct shown_job *shown = navigator->shown;
    if (shown == NULL || interval_length(navigator_marked(navigator)) > 0) {
        return shown == NULL;
    }
    const struct interval newest =
        shown->steps.steps.count > 0 ? VECTOR_LAST(&shown->steps.steps).window : shown->bounds;
    const struct interval seen = viewport_time(&navigator->position.viewport);
    return seen.start_ns <= newest.start_ns && seen.end_ns >= newest.end_ns;
}

/* As many steps as were in view, ending with the last. */
static void fit_newest(struct position *position, size_t count)
{
    const struct shown_job *shown = position->selection.shown;
    const struct step_measure *steps = shown->steps.steps.at;
    const size_t end = shown->steps.steps.count;
    position_fit(position, end > 0 ? interval_cover(steps[end > count ? end - count : 0].window,
                                                    steps[end - 1].window)
                                   : shown->bounds);
}

void navigator_grow(struct navigator *navigator, struct shown_job *to, bool moves_on)
{
    const struct shown_job *from = navigator->shown;
    struct position *position = &navigator->position;
    const struct selection selection = position->selection;
    const struct marking marking = navigator->marking;
    const int64_t shift_ns = quantity_add(from->job->origin_ns, -to->job->origin_ns);
    const int column = viewport_column(&position->viewport, position->cursor_ns);
    const size_t steps_seen = shown_find_step(from, quantity_add(position->steps.last, 1)) -
                              shown_find_step(from, position->steps.first);
    const size_t rank_index = job_find_rank(to->job, selection_rank(&selection)->place.rank);
    arrangement_carry(&navigator->arrangement, to, true);
    take_up(navigator, to);
    position->selection.rank_index = rank_index != SIZE_MAX ? rank_index : 0;
    if (moves_on) {
        fit_newest(position, steps_seen > 0 ? steps_seen : 1);
        position_put_cursor(position, middle_of(viewport_cell(&position->viewport, column)));
    } else {
        navigator->marking =
            (struct marking){shifted_by(marking.anchor, shift_ns),
                             interval_clip(shifted_by(marking.range, shift_ns), to->bounds)};
        position->cursor_ns = quantity_add(position->cursor_ns, shift_ns);
        position->fitted = shifted_by(position->fitted, shift_ns);
        viewport_shift(&position->viewport, shift_ns);
        position_confine(position);
    }
    position_follow_steps(position);
    navigator_measure_now(navigator);
    navigator_follow_cursor(navigator);
    position->selection.chosen = selection.chosen && !moves_on && selection.lane == ROW_NO_LANE;
}
