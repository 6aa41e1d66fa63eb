#include "support/viewing.h"

#include "base/memory.h"
#include "sim/simulate.h"
#include "support/unit.h"

#include <stdio.h>
#include <string.h>

static void prepare(struct viewing *viewing)
{
    /* The user's own themes must not reach a test. */
    setenv("XDG_CONFIG_HOME", "/nonexistent", 1);
    viewing->rules = rules_new();
    viewing->request.rules = viewing->rules;
}

void viewing_start(struct viewing *viewing, const char *path)
{
    struct error error;
    prepare(viewing);
    viewing->path = path[0] == '/' ? memory_copy_text(path) : unit_source_path(path);
    viewing->request.paths = (const char *const *)&viewing->path;
    viewing->request.path_count = 1;
    viewing->viewer = viewer_open(&viewing->request, &viewing->options, &error);
    assert_non_null(viewing->viewer);
    viewer_resize(viewing->viewer, viewing->columns, viewing->lines);
}

void viewing_open(struct viewing *viewing, const char *path)
{
    viewing_start(viewing, path);
    viewer_settle(viewing->viewer);
    if (viewer_failure(viewing->viewer) != NULL) {
        fail_msg("%s", viewer_failure(viewing->viewer)->message);
    }
}

void viewing_simulate(struct viewing *viewing, const char *schedule, int32_t ranks,
                      int32_t microbatches)
{
    struct error error;
    struct recording recording = {0};
    const struct costs costs = {0};
    prepare(viewing);
    assert_true(simulate_schedule(schedule_named(schedule),
                                  (struct schedule_size){ranks, microbatches, 0}, &costs,
                                  &recording, &error));
    struct job *job = load_recording(&recording, schedule, &viewing->request, &error);
    recording_free(&recording);
    assert_non_null(job);
    viewing->viewer = viewer_show(job, &viewing->options, &error);
    assert_non_null(viewing->viewer);
    viewing_resize(viewing, viewing->columns, viewing->lines);
}

void viewing_close(struct viewing *viewing)
{
    /* On a busy machine cancelled work may outlast the viewer's patience; it is then untouched. */
    while (!viewer_close(viewing->viewer)) {
    }
    rules_free(viewing->rules);
    free(viewing->path);
    canvas_free(&viewing->canvas);
    buffer_free(&viewing->text);
}

const struct selection *viewing_selection(struct viewing *viewing)
{
    return &viewer_state(viewing->viewer)->navigator.position.selection;
}

static const char *press_next(struct viewing *viewing, const char *keys)
{
    uint32_t key = (unsigned char)*keys++;
    if (key == '{') {
        char *name = memory_copy_bytes(keys, strcspn(keys, "}"));
        key = input_key_from_name(name);
        keys += strlen(name) + 1;
        free(name);
        assert_int_not_equal(key, INPUT_KEY_NONE);
    }
    viewer_input(viewing->viewer, (struct input){.kind = INPUT_KEY, .key = key});
    return keys;
}

void viewing_type(struct viewing *viewing, const char *keys)
{
    while (*keys != '\0') {
        keys = press_next(viewing, keys);
        viewer_settle(viewing->viewer);
    }
}

void viewing_type_at_once(struct viewing *viewing, const char *keys)
{
    while (*keys != '\0') {
        keys = press_next(viewing, keys);
    }
}

void viewing_mouse(struct viewing *viewing, enum input_kind kind, int column, int row)
{
    viewer_input(viewing->viewer, (struct input){.kind = kind, .column = column, .row = row});
    viewer_settle(viewing->viewer);
}

void viewing_click(struct viewing *viewing, int column, int row)
{
    viewing_mouse(viewing, INPUT_PRESS, column, row);
    viewing_mouse(viewing, INPUT_RELEASE, column, row);
}

void viewing_resize(struct viewing *viewing, int columns, int lines)
{
    viewing->columns = columns;
    viewing->lines = lines;
    viewer_resize(viewing->viewer, columns, lines);
    viewer_settle(viewing->viewer);
}

const char *viewing_screen(struct viewing *viewing)
{
    viewer_draw(viewing->viewer, &viewing->canvas);
    buffer_cut(&viewing->text, 0);
    canvas_add_plain(&viewing->text, &viewing->canvas);
    return buffer_text(&viewing->text);
}

static void fail_showing(const struct viewing *viewing, const char *complaint, const char *text)
{
    fputs(viewing->text.bytes, stderr);
    fail_msg("%s: %s", complaint, text);
}

struct rect viewing_find(struct viewing *viewing, const char *text)
{
    const char *screen = viewing_screen(viewing);
    const char *found = strstr(screen, text);
    struct rect place = {0, 0, (int)strlen(text), 1};
    if (found == NULL) {
        fail_showing(viewing, "not on the screen", text);
    }
    for (; screen < found; screen++) {
        place.y += *screen == '\n';
        place.x = *screen == '\n' ? 0 : place.x + 1;
    }
    return place;
}

void viewing_expect(struct viewing *viewing, const char *text)
{
    viewing_find(viewing, text);
}

void viewing_expect_absent(struct viewing *viewing, const char *text)
{
    if (strstr(viewing_screen(viewing), text) != NULL) {
        fail_showing(viewing, "on the screen", text);
    }
}

void viewing_expect_status(struct viewing *viewing, const char *text)
{
    const char *line = viewing_screen(viewing);
    for (int i = 1; i < viewing->lines; i++) {
        line += strcspn(line, "\n") + 1;
    }
    if (strstr(line, text) == NULL) {
        fail_showing(viewing, "not in the status line", text);
    }
}

void viewing_expect_screen(struct viewing *viewing, const char *name)
{
    const char *screen = viewing_screen(viewing);
    screen += viewing->path != NULL ? strcspn(screen, "\n") + 1 : 0;
    struct buffer text = {0};
    buffer_format(&text, "tests/screens/%s.txt", name);
    char *path = unit_source_path(text.bytes);
    const bool rewrite = getenv("RANKLINE_REWRITE_SCREENS") != NULL;
    FILE *file = fopen(path, rewrite ? "w" : "r");
    assert_non_null(file);
    buffer_cut(&text, 0);
    if (rewrite) {
        fputs(screen, file);
    } else {
        for (int byte = fgetc(file); byte != EOF; byte = fgetc(file)) {
            buffer_add_char(&text, (char)byte);
        }
    }
    assert_int_equal(fclose(file), 0);
    if (!rewrite && strcmp(screen, buffer_text(&text)) != 0) {
        fail_showing(viewing, "if this is right, set RANKLINE_REWRITE_SCREENS=1 to put it in",
                     path);
    }
    buffer_free(&text);
    free(path);
}
