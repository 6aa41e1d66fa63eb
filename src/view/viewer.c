/* The viewer's life: it is opened, fed input, brought up to date and closed. */
#include "base/machine.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "view/arrange.h"
#include "view/frame.h"
#include "view/keymap.h"
#include "view/mouse.h"
#include "view/state.h"

enum {
    /* A frame waits this long for work that has just begun, which is usually time enough. It saves
     * a frame that would only flicker. */
    FRAME_PATIENCE_MS = 8,
    PROGRESS_TICK_MS = 100,
    CLOSING_PATIENCE_MS = 250,
    DEFAULT_MEMORY_DIVISOR = 4,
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
    if (!theme_load(&viewer->theme, options->theme, options->depth, options->ascii, error) ||
        !background_open(&viewer->background, error)) {
        free(viewer);
        return NULL;
    }
    viewer->options = *options;
    if (options->memory_bytes == 0) {
        viewer->options.memory_bytes = machine_available_bytes() / DEFAULT_MEMORY_DIVISOR;
    }
    viewer->keymap = keymap_build(options->config != NULL ? &options->config->keys : NULL);
    viewer->requests.mouse = options->config == NULL || !options->config->no_mouse;
    viewer->theme_name = memory_copy_text(options->theme);
    viewer->changed_ms = background_now_ms();
    state_set_job(viewer, NULL);
    return viewer;
}

struct viewer *viewer_open(const struct load_request *request, const struct viewer_options *options,
                           struct error *error)
{
    struct viewer *viewer = create(options, error);
    if (viewer != NULL) {
        loading_discover(viewer, request);
        background_launch(&viewer->background);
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
    loading_adopt(viewer, job);
    background_launch(&viewer->background);
    return viewer;
}

bool viewer_close(struct viewer *viewer)
{
    if (!background_close(&viewer->background, CLOSING_PATIENCE_MS)) {
        return false;
    }
    state_set_job(viewer, NULL);
    loading_free(&viewer->loading);
    search_free(&viewer->search);
    prompt_free(&viewer->prompt);
    VECTOR_FREE(&viewer->keymap);
    buffer_free(&viewer->remark.text);
    free(viewer->requests.copy);
    free(viewer->theme_name);
    free(viewer);
    return true;
}

void viewer_limit_colours(struct viewer *viewer, enum colour_depth depth)
{
    struct error error;
    if (depth >= viewer->options.depth) {
        return;
    }
    viewer->options.depth = depth;
    if (!theme_load(&viewer->theme, viewer->theme_name, depth, viewer->options.ascii, &error)) {
        state_warn(viewer, "%s", error.message);
    }
    note_change(viewer);
}

void viewer_tell(struct viewer *viewer, const char *text)
{
    state_warn(viewer, "%s", text);
    note_change(viewer);
}

void viewer_resize(struct viewer *viewer, int columns, int lines)
{
    viewer->screen.columns = columns > 1 ? columns : 1;
    viewer->screen.lines = lines > 1 ? lines : 1;
    viewer->arrangement.stale = true;
    viewer->drag.part = HIT_NOTHING;
    note_change(viewer);
}

static void press_key(struct viewer *viewer, uint32_t key)
{
    const enum action action = keymap_action(&viewer->keymap, key);
    if (viewer->prompt.kind != PROMPT_NONE) {
        prompt_key(viewer, key);
    } else if (viewer->overlay.kind != OVERLAY_NONE) {
        overlay_act(viewer, action);
    } else if (action == ACTION_OPEN && viewer->subject == NULL) {
        loading_retry(viewer);
    } else if (action != ACTION_COUNT) {
        action_run(viewer, action);
    }
}

void viewer_input(struct viewer *viewer, struct input input)
{
    if (input.kind != INPUT_DRAG && input.kind != INPUT_RELEASE) {
        buffer_cut(&viewer->remark.text, 0);
    }
    viewer->touched = true;
    arrange_refresh(viewer);
    if (input.kind == INPUT_KEY) {
        press_key(viewer, input.key);
    } else {
        mouse_handle(viewer, input);
    }
    note_change(viewer);
}

int viewer_wake_descriptor(const struct viewer *viewer)
{
    return viewer->background.wake[0];
}

/* Milliseconds until the next frame is due, or -1. */
static int64_t time_to_frame(const struct viewer *viewer)
{
    const int64_t newest_ms = background_newest_ms(&viewer->background);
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
    return !viewer->requests.quit && time_to_frame(viewer) == 0;
}

/* Queues the work that the state calls for. It comes after a whole burst of input, so none is
 * started for the states in between. */
static void catch_up(struct viewer *viewer)
{
    if (viewer->subject != NULL) {
        arrange_follow_scope(viewer);
    }
    arrange_refresh(viewer);
    if (viewer->subject != NULL) {
        open_ranks_update(viewer);
        arrange_refresh(viewer);
        explanation_update(viewer);
        panes_update(viewer);
    }
    background_launch(&viewer->background);
}

void viewer_update(struct viewer *viewer)
{
    arrange_refresh(viewer);
    if (background_collect(&viewer->background, viewer)) {
        note_change(viewer);
    }
    catch_up(viewer);
}

void viewer_draw(struct viewer *viewer, struct canvas *canvas)
{
    catch_up(viewer);
    frame_paint(viewer, canvas);
    viewer->changed_ms = -1;
    viewer->drawn_ms = background_now_ms();
}

struct viewer_requests viewer_take_requests(struct viewer *viewer)
{
    const struct viewer_requests requests = viewer->requests;
    viewer->requests.repaint = false;
    viewer->requests.copy = NULL;
    return requests;
}

const struct error *viewer_failure(const struct viewer *viewer)
{
    return viewer->loading.failed ? &viewer->loading.failure : NULL;
}

const struct problems *viewer_problems(const struct viewer *viewer)
{
    return viewer->measured != NULL ? &viewer->measured->job->problems : NULL;
}

void viewer_settle(struct viewer *viewer)
{
    for (viewer_update(viewer); !background_idle(&viewer->background); viewer_update(viewer)) {
        background_wait(&viewer->background, -1);
    }
}
