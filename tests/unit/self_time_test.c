#include "model/self_time.h"

#include "base/memory.h"
#include "support/unit.h"

static struct detail *one_track(void)
{
    struct detail *detail = detail_new();
    detail_add_track(detail, TRACK_THREAD, "thread");
    return detail;
}

static struct span *add_ns(struct detail *detail, const char *name, int64_t start_ns,
                           int64_t end_ns)
{
    struct spans *spans = &detail->tracks.at[0].spans;
    detail_add_span(detail, spans,
                    &(struct span_fields){.start_ns = start_ns,
                                          .end_ns = end_ns,
                                          .name = names_intern_text(&detail->names, name)});
    return &VECTOR_LAST(spans);
}

static struct span *add_ms(struct detail *detail, const char *name, int64_t start, int64_t end)
{
    return add_ns(detail, name, start * NS_PER_MS, end * NS_PER_MS);
}

/* The slow twin: looks at every earlier span for a parent, and at every millisecond for time. */
static void nest_slowly(const struct spans *spans, struct nesting *nestings)
{
    bool *stacked = memory_alloc(spans->count, sizeof *stacked);
    for (size_t i = 0; i < spans->count; i++) {
        const struct span *span = &spans->at[i];
        size_t parent = NESTING_NO_PARENT;
        for (size_t k = 0; k < i; k++) {
            parent = stacked[k] && span_end_ns(&spans->at[k]) > span->start_ns ? k : parent;
        }
        stacked[i] = !span->detached && (parent == NESTING_NO_PARENT ||
                                         span_end_ns(span) <= span_end_ns(&spans->at[parent]));
        nestings[i].parent = stacked[i] ? parent : NESTING_NO_PARENT;
    }
    for (size_t i = 0; i < spans->count; i++) {
        for (int64_t at = spans->at[i].start_ns; at < span_end_ns(&spans->at[i]); at += NS_PER_MS) {
            bool covered = false;
            for (size_t k = 0; k < spans->count; k++) {
                covered |= nestings[k].parent == i && spans->at[k].start_ns <= at &&
                           at < span_end_ns(&spans->at[k]);
            }
            nestings[i].self_ns += covered ? 0 : NS_PER_MS;
        }
    }
    free(stacked);
}

TEST(random_tracks_nest_as_the_slow_twin_says)
{
    enum { SPANS = 40 };
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        struct detail *detail = one_track();
        for (int i = 0; i < SPANS; i++) {
            int64_t start = unit_random_below(&seed, 100);
            int64_t length = unit_random_below(&seed, i % 4 == 0 ? 80 : 8);
            add_ms(detail, "span", start, start + length)->detached = i % 9 == 0;
        }
        detail_sort(detail);
        struct nesting expected[SPANS] = {0};
        nest_slowly(&detail->tracks.at[0].spans, expected);
        for (size_t i = 0; i < SPANS; i++) {
            struct nesting found = self_time_of_span(&detail->tracks.at[0], i);
            assert_int_equal(found.parent, expected[i].parent);
            assert_int_equal(found.self_ns, expected[i].self_ns);
        }
        detail_free(detail);
    }
}

TEST(a_microsecond_of_overlap_is_rounding)
{
    struct detail *detail = one_track();
    add_ns(detail, "step", 0, 100000);
    add_ns(detail, "first", 0, 20000);
    add_ns(detail, "child that sticks out", 10000, 21000);
    add_ns(detail, "second", 30000, 50000);
    add_ns(detail, "third, which starts early", 49000, 70000);
    const struct track *track = &detail->tracks.at[0];
    assert_int_equal(self_time_of_span(track, 2).parent, 1);
    assert_int_equal(self_time_of_span(track, 1).self_ns, 10000);
    assert_int_equal(self_time_of_span(track, 4).parent, 0);
    assert_int_equal(self_time_of_span(track, 0).self_ns, 40000);
    detail_free(detail);
}

TEST(totals_are_cut_to_the_range)
{
    struct detail *detail = one_track();
    add_ms(detail, "recording", 0, 100)->role = ROLE_RECORDING;
    add_ms(detail, "outer", 0, 50);
    add_ms(detail, "inner", 2, 10);
    add_ms(detail, "inner", 15, 20);
    add_ms(detail, "inner", 28, 45);
    add_ms(detail, "later", 60, 70);
    struct name_totals totals =
        self_time_totals(detail, (struct interval){10 * NS_PER_MS, 30 * NS_PER_MS});
    assert_int_equal(totals.count, 2);
    assert_string_equal(names_text(&detail->names, totals.at[0].name), "inner");
    assert_int_equal(totals.at[0].count, 2);
    assert_int_equal(totals.at[0].min_ns, 2 * NS_PER_MS);
    assert_int_equal(totals.at[0].max_ns, 5 * NS_PER_MS);
    assert_int_equal(totals.at[1].total_ns, 20 * NS_PER_MS);
    assert_int_equal(totals.at[1].self_ns, 13 * NS_PER_MS);
    VECTOR_FREE(&totals);
    detail_free(detail);
}

TEST(deep_nesting_needs_no_recursion)
{
    enum { DEPTH = 500000 };
    struct detail *detail = one_track();
    for (int64_t i = 0; i < DEPTH; i++) {
        add_ms(detail, "frame", i, 2 * (int64_t)DEPTH - i);
    }
    struct name_totals totals = self_time_totals(detail, INTERVAL_EVERYTHING);
    assert_int_equal(totals.at[0].self_ns, 2 * NS_PER_MS * DEPTH);
    VECTOR_FREE(&totals);
    detail_free(detail);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_tracks_nest_as_the_slow_twin_says),
        cmocka_unit_test(a_microsecond_of_overlap_is_rounding),
        cmocka_unit_test(totals_are_cut_to_the_range),
        cmocka_unit_test(deep_nesting_needs_no_recursion),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
