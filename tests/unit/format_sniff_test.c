/* Each format claims its own files and nobody else's, and survives a cut at any byte. */
#include "support/unit.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "formats/format.h"

#include <string.h>

#define SNIFFED(path, literal) sniffed(path, literal, sizeof(literal) - 1)
#define MOST_CUT_BYTES 3000

static const struct {
    const char *path;
    const char *format;
} samples[] = {
    {"samples/wallclock-1f1b/megatron/event_times_PP4_VPP1_TPxCPxDP_rank_0_pp_rank_0_rank_0.json",
     "event-times"},
    {"samples/wallclock-1f1b/areal/model_worker-0.log", "time-marks"},
    {"samples/synthetic-rlhf/actor.log", "time-marks"},
    {"samples/synthetic-ucc/rank0.json", "comms-trace"},
    {"samples/synthetic-param/0.json", "comms-trace"},
    {"samples/et-pair/pp_et_0.json.gz", "execution-trace"},
    {"samples/et-pair/pp_kineto_0.json.gz", "chrome"},
    {"samples/linked/pp_et_0_linked.json.gz", "linked"},
    {"samples/chakra/pp_et.0.et.gz", "chakra"},
};

static const char *sniffed(const char *path, const char *bytes, size_t length)
{
    char *exact = memory_copy_bytes(bytes, length);
    const struct format *format = format_sniff(&(struct file_head){exact, length, path, NULL});
    free(exact);
    return format != NULL ? format->name : "none";
}

static struct buffer beginning_of(const char *sample)
{
    char *path = unit_source_path(sample);
    struct error error;
    struct source *source = source_open(path, NULL, NULL, &error);
    assert_non_null(source);
    const char *bytes = NULL;
    size_t length = 0;
    assert_true(source_peek(source, &bytes, &length, &error));
    struct buffer beginning = {0};
    buffer_add(&beginning, bytes, length);
    source_close(source);
    free(path);
    return beginning;
}

TEST(samples_are_known_by_content)
{
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        struct buffer bytes = beginning_of(samples[i].path);
        assert_string_equal(sniffed("file", bytes.bytes, bytes.length), samples[i].format);
        buffer_free(&bytes);
    }
}

TEST(foreign_traces_are_named)
{
    assert_string_equal(SNIFFED("a", "NVIDIA Tegra Profiler Report 2024@1@1v0.\n\x0b"),
                        "nsys-report");
    assert_string_equal(SNIFFED("a", "SQLite format 3\0 CREATE TABLE StringIds"), "nsight");
    assert_string_equal(SNIFFED("a.qdrep", "\x01\x02"), "nsys-report");
    assert_string_equal(SNIFFED("a", "\n\x04\x40\x07\x50\x01\n\x04\x5a\x02\x48\x01"), "perfetto");
}

TEST(other_peoples_files_are_left_alone)
{
    static const char *const texts[] = {
        "",
        "\n\n\n",
        "model:\n  layers: 32\n  forward-3-start: 1\n",
        "# Title\n\nSome *emphasis* and #hashes# at $5 or $6.\n",
        "2024-05-30 10:15:02,123 INFO step 3: loss=2.5\n",
        "{\"nodes\": [{\"id\": 1, \"name\": \"a\", \"inputs\": []}], \"links\": []}",
        "{\"nodes\": 4, \"gpus\": 8, \"comms\": \"nccl\"}",
        "{\"linked\": true, \"method\": \"x\"}",
        "{\"config\": {\"forward-0-start\": 1}}",
        "[{\"compute\": \"fast\"}]",
        "{\"workload_graph\": [{\"Id\": 216, \"Name\": \"x\", \"ctrlDeps\": [3]}]}",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_string_equal(sniffed("file.log", texts[i], strlen(texts[i])), "none");
    }
    assert_string_equal(SNIFFED("a.pt", "PK\x03\x04\0\0\x08\x08\0\0\0\0"), "none");
    assert_string_equal(SNIFFED("a.safetensors", "\x10\0\0\0\0\0\0\0{\"a\":{}}        "), "none");
    assert_string_equal(SNIFFED("a.db", "SQLite format 3\0 CREATE TABLE runs"), "none");
    assert_string_equal(SNIFFED("a.xplane.pb", "\n\x08\x08\x01\x12\x04host"), "none");
    assert_string_equal(SNIFFED("a.bin", "\0\0\0\0\0\0\0\0\0\0\0\0"), "none");
}

TEST(random_bytes_are_no_trace)
{
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        char bytes[256];
        for (size_t i = 0; i < sizeof bytes; i++) {
            bytes[i] = (char)unit_random(&seed);
        }
        assert_string_equal(sniffed("file", bytes, sizeof bytes), "none");
    }
}

/* Reading must give something, or an error that names the file. */
static void read_cut(const struct format *format, const char *bytes, size_t length)
{
    struct error error = {0};
    struct source *source = source_open_memory("cut", bytes, length, &error);
    assert_non_null(source);
    struct recording recording = {0};
    if (format->read(source, &(struct read_options){0}, &recording, &error)) {
        assert_true(recording.ranks.count + recording.graph.tasks.count > 0);
    } else {
        assert_memory_equal(error.message, "cut: ", 5);
    }
    recording_free(&recording);
    source_close(source);
}

TEST(any_cut_is_survived)
{
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        struct buffer bytes = beginning_of(samples[i].path);
        for (size_t length = 0; length <= bytes.length && length < MOST_CUT_BYTES; length++) {
            sniffed("cut", bytes.bytes, length);
            read_cut(format_named(samples[i].format), bytes.bytes, length);
        }
        buffer_free(&bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_are_known_by_content),
        cmocka_unit_test(foreign_traces_are_named),
        cmocka_unit_test(other_peoples_files_are_left_alone),
        cmocka_unit_test(random_bytes_are_no_trace),
        cmocka_unit_test(any_cut_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
