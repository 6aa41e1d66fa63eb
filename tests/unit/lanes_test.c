/* The span index and the lanes, against twins that look at every span. */
#include "support/unit.h"

#include "support/drawing.h"

#include <math.h>

static struct span_summary summarise_slowly(const struct span_index *index, struct interval range)
{
    struct span_summary summary = {0};
    for (size_t i = 0; i < index->entries.count; i++) {
        const struct span_entry *entry = &index->entries.at[i];
        const int64_t inside_ns = interval_length(
            interval_clip(range, (struct interval){entry->start_ns, entry->end_ns}));
        summary.group_ns[entry->group] += inside_ns;
        summary.busy_ns += inside_ns;
        summary.first += entry->end_ns <= range.start_ns && entry->start_ns < range.start_ns;
        summary.end += entry->start_ns < range.end_ns;
    }
    return summary;
}

TEST(summaries_match_a_scan)
{
    uint64_t seed = 1;
    for (int round = 0; round < 120; round++) {
        struct span_index index = {0};
        int64_t time_ns = -500;
        for (uint32_t i = 0; i < (uint32_t)(round * 5); i++) {
            const int64_t start_ns = time_ns + unit_random_below(&seed, 3);
            time_ns = start_ns + unit_random_below(&seed, i % 9 == 0 ? 60 : 4);
            const uint8_t group = (uint8_t)unit_random_below(&seed, 1 + round % SPAN_INDEX_GROUPS);
            span_index_add(&index, (struct span_entry){start_ns, time_ns, i, group});
        }
        span_index_finish(&index);
        for (int query = 0; query < 200; query++) {
            const int64_t start_ns = unit_random_below(&seed, time_ns + 540) - 520;
            const struct interval range = {
                start_ns, start_ns + 1 + unit_random_below(&seed, query % 2 == 0 ? 8 : 2000)};
            const struct span_summary slow = summarise_slowly(&index, range);
            struct span_summary fast = {0};
            span_index_summarise(&index, (size_t)unit_random_below(&seed, (int64_t)slow.first + 1),
                                 range, &fast);
            assert_int_equal(fast.first, slow.first);
            assert_int_equal(fast.end, slow.end);
            assert_int_equal(fast.busy_ns, slow.busy_ns);
            assert_memory_equal(fast.group_ns, slow.group_ns, sizeof slow.group_ns);
        }
        span_index_free(&index);
    }
}

static bool holds(const struct span *outer, const struct span *inner)
{
    return span_end_ns(outer) >= span_end_ns(inner) && span_end_ns(outer) > inner->start_ns;
}

/* The first lane that is free and below every holder, given those of the spans before. */
static size_t choose_slowly(const struct spans *spans, const size_t *chosen, size_t index)
{
    for (size_t lane = 0;; lane++) {
        bool allowed = true;
        for (size_t i = 0; i < index; i++) {
            allowed &= !(chosen[i] >= lane && holds(&spans->at[i], &spans->at[index]));
            allowed &=
                !(chosen[i] == lane && span_end_ns(&spans->at[i]) > spans->at[index].start_ns);
        }
        if (allowed) {
            return lane;
        }
    }
}

TEST(every_span_is_in_one_lane_below_its_holders)
{
    enum { SPANS = 150 };
    uint64_t seed = 2;
    for (int round = 0; round < 30; round++) {
        struct detail *detail = detail_new();
        const size_t track = detail_add_track(detail, TRACK_THREAD, "thread");
        for (int i = 0; i < SPANS; i++) {
            const int64_t start_ns = unit_random_below(&seed, 400);
            drawing_add_span(detail, track, "", start_ns,
                             start_ns + unit_random_below(&seed, 2 + round * 8));
        }
        detail_sort(detail);
        struct lanes *lanes = lanes_build(detail, NULL);
        const struct spans *spans = &detail->tracks.at[track].spans;
        size_t chosen[SPANS] = {0};
        for (size_t i = 0; i < SPANS; i++) {
            size_t entry = 0;
            assert_true(lanes_locate(lanes, track, &spans->at[i], &chosen[i], &entry));
            assert_int_equal(chosen[i], choose_slowly(spans, chosen, i));
            size_t parent[2];
            bool held = false;
            for (size_t before = 0; before < i; before++) {
                held |= holds(&spans->at[before], &spans->at[i]);
            }
            if (span_end_ns(&spans->at[i]) > spans->at[i].start_ns) {
                assert_int_equal(lanes_parent(lanes, chosen[i], entry, parent, parent + 1), held);
                assert_true(!held || holds(lanes_span(lanes, parent[0], parent[1]), &spans->at[i]));
            }
        }
        size_t total = 0;
        for (size_t lane = 0; lane < lanes->list.count; lane++) {
            total += lanes->list.at[lane].index.entries.count;
        }
        assert_int_equal(total, SPANS);
        lanes_free(lanes);
        detail_free(detail);
    }
}

TEST(deep_nesting_and_total_overlap_lose_nothing)
{
    enum { SPANS = 100000 };
    struct detail *detail = detail_new();
    const size_t nested = detail_add_track(detail, TRACK_THREAD, "nested");
    const size_t staggered = detail_add_track(detail, TRACK_STREAM, "staggered");
    for (int64_t i = 0; i < SPANS; i++) {
        drawing_add_span(detail, nested, "", i, 3 * (int64_t)SPANS - i);
        drawing_add_span(detail, staggered, "", i, SPANS + i);
    }
    struct lanes *lanes = lanes_build(detail, NULL);
    assert_int_equal(lanes->list.count, 2 * SPANS);
    assert_int_equal(lanes->list.at[0].track, staggered);
    assert_int_equal(VECTOR_LAST(&lanes->list).depth, SPANS - 1);
    assert_true(lanes_bytes(lanes) > sizeof(struct span_entry) * 2 * SPANS);
    lanes_free(lanes);
    assert_null(lanes_build(detail, &(struct progress){.cancelled = true}));
    detail_free(detail);
}

TEST(a_detached_span_does_not_push_the_stack_down)
{
    struct detail *detail = detail_new();
    const size_t track = detail_add_track(detail, TRACK_THREAD, "thread");
    drawing_add_span(detail, track, "send", 0, 100)->detached = true;
    drawing_add_span(detail, track, "work", 10, 20);
    struct lanes *lanes = lanes_build(detail, NULL);
    assert_int_equal(lanes->list.count, 2);
    assert_int_equal(lanes_span(lanes, 0, 0)->start_ns, 10);
    assert_true(lanes_span(lanes, 1, 0)->detached);
    lanes_free(lanes);
    detail_free(detail);
}

TEST(a_wait_goes_with_the_latest_call_of_its_request)
{
    struct detail *detail = detail_new();
    const size_t track = detail_add_track(detail, TRACK_THREAD, "calls");
    drawing_add_call_mark(detail, track, "barrier", 7, 0);
    drawing_add_call_mark(detail, track, "allreduce", 7, 10);
    drawing_add_call_mark(detail, track, "send", 8, 20);
    drawing_add_call_mark(detail, track, "wait", 7, 30);
    drawing_add_call_mark(detail, track, "wait", 8, 40);
    drawing_add_call_mark(detail, track, "wait", 9, 50);
    struct lanes *lanes = lanes_build(detail, NULL);
    assert_int_equal(lanes->links.count, 2);
    for (size_t i = 0; i < 2; i++) {
        const struct lane_link *link = &lanes->links.at[i];
        assert_int_equal(lanes_span(lanes, link->call_lane, link->call_entry)->start_ns,
                         10 + 10 * i);
        assert_int_equal(lanes_span(lanes, link->wait_lane, link->wait_entry)->start_ns,
                         30 + 10 * i);
        assert_true(lanes_awaited(lanes, link->call_lane, link->call_entry));
    }
    assert_false(lanes_awaited(lanes, 0, 0));
    lanes_free(lanes);
    detail_free(detail);
}

TEST(counter_peaks_match_a_scan)
{
    uint64_t seed = 3;
    for (int64_t count = 1; count < 400; count += 13) {
        struct detail *detail = detail_new();
        const size_t index = detail_add_track(detail, TRACK_COUNTER, "memory");
        struct track *track = &detail->tracks.at[index];
        for (int64_t i = 0; i < count; i++) {
            VECTOR_PUSH(&track->samples,
                        (struct sample){10 * i, (double)unit_random_below(&seed, 100000) - 500});
        }
        struct lanes *lanes = lanes_build(detail, NULL);
        double peak = 0;
        assert_false(lanes_counter_peak(lanes, 0, (struct interval){-5, 0}, &peak));
        for (int query = 0; query < 100; query++) {
            const int64_t start_ns = unit_random_below(&seed, 10 * count);
            const int64_t end_ns = start_ns + 1 + unit_random_below(&seed, 10 * count);
            double expected = -INFINITY;
            for (int64_t i = start_ns / 10; i < count && 10 * i < end_ns; i++) {
                expected = fmax(expected, track->samples.at[i].value);
            }
            assert_true(lanes_counter_peak(lanes, 0, (struct interval){start_ns, end_ns}, &peak));
            assert_true(peak == expected);
        }
        lanes_free(lanes);
        detail_free(detail);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(summaries_match_a_scan),
        cmocka_unit_test(every_span_is_in_one_lane_below_its_holders),
        cmocka_unit_test(deep_nesting_and_total_overlap_lose_nothing),
        cmocka_unit_test(a_detached_span_does_not_push_the_stack_down),
        cmocka_unit_test(a_wait_goes_with_the_latest_call_of_its_request),
        cmocka_unit_test(counter_peaks_match_a_scan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
