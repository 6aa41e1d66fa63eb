/* Each kind of damage, in each layout and wherever a chunk ends, costs one record at most. */
#include "base/memory.h"
#include "io/json_stream.h"
#include "support/chrome_text.h"
#include "support/unit.h"

#include <string.h>

#define RECORDS 5

struct layout {
    const char *head;
    const char *between; /* records */
    const char *space;   /* stands for each '~' in a record */
    const char *tail;
};

static const struct layout layouts[] = {
    {"{'traceEvents':[", ",", "", "],'host_name':'h'}"},
    {"{'schemaVersion': 1, 'traceEvents': [", ", ", " ", "], 'host_name': 'h'}"},
    {"{\n 'traceEvents': [\n  ", ",\n  ", "\n    ", "\n ],\n 'host_name': 'h'\n}\n"},
    {"[", ",\r\n", " ", ""},
    {"", "\n", "", "\n"},
};

static void add_record(struct buffer *out, const struct layout *layout, const char *record)
{
    for (; *record != '\0'; record++) {
        const char one[] = {*record, '\0'};
        chrome_text_add(out, *record == '~' ? layout->space : one);
    }
}

/* Sound records named r0, r1 and so on, but for `odd` at index `place`. */
static struct buffer make_trace(const struct layout *layout, int place, const char *odd,
                                size_t *offset)
{
    struct buffer out = {0};
    struct buffer record = {0};
    chrome_text_add(&out, layout->head);
    for (int i = 0; i < RECORDS; i++) {
        buffer_cut(&record, 0);
        buffer_format(&record, "{~'ph':'X',~'name':'r%d',~'ts':%d,~'dur':10,~'args':{'a':[1]}~}", i,
                      i + 1);
        buffer_add_text(&out, i > 0 ? layout->between : "");
        *offset = i == place ? out.length : *offset;
        add_record(&out, layout, i == place ? odd : record.bytes);
    }
    chrome_text_add(&out, layout->tail);
    buffer_free(&record);
    return out;
}

static void assert_has(const char *text, const char *wanted, const struct buffer *trace)
{
    if (strstr(text, wanted) == NULL) {
        fail_msg("%s\ngave\n%s\nwithout\n%s", buffer_text(trace), text, wanted);
    }
}

static size_t count_of(const char *text, const char *wanted)
{
    size_t count = 0;
    for (; (text = strstr(text, wanted)) != NULL; text++) {
        count++;
    }
    return count;
}

/* The sound records and the late header survive, and the odd one gives `span`, or nothing. */
static void check_odd_record(const char *odd, const char *span, const char *problem)
{
    uint64_t seed = 5;
    struct buffer wanted = {0};
    for (size_t i = 0; i < COUNT_OF(layouts) * RECORDS; i++) {
        const struct layout *layout = &layouts[i / RECORDS];
        const int place = (int)(i % RECORDS);
        bool may_seem_cut = place == RECORDS - 1 && span == NULL;
        size_t offset = 0;
        struct buffer trace = make_trace(layout, place, odd, &offset);
        char *text = chrome_text_describe(&trace, chrome_text_any_setting(&seed));
        for (int j = 0; j < RECORDS; j++) {
            buffer_cut(&wanted, 0);
            buffer_format(&wanted, "span r%d %d000+10000", j, j + 1);
            assert_has(text, j != place ? wanted.bytes : "", &trace);
        }
        buffer_cut(&wanted, 0);
        buffer_format(&wanted, "problem %s offset=%zu ", problem, offset);
        assert_has(text, may_seem_cut ? "problem " : wanted.bytes, &trace);
        assert_has(text, span != NULL ? span : "", &trace);
        assert_has(text, strstr(layout->tail, "host") && !may_seem_cut ? "host=h" : "", &trace);
        assert_int_equal(count_of(text, "\nspan "), RECORDS - (span == NULL));
        free(text);
        buffer_free(&trace);
    }
    buffer_free(&wanted);
}

TEST(malformed_names_are_read_as_meant)
{
    static const char *const names[] = {
        "lib\\cuda\\util.py", "D:\\users\\u\\train.py",
        "C:\\dir\\",          "6\" disk",
        "say \"hi\"",         "load(\"weights\", \"cpu\")\n(3): <module>",
        "a\001\033[2Jb",      "f({\"a\": 1, \"b\": \"c\"})",
        "x[\"k\"] + y",       "tab\there"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct buffer odd = {0};
        struct buffer span = {0};
        buffer_format(&odd, "{~'ph':'X',~'name':'%s',~'ts':7,~'dur':2~}", names[i]);
        buffer_format(&span, "span %s 7000+2000", names[i]);
        check_odd_record(odd.bytes, span.bytes, "repaired_record");
        buffer_free(&odd);
        buffer_free(&span);
    }
}

TEST(malformed_arguments_are_stepped_over)
{
    static const char *const members[] = {"'a':inf,~'b':-nan,~'c':N/A,~'d':0x2a50",
                                          "'a':NaN,~'b':[-Infinity,~None]",
                                          "'a':2,5,~'b':10,25",
                                          "'a':,~'b':1",
                                          "'a':['x' 'y']",
                                          "'a':['say 'x' twice',~'6' disk']",
                                          "'a':[1,,2,]",
                                          ",'a':1,",
                                          "'a':1~'b':2",
                                          "'a':[1,2",
                                          "'a':[1]]",
                                          "a:1,~b':2,~'c:3",
                                          "'a':'open,~'b':1",
                                          "'a' 1",
                                          "'a':'{'b':1,'c':'d'}'",
                                          "'a':1.e5.2",
                                          "'a':\\x"};
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        struct buffer odd = {0};
        buffer_format(&odd, "{~'ph':'X',~'name':'odd',~'args':{%s,~'step':3},~'ts':7,~'dur':2~}",
                      members[i]);
        check_odd_record(odd.bytes, "span odd 7000+2000 step=3", "repaired_record");
        buffer_free(&odd);
    }
}

TEST(malformed_structure_is_mended)
{
    static const char *const records[] = {
        "{~'ph':'X',~'name':'odd',~ts':7,~'dur':2,5~}",
        "{~'ph':'X'~'name':'odd'~'ts':7~'dur':2.5~}",
        "{~'ph':'X',,~'name':'odd',~'ts':7,~'dur':2.5,~}",
        "{~'ph':'X',~'name':'odd,~'ts':7,~'dur':2.5~}",
        "{ph:'X',~name:'odd',~ts:7,~dur:2.5}",
    };
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        check_odd_record(records[i], "span odd 7000+2500", "repaired_record");
    }
}

TEST(hopeless_records_are_counted_where_they_begin)
{
    static const char *const records[] = {"garbage",
                                          "null",
                                          "Traceback (most recent call last):  File 'x.py'",
                                          "'ph':'X',~'args':{'a':1}}",
                                          "{~'name':'no phase',~'ts':1}",
                                          "{~'ph':'?',~'ts':1}",
                                          "{~'ph':'X',~'dur':1}",
                                          "{~'ph':'X',~'ts':'soon',~'dur':1}",
                                          "{~'ph':'X',~'ts':1}",
                                          "{~'ph':'X',~'name':'torn in a str",
                                          "{~'ph':'X',~'na"};
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        check_odd_record(records[i], NULL, "bad_record");
    }
}

/* As when two processes append to one file, or a writer is killed and started again. */
TEST(a_record_torn_at_any_byte_costs_only_itself)
{
    const char *whole = "{'ph':'X','name':'odd','ts':7,'args':{'a':[1,[2]],'b':'c'},'dur':25}";
    const struct layout *lines = &layouts[COUNT_OF(layouts) - 1];
    for (size_t length = 1; length < strlen(whole); length++) {
        char *torn = memory_copy_bytes(whole, length);
        size_t offset = 0;
        struct buffer trace = make_trace(lines, 1, torn, &offset);
        char *text = chrome_text_describe(&trace, (struct chrome_setting){0});
        assert_has(text,
                   "span r0 1000+10000\nspan r2 3000+10000\nspan r3 4000+10000\nspan r4 "
                   "5000+10000\nproblem ",
                   &trace);
        free(text);
        free(torn);
        buffer_free(&trace);
    }
}

TEST(a_file_cut_at_any_byte_keeps_the_records_before)
{
    uint64_t seed = 6;
    for (size_t i = 0; i < COUNT_OF(layouts) * 2; i++) {
        const struct layout *layout = &layouts[i / 2];
        size_t offset = 0;
        struct buffer trace = make_trace(layout, RECORDS, "", &offset);
        struct buffer closing = {0};
        add_record(&closing, layout, "]}~}");
        buffer_cut(&trace, (size_t)(strrchr(trace.bytes, '}') - trace.bytes));
        for (size_t length = trace.length; length > 0; length--) {
            buffer_cut(&trace, length);
            size_t whole = count_of(trace.bytes, closing.bytes);
            bool is_cut =
                strchr(layout->head, '{') != NULL || count_of(trace.bytes, "\"ph") > whole;
            for (size_t zeros = i % 2 * 40; zeros > 0; zeros--) {
                buffer_add_char(&trace, '\0');
            }
            char *text = chrome_text_describe(&trace, chrome_text_any_setting(&seed));
            assert_int_equal(count_of(text, "+10000"), whole);
            assert_int_equal(count_of(text, "span "), whole);
            assert_has(text, whole == 0 ? "error t: " : is_cut ? "truncated_file" : "", &trace);
            free(text);
        }
        buffer_free(&closing);
        buffer_free(&trace);
    }
}

static void assert_reads(const char *written, const char *wanted)
{
    struct buffer trace = {0};
    chrome_text_add(&trace, written);
    char *text = chrome_text_describe(&trace, (struct chrome_setting){0});
    assert_has(text, wanted, &trace);
    free(text);
    buffer_free(&trace);
}

#define EVENT "{'ph':'X','name':'a','ts':1,'dur':1}"
#define SPAN "span a 1000+1000\n"

TEST(damage_around_the_records_loses_none)
{
    assert_reads("{'a':'x 'y' z','b':nan,'traceEvents':[" EVENT "],'c':2,5,'host_name':'h',}",
                 "host=h label=process\nthread: thread\n" SPAN "problem repaired_record count=3\n");
    assert_reads("{'INFO':['open','traceEvents':[" EVENT "]}", SPAN "problem repaired_record\n");
    assert_reads("{'a':1 'traceEvents':[," EVENT EVENT ",," EVENT ",]}", SPAN SPAN SPAN);
    assert_reads("{traceEvents:[" EVENT "]}", SPAN);
    assert_reads("{'traceEvents':[" EVENT "]," EVENT "]}," EVENT "]}", SPAN SPAN SPAN);
    assert_reads("{'traceEvents':[" EVENT "]}{'traceEvents':[" EVENT "]}",
                 "thread\n" SPAN "problem bad_header\n");
    assert_reads("{'baseTimeNanoseconds':'x','traceEvents':[" EVENT "]}",
                 SPAN "problem bad_header");
    assert_reads("{'traceEvents':[]}", "error t: holds no trace events");
}

static struct buffer nested_record(size_t levels)
{
    struct buffer odd = {0};
    buffer_add_text(&odd, "{'ph':'X','name':'odd','ts':7,'dur':2,'args':{'a':");
    buffer_repeat(&odd, "[", levels - 2);
    buffer_repeat(&odd, "]", levels - 2);
    buffer_add_text(&odd, "}}");
    return odd;
}

TEST(nesting_has_a_limit)
{
    struct buffer odd = nested_record(JSON_MOST_DEPTH + 1);
    check_odd_record(odd.bytes, NULL, "over_limit");
    buffer_free(&odd);
    odd = nested_record(JSON_MOST_DEPTH);
    assert_reads(odd.bytes, "span odd");
    buffer_free(&odd);
}

TEST(a_record_has_a_limit)
{
    struct buffer trace = {0};
    struct buffer mebibyte = {0};
    buffer_repeat(&mebibyte, "0123456789abcdef", 1 << 16);
    chrome_text_add(&trace, "[" EVENT ",{'ph':'X','ts':1,'dur':1,'name':'");
    buffer_repeat(&trace, mebibyte.bytes, JSON_MOST_RECORD_MIB);
    chrome_text_add(&trace, "'}," EVENT "]");
    char *text = chrome_text_describe(&trace, (struct chrome_setting){0});
    assert_non_null(strstr(text, SPAN SPAN "problem over_limit\n"));
    free(text);
    buffer_free(&mebibyte);
    buffer_free(&trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(malformed_names_are_read_as_meant),
        cmocka_unit_test(malformed_arguments_are_stepped_over),
        cmocka_unit_test(malformed_structure_is_mended),
        cmocka_unit_test(hopeless_records_are_counted_where_they_begin),
        cmocka_unit_test(a_record_torn_at_any_byte_costs_only_itself),
        cmocka_unit_test(a_file_cut_at_any_byte_keeps_the_records_before),
        cmocka_unit_test(damage_around_the_records_loses_none),
        cmocka_unit_test(nesting_has_a_limit),
        cmocka_unit_test(a_record_has_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
