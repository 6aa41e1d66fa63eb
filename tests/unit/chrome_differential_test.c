/* The Chrome reader gives what cJSON finds, and gives the same whatever the threads, the size of a
 * chunk and the instructions, on sound and damaged files alike. */
#include "base/memory.h"
#include "io/document.h"
#include "support/chrome_text.h"
#include "support/random_json.h"
#include "support/unit.h"

#include <string.h>

#define THREADS 3

static void add_member(struct buffer *out, uint64_t *seed, int member, int index)
{
    switch (member) {
    case 0:
        chrome_text_add(out, unit_random_below(seed, 8) > 0 ? "'ph':'X'" : "'ph':'f'");
        break;
    case 1:
        chrome_text_add(out, "'name':");
        random_json_string(out, seed);
        break;
    case 2:
        buffer_format(out, "\"tid\": %d", (int)unit_random_below(seed, THREADS));
        break;
    case 3:
        buffer_format(out, "\"ts\":%d%.*s", 10 * index + 1, (index % 3) * 2, ".500");
        break;
    case 4:
        buffer_format(out, "\"dur\":%d", (int)unit_random_below(seed, 2000));
        break;
    default:
        chrome_text_add(out, index % 2 == 0 ? "'args':{'ts':0,'x':"
                                            : "'args': {'a rather long key, of 32 bytes+':");
        random_json_value(out, seed);
        buffer_format(out, ",\"step\":%d}", (int)unit_random_below(seed, 5));
    }
}

static struct buffer random_trace(uint64_t *seed, int events)
{
    static const char *const separators[] = {",", ", ", ",\r\n    "};
    const char *separator = separators[unit_random_below(seed, COUNT_OF(separators))];
    const int members = 6;
    struct buffer out = {0};
    chrome_text_add(&out,
                    "{'devices':[{'ph':'X'},{'ph':'X','ts':1,'dur':1},{'a':1}],'traceEvents':[");
    for (int i = 0; i < events; i++) {
        int first = unit_random_below(seed, 4) == 0 ? (int)unit_random_below(seed, members) : 0;
        buffer_format(&out, "%s{", i > 0 ? separator : "");
        for (int j = 0; j < members; j++) {
            buffer_add_text(&out, j > 0 ? separator : "");
            add_member(&out, seed, (first + j) % members, i);
        }
        buffer_add_char(&out, '}');
    }
    chrome_text_add(&out, "],'after':[{'a':1},{'ph':'X','ts':1,'dur':1},{'a':1}]}");
    return out;
}

static double number_of(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key)->valuedouble;
}

static const char *text_of(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key)->valuestring;
}

static char *describe_through_cjson(const struct buffer *trace)
{
    struct error error;
    cJSON *root = document_parse(trace->bytes, trace->length, "random", &error);
    assert_non_null(root);
    const cJSON *events = cJSON_GetObjectItemCaseSensitive(root, "traceEvents");
    struct buffer out = {0};
    buffer_add_text(&out, "process label=process\n");
    for (int thread = 0; thread < THREADS; thread++) {
        buffer_format(&out, "thread: thread %d\n", thread);
        for (const cJSON *event = events->child; event != NULL; event = event->next) {
            if (number_of(event, "tid") == thread && strcmp(text_of(event, "ph"), "X") == 0) {
                buffer_format(&out, "span %s %lld+%lld step=%lld\n", text_of(event, "name"),
                              (long long)(number_of(event, "ts") * 1000),
                              (long long)(number_of(event, "dur") * 1000),
                              (long long)(number_of(cJSON_GetObjectItem(event, "args"), "step")));
            }
        }
    }
    cJSON_Delete(root);
    return buffer_take(&out);
}

static void assert_described_as(const struct buffer *trace, struct chrome_setting setting,
                                const char *expected)
{
    char *found = chrome_text_describe(trace, setting);
    assert_string_equal(found, expected);
    free(found);
}

TEST(sound_traces_read_as_cjson_reads_them)
{
    uint64_t seed = 11;
    for (int round = 0; round < 25; round++) {
        struct buffer trace = random_trace(&seed, 150);
        char *expected = describe_through_cjson(&trace);
        for (int i = 0; i < 6; i++) {
            struct chrome_setting setting = chrome_text_any_setting(&seed);
            setting.with_offsets = false;
            assert_described_as(&trace, setting, expected);
        }
        free(expected);
        buffer_free(&trace);
    }
}

TEST(damaged_traces_read_the_same_in_every_setting)
{
    /* In chunks of one byte no record is ever matched against a shape. */
    const struct chrome_setting slow = {.options.chunk_bytes = 1, .with_offsets = true};
    const char *more = getenv("RANKLINE_ROUNDS");
    uint64_t seed = 12;
    for (long round = more != NULL ? strtol(more, NULL, 10) : 250; round > 0; round--) {
        struct buffer trace = random_trace(&seed, 14);
        for (int64_t faults = unit_random_below(&seed, 6); faults >= 0; faults--) {
            random_json_damage(&trace, &seed);
        }
        char *expected = chrome_text_describe(&trace, slow);
        assert_described_as(&trace, (struct chrome_setting){.with_offsets = true}, expected);
        assert_described_as(&trace, chrome_text_any_setting(&seed), expected);
        free(expected);
        buffer_free(&trace);
    }
}

/* More shapes than are remembered, and more alike than are tried. */
TEST(records_that_never_repeat_a_shape_are_all_read)
{
    struct buffer trace = {0};
    const int count = 20000;
    for (int i = 0; i < count; i++) {
        buffer_format(&trace, "{\"ph\":\"X\",\"k%d\":1,\"ts\":%d,\"dur\":1}\n", i % 7000, i);
    }
    struct recording recording = {0};
    struct error error;
    assert_true(
        chrome_text_read(&trace, (struct chrome_setting){.threads = 2}, &recording, &error));
    const struct spans *spans = &recording.ranks.at[0]->detail->tracks.at[0].spans;
    assert_int_equal(spans->count, count);
    for (int i = 0; i < count; i++) {
        assert_int_equal(spans->at[i].start_ns, 1000 * i);
    }
    recording_free(&recording);
    buffer_free(&trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sound_traces_read_as_cjson_reads_them),
        cmocka_unit_test(damaged_traces_read_the_same_in_every_setting),
        cmocka_unit_test(records_that_never_repeat_a_shape_are_all_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
