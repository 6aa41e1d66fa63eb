#include "support/unit.h"

#include "base/memory.h"
#include "term/decoder.h"

#include <stdlib.h>
#include <string.h>

#define KEY(code)             \
    {                         \
        INPUT_KEY, code, 0, 0 \
    }

static const struct {
    const char *bytes;
    struct input input;
} cases[] = {
    {"q", KEY('q')},
    {"\u6f22", KEY(0x6f22)},
    {"\r", KEY(INPUT_KEY_ENTER)},
    {"\x7f", KEY(INPUT_KEY_BACKSPACE)},
    {"\f", KEY(INPUT_KEY_CONTROL('l'))},
    {"\033[A", KEY(INPUT_KEY_UP)},
    {"\033OD", KEY(INPUT_KEY_LEFT)},
    {"\033[1;2C", KEY(INPUT_KEY_SHIFT_RIGHT)},
    {"\033[Z", KEY(INPUT_KEY_SHIFT_TAB)},
    {"\033[1~", KEY(INPUT_KEY_HOME)},
    {"\033[6~", KEY(INPUT_KEY_PAGE_DOWN)},
    {"\033OP", KEY(INPUT_KEY_F1)},
    {"\033[[B", KEY(INPUT_KEY_F1 + 1)},
    {"\033[24~", KEY(INPUT_KEY_F1 + 11)},
    {"\033[?62;4c", KEY(INPUT_KEY_NONE)},
    {"\033[99999999999999999999q", KEY(INPUT_KEY_NONE)},
    {"\033[<2;5;5M", KEY(INPUT_KEY_NONE)},
    {"\033[<0;300;7M", {INPUT_PRESS, 0, 299, 6}},
    {"\033[<32;1;1M", {INPUT_DRAG, 0, 0, 0}},
    {"\033[<0;2;3m", {INPUT_RELEASE, 0, 1, 2}},
    {"\033[<65;2;3M", {INPUT_WHEEL_DOWN, 0, 1, 2}},
    {"\033[M`\xc8#", {INPUT_WHEEL_UP, 0, 167, 2}},
    {"\033[M#!!", {INPUT_RELEASE, 0, 0, 0}},
};

TEST(sequences_decode_however_they_are_split)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const size_t length = strlen(cases[i].bytes);
        struct input input;
        for (size_t part = 1; part < length; part++) {
            assert_int_equal(decoder_next(cases[i].bytes, part, false, &input), 0);
        }
        assert_int_equal(decoder_next(cases[i].bytes, length, false, &input), length);
        assert_memory_equal(&input, &cases[i].input, sizeof input);
    }
}

TEST(escape_alone_is_a_key_once_nothing_follows)
{
    struct input input;
    assert_int_equal(decoder_next("\033", 1, true, &input), 1);
    assert_int_equal(input.key, INPUT_KEY_ESCAPE);
    assert_int_equal(decoder_next("\033\033[A", 4, false, &input), 1);
    assert_int_equal(input.key, INPUT_KEY_ESCAPE);
    assert_int_equal(decoder_next("\033[1;", 4, true, &input), 4);
    assert_int_equal(input.key, INPUT_KEY_NONE);
}

TEST(noise_is_always_used_up)
{
    static const char alphabet[] = "\033\033[[O<;;019M~\xf0\x80\xc3";
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        const size_t length = 1 + (size_t)unit_random_below(&seed, DECODER_MOST_BYTES);
        char *bytes = memory_alloc(length, 1);
        for (size_t i = 0; i < length; i++) {
            bytes[i] = alphabet[unit_random_below(&seed, sizeof alphabet)];
        }
        struct input input;
        assert_in_range(decoder_next(bytes, length, length < DECODER_MOST_BYTES, &input), 1,
                        length);
        free(bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sequences_decode_however_they_are_split),
        cmocka_unit_test(escape_alone_is_a_key_once_nothing_follows),
        cmocka_unit_test(noise_is_always_used_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
