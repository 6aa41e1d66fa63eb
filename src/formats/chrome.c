#include "formats/chrome.h"

#include "base/memory.h"
#include "formats/chrome_trace.h"
#include "formats/exported.h"
#include "formats/json_file.h"
#include "io/json_chunks.h"
#include "io/json_syntax.h"

#include <string.h>

#define EVENTS_KEY "traceEvents"

/* A file of events alone must show one among its first records. */
#define SNIFFED_RECORDS 8

struct reader {
    const struct chrome_options *options;
    struct chrome_trace trace;
    struct event_batch *single; /* for the records that come one at a time */
};

static void *new_batch(const void *context)
{
    const struct reader *reader = context;
    return event_batch_new(reader->options);
}

static void free_batch(void *batch)
{
    event_batch_free(batch);
}

static const char *scan(void *batch, const char *at, const char *end, uint64_t offset)
{
    return event_batch_scan(batch, at, end, offset);
}

static bool take_batch(void *context, void *taken, struct error *error)
{
    struct reader *reader = context;
    struct event_batch *batch = taken;
    struct chrome_ids *ids = reader->options->ids;
    for (size_t i = 0; i < batch->ids.count; i++) {
        struct chrome_id id = batch->ids.at[i];
        id.category = names_carry(&ids->categories, &batch->names, id.category);
        VECTOR_PUSH(&ids->list, id);
    }
    return chrome_trace_add(&reader->trace, batch, error);
}

static bool take_item(void *context, const struct json_item *item, struct error *error)
{
    struct reader *reader = context;
    json_file_report(item, reader->trace.file, &reader->trace.recording->problems);
    if (item->kind == JSON_ITEM_RECORD) {
        event_batch_parse(reader->single, item->value, item->offset);
        return take_batch(reader, reader->single, error);
    }
    return item->kind != JSON_ITEM_MEMBER || chrome_header_add(&reader->trace, item, error);
}

bool chrome_read(struct source *source, const struct read_options *options,
                 const struct chrome_options *chrome, struct recording *recording,
                 struct error *error)
{
    struct reader reader = {.options = chrome, .single = event_batch_new(chrome)};
    chrome_trace_open(&reader.trace, source_name(source), recording);
    const struct json_chunk_reader chunks = {
        .array_key = EVENTS_KEY,
        .threads = options->threads,
        .chunk_bytes = chrome->chunk_bytes,
        .progress = options->progress,
        .context = &reader,
        .new_batch = new_batch,
        .free_batch = free_batch,
        .scan = scan,
        .take_batch = take_batch,
        .take_item = take_item,
    };
    uint64_t length = 0;
    bool read = json_chunks_read(source, &chunks, &length, error);
    event_batch_free(reader.single);
    if (read) {
        json_file_report_end(source, length, &recording->problems);
        chrome_pair_edges(&reader.trace);
        chrome_settle_times(&reader.trace);
        read = chrome_part_ranks(&reader.trace, error);
    }
    if (chrome->ids != NULL) {
        chrome->ids->base_ns = reader.trace.base_ns;
    }
    chrome_trace_close(&reader.trace);
    return read;
}

static int compare_with_id(const void *offset, const void *id)
{
    return COMPARE(*(const uint64_t *)offset, ((const struct chrome_id *)id)->offset);
}

const struct chrome_id *chrome_ids_find(const struct chrome_ids *ids, uint64_t offset)
{
    if (ids->list.count == 0) {
        return NULL;
    }
    return bsearch(&offset, ids->list.at, ids->list.count, sizeof *ids->list.at, compare_with_id);
}

void chrome_ids_free(struct chrome_ids *ids)
{
    VECTOR_FREE(&ids->list);
    names_free(&ids->categories);
}

static bool read_by_default(struct source *source, const struct read_options *options,
                            struct recording *recording, struct error *error)
{
    return chrome_read(source, options, &(struct chrome_options){0}, recording, error);
}

/* Whether the glimpse has `key` in quotes, followed by a colon. */
static bool has_key(const struct glimpse *glimpse, const char *key)
{
    const char *end = glimpse->bytes + glimpse->length;
    size_t length = strlen(key);
    for (const char *at = glimpse->bytes; (at = strcasestr(at, key)) != NULL; at += length) {
        if (at > glimpse->bytes && at[-1] == '"' && at[length] == '"' &&
            *json_skip_space(at + length + 1, end) == ':') {
            return true;
        }
    }
    return false;
}

static bool is_event(struct json record)
{
    struct json phase = json_member(record, "ph");
    return json_type(phase) == JSON_STRING && json_unquoted(phase).length == 1;
}

static bool sniff(const struct glimpse *glimpse)
{
    /* Keys that give away a header too long to see past. */
    static const char *const header_keys[] = {
        "deviceProperties", "distributedInfo",   "baseTimeNanoseconds", "displayTimeUnit",
        "stackFrames",      "systemTraceEvents", "viztracer_metadata",  "otherData",
        "schemaVersion",    "file_info",         EXPORTED_KEY,
    };
    const char *first = glimpse->bytes + strspn(glimpse->bytes, "\xef\xbb\xbf \t\r\n");
    if (*first != '{' && *first != '[') {
        return false;
    }
    if (has_key(glimpse, EVENTS_KEY)) {
        return true;
    }
    struct json_stream *stream = json_stream_new(EVENTS_KEY);
    json_stream_feed(stream, glimpse->bytes, glimpse->length);
    json_stream_finish(stream);
    struct json_item item;
    size_t records = 0;
    bool found = false;
    while (!found && records < SNIFFED_RECORDS && json_stream_next(stream, &item)) {
        records += item.kind == JSON_ITEM_RECORD;
        found = item.kind == JSON_ITEM_RECORD && is_event(item.value);
    }
    json_stream_free(stream);
    bool is_long_object = *first == '{' && records == 0 && glimpse->length > SOURCE_PEEK_BYTES / 2;
    for (size_t i = 0; is_long_object && !found && i < COUNT_OF(header_keys); i++) {
        found = has_key(glimpse, header_keys[i]);
    }
    return found;
}

const struct format format_chrome = {
    .name = "chrome",
    .description = "Chrome trace events, as PyTorch's profiler and many others write them",
    .use = FORMAT_TIMED,
    .sniff = sniff,
    .read = read_by_default,
};
