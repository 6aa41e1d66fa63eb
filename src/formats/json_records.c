#include "formats/json_records.h"

#include "io/json_stream.h"
#include "io/json_syntax.h"

#include <string.h>

#define READ_BYTES 65536

struct record_reader {
    struct source *source;
    VECTOR(char) window;
    uint64_t offset;            /* of the window */
    bool ended;                 /* the window reaches the end of the file */
    struct json_stream *repair; /* holds the last record, if that was damaged */
};

static uint64_t window_end(const struct record_reader *reader)
{
    return reader->offset + reader->window.count;
}

/* Drops what lies before `offset`, and reads at least as much again as is left. */
static bool read_more(struct record_reader *reader, uint64_t offset, struct error *error)
{
    size_t kept = offset < window_end(reader) ? (size_t)(window_end(reader) - offset) : 0;
    if (kept > 0) {
        memmove(reader->window.at, reader->window.at + reader->window.count - kept, kept);
    }
    reader->offset = window_end(reader) - kept;
    reader->window.count = kept;
    size_t wanted = kept > READ_BYTES ? kept : READ_BYTES;
    VECTOR_RESERVE(&reader->window, kept + wanted);
    char *room = reader->window.at + kept;
    uint64_t size = 0;
    size_t length = 0;
    bool read =
        source_is_seekable(reader->source, &size)
            ? source_read_at(reader->source, window_end(reader), room, wanted, &length, error)
            : source_read(reader->source, room, wanted, &length, error);
    reader->window.count += length;
    reader->ended = length < wanted;
    return read;
}

/* Brings `offset` into the window, unless the file ends first. */
static bool move_to(struct record_reader *reader, uint64_t offset, struct error *error)
{
    uint64_t size = 0;
    if (offset > window_end(reader) && source_is_seekable(reader->source, &size)) {
        reader->offset = offset;
        reader->window.count = 0;
    }
    while (offset >= window_end(reader) && !reader->ended) {
        if (!read_more(reader, offset, error)) {
            return false;
        }
    }
    return true;
}

/* False if it takes more of the file to tell. */
static bool find_record(struct record_reader *reader, uint64_t offset, struct json *record)
{
    const char *first = reader->window.at + (offset - reader->offset);
    const char *end = reader->window.at + reader->window.count;
    const char *at = first;
    if (*first != '{') {
        return true;
    }
    if (json_skip_value(&at, end) == JSON_WELL_FORMED) {
        *record = (struct json){first, (size_t)(at - first)};
        return true;
    }
    json_stream_free(reader->repair);
    reader->repair = json_stream_new_at(offset);
    json_stream_feed(reader->repair, first, (size_t)(end - first));
    if (reader->ended) {
        json_stream_finish(reader->repair);
    }
    struct json_item item;
    bool found = json_stream_next(reader->repair, &item);
    if (found && item.kind == JSON_ITEM_RECORD) {
        *record = item.value;
    }
    return found || reader->ended;
}

static struct record describe(struct json object, struct buffer *category)
{
    /* A node of a linked execution trace may have a phase too. */
    const bool is_event =
        json_member(object, "ph").length > 0 && json_member(object, "ctrl_deps").length == 0;
    const struct json arguments = is_event ? json_member(object, "args") : object;
    const struct json own = json_member(object, "cat");
    buffer_cut(category, 0);
    if (json_type(own) == JSON_STRING) {
        json_add_text(category, own);
    }
    return (struct record){buffer_text(category), arguments.bytes, arguments.length, is_event};
}

bool json_records_fetch(struct source *source, const struct record_request *request,
                        struct error *error)
{
    struct record_reader reader = {.source = source};
    struct buffer category = {0};
    bool read = true;
    for (size_t i = 0; read && i < request->count; i++) {
        const uint64_t offset = request->ids[i];
        struct json object = {0};
        read = move_to(&reader, offset, error);
        while (read && offset < window_end(&reader) && !find_record(&reader, offset, &object)) {
            read = read_more(&reader, offset, error);
        }
        const struct record record = describe(object, &category);
        if (read && !request->take(request->context, i, &record)) {
            break;
        }
    }
    buffer_free(&category);
    json_stream_free(reader.repair);
    VECTOR_FREE(&reader.window);
    return read;
}
