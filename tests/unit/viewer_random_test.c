/* Seeded keys, clicks and sizes, on every kind of job. Most of the checking is the sanitizers'. */
#include "base/memory.h"
#include "support/unit.h"
#include "support/viewing.h"
#include "view/common/keymap.h"
#include "view/viewer/state.h"

#include <string.h>

enum { EVENTS = 400 };

static void press(struct viewing *viewing, uint32_t key)
{
    viewer_input(viewing->viewer, (struct input){.kind = INPUT_KEY, .key = key});
}

static void type_answer(struct viewing *viewing, uint64_t *seed)
{
    static const char *const answers[] = {
        "/.{Enter}",
        "/F1|send{Enter}",
        "/(a{Enter}{Esc}",
        "/nccl|gloo{Enter}",
        "/no such{Enter}",
        "&1-2{Enter}{Esc}",
        "&stage 1{Enter}",
        "&{Enter}",
        ":1ms{Enter}",
        ":+3ms{Enter}",
        ":0..90ms{Enter}",
        ":rank 1{Enter}",
        ":step 3{Enter}",
        ":stage 1{Enter}",
        ":9999min{Enter}",
        "/ab{Left}{Delete}{Up}{Enter}",
        ":lane 2{Enter}",
        ":view -1ms..9ms{Enter}",
        ":select 2ms..2ms{Enter}",
        ":into{Enter}",
    };
    viewing_type_at_once(viewing, answers[unit_random_below(seed, COUNT_OF(answers))]);
    if (viewer_state(viewing->viewer)->prompt.kind != PROMPT_NONE &&
        unit_random_below(seed, 4) > 0) {
        press(viewing, INPUT_KEY_ESCAPE);
    }
}

static void act(struct viewing *viewing, uint64_t *seed)
{
    static const int sizes[][2] = {{80, 24}, {300, 100}, {1, 1}, {120, 40}, {2, 30}, {200, 2}};
    struct viewer *viewer = viewing->viewer;
    const int64_t choice = unit_random_below(seed, 100);
    if (choice < 3) {
        const int *size = sizes[unit_random_below(seed, COUNT_OF(sizes))];
        viewing->columns = choice == 0 ? 1 + (int)unit_random_below(seed, 90) : size[0];
        viewing->lines = choice == 0 ? 1 + (int)unit_random_below(seed, 30) : size[1];
        viewer_resize(viewer, viewing->columns, viewing->lines);
    } else if (choice < 20) {
        struct input input = {.kind = (enum input_kind)(INPUT_PRESS + unit_random_below(seed, 5))};
        input.column = (int)unit_random_below(seed, viewing->columns + 4) - 2;
        input.row = (int)unit_random_below(seed, viewing->lines + 4) - 2;
        viewer_input(viewer, input);
    } else if (choice < 26) {
        type_answer(viewing, seed);
    } else {
        const enum action action = (enum action)unit_random_below(seed, ACTION_COUNT);
        const bool opens_prompt =
            action == ACTION_SEARCH || action == ACTION_FILTER || action == ACTION_GO_TO;
        const int64_t times = unit_random_below(seed, 8) == 0 ? 12 : 1;
        for (int64_t i = 0; i < times && action != ACTION_QUIT && !opens_prompt; i++) {
            press(viewing, keymap_key(&viewer_state(viewer)->context.keymap, action, 0));
        }
    }
}

static void check_frame(struct viewing *viewing)
{
    const struct navigator *navigator = &viewer_state(viewing->viewer)->navigator;
    viewing_screen(viewing);
    assert_int_equal(viewing->canvas.width, viewing->columns);
    assert_int_equal(viewing->canvas.height, viewing->lines);
    assert_null(strchr(viewing->text.bytes, '\033'));
    assert_null(viewer_failure(viewing->viewer));
    if (navigator->shown == NULL) {
        return;
    }
    const struct position *position = &navigator->position;
    const struct arrangement *arrangement = &navigator->arrangement;
    const struct row *row = &arrangement->rows.list.at[arrangement->selected_row];
    assert_in_range(viewport_column(&position->viewport, position->cursor_ns), 0,
                    position->viewport.columns - 1);
    assert_in_range(arrangement->selected_row,
                    arrangement->selected_row < arrangement->rows.fixed ? 0
                                                                        : arrangement->first_row,
                    arrangement->rows.list.count - 1);
    assert_int_equal(row->rank_index, position->selection.rank_index);
    assert_int_equal(row->kind == ROW_LANE ? row->lane : ROW_NO_LANE, position->selection.lane);
}

/* Waits for background work only now and then, so that much of it is cancelled or overtaken. */
static void shake(struct viewing *viewing, uint64_t seed)
{
    const char *rounds = getenv("RANKLINE_RANDOM_ROUNDS");
    const long events = EVENTS * (rounds != NULL ? strtol(rounds, NULL, 10) : 1);
    for (long i = 0; i < events; i++) {
        act(viewing, &seed);
        const int64_t choice = unit_random_below(&seed, 6);
        if (choice == 0) {
            viewer_settle(viewing->viewer);
        } else if (choice < 3) {
            viewer_update(viewing->viewer);
        }
        if (choice < 2) {
            check_frame(viewing);
        }
        free(viewer_take_requests(viewing->viewer).copy);
    }
    viewing_close(viewing);
}

static struct viewing varied(uint64_t seed)
{
    struct viewing viewing = VIEWING_DEFAULTS;
    viewing.options.ascii = seed % 2 == 0;
    viewing.options.depth = (enum colour_depth)(seed % 3);
    viewing.options.follows = seed % 3 == 2;
    viewing.options.memory_bytes = seed % 4 == 1 ? 100000 : 0;
    viewing.options.question.scope.window = seed % 5 == 4 ? WINDOW_TRACE : WINDOW_WORK;
    return viewing;
}

TEST(survives_on_recorded_runs)
{
    static const char *const paths[] = {
        "samples/1f1b",
        "samples/dualpipev",
        "samples/et-pair",
        "samples/wallclock-1f1b",
        "samples/wallclock-1f1b/areal",
        "samples/1f1b/rank2_trace.json.gz",
        "tests/data/recorded/pp2-dp2",
        "tests/data/recorded/1f1b-unlabelled",
        "tests/data/recorded/schedule-csv/ZBVZeroBubble_comms.csv",
        "tests/data/damaged/terminal-escape-in-name.json",
        "tests/data/viewer/plain.json",
        "tests/data/viewer/gpu",
        "samples/synthetic-ucc",
        "samples/hang",
        "samples/synthetic-rlhf",
        "samples/task-graph.json",
    };
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct viewing viewing = varied(i);
        viewing_open(&viewing, paths[i]);
        shake(&viewing, i);
    }
}

TEST(survives_on_simulated_runs)
{
    static const char *const schedules[] = {"interleaved", "dualpipe", "zb-h1"};
    for (size_t i = 0; i < COUNT_OF(schedules); i++) {
        struct viewing viewing = varied(i);
        viewing_simulate(&viewing, schedules[i], i == 2 ? 40 : 4, 0);
        shake(&viewing, 100 + i);
    }
}

TEST(survives_on_a_trace_named_in_the_environment_or_while_loading)
{
    const char *path = getenv("RANKLINE_RANDOM_TRACE");
    struct viewing viewing = varied(2);
    (path != NULL ? viewing_open : viewing_start)(&viewing, path != NULL ? path : "samples/zbv");
    shake(&viewing, 200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(survives_on_a_trace_named_in_the_environment_or_while_loading),
        cmocka_unit_test(survives_on_recorded_runs),
        cmocka_unit_test(survives_on_simulated_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
