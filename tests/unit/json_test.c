/* The JSON cursor against cJSON, and its short cuts and shapes against the cursor. */
#include "base/memory.h"
#include "io/document.h"
#include "io/json_quick.h"
#include "io/json_shapes.h"
#include "io/json_syntax.h"
#include "support/random_json.h"
#include "support/unit.h"

#include <limits.h>
#include <string.h>

struct pair {
    struct json ours;
    const cJSON *theirs;
};

struct pairs {
    VECTOR_FIELDS(struct pair);
};

static struct json parse(const char *text)
{
    return json_parse(text, strlen(text));
}

static void check_value(struct pair pair, struct pairs *pending, struct buffer *scratch)
{
    const cJSON *theirs = pair.theirs;
    double number = 0;
    if (cJSON_IsString(theirs)) {
        assert_string_equal(json_text(pair.ours, scratch), theirs->valuestring);
        assert_true(json_is(pair.ours, theirs->valuestring));
    } else if (cJSON_IsNumber(theirs)) {
        assert_true(json_double(pair.ours, &number));
        assert_true(number == theirs->valuedouble);
    }
    assert_int_equal(json_is_true(pair.ours), cJSON_IsTrue(theirs));
    assert_int_equal(json_type(pair.ours) == JSON_NULL, cJSON_IsNull(theirs));
    struct json_cursor cursor = json_enter(pair.ours);
    struct json key;
    struct json value;
    for (const cJSON *child = theirs->child; child != NULL; child = child->next) {
        if (cJSON_IsObject(theirs)) {
            assert_true(json_next_member(&cursor, &key, &value));
            assert_string_equal(json_text(key, scratch), child->string);
        } else {
            assert_true(json_next_element(&cursor, &value));
        }
        VECTOR_PUSH(pending, (struct pair){value, child});
    }
    assert_false(json_next_member(&cursor, &key, &value) || json_next_element(&cursor, &value));
}

TEST(the_cursor_sees_what_cjson_sees)
{
    uint64_t seed = 1;
    struct buffer text = {0};
    struct buffer scratch = {0};
    struct pairs pending = {0};
    for (int round = 0; round < 5000; round++) {
        buffer_cut(&text, 0);
        random_json_value(&text, &seed);
        struct error error;
        cJSON *root = document_parse(text.bytes, text.length, "random", &error);
        assert_non_null(root);
        VECTOR_PUSH(&pending, (struct pair){json_parse(text.bytes, text.length), root});
        while (pending.count > 0) {
            check_value(pending.at[--pending.count], &pending, &scratch);
        }
        cJSON_Delete(root);
    }
    VECTOR_FREE(&pending);
    buffer_free(&scratch);
    buffer_free(&text);
}

TEST(every_prefix_of_an_array_is_unfinished)
{
    uint64_t seed = 2;
    for (int round = 0; round < 500; round++) {
        struct buffer text = {0};
        buffer_add_char(&text, '[');
        random_json_value(&text, &seed);
        for (size_t length = 1; length <= text.length; length++) {
            const char *at = text.bytes;
            assert_int_equal(json_skip_value(&at, text.bytes + length), JSON_UNFINISHED);
        }
        buffer_free(&text);
    }
}

TEST(malformed_text_is_absent)
{
    static const char *const texts[] = {"",      "[1,]",    "[1 2]",  "{\"a\"}", "{\"a\":1,}",
                                        "{a:1}", "\"\\x\"", "\"\n\"", "1.",      "\"\\u12g4\"",
                                        "-",     "nul",     "[}",     "1 2",     "[,1]"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_int_equal(json_type(parse(texts[i])), JSON_ABSENT);
    }
    assert_int_equal(json_type(json_element(json_member(parse("3"), "a"), 0)), JSON_ABSENT);
}

TEST(numbers_keep_all_their_digits)
{
    int64_t number = 0;
    uint64_t wide = 0;
    assert_true(json_decimal(parse("1712195495406752.797"), 3, &number));
    assert_int_equal(number, 1712195495406752797);
    assert_true(json_integer(parse("\"1e3\""), &number));
    assert_false(json_integer(parse("2.5"), &number));
    assert_int_equal(number, 1000);
    assert_true(json_unsigned(parse("10159970886766084423"), &wide));
    assert_false(json_unsigned(parse("18446744073709551616"), &wide));
    assert_false(json_unsigned(parse("-1"), &wide));
    assert_int_equal(wide, UINT64_C(10159970886766084423));
}

TEST(escapes_that_name_no_character_are_replaced)
{
    struct buffer scratch = {0};
    assert_string_equal(json_text(parse("\"a\\u0000b\\ud800c\""), &scratch), "a\ufffdb\ufffdc");
    buffer_free(&scratch);
}

TEST(short_cuts_agree_with_the_long_way)
{
    uint64_t seed = 3;
    struct json_memo *memo = memory_alloc(1, sizeof *memo);
    struct names names = {0};
    names_intern_text(&names, "already there");
    struct buffer scratch = {0};
    for (int round = 0; round < 100000; round++) {
        struct buffer text = {0};
        size_t before = (size_t)unit_random_below(&seed, 14);
        buffer_repeat(&text, "9", before);
        if (round % 3 == 0) {
            random_json_value(&text, &seed);
        } else {
            for (int64_t digits = unit_random_below(&seed, 20); digits >= 0; digits--) {
                buffer_add_char(&text, (char)('0' + unit_random_below(&seed, 10)));
            }
            buffer_add(&text, ".0479", round % 3 == 1 ? 0 : 2 + (size_t)round % 4);
        }
        const struct json record = {text.bytes, text.length};
        const struct json value = {text.bytes + before, text.length - before};
        int64_t times[2] = {0};
        uint64_t wholes[2] = {0};
        assert_int_equal(json_quick_thousandths(record, value, &times[0]),
                         json_decimal(value, 3, &times[1]));
        assert_int_equal(times[0], times[1]);
        assert_int_equal(json_quick_unsigned(record, value, &wholes[0]),
                         json_unsigned(value, &wholes[1]));
        assert_int_equal(wholes[0], wholes[1]);
        name_id name = json_quick_intern(memo, &names, record, value);
        assert_string_equal(names_text(&names, name),
                            json_type(value) == JSON_NULL ? "" : json_text(value, &scratch));
        buffer_free(&text);
    }
    buffer_free(&scratch);
    buffer_free(&memo->decoded);
    names_free(&names);
    free(memo);
}

static const struct json_field_key shape_keys[] = {{"name", false}, {"number", false}};
static const struct json_schema shape_schema = {shape_keys, COUNT_OF(shape_keys), "args"};

/* Each run of text in it is longer than a vector, or nearly as long. */
static const char shape_sample[] =
    "{\"a key that fills both halves of a vector\": 0, "
    "\"name\": \"a string that goes on into a second vector\", "
    "\"number\": 123456789012345678901234567890.123456789012345678901234567890}";

static void assert_read_as_parsed(struct json_shapes *shapes, const char *text, size_t length)
{
    struct json_fields fields;
    const char *end = text;
    const bool sound = *text == '{' && json_skip_value(&end, text + length) == JSON_WELL_FORMED;
    assert_int_equal(json_shapes_read(shapes, text, text + length, &fields), sound);
    for (size_t i = 0; sound && i < COUNT_OF(shape_keys); i++) {
        const struct json expected =
            json_member((struct json){text, (size_t)(end - text)}, shape_keys[i].key);
        assert_ptr_equal(json_field(&fields, i).bytes, expected.bytes);
        assert_int_equal(json_field(&fields, i).length, expected.length);
        assert_int_equal(fields.record.length, end - text);
    }
}

TEST(all_instructions_judge_every_byte_in_every_lane)
{
    const size_t length = sizeof shape_sample - 1;
    char text[sizeof shape_sample + JSON_SHAPES_PADDING] = {0};
    for (enum json_instructions set = JSON_PORTABLE; set <= JSON_NEON; set++) {
        for (size_t place = 0; place < length; place++) {
            struct json_shapes *shapes = json_shapes_new(&shape_schema, set);
            memcpy(text, shape_sample, length);
            assert_read_as_parsed(shapes, text, length);
            /* Instructions that never found a match would give the right answers too. */
            assert_read_as_parsed(shapes, text, length);
            assert_int_equal(json_shapes_parsed_count(shapes), 1);
            for (int byte = 0; byte <= UCHAR_MAX; byte++) {
                text[place] = (char)byte;
                assert_read_as_parsed(shapes, text, length);
            }
            json_shapes_free(shapes);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cursor_sees_what_cjson_sees),
        cmocka_unit_test(every_prefix_of_an_array_is_unfinished),
        cmocka_unit_test(malformed_text_is_absent),
        cmocka_unit_test(numbers_keep_all_their_digits),
        cmocka_unit_test(escapes_that_name_no_character_are_replaced),
        cmocka_unit_test(short_cuts_agree_with_the_long_way),
        cmocka_unit_test(all_instructions_judge_every_byte_in_every_lane),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
