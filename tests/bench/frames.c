/* Times the viewer's frames at 200x50 with the first rank's lanes open, panning at every zoom.
 * Prints the number of frames, then the median and the 99th percentile in milliseconds. */
#include "bench/clock.h"
#include "recognise/rank/rules.h"
#include "view/viewer/viewer.h"

#include <locale.h>
#include <stdio.h>
#include <string.h>

enum { COLUMNS = 200, LINES = 50, ZOOM_STEPS = 60 };

struct stopwatch {
    struct viewer *viewer;
    struct canvas canvas;
    VECTOR(int64_t) frames_ns;
};

/* Each key is timed until its frame is painted; the background work that it starts is not. */
static void press(struct stopwatch *watch, const char *keys)
{
    for (; *keys != '\0'; keys++) {
        const uint32_t key = *keys == '\n' ? INPUT_KEY_ENTER : (uint32_t)*keys;
        const int64_t start_ns = clock_now_ns();
        viewer_input(watch->viewer, (struct input){.kind = INPUT_KEY, .key = key});
        viewer_update(watch->viewer);
        viewer_draw(watch->viewer, &watch->canvas);
        VECTOR_PUSH(&watch->frames_ns, clock_now_ns() - start_ns);
        viewer_settle(watch->viewer);
    }
}

static bool shows_lanes(struct stopwatch *watch)
{
    struct buffer screen = {0};
    viewer_draw(watch->viewer, &watch->canvas);
    canvas_add_plain(&screen, &watch->canvas);
    const bool shown = strstr(buffer_text(&screen), " thread ") != NULL;
    buffer_free(&screen);
    return shown;
}

static bool measure(struct stopwatch *watch, struct error *error)
{
    viewer_resize(watch->viewer, COLUMNS, LINES);
    viewer_settle(watch->viewer);
    /* Some traces start with their lanes open, and Enter would close them. */
    press(watch, shows_lanes(watch) ? "0" : "\n0");
    if (!shows_lanes(watch)) {
        return error_set(error, "the lanes did not open");
    }
    /* Zooming is about the cursor, so put it amid the spans. */
    for (int i = 0; i < COLUMNS / 3; i++) {
        press(watch, ")");
    }
    watch->frames_ns.count = 0;
    for (int i = 0; i < ZOOM_STEPS; i++) {
        press(watch, "wddaa");
    }
    for (int i = 0; i < ZOOM_STEPS; i++) {
        press(watch, "sDA");
    }
    VECTOR_SORT(&watch->frames_ns, vector_compare_int64);
    const size_t count = watch->frames_ns.count;
    const int64_t median_ns = watch->frames_ns.at[count / 2];
    const int64_t slow_ns = watch->frames_ns.at[count * 99 / 100];
    printf("%zu %.3f %.3f\n", count, (double)median_ns / NS_PER_MS, (double)slow_ns / NS_PER_MS);
    return true;
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    struct rules *rules = rules_new();
    struct load_request request = LOAD_REQUEST_DEFAULTS;
    request.paths = (const char *const *)argv + 1;
    request.path_count = (size_t)argc - 1;
    request.rules = rules;
    struct viewer_options options = VIEWER_OPTIONS_DEFAULTS;
    options.depth = COLOURS_256;
    struct error error;
    struct stopwatch watch = {.viewer = viewer_open(&request, &options, &error)};
    const bool measured = watch.viewer != NULL && measure(&watch, &error);
    if (!measured) {
        const struct error *failure = watch.viewer != NULL ? viewer_failure(watch.viewer) : NULL;
        fprintf(stderr, "%s\n", failure != NULL ? failure->message : error.message);
    }
    VECTOR_FREE(&watch.frames_ns);
    return measured ? EXIT_SUCCESS : EXIT_FAILURE;
}
