/* What readers put in a rank's detail that no report shows. */
#include "support/unit.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "formats/chakra/dependencies.h"
#include "formats/format.h"
#include "link/link.h"
#include "recognise/rank/rules.h"
#include "support/loading.h"

#include <string.h>

static struct recording read_source(const struct format *format, struct source *source)
{
    assert_non_null(source);
    struct recording recording = {0};
    struct error error;
    assert_true(format->read(source, &(struct read_options){0}, &recording, &error));
    source_close(source);
    return recording;
}

static struct recording read_text(const struct format *format, const char *text)
{
    struct error error;
    return read_source(format, source_open_memory("text", text, strlen(text), &error));
}

TEST(gpu_samples_are_counters_on_the_clock_of_the_marks)
{
    /* The logger's clock is five and a half hours ahead of UTC. */
    struct recording recording = read_text(
        &format_time_marks,
        "20240530-15:45:01.500 x: Worker Index 3, GPU 1: Compute Utilization - 87%, Total Memory - "
        "81559.00MB, Used Memory - 40210.50MB, Memory Usage - 49.30%\n"
        "20240530-15:45:02.124 x: *here* #3# $1717064102123456789$\n");
    assert_int_equal(recording.ranks.count, 1);
    const struct detail *detail = recording.ranks.at[0]->detail;
    static const double values[] = {87, 40210.5};
    assert_int_equal(detail->tracks.count, 1 + COUNT_OF(values));
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        const struct track *track = &detail->tracks.at[1 + i];
        assert_int_equal(track->kind, TRACK_COUNTER);
        assert_int_equal(track->samples.count, 1);
        assert_int_equal(track->samples.at[0].time_ns, 1717064101500 * NS_PER_MS);
        assert_true(track->samples.at[0].value == values[i]);
    }
    recording_free(&recording);
}

TEST(a_call_shares_its_request_with_its_wait_alone)
{
    struct recording recording =
        read_text(&format_comms_trace, "[{\"comms\": \"barrier\", \"req\": 0},"
                                       " {\"comms\": \"barrier\", \"req\": 18446744073709551600},"
                                       " {\"comms\": \"wait\", \"req\": 0},"
                                       " {\"comms\": \"wait\", \"req\": 18446744073709551600}]");
    const struct rank *rank = recording.ranks.at[0];
    assert_int_equal(rank->time_base, TIME_ORDER);
    uint64_t requests[4];
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        requests[i] = detail_facts(rank->detail, &rank->detail->tracks.at[0].marks.at[i])->request;
        assert_int_not_equal(requests[i], 0);
    }
    assert_int_equal(requests[0], requests[2]);
    assert_int_equal(requests[1], requests[3]);
    assert_int_not_equal(requests[0], requests[1]);
    recording_free(&recording);
}

/* All that a reader made of a text, in words. */
static char *outcome(const struct format *format, const struct buffer *text)
{
    struct error error = {0};
    struct source *source = source_open_memory("text", text->bytes, text->length, &error);
    struct recording recording = {0};
    struct buffer told = {0};
    if (format->read(source, &(struct read_options){0}, &recording, &error)) {
        const struct detail *detail = recording.ranks.at[0]->detail;
        for (size_t i = 0; i < detail->tracks.at[0].spans.count; i++) {
            const struct span *span = &detail->tracks.at[0].spans.at[i];
            buffer_format(&told, "%s %lld %lld\n",
                          work_label(&detail_facts(detail, span)->work).text,
                          (long long)span->start_ns, (long long)span_end_ns(span));
        }
    }
    for (size_t i = 0; i < recording.problems.list.count; i++) {
        const struct problem *problem = &recording.problems.list.at[i];
        buffer_format(&told, "%s at %lld\n", problem->message, (long long)problem->offset);
    }
    buffer_add_text(&told, error.message);
    recording_free(&recording);
    source_close(source);
    return buffer_take(&told);
}

/* Padding takes a file past the size that the quick way reads. */
TEST(event_times_read_the_same_the_quick_way_and_through_the_scanner)
{
    uint64_t seed = 3;
    for (int round = 0; round < 2000; round++) {
        struct buffer text = {0};
        for (int key = 0; key < 8; key++) {
            buffer_format(&text, "%s\"%s-%d-%s\": %d.%0*d", key == 0 ? "{" : ", ",
                          key % 4 < 2 ? "forward" : "backward", key / 4, key % 2 ? "end" : "start",
                          key * 50, 1 + (int)unit_random_below(&seed, 12),
                          (int)unit_random_below(&seed, INT64_C(1) << (1 + round % 30)));
        }
        if (round % 2 == 1) {
            static const char typos[] = "019.e-, :x";
            text.bytes[1 + unit_random_below(&seed, (int64_t)text.length - 1)] =
                typos[unit_random_below(&seed, sizeof typos - 1)];
        }
        buffer_add_text(&text, "}\n");
        char *quick = outcome(&format_event_times, &text);
        buffer_repeat(&text, "                ", SOURCE_PEEK_BYTES / 16);
        char *scanned = outcome(&format_event_times, &text);
        assert_string_equal(quick, scanned);
        free(quick);
        free(scanned);
        buffer_free(&text);
    }
}

static const char *extra_of_first(const struct detail *detail, const char *name)
{
    for (size_t t = 0; t < detail->tracks.count; t++) {
        const struct spans *spans = &detail->tracks.at[t].spans;
        for (size_t i = 0; i < spans->count; i++) {
            if (strcmp(names_text(&detail->names, spans->at[i].name), name) == 0) {
                return names_text(&detail->names, detail_facts(detail, &spans->at[i])->extra);
            }
        }
    }
    return "";
}

TEST(an_execution_trace_adds_shapes_types_and_parents)
{
    char *trace = unit_source_path("samples/et-pair/pp_et_0.json.gz");
    char *kineto = unit_source_path("samples/et-pair/pp_kineto_0.json.gz");
    struct error error;
    struct recording recording =
        read_source(&format_chrome, source_open(kineto, NULL, NULL, &error));
    struct rank *rank = recording.ranks.at[0];
    assert_true(link_annotate(rank, trace, kineto, &recording.problems, &error));
    const char *extra = extra_of_first(rank->detail, "aten::as_strided");
    assert_non_null(strstr(extra, "\"output shapes\": [[4,64]]"));
    assert_non_null(strstr(extra, "\"output types\": [\"Tensor(float)\"]"));
    assert_non_null(strstr(extra, "\"parent node\": \"aten::slice\""));
    assert_int_equal(recording.problems.list.count, 0);
    recording_free(&recording);
    free(trace);
    free(kineto);
}

TEST(an_execution_trace_is_found_beside_a_kineto_trace_that_is_named_alone)
{
    char *kineto = unit_source_path("samples/et-pair/pp_kineto_1.json.gz");
    struct rules *rules = rules_new();
    struct load_request request = LOAD_REQUEST_DEFAULTS;
    request.paths = (const char *[]){kineto};
    request.path_count = 1;
    request.rules = rules;
    request.keep_details = true;
    struct error error;
    struct job *job = load_job(&request, &error);
    assert_non_null(job);
    const struct detail *detail = job_acquire_detail(job, 0, &error);
    assert_non_null(strstr(extra_of_first(detail, "aten::as_strided"), "output shapes"));
    job_release_detail(job, 0, detail);
    job_free(job);
    rules_free(rules);
    free(kineto);
}

TEST(the_order_of_an_acyclic_graph_respects_every_dependency)
{
    enum { NODES = 40 };
    uint64_t seed = 5;
    for (int round = 0; round < 200; round++) {
        int64_t levels[NODES];
        for (size_t i = 0; i < NODES; i++) {
            levels[i] = unit_random_below(&seed, 10);
        }
        struct dependencies dependencies = {0};
        for (int i = 0; i < round; i++) {
            const struct dependency added = {(uint32_t)unit_random_below(&seed, NODES),
                                             (uint32_t)unit_random_below(&seed, NODES)};
            if (levels[added.on] < levels[added.node]) {
                VECTOR_PUSH(&dependencies, added);
            }
        }
        uint32_t *positions = dependencies_order(&dependencies, NODES);
        uint64_t used = 0;
        for (size_t i = 0; i < NODES; i++) {
            used |= UINT64_C(1) << positions[i];
        }
        assert_int_equal(used, (UINT64_C(1) << NODES) - 1);
        for (size_t i = 0; i < dependencies.count; i++) {
            assert_true(positions[dependencies.at[i].on] < positions[dependencies.at[i].node]);
        }
        free(positions);
        VECTOR_FREE(&dependencies);
    }
}

static void assert_possible(const struct spans *spans)
{
    for (size_t i = 0; i < spans->count; i++) {
        assert_true(spans->at[i].start_ns >= -TIME_LIMIT_NS);
        assert_true(span_length_ns(&spans->at[i]) >= 0);
        assert_true(span_length_ns(&spans->at[i]) <= TIME_LIMIT_NS - spans->at[i].start_ns);
    }
}

/* Returns how many spans and marks there are. */
static size_t check_times(const struct format *format, const struct buffer *text)
{
    struct error error;
    struct source *source = source_open_memory("text", text->bytes, text->length, &error);
    struct recording recording = {0};
    size_t count = 0;
    format->read(source, &(struct read_options){0}, &recording, &error);
    for (size_t rank = 0; rank < recording.ranks.count; rank++) {
        const struct detail *detail = recording.ranks.at[rank]->detail;
        for (size_t i = 0; i < detail->tracks.count; i++) {
            assert_possible(&detail->tracks.at[i].spans);
            assert_possible(&detail->tracks.at[i].marks);
            count += detail->tracks.at[i].spans.count + detail->tracks.at[i].marks.count;
        }
    }
    recording_free(&recording);
    source_close(source);
    return count;
}

/* A span that ended a nanosecond before its start would be packed as one that has an overflow. */
TEST(no_pair_of_numbers_makes_an_impossible_span)
{
    static const struct {
        const struct format *format;
        const char *parts[3]; /* around the two numbers */
    } files[] = {
        {&format_chrome, {"[{\"ph\":\"X\",\"ts\":", ",\"dur\":", "}]"}},
        {&format_chrome, {"[{\"ph\":\"B\",\"ts\":", "},{\"ph\":\"E\",\"ts\":", "}]"}},
        {&format_chrome,
         {"{\"traceEvents\":[{\"ph\":\"X\",\"dur\":9,\"ts\":", "}],\"baseTimeNanoseconds\":", "}"}},
        {&format_xla_json,
         {"[{\"ph\":\"M\",\"name\":\"process_name\",\"args\":{\"name\":\"/host:CPU\"}},"
          "{\"ph\":\"X\",\"ts\":",
          ",\"dur\":", "}]"}},
        {&format_linked,
         {"{\"nodes\":[{\"id\":1,\"name\":\"a\",\"ts\":", ",\"inclusive_dur\":", "}]}"}},
        {&format_event_times, {"{\"forward-0-start\":", ",\"forward-0-end\":", "}"}},
        {&format_time_marks, {"*a_start* #0# $", "$\n*a_end* #0# $", "$\n"}},
        {&format_comms_trace,
         {"[{\"comms\":\"send\",\"startTime_ns\":", "},{\"comms\":\"wait\",\"startTime_ns\":",
          "}]"}},
        {&format_titan_log,
         {"{\"log_type_name\":\"a_start\",\"time_us\":",
          "}\n{\"log_type_name\":\"a_end\",\"time_us\":", "}\n"}},
        {&format_titan_log, {"{\"log_type_name\":\"a_end\",\"time_us\":", ",\"value\":", "}\n"}},
        {&format_flight_recorder,
         {"{\"entries\":[{\"profiling_name\":\"a\",\"time_created_ns\":",
          ",\"time_discovered_completed_ns\":", "}]}"}},
        {&format_watchdog_log, {"[rank0]:[E101 00:00:", " WorkNCCL(SeqNum=1) ran for ", "\n"}},
    };
    static const char *const numbers[] = {
        "0",       "1",        "2",      "-1",      "0.001",  "-0.001", "-0.000001",
        "524.287", "4.611e12", "9.2e12", "4.61e15", "9.2e15", "9.2e18", "4611686018427387903",
        "-4.6e12", "-4.6e15",  "-9e15",  "-9e18",   "1e30"};
    for (size_t file = 0; file < COUNT_OF(files); file++) {
        const char *const *parts = files[file].parts;
        size_t count = 0;
        for (size_t i = 0; i < COUNT_OF(numbers) * COUNT_OF(numbers); i++) {
            struct buffer text = {0};
            buffer_format(&text, "%s%s%s%s%s", parts[0], numbers[i / COUNT_OF(numbers)], parts[1],
                          numbers[i % COUNT_OF(numbers)], parts[2]);
            count += check_times(files[file].format, &text);
            buffer_free(&text);
        }
        assert_true(count > 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gpu_samples_are_counters_on_the_clock_of_the_marks),
        cmocka_unit_test(a_call_shares_its_request_with_its_wait_alone),
        cmocka_unit_test(event_times_read_the_same_the_quick_way_and_through_the_scanner),
        cmocka_unit_test(an_execution_trace_adds_shapes_types_and_parents),
        cmocka_unit_test(an_execution_trace_is_found_beside_a_kineto_trace_that_is_named_alone),
        cmocka_unit_test(the_order_of_an_acyclic_graph_respects_every_dependency),
        cmocka_unit_test(no_pair_of_numbers_makes_an_impossible_span),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
