#include "base/intervals.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/names.h"
#include "base/pool.h"
#include "support/unit.h"

#include <stdio.h>

struct keyed {
    int64_t key;
    size_t position;
};

static int compare_keys(const void *a, const void *b)
{
    return COMPARE(((const struct keyed *)a)->key, ((const struct keyed *)b)->key);
}

static int compare_keys_then_positions(const void *a, const void *b)
{
    const int order = compare_keys(a, b);
    return order != 0
               ? order
               : COMPARE(((const struct keyed *)a)->position, ((const struct keyed *)b)->position);
}

TEST(sort_is_stable_and_agrees_with_qsort)
{
    uint64_t seed = 1;
    for (size_t count = 1; count < 400; count++) {
        VECTOR(struct keyed) sorted = {0};
        VECTOR(struct keyed) expected = {0};
        const int64_t run = 1 + unit_random_below(&seed, 30);
        for (size_t i = 0; i < count; i++) {
            VECTOR_PUSH(&sorted, (struct keyed){(int64_t)i % run + unit_random_below(&seed, 3), i});
        }
        VECTOR_APPEND(&expected, sorted.at, count);
        VECTOR_SORT(&sorted, compare_keys);
        qsort(expected.at, count, sizeof *expected.at, compare_keys_then_positions);
        assert_memory_equal(sorted.at, expected.at, count * sizeof *sorted.at);
        VECTOR_FREE(&sorted);
        VECTOR_FREE(&expected);
    }
}

TEST(names_keep_their_ids_as_the_table_grows)
{
    struct names names = {0};
    for (int pass = 0; pass < 2; pass++) {
        for (name_id id = 1; id < 5000; id++) {
            char text[64];
            snprintf(text, sizeof text, "%*u", (int)(id % 40), id);
            assert_int_equal(names_intern_text(&names, text), id);
            assert_string_equal(names_text(&names, id), text);
        }
    }
    name_id found = 0;
    assert_false(names_find(&names, "absent", 6, &found));
    assert_true(names_find(&names, "1", 1, &found));
    assert_int_equal(found, 1);
    assert_int_equal(names_intern_text(&names, ""), NAME_EMPTY);
    names_free(&names);
}

TEST(map_holds_any_key)
{
    struct map map = {0};
    assert_true(map_get(&map, 0) == MAP_ABSENT);
    for (uint32_t i = 0; i < 3000; i++) {
        map_put(&map, map_key(i, 0), 7);
        map_put(&map, map_key(i, 0), i);
    }
    assert_int_equal(map.count, 3000);
    for (uint32_t i = 0; i < 3000; i++) {
        assert_int_equal(map_get(&map, map_key(i, 0)), i);
        assert_true(map_get(&map, map_key(i, 1)) == MAP_ABSENT);
    }
    map_free(&map);
}

/* The slow twin of a set of intervals: a bit for each nanosecond below 62. */
static uint64_t bits_of(struct interval interval)
{
    return interval_length(interval) == 0
               ? 0
               : (UINT64_C(1) << interval.end_ns) - (UINT64_C(1) << interval.start_ns);
}

static uint64_t bits_of_merged(const struct intervals *set)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < set->count; i++) {
        assert_true(i == 0 || set->at[i - 1].end_ns < set->at[i].start_ns);
        bits |= bits_of(set->at[i]);
    }
    return bits;
}

static struct intervals random_set(uint64_t *seed, uint64_t *bits)
{
    struct intervals set = {0};
    for (int64_t left = unit_random_below(seed, 8); left > 0; left--) {
        const int64_t start_ns = unit_random_below(seed, 50);
        const struct interval added = {start_ns, start_ns + unit_random_below(seed, 12)};
        intervals_add(&set, added);
        *bits |= bits_of(added);
    }
    intervals_merge(&set);
    return set;
}

TEST(intervals_agree_with_a_bitmap)
{
    uint64_t seed = 2;
    for (int round = 0; round < 5000; round++) {
        uint64_t a_bits = 0;
        uint64_t b_bits = 0;
        struct intervals a = random_set(&seed, &a_bits);
        struct intervals b = random_set(&seed, &b_bits);
        struct intervals either = {0};
        VECTOR_APPEND(&either, a.at, a.count);
        VECTOR_APPEND(&either, b.at, b.count);
        intervals_merge(&either);
        struct intervals rest = intervals_subtract(&a, &b);
        assert_int_equal(bits_of_merged(&either), a_bits | b_bits);
        assert_int_equal(bits_of_merged(&rest), a_bits & ~b_bits);

        const struct interval within = {unit_random_below(&seed, 62), unit_random_below(&seed, 62)};
        const uint64_t inside = a_bits & bits_of(within);
        const struct interval extent = intervals_extent(&a, within);
        assert_int_equal(intervals_total(&a, within), __builtin_popcountll(inside));
        assert_int_equal(extent.start_ns, inside != 0 ? __builtin_ctzll(inside) : INT64_MAX);
        assert_int_equal(extent.end_ns, inside != 0 ? 64 - __builtin_clzll(inside) : INT64_MIN);
        intervals_keep(&a, &b);
        assert_int_equal(bits_of_merged(&a), a_bits & b_bits);
        VECTOR_FREE(&a);
        VECTOR_FREE(&b);
        VECTOR_FREE(&either);
        VECTOR_FREE(&rest);
    }
}

enum { POOL_THREADS = 4, POOL_TASKS = 1000 };

struct tally {
    int calls[POOL_TASKS];
    int by_worker[POOL_THREADS];
};

static void count_call(void *context, size_t index, size_t worker)
{
    struct tally *tally = context;
    tally->calls[index]++;
    tally->by_worker[worker]++;
}

TEST(pool_runs_each_task_once)
{
    struct tally tally = {0};
    pool_run(POOL_THREADS, 0, count_call, &tally);
    pool_run(POOL_THREADS, POOL_TASKS, count_call, &tally);
    int total = 0;
    for (size_t i = 0; i < POOL_THREADS; i++) {
        total += tally.by_worker[i];
    }
    assert_int_equal(total, POOL_TASKS);
    for (size_t i = 0; i < POOL_TASKS; i++) {
        assert_int_equal(tally.calls[i], 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sort_is_stable_and_agrees_with_qsort),
        cmocka_unit_test(names_keep_their_ids_as_the_table_grows),
        cmocka_unit_test(map_holds_any_key),
        cmocka_unit_test(intervals_agree_with_a_bitmap),
        cmocka_unit_test(pool_runs_each_task_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
