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
    struct parts parts;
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
    if (!context_open(&viewer->parts.context, options, error)) {
        free(viewer);
        return NULL;
    }
    parts_join(&viewer->parts);
    viewer->changed_ms = background_now_ms();
    return viewer;
}

struct viewer *viewer_open(const struct load_request *request, const struct viewer_options *options,
                           struct error *error)
{
    struct viewer *viewer = create(options, error);
    if (viewer != NULL) {
        loading_discover(&viewer->parts.loading, request);
        background_launch(&viewer->parts.context.background);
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
    loading_adopt(&viewer->parts.loading, job);
    background_launch(&viewer->parts.context.background);
    return viewer;
}

bool viewer_close(struct viewer *viewer)
{
    if (!background_close(&viewer->parts.context.background, CLOSING_PATIENCE_MS)) {
        return false;
    }
    parts_free(&viewer->parts);
    free(viewer);
    return true;
}

void viewer_limit_colours(struct viewer *viewer, enum colour_depth depth)
{
    struct context *context = &viewer->parts.context;
    if (depth < context->options.depth) {
        context->options.depth = depth;
        context_load_theme(context);
        note_change(viewer);
    }
}

void viewer_tell(struct viewer *viewer, const char *text)
{
    context_warn(&viewer->parts.context, "%s", text);
    note_change(viewer);
}

void viewer_resize(struct viewer *viewer, int columns, int lines)
{
    parts_resize(&viewer->parts, (int)quantity_max(columns, 1), (int)quantity_max(lines, 1));
    note_change(viewer);
}

void viewer_input(struct viewer *viewer, struct input input)
{
    parts_input(&viewer->parts, input);
    note_change(viewer);
}

int viewer_wake_descriptor(const struct viewer *viewer)
{
    return viewer->parts.context.background.wake[0];
}

/* Milliseconds until the next frame is due, or -1. */
static int64_t time_to_frame(const struct viewer *viewer)
{
    const int64_t newest_ms = background_newest_ms(&viewer->parts.context.background);
    int64_t due_ms = viewer->changed_ms;
    if (newest_ms >= 0) {
        due_ms = due_ms >= 0 ? quantity_min(due_ms, newest_ms) + FRAME_PATIENCE_MS
                             : viewer->drawn_ms + PROGRESS_TICK_MS;
    }
    return due_ms >= 0 ? quantity_max(due_ms - background_now_ms(), 0) : -1;
}

int viewer_timeout_ms(const struct viewer *viewer)
{
    return (int)time_to_frame(viewer);
}

bool viewer_needs_drawing(const struct viewer *viewer)
{
    return !viewer->parts.context.requests.quit && time_to_frame(viewer) == 0;
}

void viewer_update(struct viewer *viewer)
{
    for (redo_set redo; background_collect(&viewer->parts.context.background, &redo);
         note_change(viewer)) {
        parts_redo(&viewer->parts, redo);
    }
    parts_catch_up(&viewer->parts);
}

static void paint_timeline(const struct parts *parts, struct canvas *canvas)
{
    const struct navigator *navigator = &parts->navigator;
    const struct rect legend = navigator->arrangement.legend;
    struct scene scene = navigator_scene(navigator);
    scene.highlights.focused = !parts->panes.focused;
    scene.highlights.search = parts->search.lit ? parts->search.regex : NULL;
    scene.highlights.search_serial = parts->search.serial;
    scene.highlights.critical = parts->critical_path.times;
    if (!parts->touched) {
        scene.highlights.picked = INTERVAL_NOTHING;
        scene.highlights.cursor_ns = TIMELINE_NO_CURSOR;
    }
    timeline_paint(navigator->shown->timeline, &scene, canvas);
    if (legend.height > 0) {
        const int x = timeline_plot(scene.rows, scene.area).x;
        timeline_legend(navigator->shown->timeline, scene.theme, canvas, x, legend.y,
                        legend.width - x);
    }
}

void viewer_draw(struct viewer *viewer, struct canvas *canvas)
{
    const struct parts *parts = &viewer->parts;
    const struct screen *screen = &parts->screen;
    parts_catch_up(&viewer->parts);
    canvas_reset(canvas, screen->columns, screen->lines, parts->context.options.ascii);
    canvas_fill(canvas, (struct rect){0, 0, screen->columns, screen->lines}, ' ',
                context_style(&parts->context, THEME_TEXT));
    if (parts->navigator.shown != NULL) {
        paint_timeline(parts, canvas);
        panes_paint(&parts->panes, canvas);
    } else {
        loading_paint(&parts->loading, canvas, screen->body);
    }
    overlay_paint(&parts->overlay, canvas);
    bars_paint(parts, canvas);
    viewer->changed_ms = -1;
    viewer->drawn_ms = background_now_ms();
}

struct viewer_requests viewer_take_requests(struct viewer *viewer)
{
    const struct viewer_requests requests = viewer->parts.context.requests;
    viewer->parts.context.requests.repaint = false;
    viewer->parts.context.requests.copy = NULL;
    return requests;
}

const struct error *viewer_failure(const struct viewer *viewer)
{
    return viewer->parts.loading.failed ? &viewer->parts.loading.failure : NULL;
}

const struct problems *viewer_problems(const struct viewer *viewer)
{
    return viewer->parts.loading.job != NULL ? &viewer->parts.loading.job->job->problems : NULL;
}

void viewer_settle(struct viewer *viewer)
{
    for (viewer_update(viewer); viewer->parts.context.background.list.count > 0;
         viewer_update(viewer)) {
        background_wait(&viewer->parts.context.background, -1);
    }
}

struct parts *viewer_parts(struct viewer *viewer)
{
    return &viewer->parts;
}
