/* Hunting through recorded and synthetic traces: panes, lanes, search, partners and predictions. */
#include "analysis/replay/changes.h"
#include "support/unit.h"
#include "support/viewing.h"
#include "view/viewer/state.h"

#include <string.h>

#define GPU_RUN "tests/data/viewer/gpu"
#define PLAIN_TRACE "tests/data/viewer/plain.json"

static struct viewing *open_wide(struct viewing *viewing, const char *path)
{
    *viewing = VIEWING_DEFAULTS;
    viewing->columns = 240;
    viewing->lines = 60;
    viewing_open(viewing, path);
    return viewing;
}

TEST(a_pane_shows_what_the_report_says_of_the_step_in_view)
{
    analysis_function *const analyses[] = {stats_answer, why_answer, ops_answer, kernels_answer,
                                           comms_answer};
    struct viewing viewing;
    viewing_type(open_wide(&viewing, GPU_RUN), ">vW");
    viewing_expect(&viewing, "step 11 (2 of 2)");
    viewing_expect(&viewing, "synthetic  clocks shifted");
    const struct question question = {.scope = {11, 11, INTERVAL_EVERYTHING, WINDOW_WORK}};
    for (size_t i = 0; i < sizeof analyses / sizeof *analyses; i++) {
        struct answer answer = {0};
        struct error error;
        struct buffer row = {0};
        assert_true(analyses[i](viewer_state(viewing.viewer)->navigator.shown->job, &question,
                                &answer, &error));
        size_t shown = 0;
        while (answer.tables.at[shown]->audience == TABLE_FOR_PROGRAMS) {
            shown++;
        }
        struct grid grid = grid_fit(answer.tables.at[shown], 238, true);
        for (size_t column = 0; column < grid.columns.count; column++) {
            buffer_repeat(&row, " ", grid.columns.at[column].left - row.length);
            grid_add_cell(&row, &grid, 0, column);
        }
        viewing_type(&viewing, (const char[]){(char)('1' + i), '\0'});
        viewing_expect(&viewing, answer.lines.at[0]);
        while (row.length > 0 && row.bytes[row.length - 1] == ' ') {
            buffer_cut(&row, row.length - 1);
        }
        viewing_expect(&viewing, row.bytes);
        buffer_free(&row);
        grid_free(&grid);
        answer_free(&answer);
    }
    viewing_close(&viewing);
}

TEST(the_steps_in_view_are_the_ones_measured)
{
    struct viewing viewing;
    viewing_type(open_wide(&viewing, "samples/straggler"), "<");
    viewing_expect_status(&viewing, "no earlier step");
    viewing_expect(&viewing, "Whole run: stage 2");
    viewing_type(&viewing, "D");
    viewing_expect(&viewing, "step 3 (2 of 2)");
    viewing_type(&viewing, "0");
    viewing_expect(&viewing, "steps 2 to 3");
    viewing_expect(&viewing, "in 2 windows");
    viewing_expect_absent(&viewing, "Whole run");
    viewing_type(&viewing, ":step 2{Enter}");
    viewing_expect(&viewing, "step 2 (1 of 2)");
    viewing_close(&viewing);
}

TEST(another_step_is_measured_in_the_background_and_shows_no_old_figures_until_then)
{
    struct viewing viewing = VIEWING_DEFAULTS;
    viewing_open(&viewing, "samples/straggler");
    viewing_type(&viewing, "vv");
    viewing_expect(&viewing, "45.2%");
    viewing_type_at_once(&viewing, ">");
    viewing_expect(&viewing, "step 3 (2 of 2)");
    viewing_expect_absent(&viewing, "%");
    viewer_settle(viewing.viewer);
    viewing_expect(&viewing, "44.8%");
    /* A key that needs the figures does not take the old ones. */
    viewing_type_at_once(&viewing, "<b");
    viewing_expect(&viewing, "45.2%");
    viewing_close(&viewing);
}

/* Each rank is the slow one in every second step, which over the run is no rank's fault. */
TEST(one_step_does_not_decide_the_cause)
{
    struct viewing viewing;
    viewing_expect(open_wide(&viewing, "tests/data/viewer/alternating.json"),
                   "Whole run: microbatches are uneven");
    viewing_expect_absent(&viewing, "taken alone");
    viewing_type(&viewing, "W");
    viewing_expect(&viewing, "taken alone, reads differently");
    viewing_type(&viewing, "0");
    viewing_expect_absent(&viewing, "Whole run");
    viewing_close(&viewing);
}

TEST(switches_to_a_prediction_and_back)
{
    struct viewing viewing;
    viewing_type(open_wide(&viewing, "samples/straggler"), "c");
    viewing_expect_status(&viewing, "is on rank 2");
    viewing_type(&viewing, "p");
    viewing_expect(&viewing, "  predicted");
    viewing_expect(&viewing, "% (predicted) of the 3.");
    viewing_type(&viewing, "2");
    viewing_expect(&viewing, "assumed");
    viewing_type(&viewing, "p1");
    viewing_expect_absent(&viewing, "predicted");
    viewing_expect(&viewing, "of the 4.41 s window");
    viewing_close(&viewing);
}

TEST(a_prediction_lies_below_the_measured_rows_on_their_scale)
{
    struct viewing viewing = VIEWING_DEFAULTS;
    viewing_open(&viewing, "samples/straggler");
    viewing_type(&viewing, ">pvv");
    viewing_expect_screen(&viewing, "predicted");
    viewing_type(&viewing, "p");
    viewing_expect_absent(&viewing, "measured");
    viewing_close(&viewing);
}

TEST(without_a_change_the_prediction_is_the_best_plan_or_says_why_not)
{
    struct viewing viewing;
    viewing_type(open_wide(&viewing, "samples/straggler"), "p2v");
    viewing_expect(&viewing, "no plan was made");
    viewing_close(&viewing);
    struct changes given = {0};
    VECTOR_APPEND(&given.layers_now, ((int32_t[]){4, 4, 4, 4}), 4);
    viewing = VIEWING_DEFAULTS;
    viewing.options.given = &given;
    viewing_open(&viewing, "samples/straggler");
    viewing_type(&viewing, "p");
    viewing_expect(&viewing, "with layers ");
    viewing_expect(&viewing, "  predicted");
    viewing_close(&viewing);
    changes_free(&given);
}

TEST(labels_what_is_not_simply_measured)
{
    static const char *const cases[][2] = {
        {"tests/data/recorded/1f1b-unlabelled", "  inferred"},
        {"samples/1f1b/rank3_trace.json.gz", "1 of 4 ranks"},
        {"samples/1f1b/rank3_trace.json.gz", "  lower bound"},
        {"tests/data/damaged/negative-duration.json", "  1 problem"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct viewing viewing = VIEWING_DEFAULTS;
        viewing_open(&viewing, cases[i][0]);
        assert_int_equal(viewing_find(&viewing, cases[i][1]).y, 0);
        viewing_type(&viewing, "7");
        (i == 3 ? viewing_expect : viewing_expect_absent)(&viewing, "negative_duration");
        viewing_close(&viewing);
    }
}

TEST(goes_between_a_receive_its_send_and_their_launches)
{
    struct viewing viewing;
    viewing_type(open_wide(&viewing, GPU_RUN), "6/SendRecv{Enter}");
    viewing_expect(&viewing, "recv of 16.0 MiB");
    viewing_expect(&viewing, "transfer      400 us");
    viewing_expect(&viewing, "ncclDevKernel_SendRecv(ncclDevKernelArgsStorage<4096ul>)");
    const int32_t receiver = selection_rank(viewing_selection(&viewing))->place.rank;
    viewing_type(&viewing, "x");
    viewing_expect(&viewing, "send of 16.0 MiB");
    assert_int_equal(selection_rank(viewing_selection(&viewing))->place.rank, receiver - 2);
    const struct selection send = *viewing_selection(&viewing);
    viewing_type(&viewing, "X");
    viewing_expect_status(&viewing, "cudaLaunchKernel");
    viewing_expect(&viewing, "launches      ncclDevKernel_SendRecv");
    viewing_expect(&viewing, "parent        nccl:send");
    viewing_type(&viewing, "x");
    assert_true(selection_equal(&send, viewing_selection(&viewing)));
    viewing_type(&viewing, "uuu");
    viewing_expect(&viewing, "recv of 16.0 MiB");
    viewing_close(&viewing);
}

TEST(a_folded_row_gives_way_to_the_rank_that_is_asked_for)
{
    struct viewing viewing;
    viewing_type(open_wide(&viewing, GPU_RUN), "zj");
    viewing_expect(&viewing, "> stage 1");
    assert_int_equal(selection_rank(viewing_selection(&viewing))->place.rank, 3);
    viewing_type(&viewing, ":rank 2{Enter}");
    viewing_expect(&viewing, "> stage 1");
    assert_int_equal(selection_rank(viewing_selection(&viewing))->place.rank, 2);
    viewing_type(&viewing, "{Esc}");
    assert_int_equal(selection_rank(viewing_selection(&viewing))->place.rank, 3);
    viewing_type(&viewing, "&dp 1{Enter}g");
    viewing_expect(&viewing, "> rank 1");
    viewing_close(&viewing);
}

TEST(a_trace_without_durations_has_waits_but_no_idle_time)
{
    struct viewing viewing;
    viewing_type(open_wide(&viewing, "samples/synthetic-ucc"), "b");
    viewing_expect_status(&viewing, "idle time is not known");
    viewing_type(&viewing, "6/broadcast{Enter}x");
    viewing_expect_status(&viewing, "wait: at");
    viewing_type(&viewing, "x");
    viewing_expect_status(&viewing, "BROADCAST: at");
    viewing_expect_absent(&viewing, "last to arrive");
    viewing_close(&viewing);
}

TEST(a_hang_opens_on_its_suspect_and_x_follows_the_waits_there)
{
    static const char *const paths[] = {"samples/hang", "tests/data/recorded/gpipe-hang"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        struct viewing viewing;
        assert_int_equal(viewing_find(open_wide(&viewing, paths[i]), "  hung").y, 0);
        struct navigator *navigator = &viewer_state(viewing.viewer)->navigator;
        const struct hang *hang = &navigator->shown->hang;
        const size_t suspect = viewing_selection(&viewing)->rank_index;
        assert_int_equal(selection_rank(viewing_selection(&viewing))->place.rank,
                         hang->suspects.at[0].rank);
        viewing_type(&viewing, "j");
        viewing_expect_status(&viewing, "x for whom");
        for (size_t rank = 0; rank < navigator->shown->job->ranks.count; rank++) {
            viewing_type(&viewing, "{Esc}");
            navigator_to_hang(navigator, rank);
            viewing_expect(&viewing,
                           rank != suspect ? " waits for rank " : "is in no recorded call");
            viewing_type(&viewing, "xxxx");
            viewing_expect(&viewing, "the waits end here");
            assert_int_equal(viewing_selection(&viewing)->rank_index, suspect);
        }
        viewing_close(&viewing);
    }
}

TEST(in_dumps_x_follows_the_waits_from_any_call)
{
    struct viewing viewing;
    viewing_type(open_wide(&viewing, "samples/hang"), ":rank 1{Enter}:0.1s{Enter}.x");
    assert_int_equal(selection_rank(viewing_selection(&viewing))->place.rank, 3);
    viewing_close(&viewing);
}

TEST(a_hang_in_a_trace_shows_its_last_work_and_whom_each_rank_awaits)
{
    struct viewing viewing = VIEWING_DEFAULTS;
    viewing_open(&viewing, "tests/data/recorded/gpipe-hang");
    viewing_type(&viewing, "vv");
    viewing_expect_screen(&viewing, "hang");
    viewing_type(&viewing, "<");
    viewing_expect_absent(&viewing, "awaits");
    viewing_close(&viewing);
}

TEST(a_plain_trace_opens_on_every_process_and_the_verdict)
{
    struct viewing viewing = VIEWING_DEFAULTS;
    viewing_open(&viewing, PLAIN_TRACE);
    viewing_expect(&viewing, "  client");
    viewing_expect(&viewing, "names in this trace were not understood");
    viewing_expect_absent(&viewing, "thread");
    viewing_expect_status(&viewing, "i go in");
    viewing_type(&viewing, "O3");
    viewing_expect_screen(&viewing, "plain");
    viewing_type(&viewing, "6v/^handle{Enter}");
    viewing_expect(&viewing, "self time     1.50 ms (37.5%)");
    viewing_expect(&viewing, "path          /index");
    viewing_expect(&viewing, "sizes         [1, 2]");
    viewing_close(&viewing);
}

TEST(searches_in_time_order_and_goes_round)
{
    struct viewing viewing;
    viewing_type(open_wide(&viewing, PLAIN_TRACE), "n");
    viewing_expect_status(&viewing, "no search yet");
    viewing_type(&viewing, "/^(re|fl){Enter}");
    viewing_expect_status(&viewing, "1/3  request");
    viewing_type(&viewing, "n");
    viewing_expect_status(&viewing, "2/3  reply (a+b)");
    viewing_type(&viewing, "n");
    viewing_expect_status(&viewing, "3/3  flush: at 6.00 ms");
    viewing_type(&viewing, "n");
    viewing_expect_status(&viewing, "1/3  request");
    viewing_type(&viewing, "N");
    viewing_expect_status(&viewing, "3/3  flush");
    viewing_type_at_once(&viewing, "/^(re|fl){Enter}n");
    viewer_settle(viewing.viewer);
    viewing_expect_status(&viewing, "2/3  reply");
    viewing_close(&viewing);
}

TEST(a_search_that_cannot_succeed_says_why)
{
    struct viewing viewing;
    viewing_type(open_wide(&viewing, PLAIN_TRACE), "/HANDLE{Enter}");
    viewing_expect_status(&viewing, "nothing matches HANDLE");
    viewing_type(&viewing, "/(a{Enter}");
    viewing_expect(&viewing, "parenthesis");
    viewing_expect_status(&viewing, "search: (a");
    viewing_type(&viewing, "{Home}^{End}+)+${Enter}");
    viewing_expect_status(&viewing, "too much effort");
    viewing_close(&viewing);
}

TEST(a_row_of_ops_leads_to_its_spans_whatever_their_name)
{
    struct viewing viewing;
    const struct rect row = viewing_find(open_wide(&viewing, PLAIN_TRACE), "\n reply (a+b)");
    viewing_click(&viewing, 3, row.y + 1);
    viewing_click(&viewing, 3, row.y + 1);
    viewing_expect_status(&viewing, "1/1  reply (a+b): 1.50 ms from 3.00 ms");
    viewing_close(&viewing);
}

/* Keeping few matches must give a slice of what keeping all gives, around the same anchor. */
TEST(kept_matches_are_a_slice_of_all)
{
    struct viewing viewing;
    struct error error;
    struct progress progress = {0};
    struct occurrences all = {0};
    const struct job *job =
        viewer_state(open_wide(&viewing, GPU_RUN)->viewer)->navigator.shown->job;
    struct regex *regex = regex_compile("aten|F1|Kernel", REGEX_EXACT_CASE, &error);
    struct occurrence_request request = {regex, SEARCH_ANY_RANK, INTERVAL_EVERYTHING, {0}, 1 << 20};
    assert_true(occurrences_find(job, &request, &progress, &all, &error));
    assert_true(all.total > 200 && all.kept.count == all.total);
    uint64_t seed = 1;
    for (int round = 0; round < 100; round++) {
        const size_t anchor = (size_t)unit_random_below(&seed, (int64_t)all.total);
        const size_t most = 2 + (size_t)unit_random_below(&seed, 40);
        struct occurrences few = {0};
        request.anchor = all.kept.at[anchor];
        request.most_each_side = most;
        assert_true(occurrences_find(job, &request, &progress, &few, &error));
        assert_int_equal(few.total, all.total);
        assert_int_equal(few.skipped, anchor > most ? anchor - most : 0);
        assert_int_equal(few.skipped + few.kept.count,
                         anchor + most < all.total ? anchor + most : all.total);
        assert_memory_equal(few.kept.at, all.kept.at + few.skipped,
                            few.kept.count * sizeof *few.kept.at);
        VECTOR_FREE(&few.kept);
    }
    VECTOR_FREE(&all.kept);
    regex_free(regex);
    viewing_close(&viewing);
}

TEST(goes_round_more_matches_than_are_kept)
{
    struct viewing viewing = VIEWING_DEFAULTS;
    viewing_simulate(&viewing, "gpipe", 2, 10000);
    viewing_type(&viewing, "/^F\\d+${Enter}");
    viewing_expect_status(&viewing, "1/20,000  F0, stage 0");
    viewing_type(&viewing, "N");
    viewing_expect_status(&viewing, "20,000/20,000  F9999, stage 1");
    viewing_type(&viewing, "nn");
    viewing_expect_status(&viewing, "2/20,000  F1, stage 0");
    viewing_close(&viewing);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pane_shows_what_the_report_says_of_the_step_in_view),
        cmocka_unit_test(the_steps_in_view_are_the_ones_measured),
        cmocka_unit_test(
            another_step_is_measured_in_the_background_and_shows_no_old_figures_until_then),
        cmocka_unit_test(one_step_does_not_decide_the_cause),
        cmocka_unit_test(switches_to_a_prediction_and_back),
        cmocka_unit_test(a_prediction_lies_below_the_measured_rows_on_their_scale),
        cmocka_unit_test(without_a_change_the_prediction_is_the_best_plan_or_says_why_not),
        cmocka_unit_test(labels_what_is_not_simply_measured),
        cmocka_unit_test(goes_between_a_receive_its_send_and_their_launches),
        cmocka_unit_test(a_folded_row_gives_way_to_the_rank_that_is_asked_for),
        cmocka_unit_test(a_trace_without_durations_has_waits_but_no_idle_time),
        cmocka_unit_test(a_hang_opens_on_its_suspect_and_x_follows_the_waits_there),
        cmocka_unit_test(in_dumps_x_follows_the_waits_from_any_call),
        cmocka_unit_test(a_hang_in_a_trace_shows_its_last_work_and_whom_each_rank_awaits),
        cmocka_unit_test(a_plain_trace_opens_on_every_process_and_the_verdict),
        cmocka_unit_test(searches_in_time_order_and_goes_round),
        cmocka_unit_test(a_search_that_cannot_succeed_says_why),
        cmocka_unit_test(a_row_of_ops_leads_to_its_spans_whatever_their_name),
        cmocka_unit_test(kept_matches_are_a_slice_of_all),
        cmocka_unit_test(goes_round_more_matches_than_are_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
