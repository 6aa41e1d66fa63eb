/* Packed spans, held against the plain fields that they were made from. */
#include "base/memory.h"
#include "model/detail.h"
#include "support/unit.h"

enum { SPANS = 20000 };

/* A power of two, or one of its neighbours. */
static uint64_t draw_edge(uint64_t *seed, int64_t most_bits)
{
    const uint64_t power = UINT64_C(1) << unit_random_below(seed, most_bits);
    return power + (uint64_t)unit_random_below(seed, 3) - 1;
}

static struct span_fields draw_fields(uint64_t *seed, struct detail *detail)
{
    const record_id records[] = {draw_edge(seed, 64), 0 - draw_edge(seed, 64), RECORD_NONE,
                                 RECORD_NO_OFFSET};
    struct span_fields fields = {
        .start_ns = unit_random_below(seed, TIME_LIMIT_NS) - TIME_LIMIT_NS,
        .record = records[unit_random_below(seed, 4)],
        .name = names_intern_text(&detail->names, unit_random_below(seed, 2) ? "mm" : "add"),
        .role = (enum span_role)unit_random_below(seed, ROLE_SUMMARY_CALL + 1),
        .span_class = (enum span_class)unit_random_below(seed, CLASS_COUNT)};
    fields.end_ns =
        fields.start_ns + (int64_t)draw_edge(seed, unit_random_below(seed, 2) ? 24 : 62);
    *(unit_random_below(seed, 2) ? &fields.node : &fields.correlation) =
        (uint32_t)draw_edge(seed, 33);
    if (unit_random_below(seed, 4) == 0) {
        struct facts facts = FACTS_UNKNOWN;
        facts.bytes = fields.end_ns - fields.start_ns;
        fields.facts = detail_add_facts(detail, &facts);
    }
    return fields;
}

/* A detail with one track, and what its spans should hold. The caller frees both. */
static struct detail *draw_detail(uint64_t seed, struct span_fields **wanted)
{
    struct detail *detail = detail_new();
    detail_add_track(detail, TRACK_THREAD, "main");
    *wanted = memory_alloc(SPANS, sizeof **wanted);
    for (size_t i = 0; i < SPANS; i++) {
        (*wanted)[i] = draw_fields(&seed, detail);
        detail_add_span(detail, &detail->tracks.at[0].spans, &(*wanted)[i]);
    }
    return detail;
}

static void expect_spans(const struct detail *detail, const struct span_fields *wanted)
{
    assert_int_equal(detail->tracks.at[0].spans.count, SPANS);
    for (size_t i = 0; i < SPANS; i++) {
        const struct span_fields found = span_unpack(&detail->tracks.at[0].spans.at[i]);
        assert_int_equal(found.start_ns, wanted[i].start_ns);
        assert_int_equal(found.end_ns, wanted[i].end_ns);
        assert_int_equal(found.record, wanted[i].record);
        assert_int_equal(found.name, wanted[i].name);
        assert_int_equal(found.correlation, wanted[i].correlation);
        assert_int_equal(found.facts, wanted[i].facts);
        assert_int_equal(found.node, wanted[i].node);
        assert_int_equal(found.role, wanted[i].role);
        assert_int_equal(found.span_class, wanted[i].span_class);
    }
}

TEST(a_span_gives_back_its_fields_before_and_after_changes)
{
    struct span_fields *wanted = NULL;
    uint64_t seed = 1;
    struct detail *detail = draw_detail(seed, &wanted);
    expect_spans(detail, wanted);
    for (size_t i = 0; i < SPANS; i++) {
        struct span *span = &detail->tracks.at[0].spans.at[i];
        span->detached = i % 2 == 0;
        if (i % 3 == 0) {
            wanted[i].end_ns -= unit_random_below(&seed, span_length_ns(span) + 1);
            span_shorten(span, wanted[i].end_ns);
        } else if (i % 3 == 1) {
            wanted[i].facts = (uint32_t)unit_random_below(&seed, 2);
            detail_set_facts(detail, span, wanted[i].facts);
        } else if (wanted[i].node == 0) {
            wanted[i].correlation = (uint32_t)unit_random(&seed);
            detail_set_correlation(detail, span, wanted[i].correlation);
        }
        assert_int_equal(span->detached, i % 2 == 0);
    }
    expect_spans(detail, wanted);
    detail_free(detail);
    free(wanted);
}

TEST(a_copy_and_a_taken_track_share_nothing_with_their_source)
{
    struct span_fields *wanted = NULL;
    struct detail *detail = draw_detail(2, &wanted);
    struct detail *copy = detail_copy(detail);
    for (size_t i = 0; i < SPANS; i++) {
        span_shorten(&detail->tracks.at[0].spans.at[i], wanted[i].start_ns);
    }
    detail_free(detail);
    expect_spans(copy, wanted);

    struct detail *taker = detail_new();
    detail_take_track(taker, copy, 0);
    detail_free(copy);
    expect_spans(taker, wanted);
    detail_free(taker);
    free(wanted);
}

/* The memory of a report rests on this. */
TEST(the_usual_span_of_a_large_file_or_a_database_needs_no_overflow)
{
    const record_id records[] = {0, UINT64_C(15) << 30, RECORD_NO_OFFSET, RECORD_NONE};
    struct detail *detail = detail_new();
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        struct span span;
        span_pack(&span,
                  &(struct span_fields){
                      .end_ns = 500000, .record = records[i], .correlation = UINT32_MAX},
                  &detail->overflows);
        span_pack(&span, &(struct span_fields){.record = records[i], .node = 1},
                  &detail->overflows);
    }
    assert_int_equal(arena_bytes(&detail->overflows), 0);
    detail_free(detail);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_span_gives_back_its_fields_before_and_after_changes),
        cmocka_unit_test(a_copy_and_a_taken_track_share_nothing_with_their_source),
        cmocka_unit_test(the_usual_span_of_a_large_file_or_a_database_needs_no_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
