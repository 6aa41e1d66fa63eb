/* The engine against a slow and obvious twin, on random graphs. */
#include "base/quantity.h"
#include "sim/engine.h"
#include "sim/simulate.h"
#include "support/unit.h"

#include <stdio.h>
#include <string.h>

enum { MOST_TASKS = 40 };

#define NOT_STARTED INT64_C(-1)

static uint32_t add_task(struct task_graph *graph, uint32_t worker, const char *name,
                         int64_t duration_ns, const char *collective)
{
    while (graph->workers.count <= worker) {
        const struct worker added = {.rank = (int32_t)graph->workers.count};
        VECTOR_PUSH(&graph->workers, added);
    }
    const struct task task = {.worker = worker,
                              .name = names_intern_text(&graph->names, name),
                              .duration_ns = duration_ns,
                              .work = WORK_UNKNOWN,
                              .collective = names_intern_text(&graph->names, collective)};
    VECTOR_PUSH(&graph->tasks, task);
    return (uint32_t)graph->tasks.count - 1;
}

/* When a task could start if it were in no collective, or NOT_STARTED if that is not known yet. */
static int64_t twin_ready(const struct task_graph *graph, const int64_t *start_ns, uint32_t task,
                          int64_t pause_ns)
{
    int64_t ready_ns = 0;
    for (uint32_t other = 0; other < graph->tasks.count; other++) {
        int64_t gap_ns = -1;
        if (other < task && graph->tasks.at[other].worker == graph->tasks.at[task].worker) {
            gap_ns = pause_ns;
        }
        for (size_t i = 0; i < graph->edges.count; i++) {
            if (graph->edges.at[i].from == other && graph->edges.at[i].to == task) {
                gap_ns = quantity_max(gap_ns, graph->edges.at[i].latency_ns);
            }
        }
        if (gap_ns >= 0 && start_ns[other] == NOT_STARTED) {
            return NOT_STARTED;
        }
        if (gap_ns >= 0) {
            ready_ns = quantity_max(ready_ns,
                                    start_ns[other] + graph->tasks.at[other].duration_ns + gap_ns);
        }
    }
    return ready_ns;
}

static int64_t twin_start(const struct task_graph *graph, const int64_t *start_ns, uint32_t task,
                          int64_t pause_ns)
{
    const name_id collective = graph->tasks.at[task].collective;
    int64_t latest_ns = 0;
    for (uint32_t other = 0; other < graph->tasks.count; other++) {
        if (other == task ||
            (collective != NAME_EMPTY && graph->tasks.at[other].collective == collective)) {
            const int64_t ready_ns = twin_ready(graph, start_ns, other, pause_ns);
            if (ready_ns == NOT_STARTED) {
                return NOT_STARTED;
            }
            latest_ns = quantity_max(latest_ns, ready_ns);
        }
    }
    return latest_ns;
}

/* Sweeps over the tasks until none moves. False if some never start. */
static bool twin_run(const struct task_graph *graph, int64_t *start_ns, int64_t pause_ns)
{
    size_t started = 0;
    for (size_t i = 0; i < MOST_TASKS; i++) {
        start_ns[i] = NOT_STARTED;
    }
    for (size_t before = SIZE_MAX; before != started;) {
        before = started;
        for (uint32_t i = 0; i < graph->tasks.count; i++) {
            if (start_ns[i] == NOT_STARTED) {
                start_ns[i] = twin_start(graph, start_ns, i, pause_ns);
                started += start_ns[i] != NOT_STARTED;
            }
        }
    }
    return started == graph->tasks.count;
}

static struct task_graph random_graph(uint64_t *seed)
{
    struct task_graph graph = {0};
    const int64_t workers = 1 + unit_random_below(seed, 8);
    const int64_t count = 1 + unit_random_below(seed, MOST_TASKS);
    for (int64_t i = 0; i < count; i++) {
        char name[32];
        char collective[32] = "";
        snprintf(name, sizeof name, "t%d", (int)i);
        if (unit_random_below(seed, 4) == 0) {
            snprintf(collective, sizeof collective, "c%d", (int)i / 4);
        }
        add_task(&graph, (uint32_t)unit_random_below(seed, workers), name,
                 unit_random_below(seed, 10), collective);
    }
    for (int64_t left = unit_random_below(seed, count); left > 0; left--) {
        const int64_t to = unit_random_below(seed, count);
        /* Mostly from earlier tasks, so that about half the graphs can finish. */
        const int64_t bound = unit_random_below(seed, 8) == 0 || to == 0 ? count : to;
        VECTOR_PUSH(&graph.edges, (struct task_edge){(uint32_t)unit_random_below(seed, bound),
                                                     (uint32_t)to, unit_random_below(seed, 3)});
    }
    return graph;
}

/* Every task that the message names, as "t7", is one that never starts. */
static void assert_names_stuck_tasks(const char *message, const int64_t *start_ns)
{
    size_t named = 0;
    for (const char *at = message; (at = strstr(at, "\"t")) != NULL; at++, named++) {
        assert_int_equal(start_ns[strtol(at + 2, NULL, 10)], NOT_STARTED);
    }
    assert_true(named >= 2);
}

TEST(agrees_with_its_twin)
{
    uint64_t seed = 5;
    size_t outcomes[2] = {0};
    for (int round = 0; round < 2000; round++) {
        struct task_graph graph = random_graph(&seed);
        const int64_t pause_ns = unit_random_below(&seed, 3);
        int64_t start_ns[MOST_TASKS];
        struct engine engine;
        struct error error;
        const bool finishes = twin_run(&graph, start_ns, pause_ns);
        assert_int_equal(engine_plan(&engine, &graph, &error), finishes);
        if (finishes) {
            int64_t end_ns = 0;
            for (size_t i = 0; i < graph.tasks.count; i++) {
                end_ns = quantity_max(end_ns, start_ns[i] + graph.tasks.at[i].duration_ns);
            }
            engine_run(&engine, &graph, 100);
            assert_int_equal(engine_run(&engine, &graph, pause_ns), end_ns);
            assert_memory_equal(engine.start_ns, start_ns, graph.tasks.count * sizeof *start_ns);
        } else {
            assert_names_stuck_tasks(error.message, start_ns);
        }
        outcomes[finishes]++;
        engine_free(&engine);
        graph_free(&graph);
    }
    assert_true(outcomes[false] > 300 && outcomes[true] > 300);
}

static void assert_stuck(struct task_graph *graph, const char *message)
{
    struct recording recording = {0};
    struct error error;
    assert_false(simulate_graph(graph, NULL, "g", &recording, &error));
    assert_string_equal(error.message, message);
    assert_int_equal(recording.ranks.count, 0);
    recording_free(&recording);
    graph_free(graph);
}

TEST(names_a_cycle_through_a_queue_and_leaves_out_what_only_waits_for_it)
{
    struct task_graph graph = {0};
    const uint32_t bystander = add_task(&graph, 2, "bystander", 1, "");
    const uint32_t head = add_task(&graph, 0, "head", 1, "");
    add_task(&graph, 0, "middle", 1, "");
    const uint32_t tail = add_task(&graph, 0, "tail", 1, "");
    const uint32_t other = add_task(&graph, 1, "other", 1, "");
    VECTOR_PUSH(&graph.edges, (struct task_edge){tail, bystander, 0});
    VECTOR_PUSH(&graph.edges, (struct task_edge){tail, other, 0});
    VECTOR_PUSH(&graph.edges, (struct task_edge){other, head, 0});
    assert_stuck(&graph,
                 "g: stuck in a cycle: \"head\" (task 1 of worker 0) waits for \"other\" (task 1 "
                 "of worker 1), which waits for \"tail\" (task 3 of worker 0), which is queued "
                 "behind \"head\" (task 1 of worker 0)");
}

TEST(names_collectives_called_in_opposite_orders)
{
    struct task_graph graph = {0};
    add_task(&graph, 0, "", 1, "a");
    add_task(&graph, 0, "", 1, "b");
    add_task(&graph, 1, "", 1, "b");
    add_task(&graph, 1, "", 1, "a");
    assert_stuck(&graph,
                 "g: stuck in a cycle: task 2 of worker 0 is queued behind task 1 of worker 0, "
                 "which must start collective \"a\" with task 2 of worker 1, which is queued "
                 "behind task 1 of worker 1, which must start collective \"b\" with task 2 of "
                 "worker 0");
}

TEST(refuses_times_that_overflow)
{
    struct task_graph graph = {0};
    for (int i = 0; i < 3; i++) {
        add_task(&graph, 0, "", TIME_LIMIT_NS, "");
    }
    assert_stuck(&graph, "g: it would run for more than a century");
}

/* Every rank of a ring sends before it receives, which a rendezvous could not run. */
TEST(joined_files_meet_at_collectives_and_pass_messages)
{
    struct task_graph joined = {0};
    struct recording recording = {0};
    struct error error;
    for (int32_t rank = 0; rank < 2; rank++) {
        struct task_graph file = {0};
        add_task(&file, 0, "work", rank == 0 ? 10 : 30, "");
        add_task(&file, 0, "out", 2, rank == 0 ? "0>1" : "1>0");
        add_task(&file, 0, "in", 1, rank == 0 ? "1>0" : "0>1");
        add_task(&file, 0, "sum", 5, "all");
        file.tasks.at[1].communicates = file.tasks.at[2].communicates = true;
        file.tasks.at[1].operation = OPERATION_SEND;
        file.tasks.at[2].operation = OPERATION_RECEIVE;
        file.workers.at[0].rank = UNKNOWN;
        assert_true(simulate_join(&joined, &file, rank, &error));
        assert_int_equal(file.tasks.count, 0);
    }
    assert_true(simulate_graph(&joined, NULL, "ring", &recording, &error));
    assert_true(recording.simulated);
    assert_int_equal(recording.ranks.count, 2);
    const int64_t starts_ns[2][4] = {{0, 10, 32, 33}, {0, 30, 32, 33}};
    for (size_t rank = 0; rank < 2; rank++) {
        const struct detail *detail = recording.ranks.at[rank]->detail;
        const struct span *spans = detail->tracks.at[0].spans.at;
        assert_int_equal(recording.ranks.at[rank]->place.rank, rank);
        for (size_t i = 0; i < 4; i++) {
            assert_int_equal(spans[i].start_ns, starts_ns[rank][i]);
        }
        assert_int_equal(spans[1].role, ROLE_COMMUNICATION);
        assert_int_equal(detail_facts(detail, &spans[1])->peer, 1 - rank);
    }
    recording_free(&recording);
    graph_free(&joined);
}

TEST(a_long_chain_needs_no_recursion)
{
    enum { LENGTH = 500000 };
    struct task_graph graph = {0};
    struct engine engine;
    struct error error;
    for (uint32_t i = 0; i < LENGTH; i++) {
        add_task(&graph, i % 1000, "", 1, "");
        VECTOR_PUSH(&graph.edges, (struct task_edge){i, (i + 1) % LENGTH, 0});
    }
    assert_false(engine_plan(&engine, &graph, &error));
    assert_non_null(strstr(error.message, "more back to the first"));
    engine_free(&engine);
    graph.edges.count--;
    assert_true(engine_plan(&engine, &graph, &error));
    assert_int_equal(engine_run(&engine, &graph, 0), LENGTH);
    engine_free(&engine);
    graph_free(&graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_its_twin),
        cmocka_unit_test(names_a_cycle_through_a_queue_and_leaves_out_what_only_waits_for_it),
        cmocka_unit_test(names_collectives_called_in_opposite_orders),
        cmocka_unit_test(refuses_times_that_overflow),
        cmocka_unit_test(joined_files_meet_at_collectives_and_pass_messages),
        cmocka_unit_test(a_long_chain_needs_no_recursion),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
