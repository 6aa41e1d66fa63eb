#include "view/loading.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "view/keymap.h"
#include "view/state.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Of the memory budget, details get this many eighths; their lanes need the rest. */
enum { DETAIL_EIGHTHS = 5, BAR_COLUMNS = 50 };

struct discovering {
    const struct load_request *request;
    struct discovery *discovery;
};

struct reading {
    const struct discovery *discovery; /* NULL if the job came finished */
    struct portion portion;
    struct number_range asked; /* steps, or the numbers of step folders */
    struct scope scope;
    struct job *job;
    struct subject *subject;
};

static size_t run_count(const struct loading *loading)
{
    return loading->discovery != NULL ? loading->discovery->runs.count : 0;
}

/* Ends the viewer, unless there is something else to look at or to choose. */
static void report_failure(struct viewer *viewer, const struct error *failure)
{
    if (viewer->subject == NULL && run_count(&viewer->loading) <= 1) {
        viewer->loading.failure = *failure;
        viewer->loading.failed = true;
        viewer->requests.quit = true;
        return;
    }
    if (viewer->subject == NULL) {
        overlay_open(viewer, OVERLAY_RUNS);
    }
    state_warn(viewer, "%s", failure->message);
}

static bool read_job(void *work, const struct job *none, struct progress *progress,
                     struct error *error)
{
    (void)none;
    struct reading *reading = work;
    if (reading->discovery != NULL) {
        const struct portion portion = reading->portion;
        struct number_range folders = NUMBER_RANGE_ALL;
        if (portion.folder != LOADING_ALL_FOLDERS) {
            folders.first =
                reading->discovery->runs.at[portion.run].step_folders.at[portion.folder];
            folders.last = folders.first;
        }
        reading->job = load_run(reading->discovery, portion.run, folders, progress, error);
        if (reading->job != NULL) {
            const struct number_range steps = load_steps_meant(
                &reading->discovery->runs.at[portion.run], reading->job, reading->asked);
            reading->scope.first_step = steps.first;
            reading->scope.last_step = steps.last;
        }
    }
    if (reading->job == NULL || !measure_check_scope(reading->job, &reading->scope, error)) {
        return false;
    }
    reading->subject = subject_new(reading->job, &reading->scope);
    reading->job = NULL;
    return true;
}

static void finish_reading(struct viewer *viewer, void *work, const struct error *failure)
{
    struct reading *reading = work;
    if (failure != NULL) {
        report_failure(viewer, failure);
        return;
    }
    const bool same_run =
        viewer->subject != NULL && viewer->loading.shown.run == reading->portion.run;
    const enum pane pane = viewer->panes.current;
    viewer->loading.shown = reading->portion;
    viewer->options.question.scope = reading->scope;
    state_set_job(viewer, subject_keep(reading->subject));
    if (same_run) {
        viewer->panes.current = pane;
    }
}

static void release_reading(void *work, const struct job *none)
{
    (void)none;
    struct reading *reading = work;
    job_free(reading->job);
    subject_drop(reading->subject);
}

/* The job that is shown stays while another is read, unless two like it would be over the budget.
 */
static void make_room_for_job(struct viewer *viewer)
{
    uint64_t bytes = 0;
    for (size_t i = 0; viewer->measured != NULL && i < viewer->measured->job->ranks.count; i++) {
        bytes += subject_estimate_bytes(viewer->measured, i);
    }
    if (bytes > viewer->options.memory_bytes / 2) {
        state_set_job(viewer, NULL);
    }
}

static void start_reading(struct viewer *viewer, struct portion portion, struct job *job)
{
    static const struct chore_kind kind = {read_job, finish_reading, release_reading};
    struct reading *reading = memory_alloc(1, sizeof *reading);
    *reading =
        (struct reading){viewer->loading.discovery,      portion, viewer->loading.request.steps,
                         viewer->options.question.scope, job,     NULL};
    viewer->loading.wanted = portion;
    make_room_for_job(viewer);
    background_start(&viewer->background, SLOT_LOAD, &kind, NULL, reading);
}

void loading_adopt(struct viewer *viewer, struct job *job)
{
    start_reading(viewer, (struct portion){0, LOADING_ALL_FOLDERS}, job);
}

void loading_choose_run(struct viewer *viewer, size_t run)
{
    const size_t folders = viewer->loading.discovery->runs.at[run].step_folders.count;
    const struct scope *scope = &viewer->options.question.scope;
    const struct number_range asked = viewer->loading.request.steps;
    const bool narrowed =
        asked.first != INT64_MIN || asked.last != INT64_MAX || scope_has_range(scope);
    const size_t folder = folders > 1 && !narrowed ? folders - 1 : LOADING_ALL_FOLDERS;
    start_reading(viewer, (struct portion){run, folder}, NULL);
}

static bool discover(void *work, const struct job *none, struct progress *progress,
                     struct error *error)
{
    (void)none;
    struct discovering *discovering = work;
    discovering->discovery = load_discover(discovering->request, progress, error);
    return discovering->discovery != NULL;
}

static void finish_discovering(struct viewer *viewer, void *work, const struct error *failure)
{
    struct discovering *discovering = work;
    viewer->loading.discovery = discovering->discovery;
    discovering->discovery = NULL;
    if (failure != NULL) {
        report_failure(viewer, failure);
    } else if (run_count(&viewer->loading) > 1) {
        overlay_open(viewer, OVERLAY_RUNS);
    } else {
        loading_choose_run(viewer, 0);
    }
}

static void release_discovering(void *work, const struct job *none)
{
    (void)none;
    struct discovering *discovering = work;
    if (discovering->discovery != NULL) {
        discovery_free(discovering->discovery);
    }
}

static void start_discovering(struct viewer *viewer)
{
    static const struct chore_kind kind = {discover, finish_discovering, release_discovering};
    struct discovering *discovering = memory_alloc(1, sizeof *discovering);
    discovering->request = &viewer->loading.request;
    background_start(&viewer->background, SLOT_LOAD, &kind, NULL, discovering);
}

void loading_discover(struct viewer *viewer, const struct load_request *request)
{
    struct load_request *own = &viewer->loading.request;
    *own = *request;
    own->keep_details = true;
    own->read_once = false;
    own->memory_bytes = viewer->options.memory_bytes / 8 * DETAIL_EIGHTHS + 1;
    start_discovering(viewer);
}

const struct run *loading_folders(const struct loading *loading)
{
    return loading->discovery != NULL && loading->shown.folder != LOADING_ALL_FOLDERS
               ? &loading->discovery->runs.at[loading->shown.run]
               : NULL;
}

bool loading_next_folder(struct viewer *viewer, int direction)
{
    const struct loading *loading = &viewer->loading;
    const struct run *run = loading_folders(loading);
    const bool under_way = background_busy(&viewer->background, SLOT_LOAD) &&
                           loading->wanted.run == loading->shown.run;
    struct portion portion = under_way ? loading->wanted : loading->shown;
    portion.folder += (size_t)direction;
    if (run == NULL || portion.folder >= run->step_folders.count) {
        return false;
    }
    start_reading(viewer, portion, NULL);
    return true;
}

bool loading_numbered_folder(struct viewer *viewer, int64_t number)
{
    const struct run *run = loading_folders(&viewer->loading);
    for (size_t i = 0; run != NULL && i < run->step_folders.count; i++) {
        if (run->step_folders.at[i] == number) {
            start_reading(viewer, (struct portion){viewer->loading.shown.run, i}, NULL);
            return true;
        }
    }
    return false;
}

bool loading_cancel(struct viewer *viewer)
{
    /* A job that came finished could not be had again. */
    if (!background_busy(&viewer->background, SLOT_LOAD) ||
        viewer->loading.request.path_count == 0) {
        return false;
    }
    background_cancel(&viewer->background, SLOT_LOAD);
    if (viewer->subject != NULL) {
        state_remark(viewer, "loading cancelled");
    } else if (run_count(&viewer->loading) > 1) {
        overlay_open(viewer, OVERLAY_RUNS);
    }
    return true;
}

static bool reads_standard_input(const struct loading *loading)
{
    for (size_t i = 0; i < loading->request.path_count; i++) {
        if (strcmp(loading->request.paths[i], "-") == 0) {
            return true;
        }
    }
    return false;
}

/* What has been taken from standard input is gone. */
static bool can_retry(const struct loading *loading)
{
    return loading->request.path_count > 0 && !reads_standard_input(loading);
}

void loading_retry(struct viewer *viewer)
{
    if (background_busy(&viewer->background, SLOT_LOAD) || !can_retry(&viewer->loading)) {
        return;
    }
    if (viewer->loading.discovery == NULL) {
        start_discovering(viewer);
    } else if (run_count(&viewer->loading) > 1) {
        overlay_open(viewer, OVERLAY_RUNS);
    } else {
        start_reading(viewer, viewer->loading.wanted, NULL);
    }
}

double loading_describe(struct buffer *out, const struct viewer *viewer)
{
    const struct progress *progress = background_progress(&viewer->background, SLOT_LOAD);
    const uint64_t bytes_done = progress->bytes_done;
    const uint64_t bytes_total = progress->bytes_total;
    const uint64_t files_done = progress->files_done;
    const uint64_t files_total = progress->files_total;
    const bool discovered = viewer->loading.discovery != NULL;
    if (discovered && files_total > 0 && files_done >= files_total) {
        buffer_add_text(out, "loading: matching the ranks");
        return 1;
    }
    if (discovered || viewer->loading.request.path_count == 0) {
        buffer_add_text(out, "loading");
    } else {
        buffer_add_text(out, reads_standard_input(&viewer->loading) ? "reading standard input"
                                                                    : "looking for traces");
    }
    const bool sized = discovered && bytes_total > 0;
    const double share = sized ? fmin((double)bytes_done / (double)bytes_total, 1) : -1;
    if (sized) {
        buffer_format(out, ": %.0f%% of %s", floor(share * 100), quantity_size(bytes_total).text);
    } else if (bytes_done > 0) {
        buffer_format(out, ": %s read", quantity_size(bytes_done).text);
    }
    if (files_total > 1) {
        buffer_format(out, ", %s of %s files", quantity_count((int64_t)files_done).text,
                      quantity_count((int64_t)files_total).text);
    }
    return share;
}

void loading_paint(const struct viewer *viewer, struct canvas *canvas)
{
    const struct rect body = viewer->screen.body;
    const int width = body.width < BAR_COLUMNS ? body.width : BAR_COLUMNS;
    const struct rect bar = {(body.width - width) / 2, body.y + body.height / 2, width, 1};
    struct buffer text = {0};
    double share = -1;
    if (background_busy(&viewer->background, SLOT_LOAD)) {
        share = loading_describe(&text, viewer);
    } else if (viewer->overlay.kind == OVERLAY_NONE && !viewer->loading.failed) {
        buffer_add_text(&text, "loading cancelled");
        if (can_retry(&viewer->loading)) {
            buffer_format(&text, "; %s starts again",
                          keymap_hint(&viewer->keymap, ACTION_OPEN).text);
        }
    }
    canvas_text(canvas, bar.x, body.height > 1 ? bar.y - 1 : bar.y, body.width - bar.x,
                state_style(viewer, THEME_STRONG), buffer_text(&text));
    if (share >= 0 && body.height > 1) {
        canvas_fill(canvas, bar, viewer->theme.glyphs[GLYPH_DOT], state_style(viewer, THEME_DIM));
        canvas_fill(canvas, (struct rect){bar.x, bar.y, (int)(share * width), 1},
                    viewer->theme.glyphs[GLYPH_BLOCK], state_style(viewer, THEME_ACCENT));
    }
    buffer_free(&text);
}

void loading_free(struct loading *loading)
{
    if (loading->discovery != NULL) {
        discovery_free(loading->discovery);
    }
}
