#include "base/machine.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "base/regex.h"
#include "base/text.h"
#include "support/unit.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

TEST(decimals_keep_every_digit)
{
    static const struct {
        const char *text;
        int shift;
        int64_t value;
    } good[] = {
        {"1712195495406752.797", 3, INT64_C(1712195495406752797)},
        {"848671.6747283936", 3, 848671675},
        {"-0.0005", 3, -1},
        {"1.5e3", 0, 1500},
        {"25E-1", 0, 3},
        {".5", 1, 5},
        {"7.", 0, 7},
        {"0e99999999999", 0, 0},
        {"1e-400", 9, 0},
        {"9223372036854775807", 0, INT64_MAX},
    };
    static const char *const bad[] = {"",      "-",   ".",   "1e", "1.2.3",
                                      "1e400", "NaN", "1,5", "1 ", "9223372036854775808"};
    int64_t value = 0;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_true(
            quantity_parse_decimal(good[i].text, strlen(good[i].text), good[i].shift, &value));
        assert_int_equal(value, good[i].value);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_false(quantity_parse_decimal(bad[i], strlen(bad[i]), 0, &value));
    }
    assert_false(quantity_parse_integer("1.0", 3, &value));
}

TEST(times_and_sizes_take_units)
{
    int64_t time_ns = 0;
    assert_true(quantity_parse_time("1.5s", &time_ns) && time_ns == 1500 * NS_PER_MS);
    assert_true(quantity_parse_time("250 us", &time_ns) && time_ns == 250 * NS_PER_US);
    assert_true(quantity_parse_time("2min", &time_ns) && time_ns == 120 * NS_PER_S);
    assert_true(quantity_parse_time("0", &time_ns) && time_ns == 0);
    assert_false(quantity_parse_time("15", &time_ns));
    assert_false(quantity_parse_time("9000000h", &time_ns));
    uint64_t bytes = 0;
    assert_true(quantity_parse_size("1.5GiB", &bytes) && bytes == UINT64_C(3) << 29);
    assert_true(quantity_parse_size("512m", &bytes) && bytes == 512 << 20);
    assert_true(quantity_parse_size("4096", &bytes) && bytes == 4096);
    assert_false(quantity_parse_size("-1G", &bytes));
    assert_false(quantity_parse_size("1Gx", &bytes));
}

TEST(quantities_print_with_three_digits)
{
    assert_string_equal(quantity_time(3362 * NS_PER_MS).text, "3.36 s");
    assert_string_equal(quantity_time(999600 * NS_PER_US).text, "1.00 s");
    assert_string_equal(quantity_time(-12 * NS_PER_US).text, "-12.0 us");
    assert_string_equal(quantity_time(7).text, "7 ns");
    assert_string_equal(quantity_size(1536).text, "1.50 KiB");
    assert_string_equal(quantity_count(-112312).text, "-112,312");
    assert_string_equal(quantity_share(-1e-9).text, "0.0%");
}

TEST(shares_print_as_printf_would)
{
    uint64_t seed = 3;
    for (int round = 0; round < 10000; round++) {
        const int64_t thousandths = unit_random_below(&seed, 30000) - 15000;
        char expected[32];
        snprintf(expected, sizeof expected, "%.1f%%", (double)thousandths / 10);
        assert_string_equal(quantity_share((double)thousandths / 1000).text, expected);
    }
}

static void assert_clipped(const char *text, size_t columns, bool ascii, const char *expected)
{
    struct buffer out = {0};
    assert_int_equal(text_add_clipped(&out, text, columns, ascii), text_width(expected, false));
    assert_string_equal(buffer_text(&out), expected);
    buffer_free(&out);
}

TEST(nothing_that_a_terminal_obeys_gets_through)
{
    assert_clipped("a\033[2J\r\x7f", 99, true, "a?[2J??");
    assert_clipped("\xc2\x9b|\x9b|\xc0\x9b", 99, false, "\ufffd|\ufffd|\ufffd\ufffd");
    assert_int_equal(text_safe_character(0x202e, false), TEXT_REPLACEMENT);
}

TEST(clipping_never_halves_a_wide_character)
{
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    assert_clipped("\u524d\u5411\u4f20", 6, false, "\u524d\u5411\u4f20");
    assert_clipped("\u524d\u5411\u4f20", 4, false, "\u524d\u2026");
    assert_clipped("e\u0301e\u0301", 2, false, "e\u0301e\u0301");
    assert_clipped("forward", 5, true, "for..");
}

TEST(wrapping_keeps_a_number_with_its_unit)
{
    const struct {
        const char *text;
        size_t columns;
        const char *rest;
    } cases[] = {
        {"takes 4.41 s now", 10, "4.41 s now"},
        {"takes 4.41 s now", 12, "now"},
        {"of (25 MiB).", 8, "(25 MiB)."},
        {"takes 4 steps", 8, "steps"},
        {"just fits", 9, ""},
        {"unbroken", 3, "roken"},
        {"\u00e9\u00e9\u00e9", 2, "\u00e9"},
        {"ab", 0, "b"},
        {"", 5, ""},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_string_equal(text_next_line(cases[i].text, cases[i].columns), cases[i].rest);
    }
}

TEST(natural_order_compares_numbers)
{
    static const char *const rising[] = {"", "rank", "rank02", "rank2", "rank2a", "rank10", "s"};
    for (size_t i = 0; i < COUNT_OF(rising); i++) {
        for (size_t j = 0; j < COUNT_OF(rising); j++) {
            const int order = text_compare_natural(rising[i], rising[j]);
            assert_true((order < 0) == (i < j) && (order > 0) == (i > j));
        }
    }
}

TEST(patterns_give_groups_and_stop_when_too_costly)
{
    struct error error;
    assert_null(regex_compile("(", REGEX_EXACT_CASE, &error));
    assert_non_null(strstr(error.message, "parenthesis"));

    struct regex_match *match = regex_match_new();
    struct regex *regex = regex_compile("a(?<n>\\d+)|b(?P<n>\\d+)", REGEX_ANY_CASE, &error);
    int32_t number = 0;
    assert_int_equal(regex_search(regex, "\xff B42", 5, match), REGEX_MATCH);
    assert_true(regex_group_number(match, "n", &number) && number == 42);
    assert_false(regex_group_number(match, "other", &number));
    regex_free(regex);

    regex = regex_compile("^(a+)+$", REGEX_EXACT_CASE, &error);
    const char subject[] = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!";
    assert_int_equal(regex_search(regex, subject, strlen(subject), match), REGEX_TOO_COSTLY);
    regex_free(regex);
    regex_match_free(match);
}

TEST(the_tightest_cgroup_limit_counts)
{
    char *mount = unit_source_path("tests/data/cgroup");
    assert_int_equal(machine_cgroup_threads(mount, "/users/job"), 3);
    assert_int_equal(machine_cgroup_bytes(mount, "/users/job"), 1 << 20);
    assert_int_equal(machine_cgroup_threads(mount, "/version1"), 2);
    assert_true(machine_cgroup_bytes(mount, "/users") == UINT64_MAX);
    free(mount);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decimals_keep_every_digit),
        cmocka_unit_test(times_and_sizes_take_units),
        cmocka_unit_test(quantities_print_with_three_digits),
        cmocka_unit_test(shares_print_as_printf_would),
        cmocka_unit_test(nothing_that_a_terminal_obeys_gets_through),
        cmocka_unit_test(clipping_never_halves_a_wide_character),
        cmocka_unit_test(wrapping_keeps_a_number_with_its_unit),
        cmocka_unit_test(natural_order_compares_numbers),
        cmocka_unit_test(patterns_give_groups_and_stop_when_too_costly),
        cmocka_unit_test(the_tightest_cgroup_limit_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
