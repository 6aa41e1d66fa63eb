#include "view/viewer/mouse.h"

#include "view/navigate/moves.h"

static struct hit hit_at(const struct navigator *navigator, int column, int row)
{
    const struct scene scene = navigator_scene(navigator);
    return timeline_hit(&scene, column, row);
}

static bool has_time(struct hit hit)
{
    return hit.part == HIT_CELL || hit.part == HIT_AXIS;
}

static void turn_wheel(struct mouse *mouse, struct input input)
{
    const int direction = input.kind == INPUT_WHEEL_DOWN ? 1 : -1;
    const struct hit hit = hit_at(mouse->navigator, input.column, input.row);
    if (has_time(hit)) {
        moves_zoom(mouse->navigator, -direction, middle_of(hit.time));
    } else if (!panes_scroll(mouse->panes, input.column, input.row,
                             direction * INPUT_WHEEL_LINES)) {
        moves_act(mouse->navigator, direction > 0 ? ACTION_DOWN : ACTION_UP);
    }
}

static enum action click_timeline(struct mouse *mouse, struct hit hit)
{
    struct navigator *navigator = mouse->navigator;
    panes_redo(mouse->panes, REDO_FOCUS);
    if (hit.row < navigator->arrangement.rows.list.count) {
        navigator_take_row(navigator, hit.row);
    }
    if (has_time(hit)) {
        navigator_to_time(navigator, middle_of(hit.time));
    }
    return hit.part == HIT_NAME && arrangement_selected(&navigator->arrangement)->kind == ROW_RANK
               ? ACTION_OPEN
               : ACTION_COUNT;
}

/* A click on the line of a pane that is already selected goes to its place. */
static enum action press(struct mouse *mouse, struct input input)
{
    mouse->pressed = hit_at(mouse->navigator, input.column, input.row);
    mouse->column = input.column;
    mouse->moved = false;
    overview_click(mouse->overview, input.column, input.row);
    return panes_click(mouse->panes, input.column, input.row) ? ACTION_OPEN : ACTION_COUNT;
}

static void drag_to(struct mouse *mouse, struct input input)
{
    struct navigator *navigator = mouse->navigator;
    const struct rect area = navigator->arrangement.area;
    const int column = (int)quantity_max(0, quantity_min(input.column, area.width - 1));
    if (column == mouse->column || !has_time(mouse->pressed)) {
        return;
    }
    if (mouse->pressed.part == HIT_CELL) {
        moves_drag(navigator, mouse->column - column);
    } else {
        navigator_begin_mark(navigator, mouse->pressed.time);
        navigator_to_time(navigator, middle_of(hit_at(navigator, column, area.y).time));
    }
    mouse->column = column;
    mouse->moved = true;
}

static enum action release(struct mouse *mouse)
{
    const struct hit pressed = mouse->pressed;
    mouse_forget(mouse);
    if (pressed.part != HIT_NOTHING && !mouse->moved) {
        return click_timeline(mouse, pressed);
    }
    if (pressed.part == HIT_AXIS) {
        navigator_mark(mouse->navigator, navigator_marked(mouse->navigator));
    }
    return ACTION_COUNT;
}

enum action mouse_handle(struct mouse *mouse, struct input input)
{
    if (input.kind == INPUT_PRESS) {
        return press(mouse, input);
    }
    (input.kind == INPUT_WHEEL_UP || input.kind == INPUT_WHEEL_DOWN ? turn_wheel : drag_to)(mouse,
                                                                                            input);
    return input.kind == INPUT_RELEASE ? release(mouse) : ACTION_COUNT;
}

void mouse_forget(struct mouse *mouse)
{
    mouse->pressed.part = HIT_NOTHING;
}
