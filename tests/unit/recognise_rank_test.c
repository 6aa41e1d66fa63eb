#include "recognise/rank/recognise_rank.h"

#include "base/memory.h"
#include "model/self_time.h"
#include "support/unit.h"

#include <stdio.h>
#include <string.h>

enum { MAIN, WORKER, STREAM, TRACK_COUNT };

#define SEND_RECV "ncclDevKernel_SendRecv(Args)"

static struct rank *empty_rank(void)
{
    struct rank *rank = rank_new("file");
    for (size_t i = 0; i < TRACK_COUNT; i++) {
        detail_add_track(rank->detail, i == STREAM ? TRACK_STREAM : TRACK_THREAD, "track");
    }
    return rank;
}

static struct span *add(struct rank *rank, size_t track, enum span_role role, const char *name,
                        int64_t start_ms, int64_t end_ms)
{
    struct spans *spans = &rank->detail->tracks.at[track].spans;
    detail_add_span(rank->detail, spans,
                    &(struct span_fields){.start_ns = start_ms * NS_PER_MS,
                                          .end_ns = end_ms * NS_PER_MS,
                                          .name = names_intern_text(&rank->detail->names, name),
                                          .role = role});
    return &VECTOR_LAST(spans);
}

/* The kernel runs a second after its launch. */
static void launch(struct rank *rank, const char *kernel, int64_t at_ms)
{
    uint32_t id = (uint32_t)at_ms + 1;
    detail_set_correlation(rank->detail,
                           add(rank, MAIN, ROLE_LAUNCH, "cudaLaunchKernel", at_ms, at_ms + 1), id);
    detail_set_correlation(rank->detail,
                           add(rank, STREAM, ROLE_KERNEL, kernel, at_ms + 1000, at_ms + 1005), id);
}

static void post(struct rank *rank, const char *name, int64_t at_ms, int32_t peer,
                 const char *members)
{
    struct facts facts = FACTS_UNKNOWN;
    facts.peer = peer;
    facts.bytes = 100;
    facts.group = names_intern_text(&rank->detail->names, members);
    uint32_t index = detail_add_facts(rank->detail, &facts);
    detail_set_facts(rank->detail, add(rank, MAIN, ROLE_OPERATOR, name, at_ms, at_ms + 8), index);
    detail_set_facts(rank->detail,
                     add(rank, MAIN, ROLE_OPERATOR, "record_param_comms", at_ms + 1, at_ms + 7),
                     index);
}

static struct problems recognise_on(struct rank *rank, size_t threads)
{
    struct rules *rules = rules_new();
    struct problems problems = {0};
    detail_sort(rank->detail);
    recognise_rank(rank, rules, threads, &problems);
    rules_free(rules);
    return problems;
}

static void recognise(struct rank *rank)
{
    struct problems problems = recognise_on(rank, 1);
    problems_free(&problems);
}

static const struct call *expect_call(const struct rank *rank, size_t index, const char *name,
                                      enum call_kind kind)
{
    assert_true(index < rank->calls.count);
    const struct call *call = &rank->calls.at[index];
    assert_string_equal(names_text(&rank->names, call->name), name);
    assert_int_equal(call->kind, kind);
    return call;
}

TEST(label_operators_annotation_and_kernels_are_one_call)
{
    struct rank *rank = empty_rank();
    add(rank, MAIN, ROLE_ANNOTATION, "PP:1SEND_F4", 0, 20);
    post(rank, "c10d::send", 2, UNKNOWN, "[0, 8, ..., 32]");
    add(rank, MAIN, ROLE_ANNOTATION, "nccl:send 1->2", 4, 8);
    add(rank, STREAM, ROLE_DEVICE_NOTE, "nccl:send 1->2", 1005, 1011);
    launch(rank, SEND_RECV, 5);
    launch(rank, SEND_RECV, 6);
    recognise(rank);

    assert_int_equal(rank->calls.count, 1);
    const struct call *call = expect_call(rank, 0, "send", CALL_SEND);
    assert_int_equal(call->posted_ns, 5 * NS_PER_MS);
    assert_int_equal(call->start_ns, 1005 * NS_PER_MS);
    assert_int_equal(call->end_ns, 1011 * NS_PER_MS);
    assert_int_equal(call->peer, 2);
    assert_int_equal(call->bytes, 100);
    assert_string_equal(work_label(&call->carries).text, "F4");
    assert_int_equal(rank->groups.at[call->group].members.count, 5);
    assert_int_equal(rank->groups.at[call->group].members.at[3], 24);
    rank_free(rank);
}

TEST(a_batch_has_a_direction_only_if_all_its_calls_agree)
{
    static const char *const pairs[][2] = {{"c10d::send", "c10d::send"},
                                           {"c10d::send", "c10d::recv_"},
                                           {"c10d::recv_", "c10d::recv_"}};
    struct rank *rank = empty_rank();
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        int64_t at_ms = 100 * (int64_t)i;
        post(rank, pairs[i][0], at_ms, 1, "[0, 1]");
        post(rank, pairs[i][1], at_ms + 10, 1, "[0, 1]");
        add(rank, MAIN, ROLE_ANNOTATION, "nccl:coalesced", at_ms + 20, at_ms + 30);
        launch(rank, SEND_RECV, at_ms + 25);
    }
    recognise(rank);

    assert_int_equal(rank->calls.count, 3);
    assert_int_equal(expect_call(rank, 0, "send", CALL_SEND)->bytes, 200);
    assert_int_equal(expect_call(rank, 1, "send_recv", CALL_BATCH)->peer, UNKNOWN);
    assert_int_equal(expect_call(rank, 2, "recv", CALL_RECEIVE)->peer, 1);
    assert_int_equal(rank->groups.count, 1);
    rank_free(rank);
}

TEST(a_batch_keeps_a_move_for_each_peer_and_direction)
{
    struct rank *rank = empty_rank();
    post(rank, "c10d::send", 0, 0, "[0, 1, 2]");
    post(rank, "c10d::recv_", 10, 0, "[0, 1, 2]");
    post(rank, "c10d::send", 20, 2, "[0, 1, 2]");
    post(rank, "c10d::send", 30, 2, "[0, 1, 2]");
    post(rank, "c10d::recv_", 40, 2, "[0, 1, 2]");
    add(rank, MAIN, ROLE_ANNOTATION, "batch_op_issue", 50, 60);
    launch(rank, SEND_RECV, 55);
    recognise(rank);

    const struct call *call = expect_call(rank, 0, "send_recv", CALL_BATCH);
    assert_int_equal(call->bytes, 500);
    assert_int_equal(call->move_count, 4);
    for (int32_t i = 0; i < 4; i++) {
        assert_int_equal(call->moves[i].peer, i / 2 * 2);
        assert_int_equal(call->moves[i].sends, i % 2 == 0);
    }
    rank_free(rank);
}

TEST(a_bare_name_is_a_call_only_while_one_is_posted)
{
    struct rank *rank = empty_rank();
    post(rank, "c10d::send", 0, 1, "[0, 1]");
    add(rank, MAIN, ROLE_ANNOTATION, "send", 2, 6);
    add(rank, MAIN, ROLE_ANNOTATION, "broadcast", 20, 30);
    recognise(rank);

    assert_int_equal(rank->calls.count, 1);
    assert_int_equal(expect_call(rank, 0, "send", CALL_SEND)->peer, 1);
    rank_free(rank);
}

TEST(calls_at_which_the_device_stops_are_unfinished)
{
    static const char *const lost[] = {"nccl:all_reduce", "nccl:recv 1<-0", "aten::mm",
                                       "nccl:send 1->2"};
    struct rank *rank = empty_rank();
    launch(rank, "gemm", 0);
    for (size_t i = 0; i < COUNT_OF(lost); i++) {
        const int64_t at_ms = 10 + 10 * (int64_t)i;
        add(rank, MAIN, ROLE_ANNOTATION, lost[i], at_ms, at_ms + 5);
        detail_set_correlation(
            rank->detail, add(rank, MAIN, ROLE_LAUNCH, "cudaLaunchKernel", at_ms + 1, at_ms + 2),
            (uint32_t)at_ms);
    }
    add(rank, MAIN, ROLE_LAUNCH, "cudaDeviceSynchronize", 100, 9000);
    recognise(rank);

    assert_int_equal(rank->calls.count, 2);
    assert_true(expect_call(rank, 0, "all_reduce", CALL_COLLECTIVE)->unfinished);
    const struct call *call = expect_call(rank, 1, "recv", CALL_RECEIVE);
    assert_true(call->unfinished);
    assert_int_equal(call->start_ns, 1005 * NS_PER_MS);
    assert_int_equal(call->end_ns, 9000 * NS_PER_MS);
    rank_free(rank);
}

TEST(the_annotation_says_what_a_shared_kernel_does)
{
    struct rank *rank = empty_rank();
    add(rank, MAIN, ROLE_ANNOTATION, "nccl:all_to_all", 0, 9);
    launch(rank, SEND_RECV, 1);
    add(rank, MAIN, ROLE_ANNOTATION, "nccl:all_gather", 10, 19);
    launch(rank, "ncclDevKernel_Generic(Args)", 11);
    add(rank, MAIN, ROLE_ANNOTATION, "nccl:coalesced", 20, 29);
    launch(rank, "ncclDevKernel_ReduceScatter_Sum_f32(Args)", 21);
    recognise(rank);

    expect_call(rank, 0, "all_to_all", CALL_COLLECTIVE);
    expect_call(rank, 1, "all_gather", CALL_COLLECTIVE);
    expect_call(rank, 2, "reduce_scatter", CALL_COLLECTIVE);
    assert_int_equal(rank->device[CLASS_COLLECTIVE].count, 3);
    assert_int_equal(rank->device[CLASS_P2P].count, 0);
    rank_free(rank);
}

TEST(collectives_on_a_worker_thread_find_their_operators_in_order)
{
    struct rank *rank = empty_rank();
    post(rank, "c10d::allreduce_", 0, UNKNOWN, "[0, 1]");
    post(rank, "c10d::recv_", 10, 3, "");
    add(rank, MAIN, ROLE_ANNOTATION, "gloo:recv", 12, 90);
    post(rank, "c10d::allreduce_", 20, UNKNOWN, "[0, 2]");
    add(rank, WORKER, ROLE_ANNOTATION, "gloo:all_reduce", 30, 40);
    add(rank, WORKER, ROLE_ANNOTATION, "gloo:all_reduce", 50, 60);
    recognise(rank);

    assert_int_equal(rank->calls.count, 3);
    assert_int_equal(expect_call(rank, 0, "all_reduce", CALL_COLLECTIVE)->group, 0);
    assert_true(expect_call(rank, 1, "recv", CALL_RECEIVE)->open_ended);
    assert_int_equal(rank->calls.at[1].peer, 3);
    assert_int_equal(expect_call(rank, 2, "all_reduce", CALL_COLLECTIVE)->group, 1);
    assert_int_equal(rank->calls.at[2].posted_ns, 20 * NS_PER_MS);
    rank_free(rank);
}

static void add_random_span(struct rank *rank, uint64_t *seed)
{
    static const char *const names[] = {
        "Forward 0", "Backward 0",      "PP:1W0",         "forward-compute", "forward-recv",
        "gloo:recv", "gloo:all_reduce", "c10d::send",     "nccl:coalesced",  "aten::mm",
        "aten::add", "MmBackward0",     "ProfilerStep#1", "ProfilerStep#2",  "Optimizer.step#SGD",
        SEND_RECV,   "cudaLaunchKernel"};
    const char *name = names[unit_random_below(seed, COUNT_OF(names))];
    int64_t start_ms = unit_random_below(seed, 200);
    int64_t end_ms = start_ms + unit_random_below(seed, 30);
    enum span_role role = (enum span_role)unit_random_below(seed, ROLE_COMMUNICATION + 1);
    size_t track = (size_t)unit_random_below(seed, TRACK_COUNT);
    detail_set_correlation(rank->detail, add(rank, track, role, name, start_ms, end_ms),
                           (uint32_t)unit_random_below(seed, 6));
}

static void expect_totals_of_the_detail(const struct rank *rank)
{
    struct name_totals whole = self_time_totals(rank->detail, INTERVAL_EVERYTHING);
    for (size_t i = 0; i < whole.count; i++) {
        const char *name = names_text(&rank->detail->names, whole.at[i].name);
        for (size_t k = 0; k < rank->steps.count; k++) {
            const struct rank_step *step = &rank->steps.at[k];
            for (size_t row = 0; row < step->totals.count; row++) {
                if (strcmp(names_text(&rank->names, step->totals.at[row].name), name) == 0) {
                    whole.at[i].count -= step->totals.at[row].count;
                    whole.at[i].self_ns -= step->totals.at[row].self_ns;
                }
            }
        }
        assert_int_equal(whole.at[i].count, 0);
        assert_int_equal(whole.at[i].self_ns, 0);
    }
    VECTOR_FREE(&whole);
}

static void expect_merged(const struct intervals *set)
{
    for (size_t i = 0; i < set->count; i++) {
        assert_true(set->at[i].start_ns < set->at[i].end_ns);
        assert_true(i == 0 || set->at[i - 1].end_ns < set->at[i].start_ns);
    }
}

TEST(any_heap_of_spans_gives_a_consistent_summary)
{
    struct rules *rules = rules_new();
    uint64_t seed = 7;
    for (int round = 0; round < 3000; round++) {
        struct rank *rank = empty_rank();
        for (int i = 0; i < round % 90; i++) {
            add_random_span(rank, &seed);
        }
        struct problems problems = {0};
        detail_sort(rank->detail);
        recognise_rank(rank, rules, 1, &problems);
        expect_totals_of_the_detail(rank);
        for (size_t i = 0; i < RANK_SET_COUNT; i++) {
            expect_merged(rank_set(rank, i));
        }
        for (size_t i = 0; i < rank->steps.count; i++) {
            expect_merged(&rank->steps.at[i].busy);
        }
        for (size_t i = 0; i < rank->items.count; i++) {
            const struct work_item *item = &rank->items.at[i];
            assert_in_range(item->busy_ns, 0, item->end_ns - item->start_ns);
            assert_non_null(rank_find_step(rank, item->step));
            assert_true(i == 0 || item[-1].start_ns <= item->start_ns);
        }
        problems_free(&problems);
        rank_free(rank);
    }
    rules_free(rules);
}

enum { STEP_MS = 100, MOST_STEPS = 40 };

static const char *const kernel_names[] = {"gemm", "softmax", "norm"};
static const char *const operator_names[] = {"aten::mm", "aten::add"};

/* What one step should hold, worked out as its spans are made. */
struct expected_step {
    struct intervals busy;
    int64_t kernels[COUNT_OF(kernel_names)];
    int64_t operators[COUNT_OF(operator_names)];
};

/* Both threads run the operators, so those names go through the steps twice. A kernel ends by the
 * end of its step plus `overrun_ms`, and may take no time. */
static void add_step(struct rank *rank, int64_t step, int64_t kernel_count, int64_t overrun_ms,
                     uint64_t *seed, struct expected_step *expected)
{
    const int64_t begin_ms = step * STEP_MS;
    char marker[32];
    snprintf(marker, sizeof marker, "ProfilerStep#%d", (int)step);
    add(rank, MAIN, ROLE_ANNOTATION, marker, begin_ms, begin_ms + STEP_MS);
    for (size_t track = MAIN; track <= WORKER; track++) {
        for (size_t i = 0; i < COUNT_OF(operator_names); i++) {
            if (unit_random_below(seed, 3) > 0) {
                add(rank, track, ROLE_OPERATOR, operator_names[i], begin_ms + 2, begin_ms + 3);
                expected->operators[i]++;
            }
        }
    }
    if (kernel_count == 0) {
        return;
    }
    const uint32_t id = (uint32_t)step + 1;
    detail_set_correlation(rank->detail,
                           add(rank, MAIN, ROLE_LAUNCH, "cudaGraphLaunch", begin_ms, begin_ms), id);
    for (int64_t i = 0; i < kernel_count; i++) {
        const int64_t name = unit_random_below(seed, COUNT_OF(kernel_names));
        const int64_t start_ms = begin_ms + 10 * unit_random_below(seed, STEP_MS / 10);
        const int64_t end_ms = quantity_min(start_ms + 10 * unit_random_below(seed, 4),
                                            begin_ms + STEP_MS + overrun_ms);
        /* Each step has its own stream, so that no kernel is taken for a runaway. */
        struct span *kernel = add(rank, TRACK_COUNT + (size_t)step, ROLE_KERNEL, kernel_names[name],
                                  start_ms, end_ms);
        detail_set_correlation(rank->detail, kernel, id);
        intervals_add(&expected->busy, span_interval(kernel));
        expected->kernels[name]++;
    }
    intervals_merge(&expected->busy);
}

static void expect_one_row(const struct rank *rank, const struct rank_step *step, const char *name,
                           int64_t count)
{
    size_t rows = 0;
    for (size_t i = 0; i < step->totals.count; i++) {
        if (strcmp(names_text(&rank->names, step->totals.at[i].name), name) == 0) {
            assert_int_equal(step->totals.at[i].count, count);
            rows++;
        }
    }
    assert_int_equal(rows, count > 0);
}

static void expect_busy_time(const struct rank *rank, const struct expected_step *expected)
{
    for (size_t i = 0; i < rank->steps.count; i++) {
        const struct intervals *busy = &rank->steps.at[i].busy;
        assert_int_equal(busy->count, expected[i].busy.count);
        for (size_t j = 0; j < busy->count; j++) {
            assert_memory_equal(&busy->at[j], &expected[i].busy.at[j], sizeof *busy->at);
        }
    }
}

/* Steps that stay apart on the device borrow their busy time; those that touch or overlap cannot.
 * Every tenth round has enough kernels for the last pass to share its tasks between threads. */
TEST(each_step_has_the_busy_time_and_totals_of_its_own_spans)
{
    static const int64_t overruns_ms[] = {-1, 0, 20};
    uint64_t seed = 11;
    size_t borrowing_rounds = 0;
    for (size_t round = 0; round < 60; round++) {
        struct rank *rank = empty_rank();
        struct expected_step expected[MOST_STEPS] = {0};
        const bool is_large = round % 10 == 0;
        const int64_t steps = is_large ? MOST_STEPS : 1 + unit_random_below(&seed, MOST_STEPS);
        for (int64_t step = 0; step < steps; step++) {
            detail_add_track(rank->detail, TRACK_STREAM, "stream");
            add_step(rank, step, is_large ? 200 : (step == 0) + unit_random_below(&seed, 6),
                     overruns_ms[round % COUNT_OF(overruns_ms)], &seed, &expected[step]);
        }
        struct problems problems = recognise_on(rank, 2);

        assert_int_equal(rank->busy_from, BUSY_KERNELS);
        assert_int_equal(rank->steps.count, steps);
        expect_busy_time(rank, expected);
        for (size_t i = 0; i < rank->steps.count; i++) {
            const struct rank_step *step = &rank->steps.at[i];
            for (size_t name = 0; name < COUNT_OF(kernel_names); name++) {
                expect_one_row(rank, step, kernel_names[name], expected[i].kernels[name]);
            }
            for (size_t name = 0; name < COUNT_OF(operator_names); name++) {
                expect_one_row(rank, step, operator_names[name], expected[i].operators[name]);
            }
        }
        const struct intervals *first = &rank->steps.at[0].busy;
        borrowing_rounds += first->count > 0 && first->capacity == 0;

        /* Neither a copy nor a rank that takes in another file may go on borrowing. */
        struct rank *copy = rank_copy(rank);
        rank_absorb(rank, rank_copy(copy));
        expect_busy_time(rank, expected);
        rank_free(rank);
        expect_busy_time(copy, expected);
        rank_free(copy);
        problems_free(&problems);
        for (size_t i = 0; i < MOST_STEPS; i++) {
            VECTOR_FREE(&expected[i].busy);
        }
    }
    assert_in_range(borrowing_rounds, 10, 50);
}

/* The ids of a database's records are no offsets. */
TEST(a_problem_that_recurs_describes_its_first_occurrence)
{
    static const record_id first_records[] = {100, RECORD_NO_OFFSET + 100};
    for (size_t i = 0; i < COUNT_OF(first_records); i++) {
        struct rank *rank = empty_rank();
        static const char *const names[] = {"early", "short", "late", "short"};
        for (uint32_t k = 0; k < COUNT_OF(names); k++) {
            const int64_t start_ns = (int64_t)k * NS_PER_S;
            detail_add_span(rank->detail, &rank->detail->tracks.at[STREAM].spans,
                            &(struct span_fields){start_ns, start_ns + (k % 2 ? 1 : 9 * NS_PER_S),
                                                  first_records[i] + k,
                                                  names_intern_text(&rank->detail->names, names[k]),
                                                  k + 1, .role = ROLE_KERNEL});
        }
        struct problems problems = recognise_on(rank, 1);

        assert_int_equal(problems.list.count, 1);
        assert_int_equal(problems.list.at[0].count, 2);
        assert_int_equal(problems.list.at[0].offset, i == 0 ? 100 : PROBLEM_NO_OFFSET);
        assert_non_null(strstr(problems.list.at[0].message, "'early'"));
        problems_free(&problems);
        rank_free(rank);
    }
}

/* A trace's launch calls share a correlation with its kernels; a linked trace's operators do. */
TEST(the_call_tree_puts_a_kernel_under_whatever_launched_it)
{
    static const enum span_role roles[] = {ROLE_LAUNCH, ROLE_OPERATOR, ROLE_ANNOTATION};
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        struct rank *rank = empty_rank();
        detail_set_correlation(rank->detail, add(rank, MAIN, roles[i], "launcher", 0, 1), 1);
        detail_set_correlation(rank->detail, add(rank, STREAM, ROLE_DEVICE_NOTE, "note", 2, 9), 1);
        detail_set_correlation(rank->detail, add(rank, STREAM, ROLE_KERNEL, "gemm", 3, 8), 1);
        recognise(rank);
        struct call_tree tree = call_tree_new();
        call_tree_add_spans(&tree, rank->detail, INTERVAL_EVERYTHING, INTERVAL_EVERYTHING);

        const struct tree_node *kernel = &VECTOR_LAST(&tree.nodes);
        assert_int_equal(kernel->self_device_ns, 5 * NS_PER_MS);
        assert_string_equal(names_text(&tree.names, tree.nodes.at[kernel->parent].name),
                            "launcher");
        call_tree_free(&tree);
        rank_free(rank);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(label_operators_annotation_and_kernels_are_one_call),
        cmocka_unit_test(a_batch_has_a_direction_only_if_all_its_calls_agree),
        cmocka_unit_test(a_batch_keeps_a_move_for_each_peer_and_direction),
        cmocka_unit_test(a_bare_name_is_a_call_only_while_one_is_posted),
        cmocka_unit_test(calls_at_which_the_device_stops_are_unfinished),
        cmocka_unit_test(the_annotation_says_what_a_shared_kernel_does),
        cmocka_unit_test(collectives_on_a_worker_thread_find_their_operators_in_order),
        cmocka_unit_test(any_heap_of_spans_gives_a_consistent_summary),
        cmocka_unit_test(each_step_has_the_busy_time_and_totals_of_its_own_spans),
        cmocka_unit_test(a_problem_that_recurs_describes_its_first_occurrence),
        cmocka_unit_test(the_call_tree_puts_a_kernel_under_whatever_launched_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
