#include "formats/chrome/chrome.h"

#include "formats/chrome/trace.h"
#include "formats/json_file.h"
#include "io/json_chunks.h"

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
    reader.trace.member_lists = options->member_lists;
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

const struct format format_chrome = {
    .name = "chrome",
    .description = "Chrome trace events, as PyTorch's profiler and many others write them",
    .use = FORMAT_TIMED,
    .sniff = chrome_sniff,
    .read = read_by_default,
};
