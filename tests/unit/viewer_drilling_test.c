/* From the first screen down to a line of code, and back to the same view from a copy. */
#include "base/memory.h"
#include "support/unit.h"
#include "support/viewing.h"

#include <stdio.h>
#include <string.h>

#define GPU_RUN "tests/data/viewer/gpu"
#define WITH_STACKS "tests/data/recorded/ddp-checkpoint"
#define SLOW_LOADER "samples/ddp-one-slow-loader"

static struct viewing *open_sized(struct viewing *viewing, const char *path, int columns, int lines)
{
    *viewing = VIEWING_DEFAULTS;
    viewing->columns = columns;
    viewing->lines = lines;
    viewing_open(viewing, path);
    return viewing;
}

static int32_t selected_rank(struct viewing *viewing)
{
    return selection_rank(viewing_selection(viewing))->place.rank;
}

TEST(a_job_without_a_pipeline_opens_on_every_rank_and_the_verdict)
{
    struct viewing viewing;
    viewing_expect(open_sized(&viewing, SLOW_LOADER, 80, 24), "> rank 0");
    viewing_expect(&viewing, "  rank 3");
    viewing_expect(&viewing, "Whole run: ");
    viewing_expect_status(&viewing, "Tab findings");
    viewing_close(&viewing);
}

TEST(a_second_pane_comes_beside_or_below_the_first_where_it_fits)
{
    struct viewing viewing;
    const struct rect stats = viewing_find(open_sized(&viewing, GPU_RUN, 200, 50), "[1 Stats]");
    assert_int_equal(viewing_find(&viewing, "[2 Why]").y, stats.y);
    viewing_type(&viewing, "63");
    assert_true(viewing_find(&viewing, "[3 Ops]").x < viewing_find(&viewing, "[6 Details]").x);
    viewing_type(&viewing, "21");
    viewing_resize(&viewing, 120, 70);
    assert_true(viewing_find(&viewing, "[2 Why]").y > viewing_find(&viewing, "[1 Stats]").y);
    viewing_resize(&viewing, 80, 24);
    viewing_expect_absent(&viewing, "[2 Why]");
    viewing_close(&viewing);
}

TEST(two_keys_lead_from_the_first_screen_to_the_frame_that_saves_a_checkpoint)
{
    struct viewing viewing;
    viewing_expect(open_sized(&viewing, WITH_STACKS, 80, 24), "save_checkpoint");
    viewing_expect_status(&viewing, "Tab findings");
    viewing_type(&viewing, "{Tab}");
    viewing_expect(&viewing, ">checkpoint");
    viewing_expect(&viewing, "Try saving");
    viewing_expect_status(&viewing, "Enter go there");
    viewing_type(&viewing, "{Enter}");
    viewing_expect_status(&viewing, "save_checkpoint: 600 ms");
    assert_int_equal(selected_rank(&viewing), 0);
    viewing_expect_screen(&viewing, "checkpoint");
    viewing_close(&viewing);
}

TEST(a_finding_is_selected_and_copied_with_its_note)
{
    struct viewing viewing;
    viewing_type(open_sized(&viewing, WITH_STACKS, 80, 24), "2{Tab}jy");
    viewing_expect(&viewing, ">host");
    char *copied = viewer_take_requests(viewing.viewer).copy;
    assert_true(strncmp(copied, "host\t", 5) == 0 &&
                strstr(copied, "Python") < strchr(copied, '\n'));
    free(copied);
    viewing_close(&viewing);
}

TEST(goes_into_the_longest_child_and_out_again)
{
    struct viewing viewing;
    viewing_type(open_sized(&viewing, "samples/straggler", 80, 24), "....i");
    viewing_expect_status(&viewing, "I in, out");
    const struct selection outer = *viewing_selection(&viewing);
    viewing_type(&viewing, "i");
    const struct selection inner = *viewing_selection(&viewing);
    assert_true(inner.lane > outer.lane && inner.pick.time.start_ns >= outer.pick.time.start_ns &&
                inner.pick.time.end_ns <= outer.pick.time.end_ns);
    viewing_expect_status(&viewing, "Backward");
    viewing_type(&viewing, "I");
    assert_true(selection_equal(&outer, viewing_selection(&viewing)));
    viewing_type(&viewing, "II");
    viewing_expect_status(&viewing, "B0, stage 0");
    viewing_type(&viewing, "I");
    viewing_expect_status(&viewing, "nothing lies around this");
    viewing_close(&viewing);
}

TEST(x_goes_from_a_wait_in_a_collective_to_the_rank_that_came_late)
{
    static const char *const ways[] = {"bx", "/gloo:all_reduce{Enter}x"};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        struct viewing viewing;
        viewing_type(open_sized(&viewing, SLOW_LOADER, 120, 40), ways[i]);
        viewing_expect(&viewing, "for rank 2, which came last");
        assert_int_equal(selected_rank(&viewing), 2);
        viewing_expect(&viewing, " more in data");
        assert_int_equal(viewing_selection(&viewing)->pick.ink, INK_DATA);
        viewing_close(&viewing);
    }
}

TEST(x_goes_from_an_idle_gpu_to_what_its_host_was_doing)
{
    struct viewing viewing;
    viewing_type(open_sized(&viewing, "tests/data/viewer/starved.json", 80, 24), "b");
    viewing_expect_status(&viewing, "x cause");
    viewing_expect(&viewing, "it waited for its own host: ");
    viewing_type(&viewing, "x{Ctrl-L}");
    viewing_expect_status(&viewing, "DataLoader");
    viewing_close(&viewing);
}

TEST(frames_are_the_users_own_until_all_are_asked_for)
{
    struct viewing viewing;
    viewing_type(open_sized(&viewing, WITH_STACKS, 200, 70), "vv/^aten::index_select{Enter}F");
    viewing_expect(&viewing, "model.py(28): forward");
    viewing_expect_absent(&viewing, "_tensor.py");
    viewing_type(&viewing, "P");
    viewing_expect(&viewing, "_tensor.py");
    viewing_type(&viewing, "P.,");
    viewing_expect_absent(&viewing, "_tensor.py");
    viewing_close(&viewing);
}

TEST(a_span_has_its_stack_and_the_nearest_line_of_the_users_code)
{
    struct viewing viewing;
    viewing_type(open_sized(&viewing, WITH_STACKS, 120, 70), "6v/^aten::embedding${Enter}");
    viewing_expect(&viewing, "your code     model.py(28): forward");
    const int library = viewing_find(&viewing, "  torch/nn/modules/module.py(1782): _call_impl").y;
    assert_true(library < viewing_find(&viewing, "* ddp.py(35): <module>").y);
    viewing_close(&viewing);
}

TEST(an_item_has_its_top_operators_and_its_like_elsewhere)
{
    struct viewing viewing;
    viewing_type(open_sized(&viewing, "samples/straggler", 200, 50), "6");
    viewing_expect(&viewing, "top operators    100 ms  99.5%     1 x TimedBlock");
    viewing_expect(&viewing, "other stages  rank 1 101 ms, rank 2 151 ms, rank 3 102 ms");
    viewing_expect(&viewing, "microbatches  F1 101 ms, F2 102 ms");
    viewing_close(&viewing);
    viewing_type(open_sized(&viewing, GPU_RUN, 200, 50), "6");
    viewing_expect(&viewing, "top kernels");
    viewing_expect(&viewing, "same stage    rank 1 ");
    viewing_close(&viewing);
}

TEST(a_limit_follows_the_selected_rank_and_then_the_selection)
{
    struct viewing viewing;
    viewing_type(open_sized(&viewing, "samples/straggler", 120, 60), "8");
    viewing_expect(&viewing, "threads of 4 ranks");
    viewing_type(&viewing, "Ejj");
    viewing_expect(&viewing, "only rank 2");
    viewing_expect(&viewing, "threads of 1 rank");
    viewing_type(&viewing, "1");
    viewing_expect(&viewing, "2   18.0%");
    viewing_expect_absent(&viewing, "0   45.2%");
    viewing_type(&viewing, "3g.E");
    viewing_expect(&viewing, "only rank 0, for 101 ms from ");
    viewing_expect(&viewing, "TimedBlock ");
    viewing_expect_absent(&viewing, "TimedBlockBackward");
    viewing_type(&viewing, "E");
    viewing_expect(&viewing, "TimedBlockBackward");
    viewing_close(&viewing);
}

TEST(memory_has_a_curve_and_a_pane_where_it_was_recorded)
{
    struct viewing viewing;
    viewing_type(open_sized(&viewing, "samples/1f1b", 80, 24), "C");
    viewing_expect_status(&viewing, "no memory was recorded");
    viewing_expect_absent(&viewing, "9 Memory");
    viewing_close(&viewing);
    viewing_expect(open_sized(&viewing, "samples/memory-1f1b", 80, 30),
                   "7 Problems 8 Tree 9 Memory");
    viewing_type(&viewing, "C9");
    viewing_expect_screen(&viewing, "memory");
    viewing_type(&viewing, "{Tab}jj{Enter}");
    assert_int_equal(selected_rank(&viewing), 2);
    viewing_close(&viewing);
}

TEST(the_tree_turns_over)
{
    struct viewing viewing;
    viewing_type(open_sized(&viewing, "samples/straggler", 120, 60), "8{Tab}");
    viewing_expect(&viewing, "each name is called by");
    viewing_type(&viewing, "o");
    viewing_expect(&viewing, "each name calls");
    viewing_close(&viewing);
}

TEST(pinned_lanes_of_two_ranks_lie_one_above_the_other)
{
    struct viewing viewing;
    viewing_type(open_sized(&viewing, "samples/straggler", 120, 24), "i*:r2{Enter}.i*G");
    const int first = viewing_find(&viewing, " r0 ").y;
    assert_int_equal(first, 2);
    assert_int_equal(viewing_find(&viewing, " r2 ").y, first + 1);
    viewing_type(&viewing, "g*");
    viewing_expect_absent(&viewing, " r0 ");
    viewing_close(&viewing);
}

TEST(the_strip_and_a_key_lead_to_the_longest_step)
{
    struct viewing viewing;
    const struct rect strip = viewing_find(open_sized(&viewing, WITH_STACKS, 80, 24), "steps  ");
    viewing_expect(&viewing, "  step 2 (1 of 4)");
    viewing_type(&viewing, "U");
    viewing_expect(&viewing, "unusual step ");
    viewing_click(&viewing, strip.x + strip.width, strip.y);
    viewing_expect(&viewing, "  step 2 (1 of 4)");
    viewing_close(&viewing);
}

TEST(the_map_starts_from_the_busiest_rank_and_is_moved_through)
{
    struct viewing viewing;
    viewing_expect_absent(open_sized(&viewing, GPU_RUN, 120, 40), "against peers");
    viewing_type(&viewing, "R");
    const struct rank_map *map = &viewer_state(viewing.viewer)->overview.map;
    assert_int_equal(viewing_selection(&viewing)->rank_index, map->slowest);
    viewing_type(&viewing, "kkaa");
    assert_int_equal(selected_rank(&viewing), 0);
    viewing_type(&viewing, "dj");
    assert_int_equal(selected_rank(&viewing), 3);
    const struct rank_square first = map->squares.at[0];
    viewing_click(&viewing, first.x, viewing_find(&viewing, "against peers").y + first.y);
    assert_int_equal(selected_rank(&viewing), 0);
    viewing_expect_absent(&viewing, "against peers");
    viewing_close(&viewing);
}

/* The screen with its highlights, but without the status line, which a brief remark keeps to one
 * line. */
static char *copy_screen(struct viewing *viewing)
{
    struct buffer screen = {0};
    viewing_type(viewing, "M");
    viewing_screen(viewing);
    struct canvas above = viewing->canvas;
    above.height--;
    canvas_add_ansi(&screen, &above);
    return buffer_take(&screen);
}

TEST(a_copy_opens_the_same_view_again)
{
    static const char *const cases[][2] = {
        {"samples/straggler", "/F[34]|a;b\\;{Enter}n.."},
        {"samples/straggler", "..]]"},
        {"samples/straggler", "c"},
        {"samples/straggler", "OGkkkkkkkkkkkkkkkk"},
        {"samples/straggler", "3{Tab}ooGkk"},
        {"samples/straggler", "8{Tab}o{PgDn}{PgDn}{Tab}"},
        {WITH_STACKS, "ii6{Tab}G"},
        {WITH_STACKS, "{Tab}j"},
        {"samples/straggler", ">jj..wwd3"},
        {"samples/straggler", "....ii6"},
        {"samples/straggler", "p..2"},
        {"samples/straggler", "m...m&1-2{Enter}E8"},
        {"samples/straggler", "i*:r2{Enter}.i*"},
        {GPU_RUN, "zjbe5v"},
        {WITH_STACKS, "UP/^aten::select{Enter}"},
    };
    for (size_t turn = 0; turn < 2 * COUNT_OF(cases); turn++) {
        const size_t i = turn / 2;
        struct viewing viewing = VIEWING_DEFAULTS;
        viewing.columns = turn % 2 == 0 ? 200 : 100;
        viewing.lines = turn % 2 == 0 ? 90 : 24;
        viewing.options.command = "rankline somewhere";
        struct viewing again = viewing;
        viewing_open(&viewing, cases[i][0]);
        viewing_type(&viewing, cases[i][1]);
        viewing_type(&viewing, "y");
        char *copied = viewer_take_requests(viewing.viewer).copy;
        assert_true(strstr(copied, ", step ") && strstr(copied, "\nWhole run: "));
        char *places = strchr(strstr(copied, "\nrankline somewhere --at '"), '\'') + 1;
        *strchr(places, '\'') = '\0';
        again.options.places = places;
        viewing_open(&again, cases[i][0]);
        char *before = copy_screen(&viewing);
        char *after = copy_screen(&again);
        if (strcmp(before, after) != 0) {
            fprintf(stderr, "%s\n%s\n", before, after);
            fail_msg("these differ, after %s", places);
        }
        assert_int_equal(viewing_selection(&again)->pick.time.start_ns,
                         viewing_selection(&viewing)->pick.time.start_ns);
        viewing_close(&viewing);
        viewing_close(&again);
        free(before);
        free(after);
        free(copied);
    }
}

TEST(a_place_that_is_not_there_is_named_and_ends_the_list)
{
    struct viewing viewing = VIEWING_DEFAULTS;
    viewing.options.places = "rank 1;rank 9;rank 2";
    viewing_open(&viewing, "samples/straggler");
    viewing_expect(&viewing, "--at rank 9: no rank 9 is loaded");
    assert_int_equal(selected_rank(&viewing), 1);
    viewing_close(&viewing);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_without_a_pipeline_opens_on_every_rank_and_the_verdict),
        cmocka_unit_test(a_second_pane_comes_beside_or_below_the_first_where_it_fits),
        cmocka_unit_test(two_keys_lead_from_the_first_screen_to_the_frame_that_saves_a_checkpoint),
        cmocka_unit_test(a_finding_is_selected_and_copied_with_its_note),
        cmocka_unit_test(goes_into_the_longest_child_and_out_again),
        cmocka_unit_test(x_goes_from_a_wait_in_a_collective_to_the_rank_that_came_late),
        cmocka_unit_test(x_goes_from_an_idle_gpu_to_what_its_host_was_doing),
        cmocka_unit_test(frames_are_the_users_own_until_all_are_asked_for),
        cmocka_unit_test(a_span_has_its_stack_and_the_nearest_line_of_the_users_code),
        cmocka_unit_test(an_item_has_its_top_operators_and_its_like_elsewhere),
        cmocka_unit_test(a_limit_follows_the_selected_rank_and_then_the_selection),
        cmocka_unit_test(memory_has_a_curve_and_a_pane_where_it_was_recorded),
        cmocka_unit_test(the_tree_turns_over),
        cmocka_unit_test(pinned_lanes_of_two_ranks_lie_one_above_the_other),
        cmocka_unit_test(the_strip_and_a_key_lead_to_the_longest_step),
        cmocka_unit_test(the_map_starts_from_the_busiest_rank_and_is_moved_through),
        cmocka_unit_test(a_copy_opens_the_same_view_again),
        cmocka_unit_test(a_place_that_is_not_there_is_named_and_ends_the_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
