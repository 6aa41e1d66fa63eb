#include "view/mouse.h"

#include "base/quantity.h"
#include "view/focus.h"
#include "view/navigate.h"
#include "view/state.h"
#include "view/tabs.h"

static struct hit hit_at(const struct viewer *viewer, struct input input)
{
    const struct scene scene = state_scene(viewer);
    return timeline_hit(&scene, input.column, input.row);
}

static void turn_wheel(struct viewer *viewer, struct input input)
{
    const int direction = input.kind == INPUT_WHEEL_DOWN ? 1 : -1;
    if (input.row >= viewer->screen.tabs.y && viewer->screen.tabs.height > 0) {
        focus_scroll_pane(viewer, direction * INPUT_WHEEL_LINES);
        return;
    }
    const struct hit hit = hit_at(viewer, input);
    if (hit.part == HIT_CELL || hit.part == HIT_AXIS) {
        navigate_zoom_about(viewer, -direction, middle_of(hit.time));
    } else {
        focus_move_in_timeline(viewer, direction);
    }
}

/* A click on the row that is already selected goes to its place. */
static void click_pane(struct viewer *viewer, int line_in_view)
{
    struct pane_state *state = &viewer->panes.states[viewer->panes.current];
    if (state->page == NULL ||
        (line_in_view == 0 &&
         page_holds_heading(state->page, &state->scroll, viewer->screen.pane.height))) {
        return;
    }
    const size_t line = state->scroll.top + (size_t)line_in_view;
    const bool again = viewer->panes.focused && state->scroll.line == line;
    viewer->panes.focused = true;
    viewer->panes.seek_row = false;
    state->scroll.line = line;
    if (again) {
        focus_open(viewer, 0);
    }
}

static void click_timeline(struct viewer *viewer, struct hit hit)
{
    const struct arrangement *arrangement = &viewer->arrangement;
    viewer->panes.focused = false;
    if (hit.row < arrangement->rows.list.count) {
        selection_take_row(viewer, hit.row);
    }
    if (hit.part == HIT_CELL || hit.part == HIT_AXIS) {
        navigate_to_time(viewer, middle_of(hit.time));
    } else if (hit.part == HIT_NAME &&
               arrangement->rows.list.at[arrangement->selected_row].kind == ROW_RANK) {
        open_ranks_toggle(viewer);
    }
}

static void press(struct viewer *viewer, struct input input)
{
    const struct screen *screen = &viewer->screen;
    viewer->drag = (struct drag){.part = HIT_NOTHING};
    if (rect_holds(screen->tabs, input.column, input.row)) {
        const enum pane pane = tabs_at(viewer, input.column);
        if (pane != PANE_COUNT) {
            panes_choose(viewer, (int)pane);
        }
    } else if (rect_holds(screen->pane, input.column, input.row)) {
        click_pane(viewer, input.row - screen->pane.y);
    } else if (rect_holds(screen->timeline, input.column, input.row)) {
        const struct hit hit = hit_at(viewer, input);
        viewer->drag = (struct drag){hit.part, input.column, false, hit};
    }
}

static void drag_to(struct viewer *viewer, struct input input)
{
    struct drag *drag = &viewer->drag;
    const int column = (int)quantity_max(0, quantity_min(input.column, viewer->screen.columns - 1));
    if (column == drag->column || (drag->part != HIT_CELL && drag->part != HIT_AXIS)) {
        return;
    }
    if (drag->part == HIT_CELL) {
        navigate_drag(viewer, drag->column - column);
    } else {
        const struct input on_axis = {.column = column, .row = viewer->screen.timeline.y};
        viewer->marking = (struct marking){drag->pressed.time, INTERVAL_NOTHING};
        navigate_to_time(viewer, middle_of(hit_at(viewer, on_axis).time));
    }
    drag->column = column;
    drag->moved = true;
}

static void release(struct viewer *viewer)
{
    const struct drag drag = viewer->drag;
    viewer->drag.part = HIT_NOTHING;
    if (drag.part != HIT_NOTHING && !drag.moved) {
        click_timeline(viewer, drag.pressed);
    } else if (drag.part == HIT_AXIS) {
        marking_set(viewer, marking_range(viewer));
    }
}

void mouse_handle(struct viewer *viewer, struct input input)
{
    if (viewer->overlay.kind != OVERLAY_NONE) {
        overlay_mouse(viewer, input);
    } else if (viewer->subject == NULL || viewer->prompt.kind != PROMPT_NONE) {
        return;
    } else if (input.kind == INPUT_WHEEL_UP || input.kind == INPUT_WHEEL_DOWN) {
        turn_wheel(viewer, input);
    } else if (input.kind == INPUT_PRESS) {
        press(viewer, input);
    } else {
        drag_to(viewer, input);
        if (input.kind == INPUT_RELEASE) {
            release(viewer);
        }
    }
}
