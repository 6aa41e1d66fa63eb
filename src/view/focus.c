#include "view/focus.h"

#include "base/quantity.h"
#include "base/text.h"
#include "view/arrange.h"
#include "view/describe.h"
#include "view/navigate.h"
#include "view/state.h"

/* Terminals drop a longer OSC 52 sequence whole. */
enum { MOST_COPIED_BYTES = 64 << 10 };

static struct pane_state *pane_in_view(struct viewer *viewer)
{
    return &viewer->panes.states[viewer->panes.current];
}

/* `from` moved by `by`, but not out of 0 to `count` - 1. */
static size_t moved_within(size_t from, int64_t by, size_t count)
{
    return (size_t)quantity_max(quantity_min((int64_t)from + by, (int64_t)count - 1), 0);
}

static bool is_selectable(const struct page *page, size_t line)
{
    const enum page_part part = page_locate(page, line).part;
    return part == PAGE_TEXT || part == PAGE_ROW;
}

/* The nearest line that can be selected, in `direction` if there is one that way. */
static size_t find_selectable(const struct page *page, size_t line, int direction)
{
    const size_t count = page_line_count(page);
    for (int pass = 0; pass < 2; pass++, direction = -direction) {
        for (size_t at = line; at < count; at += (size_t)direction) {
            if (is_selectable(page, at)) {
                return at;
            }
        }
    }
    return 0;
}

static size_t last_top(const struct page *page, int lines)
{
    return moved_within(page_line_count(page), -lines, SIZE_MAX / 2);
}

void focus_settle_pane(struct viewer *viewer)
{
    struct pane_state *state = pane_in_view(viewer);
    const struct page *page = state->page;
    struct page_scroll *scroll = &state->scroll;
    const int lines = viewer->screen.pane.height;
    if (page == NULL) {
        return;
    }
    scroll->top = moved_within(scroll->top, 0, last_top(page, lines) + 1);
    if (!viewer->panes.focused) {
        return;
    }
    if (viewer->panes.seek_row && scroll->line == 0 && page->tables.count > 0) {
        scroll->line = page->head.count;
    }
    viewer->panes.seek_row = false;
    scroll->line = find_selectable(page, moved_within(scroll->line, 0, page_line_count(page)), 1);
    if (scroll->line >= scroll->top + (size_t)lines) {
        scroll->top = scroll->line + 1 - (size_t)lines;
    } else if (scroll->line <= scroll->top) {
        scroll->top = scroll->line;
        scroll->top -= page_holds_heading(page, scroll, lines);
    }
}

void focus_scroll_pane(struct viewer *viewer, int lines)
{
    struct pane_state *state = pane_in_view(viewer);
    if (state->page == NULL) {
        return;
    }
    struct page_scroll *scroll = &state->scroll;
    const size_t top = last_top(state->page, viewer->screen.pane.height);
    scroll->top = moved_within(scroll->top, lines, top + 1);
    const size_t line = moved_within(scroll->line, lines, page_line_count(state->page));
    scroll->line = find_selectable(state->page, line, lines > 0 ? 1 : -1);
}

void focus_scroll_pane_sideways(struct viewer *viewer, int direction)
{
    struct pane_state *state = pane_in_view(viewer);
    if (state->page != NULL) {
        const size_t choices = page_most_skipped(state->page) + 1;
        const size_t now = moved_within(state->scroll.skipped_columns, 0, choices);
        state->scroll.skipped_columns = moved_within(now, direction, choices);
    }
}

void focus_move_in_timeline(struct viewer *viewer, int rows)
{
    const struct arrangement *arrangement = &viewer->arrangement;
    const size_t count = arrangement->rows.list.count;
    size_t row = moved_within(arrangement->selected_row, rows, count);
    row += rows > 0 && row + 1 < count && arrangement->rows.list.at[row].kind == ROW_MESSAGE;
    if (row != arrangement->selected_row) {
        selection_take_row(viewer, row);
    }
}

void focus_move(struct viewer *viewer, int rows)
{
    struct pane_state *state = pane_in_view(viewer);
    if (!viewer->panes.focused) {
        focus_move_in_timeline(viewer, rows);
    } else if (state->page != NULL) {
        focus_settle_pane(viewer);
        const size_t line = moved_within(state->scroll.line, rows, page_line_count(state->page));
        state->scroll.line = find_selectable(state->page, line, rows > 0 ? 1 : -1);
    }
}

void focus_page(struct viewer *viewer, int direction)
{
    if (viewer->panes.focused) {
        const int lines = viewer->screen.pane.height;
        focus_scroll_pane(viewer, direction * (lines > 2 ? lines - 2 : 1));
        return;
    }
    struct arrangement *arrangement = &viewer->arrangement;
    const int rows = direction * (int)(arrange_rows_end(viewer) - arrangement->first_row);
    arrangement->first_row =
        moved_within(arrangement->first_row, rows, arrangement->rows.list.count);
    focus_move_in_timeline(viewer, rows);
    arrange_go_to_row(viewer, arrangement->selected_row);
}

void focus_toggle(struct viewer *viewer, int unused)
{
    (void)unused;
    panes_choose(viewer, (int)viewer->panes.current);
    arrange_refresh(viewer);
    viewer->panes.focused = !viewer->panes.focused && viewer->screen.pane.height > 0;
}

/* Where the spans that the figures count begin: a host runs ahead of its step's window. */
static int64_t scope_start(const struct viewer *viewer, size_t rank_index)
{
    const struct job *job = state_job(viewer);
    const struct scope *scope = &viewer->arrangement.scope;
    const struct rank *rank = job->ranks.at[rank_index];
    const struct rank_step *step = rank_find_step(rank, scope->first_step);
    return quantity_max(scope->range.start_ns,
                        step != NULL ? job_interval(job, rank, step->extent).start_ns : INT64_MIN);
}

static bool go_to_call(struct viewer *viewer, size_t rank_index, struct interval time)
{
    const struct rank *rank = state_job(viewer)->ranks.at[rank_index];
    const struct interval stored = job_stored_interval(state_job(viewer), rank, time);
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        if (call->start_ns == stored.start_ns && call->end_ns == stored.end_ns) {
            open_ranks_jump_to_call(viewer, rank_index, call);
            return true;
        }
    }
    return false;
}

static void go_to_target(struct viewer *viewer, const struct row_target *target)
{
    const bool ranked = target->rank_index != UNKNOWN;
    const size_t rank_index = ranked ? (size_t)target->rank_index : 0;
    const bool timed = target->time.start_ns <= target->time.end_ns;
    if (!timed && target->name != NULL) {
        search_for_name(viewer, target->name, ranked ? rank_index : MATCHES_ANY_RANK,
                        scope_start(viewer, rank_index));
        return;
    }
    if (!timed && !ranked) {
        state_remark(viewer, "this row has no place on the timeline");
        return;
    }
    viewer->panes.focused = false;
    if (ranked && timed && go_to_call(viewer, rank_index, target->time)) {
        return;
    }
    navigate_remember(viewer);
    if (ranked) {
        selection_go_to_rank(viewer, rank_index, SELECTION_NO_LANE);
    }
    if (timed) {
        (ranked ? navigate_frame : navigate_fit)(viewer, target->time);
        navigate_follow_steps(viewer);
        navigate_to_time(viewer, middle_of(target->time));
    }
}

void focus_open(struct viewer *viewer, int unused)
{
    (void)unused;
    const struct pane_state *state = pane_in_view(viewer);
    if (!viewer->panes.focused) {
        open_ranks_toggle(viewer);
    } else if (state->page != NULL) {
        focus_settle_pane(viewer);
        const struct page_place place = page_locate(state->page, state->scroll.line);
        if (place.part == PAGE_ROW) {
            go_to_target(viewer, &place.table->grid.table->targets.at[place.row]);
        }
    }
}

void focus_order(struct viewer *viewer, int unused)
{
    (void)unused;
    (viewer->panes.focused ? panes_cycle_sort : arrange_cycle_order)(viewer);
}

void focus_copy(struct viewer *viewer, int unused)
{
    (void)unused;
    const struct pane_state *state = pane_in_view(viewer);
    struct buffer text = {0};
    if (!viewer->panes.focused) {
        struct buffer raw = {0};
        describe_selection(&raw, viewer, DESCRIBE_WHOLE);
        text_add_safe(&text, buffer_text(&raw), false);
        buffer_free(&raw);
    } else if (state->page != NULL) {
        focus_settle_pane(viewer);
        page_add_line_text(&text, state->page, state->scroll.line);
    }
    if (text.length == 0 || text.length > MOST_COPIED_BYTES) {
        state_warn(viewer, text.length == 0 ? "nothing to copy" : "too long to copy");
        buffer_free(&text);
        return;
    }
    state_remark(viewer, "copied: %s", text.bytes);
    for (size_t i = 0; i < viewer->remark.text.length; i++) {
        if (viewer->remark.text.bytes[i] == '\t') {
            viewer->remark.text.bytes[i] = ' ';
        }
    }
    free(viewer->requests.copy);
    viewer->requests.copy = buffer_take(&text);
}
