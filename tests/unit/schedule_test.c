/* The schedules against their papers' formulas, over seeded sizes and costs. */
#include "base/memory.h"
#include "base/quantity.h"
#include "sim/engine.h"
#include "sim/pipeline.h"
#include "sim/schedule.h"
#include "support/unit.h"

#include <string.h>

enum { ROUNDS = 150 };

struct times {
    int64_t forward;
    int64_t backward;
    int64_t weight_grad;
    int64_t overlapped;
};

/* The idle time of the rank that has most, and of the one that has least. */
struct idleness {
    int64_t most;
    int64_t least;
};

/* Also checks that the order is whole and cannot get stuck. */
static struct idleness run(const struct schedule *schedule, struct schedule_size size,
                           struct times times)
{
    const struct costs costs = {{&times.forward, 1, 1},
                                {&times.backward, 1, 1},
                                {&times.weight_grad, 1, 1},
                                {&times.overlapped, 1, 1},
                                0};
    struct task_graph graph = {0};
    struct engine engine = {0};
    struct error error = {""};
    if (!schedule_build(schedule, size, &graph, &error) ||
        !pipeline_complete(&graph, &costs, &error) || !engine_plan(&engine, &graph, &error)) {
        fail_msg("%s %d %d %d: %s", schedule->name, size.ranks, size.microbatches, size.chunks,
                 error.message);
    }
    const int64_t window = engine_run(&engine, &graph, 0);
    int64_t *busy = memory_alloc((size_t)size.ranks, sizeof *busy);
    int64_t forwards = 0;
    for (size_t i = 0; i < graph.tasks.count; i++) {
        const struct task *task = &graph.tasks.at[i];
        busy[task->worker] += task->duration_ns;
        forwards += task->work.kind == WORK_FORWARD || task->work.kind == WORK_OVERLAPPED;
    }
    assert_int_equal(forwards, schedule_stages(schedule, size) * size.microbatches);
    struct idleness idleness = {0, INT64_MAX};
    for (int32_t rank = 0; rank < size.ranks; rank++) {
        idleness.most = quantity_max(idleness.most, window - busy[rank]);
        idleness.least = quantity_min(idleness.least, window - busy[rank]);
    }
    free(busy);
    engine_free(&engine);
    graph_free(&graph);
    return idleness;
}

static int32_t between(uint64_t *seed, int64_t low, int64_t high)
{
    return (int32_t)(low + unit_random_below(seed, high - low + 1));
}

static void assert_all_idle(struct idleness idleness, int64_t expected)
{
    assert_int_equal(idleness.most, expected);
    assert_int_equal(idleness.least, expected);
}

TEST(every_size_runs_or_names_its_rule)
{
    size_t ran = 0;
    for (size_t i = 0; i < schedule_count(); i++) {
        const struct schedule *schedule = schedule_at(i);
        for (int32_t code = 0; code < 8 * 27 * 4; code++) {
            struct schedule_size size = {1 + code % 8, 1 + code / 8 % 27, 1 + code / 8 / 27};
            struct error error;
            if (schedule_settle_size(schedule, &size, &error)) {
                run(schedule, size, (struct times){2, 5, 2, 6});
                ran++;
            } else {
                assert_non_null(strstr(error.message, " needs "));
            }
        }
    }
    /* Every size for two schedules, one number of chunks for four, and some of those for two. */
    assert_int_equal(ran, 8 * 27 * (2 * 4 + 4) + 36 + 152);
}

TEST(flushing_schedules_idle_for_a_forward_and_backward_of_each_other_rank)
{
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        const int32_t ranks = between(&seed, 1, 12);
        const struct times times = {between(&seed, 1, 50), between(&seed, 1, 100), 0, 0};
        const int64_t idle = (ranks - 1) * (times.forward + times.backward);
        struct schedule_size size = {ranks, between(&seed, 1, 40), 1};
        assert_all_idle(run(&schedule_gpipe, size, times), idle);
        assert_all_idle(run(&schedule_1f1b, size, times), idle);
        size = (struct schedule_size){ranks, ranks * between(&seed, 1, 4), between(&seed, 1, 5)};
        assert_all_idle(run(&schedule_interleaved, size, times), idle);
        size.microbatches = between(&seed, ranks, 40);
        assert_all_idle(run(&schedule_looped_bfs, size, times), idle);
    }
}

TEST(zb_h1_saves_two_weight_gradients_for_each_other_rank)
{
    uint64_t seed = 2;
    for (int round = 0; round < ROUNDS; round++) {
        const int32_t ranks = between(&seed, 1, 12);
        const int64_t weight_grad = between(&seed, 0, 20);
        const struct times times = {weight_grad + between(&seed, 0, 30),
                                    2 * weight_grad + between(&seed, 0, 30), weight_grad, 0};
        const struct schedule_size size = {ranks, between(&seed, ranks, 40), 1};
        assert_all_idle(run(&schedule_zb_h1, size, times),
                        (ranks - 1) * (times.forward + times.backward - 2 * weight_grad));
    }
}

TEST(zb_v_idles_only_while_the_first_forward_reaches_the_last_rank)
{
    uint64_t seed = 3;
    for (int round = 0; round < ROUNDS; round++) {
        const int32_t ranks = between(&seed, 1, 12);
        const int64_t unit = between(&seed, 1, 50);
        const struct schedule_size size = {ranks, between(&seed, 2 * ranks - 1, 50), 2};
        assert_all_idle(run(&schedule_zb_v, size, (struct times){unit, 2 * unit, unit, 0}),
                        (ranks - 1) * unit);
    }
}

TEST(dual_pipes_idle_as_their_authors_state)
{
    uint64_t seed = 4;
    for (int round = 0; round < ROUNDS; round++) {
        const int32_t half = between(&seed, 1, 8);
        const int32_t each_way = between(&seed, 2 * (int64_t)half, 40);
        const int64_t forward = between(&seed, 1, 30);
        const int64_t weight_grad = between(&seed, 0, forward);
        const int64_t backward = forward + weight_grad;
        const struct times times = {forward, backward, weight_grad,
                                    backward + between(&seed, 0, forward)};
        const int64_t idle = (half - 1) * (times.overlapped + backward - 3 * weight_grad);
        const struct schedule_size both_ways = {2 * half, 2 * each_way, 2};
        assert_int_equal(run(&schedule_dualpipe, both_ways, times).most, idle);
        const struct schedule_size folded = {half, each_way, 2};
        assert_int_equal(run(&schedule_dualpipe_v, folded, times).most, idle);
    }
}

TEST(names_are_found_however_they_are_spelt)
{
    for (size_t i = 0; i < schedule_count(); i++) {
        assert_ptr_equal(schedule_named(schedule_at(i)->name), schedule_at(i));
        assert_ptr_equal(schedule_named(schedule_at(i)->title), schedule_at(i));
    }
    assert_ptr_equal(schedule_named("Interleaved1F1B"), &schedule_interleaved);
    assert_ptr_equal(schedule_named("zbv"), &schedule_zb_v);
    assert_null(schedule_named("zb"));
    assert_null(schedule_named(""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_size_runs_or_names_its_rule),
        cmocka_unit_test(flushing_schedules_idle_for_a_forward_and_backward_of_each_other_rank),
        cmocka_unit_test(zb_h1_saves_two_weight_gradients_for_each_other_rank),
        cmocka_unit_test(zb_v_idles_only_while_the_first_forward_reaches_the_last_rank),
        cmocka_unit_test(dual_pipes_idle_as_their_authors_state),
        cmocka_unit_test(names_are_found_however_they_are_spelt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
