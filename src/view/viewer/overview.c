#include "view/viewer/overview.h"

#include "view/timeline/step_times.h"

/* In lines of the timeline's room, of which the rows must keep most. */
enum {
    FEWEST_LINES_FOR_STRIP = 12,
    FEWEST_LINES_FOR_TALL_STRIP = 26,
    FEWEST_LINES_FOR_MAP = 8,
    MAP_PERCENT = 40,
};

void overview_outdate(struct overview *overview)
{
    measure_free(&overview->measured);
    overview->map_room = (struct rect){0};
}

void overview_forget(struct overview *overview)
{
    overview_outdate(overview);
    rank_map_free(&overview->map);
    rows_free(&overview->measured_rows);
}

/* The map is for ranks that the rows cannot all show, unless it is asked for. */
static bool wants_map(const struct overview *overview, struct rect room)
{
    const struct arrangement *arrangement = &overview->navigator->arrangement;
    const struct job *job = arrangement->shown->job;
    const bool has_peers = job->pp_size == UNKNOWN || job->ranks.count > (size_t)job->pp_size;
    return room.height >= FEWEST_LINES_FOR_MAP && job->busy_from != BUSY_NONE &&
           (overview->focused || (job->ranks.count > ROWS_MOST_UNFOLDED_RANKS && has_peers &&
                                  !arrangement->rows.any_open && arrangement->kept_ranks == 0));
}

/* The measured rows take up to half of the room, or none if they do not all fit there. They have no
 * lanes and no filter, so they cannot be compared with rows that have. */
static int measured_lines(struct overview *overview, int room_lines)
{
    const struct arrangement *arrangement = &overview->navigator->arrangement;
    const struct job *job = arrangement->shown->measured->job;
    const int lines = (room_lines - 1) / 2 - TIMELINE_AXIS_LINES;
    if (job == arrangement->shown->job || arrangement->rows.any_open ||
        arrangement->kept_ranks > 0 || (int64_t)arrangement->rows.list.count > lines) {
        return 0;
    }
    if (overview->measured.ranks.count == 0) {
        overview->measured = measure_job(job, &arrangement->scope);
    }
    rows_build(&overview->measured_rows, &(struct rows_request){.job = job,
                                                                .measure = &overview->measured,
                                                                .order = arrangement->order,
                                                                .folded = arrangement->folded,
                                                                .lines = lines});
    return overview->measured_rows.lines <= lines
               ? TIMELINE_AXIS_LINES + overview->measured_rows.lines
               : 0;
}

struct rect overview_share(struct overview *overview, struct rect room)
{
    const struct shown_job *shown = overview->navigator->shown;
    overview->strip = overview->measured_area = overview->map_area =
        (struct rect){room.x, room.y, room.width, 0};
    if (shown == NULL) {
        return room;
    }
    if (shown->steps.steps.count >= STEP_TIMES_FEWEST_STEPS) {
        overview->strip.height =
            (room.height >= FEWEST_LINES_FOR_STRIP) + (room.height >= FEWEST_LINES_FOR_TALL_STRIP);
    }
    if (wants_map(overview, room)) {
        const struct rect most = {0, 0, room.width, room.height * MAP_PERCENT / 100};
        if (most.width != overview->map_room.width || most.height != overview->map_room.height) {
            rank_map_build(&overview->map, shown->job, &overview->navigator->arrangement.measure,
                           overview->by_host, most.width, most.height);
            overview->map_room = most;
        }
        overview->map_area.height = overview->map.height;
    }
    overview->focused = overview->focused && overview->map_area.height > 0;
    room.y += overview->strip.height;
    room.height -= overview->strip.height + overview->map_area.height;
    overview->measured_area.y = room.y;
    overview->measured_area.height = measured_lines(overview, room.height);
    room.y += overview->measured_area.height;
    room.height -= overview->measured_area.height;
    return room;
}

int overview_place(struct overview *overview, int top)
{
    overview->map_area.y = top;
    return top + overview->map_area.height;
}

/* The selection goes to the busiest rank, which is what the map is there to find. */
static redo_set take_focus(struct overview *overview)
{
    struct navigator *navigator = overview->navigator;
    struct rect room = navigator->arrangement.room;
    room.height +=
        overview->strip.height + overview->measured_area.height + overview->map_area.height;
    overview->focused = true;
    overview_share(overview, room);
    if (!overview->focused) {
        context_warn(navigator->context,
                     "no map: there is no room for it, or no busy time to show");
        return REDO_NOTHING;
    }
    navigator_remember(navigator);
    navigator_to_rank(navigator, overview->map.slowest, ROW_NO_LANE);
    return REDO_FOCUS;
}

redo_set overview_act(struct overview *overview, enum action action)
{
    struct navigator *navigator = overview->navigator;
    const bool across = action == ACTION_PAN_LEFT || action == ACTION_PAN_RIGHT;
    const bool down = action == ACTION_DOWN || action == ACTION_UP;
    if (!overview->focused) {
        return action == ACTION_MAP ? take_focus(overview) : REDO_IGNORED;
    }
    if (across || down) {
        const int amount = action_at(action)->amount;
        navigator_to_rank(navigator,
                          rank_map_neighbour(&overview->map,
                                             navigator->position.selection.rank_index,
                                             across * amount, down * amount),
                          ROW_NO_LANE);
    } else if (action == ACTION_ORDER) {
        overview->by_host = !overview->by_host;
        overview->map_room = (struct rect){0};
    } else {
        /* Any other key leaves the map, and acts on the rank that was chosen there. */
        overview->focused = false;
        return action == ACTION_MAP ? REDO_NOTHING : REDO_IGNORED;
    }
    return REDO_NOTHING;
}

void overview_click(struct overview *overview, int x, int y)
{
    struct navigator *navigator = overview->navigator;
    const struct rect map = overview->map_area;
    const size_t step = rect_holds(overview->strip, x, y)
                            ? step_times_at(&navigator->shown->steps, overview->strip, x)
                            : SIZE_MAX;
    const size_t rank_index =
        rect_holds(map, x, y) ? rank_map_at(&overview->map, x - map.x, y - map.y) : SIZE_MAX;
    overview->focused = false;
    if (step != SIZE_MAX) {
        navigator_to_step(navigator, step);
    } else if (rank_index != SIZE_MAX) {
        navigator_remember(navigator);
        navigator_to_rank(navigator, rank_index, ROW_NO_LANE);
    }
}

/* On the same scale as the prediction, with the step in view beginning in the same column. */
static void paint_measured(const struct overview *overview, struct canvas *canvas)
{
    const struct navigator *navigator = overview->navigator;
    const struct shown_job *measured = navigator->shown->measured;
    const int64_t step = navigator->position.steps.first;
    struct scene scene = {.rows = &overview->measured_rows,
                          .theme = &navigator->context->theme,
                          .area = overview->measured_area,
                          .viewport = navigator->position.viewport,
                          .steps = &measured->steps,
                          .heading = "measured",
                          .figures_lag = navigator->arrangement.measure_lags,
                          .highlights = HIGHLIGHTS_NONE};
    viewport_shift(&scene.viewport,
                   quantity_add(shown_step_window(measured, step).start_ns,
                                -shown_step_window(navigator->shown, step).start_ns));
    timeline_paint(measured->timeline, &scene, canvas);
}

void overview_paint(const struct overview *overview, struct canvas *canvas)
{
    const struct navigator *navigator = overview->navigator;
    const struct theme *theme = &navigator->context->theme;
    if (overview->strip.height > 0) {
        step_times_paint(&navigator->shown->steps, viewport_time(&navigator->position.viewport),
                         theme, canvas, overview->strip);
    }
    paint_measured(overview, canvas);
    rank_map_paint(&overview->map, navigator->position.selection.rank_index, theme, canvas,
                   overview->map_area);
}
