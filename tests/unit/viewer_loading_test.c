/* Runs, step folders, cancelling, the memory budget, and files that change. */
#include "base/memory.h"
#include "support/unit.h"
#include "support/viewing.h"
#include "view/viewer/state.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct scratch {
    char folder[64];
    VECTOR(char *) made; /* in order, so that each folder comes before what it holds */
};

static struct scratch scratch_new(void)
{
    struct scratch scratch = {"/tmp/rankline-viewer-XXXXXX", {0}};
    assert_non_null(mkdtemp(scratch.folder));
    return scratch;
}

static const char *scratch_path(struct scratch *scratch, const char *name)
{
    struct buffer path = {0};
    buffer_format(&path, "%s/%s", scratch->folder, name);
    VECTOR_PUSH(&scratch->made, buffer_take(&path));
    return VECTOR_LAST(&scratch->made);
}

static void scratch_remove(struct scratch *scratch)
{
    while (scratch->made.count > 0) {
        remove(VECTOR_LAST(&scratch->made));
        free(scratch->made.at[--scratch->made.count]);
    }
    VECTOR_FREE(&scratch->made);
    assert_int_equal(rmdir(scratch->folder), 0);
}

/* A synthetic trace of one rank in one step, with `spans` spans named `name`. */
static void write_trace(const char *path, int rank, int step, const char *name, int spans)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fprintf(file,
            "{\"distributedInfo\": {\"rank\": %d}, \"traceEvents\": [{\"ph\": \"X\", \"name\": "
            "\"ProfilerStep#%d\", \"pid\": 1, \"tid\": 1, \"ts\": %d000000, \"dur\": 900000}",
            rank, step, step);
    for (int i = 0; i < spans; i++) {
        fprintf(file,
                ",\n{\"ph\": \"X\", \"name\": \"%s\", \"pid\": 1, \"tid\": 1, \"ts\": %d, "
                "\"dur\": 50, \"args\": {\"index\": %d}}",
                name, step * 1000000 + i * 100, i);
    }
    fputs("]}\n", file);
    assert_int_equal(fclose(file), 0);
}

TEST(a_failure_ends_the_viewer_with_its_cause)
{
    struct viewing viewing = VIEWING_DEFAULTS;
    viewing_start(&viewing, "/nonexistent/traces");
    viewer_settle(viewing.viewer);
    assert_true(viewer_take_requests(viewing.viewer).quit);
    assert_non_null(strstr(viewer_failure(viewing.viewer)->message, "/nonexistent/traces"));
    assert_null(viewer_problems(viewing.viewer));
    viewing_close(&viewing);
}

TEST(loading_can_be_cancelled_and_started_again)
{
    struct viewing viewing = VIEWING_DEFAULTS;
    viewing_start(&viewing, "samples/1f1b");
    viewing_expect(&viewing, "looking for traces");
    assert_true(viewer_timeout_ms(viewing.viewer) >= 0);
    viewing_type(&viewing, "{Esc}");
    viewing_expect(&viewing, "loading cancelled; Enter starts again");
    assert_false(viewer_take_requests(viewing.viewer).quit);
    viewing_type(&viewing, "{Enter}");
    viewing_expect(&viewing, "bubble 28.");
    viewing_close(&viewing);
}

TEST(closing_does_not_wait_for_a_silent_pipe)
{
    struct scratch scratch = scratch_new();
    const char *path = scratch_path(&scratch, "pipe");
    assert_int_equal(mkfifo(path, 0600), 0);
    struct viewing viewing = VIEWING_DEFAULTS;
    viewing_start(&viewing, path);
    const int writer = open(path, O_WRONLY);
    viewing_type_at_once(&viewing, "?");
    viewing_expect(&viewing, "Keys");
    /* Whether or not the reader can be stopped, this must come back while the pipe is open. */
    const bool stopped = background_close(&viewer_state(viewing.viewer)->context.background, 50);
    close(writer);
    struct error error;
    assert_true(!stopped ||
                background_open(&viewer_state(viewing.viewer)->context.background, &error));
    viewing_close(&viewing);
    scratch_remove(&scratch);
}

TEST(offers_a_choice_of_runs)
{
    struct viewing viewing = VIEWING_DEFAULTS;
    viewing_open(&viewing, "samples/wallclock-1f1b");
    viewing_type(&viewing, "{Esc}");
    viewing_expect(&viewing, "Choose a run");
    viewing_expect(&viewing, ">areal");
    viewing_type(&viewing, "G{Enter}");
    viewing_expect(&viewing, "bubble 28.0% of the 3.37 s window");
    viewing_type(&viewing, "r");
    viewing_expect(&viewing, ">megatron");
    viewing_type(&viewing, "k{Enter}3");
    viewing_expect(&viewing, "ProfilerStep");
    viewing_close(&viewing);
}

TEST(opens_the_last_step_folder_and_others_when_asked)
{
    struct scratch scratch = scratch_new();
    for (int step = 10; step <= 30; step += 10) {
        char name[64];
        snprintf(name, sizeof name, "iteration_%d", step);
        assert_int_equal(mkdir(scratch_path(&scratch, name), 0700), 0);
        snprintf(name, sizeof name, "iteration_%d/rank0_trace.json", step);
        write_trace(scratch_path(&scratch, name), 0, step, "work", 3);
    }
    struct viewing viewing = VIEWING_DEFAULTS;
    viewing_open(&viewing, scratch.folder);
    viewing_expect(&viewing, "step 30  folder 3 of 3");
    viewing_type(&viewing, ">");
    viewing_expect_status(&viewing, "no later step");
    viewing_type(&viewing, "<");
    viewing_expect(&viewing, "step 20  folder 2 of 3");
    viewing_type(&viewing, ":step 10{Enter}");
    viewing_expect(&viewing, "step 10  folder 1 of 3");
    viewing_type_at_once(&viewing, ">>");
    viewer_settle(viewing.viewer);
    viewing_expect(&viewing, "step 30  folder 3 of 3");
    viewing_close(&viewing);
    scratch_remove(&scratch);
}

TEST(a_step_may_be_chosen_by_the_number_of_its_folder)
{
    struct scratch scratch = scratch_new();
    assert_int_equal(mkdir(scratch_path(&scratch, "iteration_10"), 0700), 0);
    write_trace(scratch_path(&scratch, "iteration_10/rank0_trace.json"), 0, 9, "work", 3);
    assert_int_equal(mkdir(scratch_path(&scratch, "iteration_20"), 0700), 0);
    write_trace(scratch_path(&scratch, "iteration_20/rank0_trace.json"), 0, 19, "work", 4);
    struct viewing viewing = VIEWING_DEFAULTS;
    viewing.request.steps = (struct number_range){10, 10};
    viewing.options.question.scope.first_step = viewing.options.question.scope.last_step = 10;
    viewing_open(&viewing, scratch.folder);
    viewing_type(&viewing, "1");
    viewing_expect(&viewing, "step 9");
    viewing_expect(&viewing, "150 us");
    viewing_close(&viewing);
    scratch_remove(&scratch);
}

TEST(two_step_folders_are_held_only_if_both_fit)
{
    struct scratch scratch = scratch_new();
    assert_int_equal(mkdir(scratch_path(&scratch, "iteration_1"), 0700), 0);
    write_trace(scratch_path(&scratch, "iteration_1/rank0_trace.json"), 0, 1, "work", 4000);
    assert_int_equal(mkdir(scratch_path(&scratch, "iteration_2"), 0700), 0);
    write_trace(scratch_path(&scratch, "iteration_2/rank0_trace.json"), 0, 2, "work", 4000);
    for (int roomy = 0; roomy < 2; roomy++) {
        struct viewing viewing = VIEWING_DEFAULTS;
        viewing.options.memory_bytes = roomy ? 40000000 : 200000;
        viewing_open(&viewing, scratch.folder);
        viewer_input(viewing.viewer, (struct input){.kind = INPUT_KEY, .key = '<'});
        assert_int_equal(viewer_state(viewing.viewer)->navigator.shown != NULL, roomy);
        viewer_settle(viewing.viewer);
        viewing_expect(&viewing, "step 1  folder 1 of 2");
        viewing_type(&viewing, ":step 2{Enter}");
        viewing_expect(&viewing, "step 2  folder 2 of 2");
        viewing_close(&viewing);
    }
    scratch_remove(&scratch);
}

static void write_step_folder(struct scratch *scratch, int step)
{
    char name[64];
    snprintf(name, sizeof name, "iteration_%d", step);
    assert_int_equal(mkdir(scratch_path(scratch, name), 0700), 0);
    for (int rank = 0; rank < 2; rank++) {
        snprintf(name, sizeof name, "iteration_%d/rank%d_trace.json", step, rank);
        write_trace(scratch_path(scratch, name), rank, step, "work", 30);
    }
}

TEST(reloading_moves_on_from_the_newest_step_and_keeps_any_other_place)
{
    struct scratch scratch = scratch_new();
    write_step_folder(&scratch, 10);
    struct viewing viewing = VIEWING_DEFAULTS;
    viewing.columns = 120;
    viewing_open(&viewing, scratch.folder);
    viewing_type(&viewing, "j3{Ctrl-R}");
    viewing_expect_status(&viewing, "nothing has changed");
    write_step_folder(&scratch, 20);
    viewing_type(&viewing, "{F5}");
    viewing_expect(&viewing, "step 20  folder 2 of 2");
    viewing_expect(&viewing, "> rank 1");
    viewing_expect(&viewing, "[3 Ops]");

    viewing_type(&viewing, "/work{Enter}nnnwww");
    const struct navigator *navigator = &viewer_state(viewing.viewer)->navigator;
    const struct position before = navigator->position;
    write_step_folder(&scratch, 30);
    viewing_type(&viewing, "{Ctrl-R}");
    viewing_expect(&viewing, "step 20  folder 2 of 3");
    assert_int_equal(navigator->position.viewport.left_ns, before.viewport.left_ns);
    assert_int_equal(navigator->position.viewport.cell_ns, before.viewport.cell_ns);
    assert_int_equal(navigator->position.selection.lane, before.selection.lane);
    assert_int_equal(navigator->position.selection.pick.time.start_ns,
                     before.selection.pick.time.start_ns);
    viewing_type(&viewing, ">");
    viewing_expect(&viewing, "step 30  folder 3 of 3");
    viewing_close(&viewing);
    scratch_remove(&scratch);
}

TEST(a_rank_that_comes_late_leaves_the_others_their_rows)
{
    struct scratch scratch = scratch_new();
    write_trace(scratch_path(&scratch, "rank1_trace.json"), 1, 1, "work", 30);
    write_trace(scratch_path(&scratch, "rank2_trace.json"), 2, 1, "work", 30);
    struct viewing viewing = VIEWING_DEFAULTS;
    viewing_open(&viewing, scratch.folder);
    viewing_type(&viewing, "j*{Enter}");
    write_trace(scratch_path(&scratch, "rank0_trace.json"), 0, 1, "work", 30);
    viewing_type(&viewing, "{Ctrl-R}");
    assert_true(viewing_find(&viewing, "v*rank 2").y < viewing_find(&viewing, "  rank 0").y);
    assert_int_equal(selection_rank(viewing_selection(&viewing))->place.rank, 2);
    viewing_close(&viewing);
    scratch_remove(&scratch);
}

TEST(lanes_are_given_up_to_stay_within_the_budget)
{
    enum { RANKS = 6, SPANS = 4000, BUDGET_BYTES = 800000 };
    struct scratch scratch = scratch_new();
    for (int rank = 0; rank < RANKS; rank++) {
        char name[32];
        snprintf(name, sizeof name, "rank%d_trace.json", rank);
        write_trace(scratch_path(&scratch, name), rank, 1, rank == RANKS - 1 ? "needle" : "hay",
                    SPANS);
    }
    struct viewing viewing = VIEWING_DEFAULTS;
    viewing.lines = 60;
    viewing.options.memory_bytes = BUDGET_BYTES;
    viewing_open(&viewing, scratch.folder);
    viewing_type(&viewing, "O");
    viewing_expect(&viewing, "--memory");
    const struct shown_job *shown = viewer_state(viewing.viewer)->navigator.shown;
    assert_in_range(shown->held_bytes, 1, BUDGET_BYTES);
    viewing_type(&viewing, "O");
    for (int rank = 0; rank < RANKS; rank++) {
        char keys[32];
        snprintf(keys, sizeof keys, ":r%d{Enter}{Enter}", rank);
        viewing_type(&viewing, keys);
        assert_non_null(shown->held[rank].lanes);
        assert_in_range(shown->held_bytes, 1, BUDGET_BYTES);
    }
    viewing_type(&viewing, "/hay{Enter}n");
    assert_int_equal(viewer_state(viewing.viewer)->search.matches.total, (RANKS - 1) * SPANS);
    assert_true(search_is_at_match(&viewer_state(viewing.viewer)->search));
    assert_in_range(shown->held_bytes, 1, BUDGET_BYTES);
    viewing_close(&viewing);
    scratch_remove(&scratch);
}

TEST(a_file_that_has_changed_is_reported_and_not_believed)
{
    struct scratch scratch = scratch_new();
    const char *path = scratch_path(&scratch, "rank0_trace.json");
    write_trace(path, 0, 1, "before", 5);
    struct viewing viewing = VIEWING_DEFAULTS;
    viewing.columns = 200;
    viewing.lines = 50;
    viewing_open(&viewing, path);
    viewing_type(&viewing, "6/before{Enter}n");
    viewing_expect(&viewing, "index         1");
    write_trace(path, 0, 1, "afterwards", 9);
    viewing_type(&viewing, "n");
    viewing_expect_absent(&viewing, "index");
    viewing_expect_status(&viewing, "changed");
    viewing_type(&viewing, "7");
    viewing_expect(&viewing, "1 problem");
    viewing_expect(&viewing, "unreadable_file");
    viewing_close(&viewing);
    scratch_remove(&scratch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failure_ends_the_viewer_with_its_cause),
        cmocka_unit_test(loading_can_be_cancelled_and_started_again),
        cmocka_unit_test(closing_does_not_wait_for_a_silent_pipe),
        cmocka_unit_test(offers_a_choice_of_runs),
        cmocka_unit_test(opens_the_last_step_folder_and_others_when_asked),
        cmocka_unit_test(a_step_may_be_chosen_by_the_number_of_its_folder),
        cmocka_unit_test(two_step_folders_are_held_only_if_both_fit),
        cmocka_unit_test(reloading_moves_on_from_the_newest_step_and_keeps_any_other_place),
        cmocka_unit_test(a_rank_that_comes_late_leaves_the_others_their_rows),
        cmocka_unit_test(lanes_are_given_up_to_stay_within_the_budget),
        cmocka_unit_test(a_file_that_has_changed_is_reported_and_not_believed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
