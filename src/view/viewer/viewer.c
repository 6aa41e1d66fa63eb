#include "view/viewer/viewer.h"

#include "base/memory.h"
#include "view/viewer/bars.h"

enum {
    /* A frame waits this long for work that has just begun, which is usually time enough. It saves
     * a frame that would only flicker. */
    FRAME_PATIENCE_MS = 8,
    PROGRESS_TICK_MS = 100,
    CLOSING_PATIENCE_MS = 250,
};

struct viewer {
    struct viewer_state state;
    int64_t changed_ms; /* since when a frame has been due, or -1 */
    int64_t drawn_ms;
};

static void note_change(struct viewer *viewer)
{
    if (viewer->changed_ms < 0) {
        viewer->changed_ms = background_now_ms();
    }
}

static struct viewer *create(const struct viewer_options *options, struct error *error)
{
    struct viewer *viewer = memory_alloc(1, sizeof *viewer);
    if (!context_open(&viewer->state.context, options, error)) {
        free(viewer);
        return NULL;
    }
    state_join(&viewer->state);
    viewer->changed_ms = background_now_ms();
    return viewer;
}

struct viewer *viewer_open(const struct load_request *request, const struct viewer_options *options,
                           struct error *error)
{
    struct viewer *viewer = create(options, error);
    if (viewer != NULL) {
        loading_discover(&viewer->state.loading, request);
        background_launch(&viewer->state.context.background);
    }
    return viewer;
}

struct viewer *viewer_show(struct job *job, const struct viewer_options *options,
                           struct error *error)
{
    struct viewer *viewer = create(options, error);
    if (viewer == NULL) {
        job_free(job);
        return NULL;
    }
    loading_adopt(&viewer->state.loading, job);
    background_launch(&viewer->state.context.background);
    return viewer;
}

bool viewer_close(struct viewer *viewer)
{
    if (!background_close(&viewer->state.context.background, CLOSING_PATIENCE_MS)) {
        return false;
    }
    state_free(&viewer->state);
    free(viewer);
    return true;
}

void viewer_limit_colours(struct viewer *viewer, enum colour_depth depth)
{
    struct context *context = &viewer->state.context;
    if (depth < context->options.depth) {
        context->options.depth = depth;
        context_load_theme(context);
        note_change(viewer);
    }
}

void viewer_tell(struct viewer *viewer, const char *text)
{
    context_warn(&viewer->state.context, "%s", text);
    note_change(viewer);
}

void viewer_resize(struct viewer *viewer, int columns, int lines)
{
    state_resize(&viewer->state, (int)quantity_max(columns, 1), (int)quantity_max(lines, 1));
    note_change(viewer);
}

void viewer_input(struct viewer *viewer, struct input input)
{
    state_input(&viewer->state, input);
    note_change(viewer);
}

int viewer_wake_descriptor(const struct viewer *viewer)
{
    return viewer->state.context.background.wake[0];
}

/* Milliseconds until the next frame is due, or -1. */
static int64_t time_to_frame(const struct viewer *viewer)
{
    const struct loading *loading = &viewer->state.loading;
    const int64_t newest_ms =
        background_newest_ms(&viewer->state.context.background, loading->polling ? loading : NULL);
    int64_t due_ms = viewer->changed_ms;
    if (newest_ms >= 0) {
        due_ms = due_ms >= 0 ? quantity_min(due_ms, newest_ms) + FRAME_PATIENCE_MS
                             : viewer->drawn_ms + PROGRESS_TICK_MS;
    }
    return due_ms >= 0 ? quantity_max(due_ms - background_now_ms(), 0) : -1;
}

int viewer_timeout_ms(const struct viewer *viewer)
{
    const int64_t frame_ms = time_to_frame(viewer);
    const int64_t poll_ms = state_time_to_poll(&viewer->state);
    return (int)(frame_ms < 0 || poll_ms < 0 ? quantity_max(frame_ms, poll_ms)
                                             : quantity_min(frame_ms, poll_ms));
}

bool viewer_needs_drawing(const struct viewer *viewer)
{
    return !viewer->state.context.requests.quit && time_to_frame(viewer) == 0;
}

void viewer_update(struct viewer *viewer)
{
    for (redo_set redo; background_collect(&viewer->state.context.background, &redo);) {
        if (redo != REDO_IGNORED) {
            state_redo(&viewer->state, redo);
            note_change(viewer);
        }
    }
    state_catch_up(&viewer->state);
}

static void paint_timeline(const struct viewer_state *state, struct canvas *canvas)
{
    const struct navigator *navigator = &state->navigator;
    const struct rect legend = navigator->arrangement.legend;
    struct scene scene = navigator_scene(navigator);
    scene.highlights.focused = !state->panes.focused;
    scene.highlights.search = state->search.lit ? state->search.regex : NULL;
    scene.highlights.search_serial = state->search.serial;
    scene.highlights.critical = state->critical_path.times;
    if (!state->touched) {
        scene.highlights.picked = INTERVAL_NOTHING;
        scene.highlights.cursor_ns = TIMELINE_NO_CURSOR;
    }
    timeline_paint(navigator->shown->timeline, &scene, canvas);
    if (legend.height > 0) {
        const int x = timeline_plot(scene.rows, scene.area).x;
        /* The room that is kept for lanes out of view goes below the legend. */
        const int y =
            (int)quantity_min(legend.y, scene.area.y + TIMELINE_AXIS_LINES + scene.rows->lines + 1);
        timeline_legend(navigator->shown->timeline, scene.theme, canvas, x, y, legend.width - x);
    }
}

void viewer_draw(struct viewer *viewer, struct canvas *canvas)
{
    const struct viewer_state *state = &viewer->state;
    const struct screen *screen = &state->screen;
    state_catch_up(&viewer->state);
    canvas_reset(canvas, screen->columns, screen->lines, state->context.options.ascii);
    canvas_fill(canvas, (struct rect){0, 0, screen->columns, screen->lines}, ' ',
                context_style(&state->context, THEME_TEXT));
    if (state->navigator.shown != NULL) {
        paint_timeline(state, canvas);
        overview_paint(&state->overview, canvas);
        panes_paint(&state->panes, canvas);
    } else {
        loading_paint(&state->loading, canvas, screen->body);
    }
    overlay_paint(&state->overlay, canvas);
    bars_paint(state, canvas);
    viewer->changed_ms = -1;
    viewer->drawn_ms = background_now_ms();
}

struct viewer_requests viewer_take_requests(struct viewer *viewer)
{
    const struct viewer_requests requests = viewer->state.context.requests;
    viewer->state.context.requests.repaint = false;
    viewer->state.context.requests.copy = NULL;
    return requests;
}

const struct error *viewer_failure(const struct viewer *viewer)
{
    return viewer->state.loading.failed ? &viewer->state.loading.failure : NULL;
}

const struct problems *viewer_problems(const struct viewer *viewer)
{
    return viewer->state.loading.job != NULL ? &viewer->state.loading.job->job->problems : NULL;
}

void viewer_settle(struct viewer *viewer)
{
    for (viewer_update(viewer); viewer->state.context.background.list.count > 0;
         viewer_update(viewer)) {
        background_wait(&viewer->state.context.background, -1);
    }
}

struct viewer_state *viewer_state(struct viewer *viewer)
{
    return &viewer->state;
}
