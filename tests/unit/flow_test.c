/* Following items across the ranks of simulated jobs, where the right answer is known. */
#include "analysis/replay/flow.h"
#include "analysis/replay/whatif.h"
#include "base/buffer.h"
#include "base/quantity.h"
#include "recognise/rank/rules.h"
#include "sim/simulate.h"
#include "support/loading.h"
#include "support/unit.h"

#include <string.h>

static struct job *simulate(const struct schedule *schedule, struct schedule_size size,
                            const struct costs *costs)
{
    struct rules *rules = rules_new();
    const struct load_request request = {.rules = rules, .threads = 1};
    struct recording recording = {0};
    struct error error;
    assert_true(simulate_schedule(schedule, size, costs, &recording, &error));
    struct job *job = load_recording(&recording, schedule->name, &request, &error);
    assert_non_null(job);
    recording_free(&recording);
    rules_free(rules);
    return job;
}

static void assert_item(const struct job *job, struct item_ref item, const char *name)
{
    struct buffer text = {0};
    if (item.rank != UNKNOWN) {
        graph_name_work(&job_item(job, item)->work, &text);
    }
    assert_string_equal(buffer_text(&text), name);
    buffer_free(&text);
}

TEST(a_microbatch_passes_every_stage_twice_and_can_be_followed_back)
{
    for (size_t i = 0; i < schedule_count(); i++) {
        const struct schedule *schedule = schedule_at(i);
        const struct schedule_size size = {4, 12, schedule->usual_chunks};
        struct job *job = simulate(schedule, size, NULL);
        const struct rank *first = job->ranks.at[0];
        for (int32_t start = 0; start < (int32_t)first->items.count; start++) {
            const struct work *work = &first->items.at[start].work;
            if (work->stage != 0 || (work->kind != WORK_FORWARD && work->kind != WORK_OVERLAPPED)) {
                continue;
            }
            int32_t passed = 1;
            struct item_ref here = {0, start};
            for (;; passed++) {
                const struct item_ref next = flow_follow(job, here, work->microbatch, FLOW_ON);
                if (next.rank == UNKNOWN) {
                    break;
                }
                const struct item_ref back = flow_follow(job, next, work->microbatch, FLOW_BACK);
                assert_memory_equal(&back, &here, sizeof here);
                assert_true(job_item(job, next)->start_ns >= job_item(job, here)->end_ns);
                here = next;
            }
            assert_int_equal(passed, 2 * schedule_stages(schedule, size) +
                                         (job_item(job, here)->work.kind == WORK_WEIGHT_GRAD));
            assert_item(job, flow_follow(job, (struct item_ref){0, start}, UNKNOWN, FLOW_BACK), "");
        }
        job_free(job);
    }
}

TEST(a_bubble_names_what_it_waited_for)
{
    const struct costs costs = {.latency_ns = NS_PER_US};
    struct job *job = simulate(&schedule_1f1b, (struct schedule_size){4, 8, 1}, &costs);
    struct bubble_cause cause = flow_bubble_cause(job, 0, 6 * NS_PER_MS);
    assert_item(job, cause.waiting, "0B0");
    assert_item(job, cause.awaited, "1B0");
    assert_int_equal(cause.target.rank_index, 1);
    assert_int_equal(cause.target.time.end_ns, job_item(job, cause.awaited)->end_ns);
    assert_string_equal(
        cause.text,
        "B0 waited for its gradient from rank 1 (stage 1), and 1.00 us for the transfer");

    cause = flow_bubble_cause(job, 3, 0);
    assert_item(job, cause.awaited, "2F0");
    assert_non_null(strstr(cause.text, "activations from rank 2"));

    cause = flow_bubble_cause(job, 3, 30 * NS_PER_MS);
    assert_item(job, cause.waiting, "");
    assert_item(job, cause.awaited, "0B7");

    cause = flow_bubble_cause(job, 1, 40 * NS_PER_MS);
    assert_item(job, cause.awaited, "");
    assert_non_null(strstr(cause.text, "between windows"));
    job_free(job);
}

TEST(a_wait_at_a_collective_leads_to_the_rank_that_came_last)
{
    char *path = unit_source_path("tests/data/recorded/pp2-dp2");
    struct rules *rules = rules_new();
    struct load_request request = LOAD_REQUEST_DEFAULTS;
    request.rules = rules;
    request.paths = (const char *const *)&path;
    request.path_count = 1;
    struct error error;
    struct job *job = load_job(&request, &error);
    assert_non_null(job);
    size_t waits = 0;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        for (size_t j = 0; j < rank->calls.count; j++) {
            const struct call *call = &rank->calls.at[j];
            if (call->kind != CALL_COLLECTIVE ||
                call->transfer_ns == call->end_ns - call->start_ns) {
                continue;
            }
            const int64_t start_ns = job_time(job, rank, call->start_ns);
            const struct bubble_cause cause = flow_bubble_cause(job, i, start_ns);
            assert_int_equal(cause.target.rank_index, call->partner.rank);
            assert_int_not_equal(cause.target.rank_index, i);
            assert_int_equal(cause.target.time.start_ns, start_ns);
            assert_non_null(strstr(cause.text, "which came last"));
            waits++;
        }
    }
    assert_true(waits > 0);
    job_free(job);
    rules_free(rules);
    free(path);
}

TEST(the_critical_path_fills_the_window)
{
    const struct scope scope = SCOPE_EVERYTHING;
    uint64_t seed = 9;
    for (size_t i = 0; i < 3 * schedule_count(); i++) {
        const struct schedule *schedule = schedule_at(i % schedule_count());
        const struct schedule_size size = {4, 8, schedule->usual_chunks};
        struct costs costs = {0};
        for (int32_t stage = 0; stage < schedule_stages(schedule, size); stage++) {
            VECTOR_PUSH(&costs.forward, NS_PER_US * (1 + unit_random_below(&seed, 3000)));
        }
        struct job *job = simulate(schedule, size, &costs);
        struct item_refs path = {0};
        struct error error;
        assert_true(flow_critical_path(job, &scope, &path, &error));
        struct intervals covered = {0};
        int64_t busy_ns = 0;
        for (size_t j = 0; j < path.count; j++) {
            const struct work_item *item = job_item(job, path.at[j]);
            intervals_add(&covered, (struct interval){item->start_ns, item->end_ns});
            busy_ns += item->busy_ns;
        }
        intervals_merge(&covered);
        assert_int_equal(busy_ns, job->length_ns);
        assert_int_equal(intervals_total(&covered, INTERVAL_EVERYTHING), job->length_ns);
        VECTOR_FREE(&covered);
        VECTOR_FREE(&path);
        costs_free(&costs);
        job_free(job);
    }
}

TEST(a_prediction_is_a_job_like_the_simulation_of_its_change)
{
    const struct schedule_size size = {4, 8, 1};
    const struct question question = {.scope = SCOPE_EVERYTHING};
    const struct changes changes = {.schedule = &schedule_zb_h1};
    struct job *job = simulate(&schedule_1f1b, size, NULL);
    struct job *expected = simulate(&schedule_zb_h1, size, NULL);
    struct job *predicted = NULL;
    struct answer answer = {0};
    struct error error;
    assert_true(whatif_answer(job, &question, &changes, &answer, &predicted, &error));
    job_free(job);
    assert_int_equal(predicted->nature, JOB_PREDICTED);
    assert_int_equal(predicted->span_count, expected->span_count);
    for (size_t i = 0; i < expected->ranks.count; i++) {
        const struct rank *rank = predicted->ranks.at[i];
        const struct spans *spans = &expected->ranks.at[i]->detail->tracks.at[0].spans;
        for (size_t j = 0; j < spans->count; j++) {
            const struct span *span = &rank->detail->tracks.at[0].spans.at[j];
            assert_int_equal(span->span_class, spans->at[j].span_class);
            assert_int_equal(span_end_ns(span), span_end_ns(&spans->at[j]));
            assert_int_equal(rank->items.at[j].start_ns, spans->at[j].start_ns);
        }
    }
    answer_free(&answer);
    job_free(predicted);
    job_free(expected);
}

TEST(a_cancelled_analysis_gives_no_partial_answer)
{
    struct progress progress = {.cancelled = true};
    const struct question question = {.scope = SCOPE_EVERYTHING, .progress = &progress};
    struct job *job = simulate(&schedule_gpipe, (struct schedule_size){0}, NULL);
    struct answer answer = {0};
    struct error error;
    assert_false(why_answer(job, &question, &answer, &error));
    assert_false(whatif_answer(job, &question, NULL, &answer, NULL, &error));
    assert_int_equal(answer.lines.count, 0);
    answer_free(&answer);
    job_free(job);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_microbatch_passes_every_stage_twice_and_can_be_followed_back),
        cmocka_unit_test(a_bubble_names_what_it_waited_for),
        cmocka_unit_test(a_wait_at_a_collective_leads_to_the_rank_that_came_last),
        cmocka_unit_test(the_critical_path_fills_the_window),
        cmocka_unit_test(a_prediction_is_a_job_like_the_simulation_of_its_change),
        cmocka_unit_test(a_cancelled_analysis_gives_no_partial_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
