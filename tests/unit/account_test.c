#include "model/account.h"

#include "base/quantity.h"
#include "support/unit.h"

struct stretch {
    struct interval time;
    enum part part;
};

/* The slow twin: a plain list, in which the first stretch that holds an instant counts. */
struct stretches {
    VECTOR_FIELDS(struct stretch);
};

/* Lengths are short, or near the longest that a run holds, or years. */
static struct account make(uint64_t *seed, int64_t time_ns, struct stretches *plain)
{
    static const int64_t bases_ns[] = {0, 0, 0, 0, 0, 0, (1 << 28) - 3, 1 << 27, INT64_C(1) << 52};
    struct account account = {0};
    const int64_t kinds = unit_random_below(seed, 2) == 0 ? 1 : 9;
    for (int64_t left = unit_random_below(seed, 300); left > 0; left--) {
        time_ns += unit_random_below(seed, 90) == 0 ? unit_random_below(seed, 50) : 0;
        const struct stretch added = {
            {time_ns,
             time_ns + bases_ns[unit_random_below(seed, kinds)] + unit_random_below(seed, 6)},
            (enum part)unit_random_below(seed, unit_random_below(seed, 2) == 0 ? 2 : PART_COUNT)};
        account_add(&account, added.time, added.part);
        VECTOR_PUSH(plain, added);
        time_ns = added.time.end_ns;
    }
    return account;
}

static enum part part_slowly(const struct stretches *plain, int64_t time_ns)
{
    for (size_t i = 0; i < plain->count; i++) {
        if (time_ns >= plain->at[i].time.start_ns && time_ns < plain->at[i].time.end_ns) {
            return plain->at[i].part;
        }
    }
    return PART_UNKNOWN;
}

TEST(any_range_sums_as_the_plain_list_does)
{
    for (uint64_t round = 0, seed = 0; round < 200; round++) {
        struct stretches plain = {0};
        struct account account = make(&seed, -1000, &plain);
        for (size_t i = 0; i < plain.count; i += 7) {
            const struct interval range = {
                plain.at[i].time.start_ns + unit_random_below(&seed, 3),
                plain.at[unit_random_below(&seed, (int64_t)plain.count)].time.end_ns -
                    unit_random_below(&seed, 3)};
            int64_t expected_ns[PART_COUNT] = {0};
            int64_t times_ns[PART_COUNT] = {0};
            for (size_t j = 0; j < plain.count; j++) {
                expected_ns[plain.at[j].part] +=
                    interval_length(interval_clip(plain.at[j].time, range));
            }
            account_sum(&account, range, times_ns);
            assert_memory_equal(times_ns, expected_ns, sizeof times_ns);
        }
        VECTOR_FREE(&plain);
        account_free(&account);
    }
}

TEST(files_join_in_any_order_and_may_overlap)
{
    for (uint64_t round = 0, seed = 1; round < 100; round++) {
        struct stretches plain = {0};
        struct account account = make(&seed, 0, &plain);
        struct account other = make(&seed, unit_random_below(&seed, 3000) - 1500, &plain);
        account_absorb(&account, &other);
        for (size_t i = 0; i < 2 * plain.count; i++) {
            const int64_t time_ns = plain.at[i / 2].time.end_ns - (int64_t)(i % 2);
            struct account_walk walk =
                account_walk(&account, (struct interval){time_ns, time_ns + 1});
            assert_int_equal(account_next(&walk) ? walk.part : PART_UNKNOWN,
                             part_slowly(&plain, time_ns));
        }
        VECTOR_FREE(&plain);
        account_free(&account);
        account_free(&other);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_range_sums_as_the_plain_list_does),
        cmocka_unit_test(files_join_in_any_order_and_may_overlap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
