#include "formats/chrome/chrome.h"

#include "base/memory.h"
#include "formats/chrome/dialects.h"
#include "formats/export/summary_reader.h"
#include "formats/json_file.h"
#include "formats/json_records.h"
#include "io/json_chunks.h"

#include <string.h>

/* A file of events alone must show one among its first records. */
#define SNIFFED_RECORDS 8

/* How far into a large object of an unknown kind its events are looked for. */
#define SEARCHED_BYTES (16 << 20)

/* Each block of that search begins with the end of the one before, in case a key lies across. */
#define OVERLAP_BYTES 64

/* Whether terminated text has `key` in quotes, followed by a colon. */
static bool has_key(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *at = text; (at = strcasestr(at, key)) != NULL; at += length) {
        const char *after = at + length;
        if (at > text && at[-1] == '"' && *after == '"' &&
            after[1 + strspn(after + 1, " \t\r\n")] == ':') {
            return true;
        }
    }
    return false;
}

/* Counts the whole records in the head, up to the first event. Returns whether there is one. */
static bool shows_event(const struct file_head *head, size_t *records)
{
    struct json_stream *stream = json_stream_new(CHROME_EVENTS_KEY);
    json_stream_feed(stream, head->bytes, head->length);
    json_stream_finish(stream);
    struct json_item item;
    bool found = false;
    while (!found && *records < SNIFFED_RECORDS && json_stream_next(stream, &item)) {
        if (item.kind == JSON_ITEM_RECORD) {
            struct json phase = json_member(item.value, "ph");
            found = json_type(phase) == JSON_STRING && json_unquoted(phase).length == 1;
            ++*records;
        }
    }
    json_stream_free(stream);
    return found;
}

static bool has_header_key(const struct file_head *head)
{
    static const char *const keys[] = {
        "deviceProperties", "distributedInfo",   "baseTimeNanoseconds", "displayTimeUnit",
        "stackFrames",      "systemTraceEvents", "viztracer_metadata",  EXPORT_KEY,
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (has_key(head->bytes, keys[i])) {
            return true;
        }
    }
    return false;
}

/* Looks past the head, in a file that can be opened twice. */
static bool has_events_later(const struct locator *locator)
{
    if (locator == NULL) {
        return false;
    }
    struct error unwanted;
    struct source *source = source_open_locator(locator, NULL, &unwanted);
    char *block = memory_resize(NULL, OVERLAP_BYTES + SOURCE_PEEK_BYTES + 1, 1);
    memset(block, ' ', OVERLAP_BYTES);
    bool found = false;
    size_t length = SOURCE_PEEK_BYTES;
    for (size_t total = 0;
         source != NULL && !found && total < SEARCHED_BYTES && length == SOURCE_PEEK_BYTES &&
         source_read(source, block + OVERLAP_BYTES, SOURCE_PEEK_BYTES, &length, &unwanted);
         total += length) {
        block[OVERLAP_BYTES + length] = '\0';
        found = strstr(block, CHROME_EVENTS_KEY) != NULL && has_key(block, CHROME_EVENTS_KEY);
        memmove(block, block + length, OVERLAP_BYTES);
    }
    free(block);
    source_close(source);
    return found;
}

static bool sniff_chrome(const struct file_head *head)
{
    char first = head->bytes[strspn(head->bytes, "\xef\xbb\xbf \t\r\n")];
    if (first != '{' && first != '[') {
        return false;
    }
    size_t records = 0;
    if (has_key(head->bytes, CHROME_EVENTS_KEY) || shows_event(head, &records)) {
        return true;
    }
    bool is_long_object = first == '{' && records == 0 && head->length > SOURCE_PEEK_BYTES / 2;
    return is_long_object && (has_header_key(head) || has_events_later(head->locator));
}

struct reader {
    const struct chrome_options *options;
    struct chrome_trace trace;
    struct event_batch *single; /* for the records that come one at a time */
};

static void *new_batch(const void *context)
{
    const struct reader *reader = context;
    return event_batch_new(reader->options->ids != NULL, reader->options->instructions);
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
        id.category = names_carry(&ids->categories, &batch->texts.names, id.category);
        VECTOR_PUSH(&ids->list, id);
    }
    return chrome_trace_add(&reader->trace, batch, error);
}

static bool take_item(void *context, const struct json_item *item, struct error *error)
{
    struct reader *reader = context;
    json_file_report(item, reader->trace.builder.file, &reader->trace.builder.recording->problems);
    if (item->kind == JSON_ITEM_RECORD) {
        event_batch_parse(reader->single, item->value, item->offset);
        return take_batch(reader, reader->single, error);
    }
    return item->kind != JSON_ITEM_MEMBER || chrome_trace_add_member(&reader->trace, item, error);
}

static bool explain_emptiness(const struct track_builder *builder, struct error *error)
{
    const struct problems *problems = &builder->recording->problems;
    if (problems->list.count == 0) {
        return error_set(error, "%s: holds no trace events with times", builder->file);
    }
    return error_set(error, "%s: holds no usable trace events: %s", builder->file,
                     problems->list.at[0].message);
}

bool chrome_read(struct source *source, const struct read_options *options,
                 const struct chrome_options *chrome, struct recording *recording,
                 struct error *error)
{
    struct reader reader = {.options = chrome, .trace.member_lists = options->member_lists};
    reader.single = new_batch(&reader);
    struct track_builder *builder = &reader.trace.builder;
    tracks_open(builder, source_name(source), recording);
    builder->threads = options->threads;
    const struct json_chunk_reader chunks = {
        .array_key = CHROME_EVENTS_KEY,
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
        read = tracks_settle(builder, error) && chrome_part_ranks(&reader.trace, error) &&
               (recording->ranks.count > 0 || explain_emptiness(builder, error));
    }
    if (chrome->ids != NULL) {
        chrome->ids->base_ns = builder->base_ns;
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

const struct format format_chrome = {
    .name = "chrome",
    .description = "Chrome trace events, as PyTorch's profiler and many others write them",
    .use = FORMAT_TIMED,
    .sniff = sniff_chrome,
    .read = read_by_default,
    .fetch = json_records_fetch,
    .head_tells = true,
    .annotatable = true,
};
