#include "view/viewer/loading.h"

#include "base/memory.h"
#include "view/panes/page.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Of the memory budget, details get this many eighths; their lanes need the rest. */
enum { DETAIL_EIGHTHS = 5, BAR_COLUMNS = 50 };

struct job_reading {
    const struct discovery *discovery; /* NULL if the job came finished, or none is made yet */
    struct portion portion;
    struct number_range asked; /* steps, or the numbers of step folders */
    struct scope scope;
    struct job *job;
    struct shown_job *shown;

    /* For a poll, which reads the same portion of a newer discovery. */
    struct loading *loading; /* of which the task touches only the follower */
    struct discovery *found;
    bool reads;
    bool moves_on;
};

bool loading_has_runs(const struct loading *loading)
{
    return loading->discovery != NULL && loading->discovery->runs.count > 1;
}

bool loading_is_busy(const struct loading *loading)
{
    return !loading->polling && background_busy(&loading->context->background, loading);
}

bool loading_awaits_choice(const struct loading *loading)
{
    return loading->job == NULL && !loading_is_busy(loading) && loading_has_runs(loading);
}

/* Ends the viewer, unless there is something else to look at, to choose or to wait for. */
static void report_failure(struct loading *loading, const struct error *failure)
{
    if (loading->job == NULL && !loading_has_runs(loading)) {
        loading->failure = *failure;
        loading->failed = loading->context->requests.quit = !loading->context->options.follows;
        return;
    }
    context_warn(loading->context, "%s", failure->message);
}

static bool read_job(void *work, const struct job *none, struct progress *progress,
                     struct error *error)
{
    (void)none;
    struct job_reading *reading = work;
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
    reading->shown = shown_new(reading->job, &reading->scope);
    reading->job = NULL;
    return true;
}

static redo_set finish_reading(void *owner, void *work, const struct error *failure)
{
    struct loading *loading = owner;
    struct job_reading *reading = work;
    if (failure != NULL) {
        report_failure(loading, failure);
        return REDO_NOTHING;
    }
    loading->succession = loading->job != NULL && loading->shown.run == reading->portion.run
                              ? SUCCESSION_OTHER_FOLDER
                              : SUCCESSION_OTHER_RUN;
    loading->shown = reading->portion;
    shown_drop(loading->job);
    loading->job = shown_keep(reading->shown);
    return REDO_NOTHING;
}

static void release_reading(void *work)
{
    struct job_reading *reading = work;
    job_free(reading->job);
    shown_drop(reading->shown);
    /* The follower tells of a change only once. */
    if (reading->found != NULL) {
        discovery_free(reading->loading->unused);
        reading->loading->unused = reading->found;
    }
}

/* The job that is shown stays while another is read, unless two like it would be over the budget.
 */
static void make_room_for_job(struct loading *loading)
{
    uint64_t bytes = 0;
    for (size_t i = 0; loading->job != NULL && i < loading->job->job->ranks.count; i++) {
        bytes += shown_estimate_bytes(loading->job, i);
    }
    if (bytes > loading->context->options.memory_bytes / 2) {
        shown_drop(loading->job);
        loading->job = NULL;
    }
}

static void start_reading(struct loading *loading, struct portion portion, struct job *job)
{
    static const struct background_kind kind = {read_job, finish_reading, release_reading};
    struct job_reading *reading = memory_alloc(1, sizeof *reading);
    *reading = (struct job_reading){.discovery = loading->discovery,
                                    .portion = portion,
                                    .asked = loading->request.steps,
                                    .scope = loading->context->options.question.scope,
                                    .job = job};
    loading->wanted = portion;
    loading->polling = false;
    make_room_for_job(loading);
    background_start(&loading->context->background, loading, &kind, NULL, reading);
}

void loading_adopt(struct loading *loading, struct job *job)
{
    start_reading(loading, (struct portion){0, LOADING_ALL_FOLDERS}, job);
}

/* The last step folder, unless the options choose among them. */
static size_t first_folder(const struct run *run, struct number_range asked,
                           const struct scope *scope)
{
    const bool narrowed =
        asked.first != INT64_MIN || asked.last != INT64_MAX || scope_has_range(scope);
    return run->step_folders.count > 1 && !narrowed ? run->step_folders.count - 1
                                                    : LOADING_ALL_FOLDERS;
}

void loading_choose_run(struct loading *loading, size_t run)
{
    const size_t folder = first_folder(&loading->discovery->runs.at[run], loading->request.steps,
                                       &loading->context->options.question.scope);
    start_reading(loading, (struct portion){run, folder}, NULL);
}

/* Finds the portion again in the newer discovery, by the run's name and the folder's number. A run
 * or a folder that is gone gives way to the last. */
static void carry_portion(struct job_reading *reading)
{
    const struct run *old = &reading->discovery->runs.at[reading->portion.run];
    const struct discovery *found = reading->found;
    size_t index = 0;
    while (index + 1 < found->runs.count && strcmp(found->runs.at[index].name, old->name) != 0) {
        index++;
    }
    const struct run *run = &found->runs.at[index];
    const size_t was = reading->portion.folder;
    const int64_t number =
        was != LOADING_ALL_FOLDERS ? old->step_folders.at[was] : old->only_step_folder;
    const bool stays =
        !reading->moves_on || (was != LOADING_ALL_FOLDERS && was + 1 < old->step_folders.count);
    reading->portion = (struct portion){index, first_folder(run, reading->asked, &reading->scope)};
    reading->moves_on = !stays;
    for (size_t i = 0;
         stays && reading->portion.folder != LOADING_ALL_FOLDERS && i < run->step_folders.count;
         i++) {
        reading->portion.folder = run->step_folders.at[i] == number ? i : reading->portion.folder;
    }
}

static bool poll_files(void *work, const struct job *none, struct progress *progress,
                       struct error *error)
{
    struct job_reading *reading = work;
    struct discovery *found = NULL;
    const enum follow_result result =
        follower_poll(reading->loading->follower, progress, &found, error);
    if (result == FOLLOW_NEW) {
        discovery_free(reading->found);
        reading->found = found;
    }
    if (result == FOLLOW_FAILED || reading->found == NULL || !reading->reads) {
        return result != FOLLOW_FAILED;
    }
    carry_portion(reading);
    reading->discovery = reading->found;
    return read_job(work, none, progress, error);
}

static redo_set finish_polling(void *owner, void *work, const struct error *failure)
{
    struct loading *loading = owner;
    struct job_reading *reading = work;
    struct discovery *found = reading->found;
    const bool silent = loading->polling;
    loading->next_poll_ms =
        background_now_ms() + follower_pause_ns(loading->follower) / NS_PER_MS + 1;
    reading->found = NULL;
    if (failure != NULL) {
        const bool told = silent && strcmp(failure->message, loading->failure.message) == 0;
        discovery_free(found);
        if (!told) {
            report_failure(loading, failure);
        }
        loading->failure = *failure;
        return told ? REDO_IGNORED : REDO_NOTHING;
    }
    if (found == NULL) {
        if (!silent) {
            context_remark(loading->context, "nothing has changed");
        }
        return silent ? REDO_IGNORED : REDO_NOTHING;
    }
    discovery_free(loading->discovery);
    loading->discovery = found;
    loading->failure.message[0] = '\0';
    loading->shown = loading->wanted = reading->portion;
    if (reading->reads) {
        finish_reading(loading, reading, NULL);
        loading->succession = reading->moves_on ? SUCCESSION_MOVED_ON : SUCCESSION_GROWN;
    } else if (!loading_has_runs(loading)) {
        loading_choose_run(loading, 0);
    }
    return REDO_NOTHING;
}

static void start_polling(struct loading *loading, bool silent, bool moves_on)
{
    static const struct background_kind kind = {poll_files, finish_polling, release_reading};
    struct job_reading *reading = memory_alloc(1, sizeof *reading);
    *reading = (struct job_reading){
        .discovery = loading->discovery,
        .portion = loading->job != NULL ? loading->shown : (struct portion){0, LOADING_ALL_FOLDERS},
        .asked = loading->request.steps,
        .scope = loading->context->options.question.scope,
        .loading = loading,
        .found = loading->unused,
        .reads = loading->job != NULL,
        .moves_on = moves_on};
    loading->unused = NULL;
    loading->polling = silent;
    background_start(&loading->context->background, loading, &kind, NULL, reading);
}

void loading_discover(struct loading *loading, const struct load_request *request)
{
    struct load_request *own = &loading->request;
    *own = *request;
    own->keep_details = true;
    own->read_once = false;
    own->memory_bytes = loading->context->options.memory_bytes / 8 * DETAIL_EIGHTHS + 1;
    loading->follower = follower_new(own, loading->context->options.follows);
    start_polling(loading, false, false);
}

const struct run *loading_folders(const struct loading *loading)
{
    return loading->discovery != NULL && loading->shown.folder != LOADING_ALL_FOLDERS
               ? &loading->discovery->runs.at[loading->shown.run]
               : NULL;
}

bool loading_next_folder(struct loading *loading, int direction)
{
    const struct run *run = loading_folders(loading);
    const bool under_way = loading_is_busy(loading) && loading->wanted.run == loading->shown.run;
    struct portion portion = under_way ? loading->wanted : loading->shown;
    portion.folder += (size_t)direction;
    if (run == NULL || portion.folder >= run->step_folders.count) {
        return false;
    }
    start_reading(loading, portion, NULL);
    return true;
}

bool loading_numbered_folder(struct loading *loading, int64_t number)
{
    const struct run *run = loading_folders(loading);
    for (size_t i = 0; run != NULL && i < run->step_folders.count; i++) {
        if (run->step_folders.at[i] == number) {
            start_reading(loading, (struct portion){loading->shown.run, i}, NULL);
            return true;
        }
    }
    return false;
}

bool loading_cancel(struct loading *loading)
{
    /* A job that came finished could not be had again. */
    if (!loading_is_busy(loading) || loading->request.path_count == 0) {
        return false;
    }
    background_cancel(&loading->context->background, loading);
    if (loading->job != NULL) {
        context_remark(loading->context, "loading cancelled");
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

void loading_reload(struct loading *loading, bool moves_on)
{
    if (!can_retry(loading)) {
        context_warn(loading->context, "this came from no file, so it cannot be read again");
    } else if (!loading_is_busy(loading)) {
        start_polling(loading, false, moves_on);
    }
}

int64_t loading_time_to_poll(const struct loading *loading)
{
    if (!loading->context->options.follows || !can_retry(loading) ||
        background_busy(&loading->context->background, loading)) {
        return -1;
    }
    return quantity_max(loading->next_poll_ms - background_now_ms(), 0);
}

void loading_poll(struct loading *loading, bool moves_on)
{
    start_polling(loading, true, moves_on);
}

void loading_retry(struct loading *loading)
{
    if (loading_is_busy(loading) || !can_retry(loading)) {
        return;
    }
    if (loading->discovery == NULL) {
        start_polling(loading, false, false);
    } else if (!loading_has_runs(loading)) {
        start_reading(loading, loading->wanted, NULL);
    }
}

double loading_describe(struct buffer *out, const struct loading *loading)
{
    const struct progress *progress = background_progress(&loading->context->background, loading);
    const uint64_t bytes_done = progress->bytes_done;
    const uint64_t bytes_total = progress->bytes_total;
    const uint64_t files_done = progress->files_done;
    const uint64_t files_total = progress->files_total;
    const bool discovered = loading->discovery != NULL;
    if (discovered && files_total > 0 && files_done >= files_total) {
        buffer_add_text(out, "loading: matching the ranks");
        return 1;
    }
    if (discovered || loading->request.path_count == 0) {
        buffer_add_text(out, "loading");
    } else {
        buffer_add_text(out, reads_standard_input(loading) ? "reading standard input"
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

void loading_paint(const struct loading *loading, struct canvas *canvas, struct rect body)
{
    const int width = (int)quantity_min(body.width, BAR_COLUMNS);
    const struct rect bar = {(body.width - width) / 2, body.y + body.height / 2, width, 1};
    struct buffer text = {0};
    double share = -1;
    if (loading_is_busy(loading)) {
        share = loading_describe(&text, loading);
    } else if (loading->context->options.follows && !loading_has_runs(loading)) {
        buffer_add_text(&text, "waiting for traces");
        struct page *page = page_new(width, canvas->ascii);
        page_add_text(page, &page->head, THEME_DIM, loading->failure.message);
        for (int i = 0;
             body.height > 1 && i < (int)page->head.count && bar.y + i < body.y + body.height;
             i++) {
            canvas_text(canvas, bar.x, bar.y + i, width, context_style(loading->context, THEME_DIM),
                        page->head.at[i].text);
        }
        page_free(page);
    } else if (!loading_has_runs(loading) && !loading->failed) {
        buffer_add_text(&text, "loading cancelled");
        if (can_retry(loading)) {
            buffer_format(&text, "; %s starts again",
                          keymap_hint(&loading->context->keymap, ACTION_OPEN).text);
        }
    }
    canvas_text(canvas, bar.x, body.height > 1 ? bar.y - 1 : bar.y, body.width - bar.x,
                context_style(loading->context, THEME_STRONG), buffer_text(&text));
    if (share >= 0 && body.height > 1) {
        canvas_fill(canvas, bar, loading->context->theme.glyphs[GLYPH_DOT],
                    context_style(loading->context, THEME_DIM));
        canvas_fill(canvas, (struct rect){bar.x, bar.y, (int)(share * width), 1},
                    loading->context->theme.glyphs[GLYPH_BLOCK],
                    context_style(loading->context, THEME_ACCENT));
    }
    buffer_free(&text);
}

void loading_free(struct loading *loading)
{
    shown_drop(loading->job);
    discovery_free(loading->discovery);
    discovery_free(loading->unused);
    follower_free(loading->follower);
}
