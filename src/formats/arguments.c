#include "formats/arguments.h"

#include "base/memory.h"
#include "io/json_stream.h"
#include "io/json_syntax.h"
#include "io/source.h"

#include <string.h>

#define PIECE_BYTES 65536

struct record_reader {
    char *path;
    struct progress *progress;
    struct source *source;
    VECTOR(char) window;
    uint64_t offset;            /* of the window */
    bool ended;                 /* the window reaches the end of the file */
    struct json_stream *repair; /* holds the last record, if that was damaged */
};

struct record_reader *record_reader_open(const char *path, struct progress *progress,
                                         struct error *error)
{
    struct source *source = source_open(path, NULL, progress, error);
    if (source == NULL) {
        return NULL;
    }
    struct record_reader *reader = memory_alloc(1, sizeof *reader);
    reader->path = memory_copy_text(path);
    reader->progress = progress;
    reader->source = source;
    return reader;
}

void record_reader_close(struct record_reader *reader)
{
    if (reader != NULL) {
        source_close(reader->source);
        json_stream_free(reader->repair);
        VECTOR_FREE(&reader->window);
        free(reader->path);
        free(reader);
    }
}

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
    size_t wanted = kept > PIECE_BYTES ? kept : PIECE_BYTES;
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
    bool seekable = source_is_seekable(reader->source, &size);
    if (!seekable && offset < reader->offset) {
        struct source *again = source_open(reader->path, NULL, reader->progress, error);
        if (again == NULL) {
            return false;
        }
        source_close(reader->source);
        reader->source = again;
    }
    if (offset < reader->offset || (seekable && offset > window_end(reader))) {
        reader->offset = seekable ? offset : 0;
        reader->window.count = 0;
        reader->ended = false;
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

bool record_reader_get(struct record_reader *reader, uint64_t offset, struct json *record,
                       struct error *error)
{
    *record = (struct json){0};
    bool read = move_to(reader, offset, error);
    while (read && offset < window_end(reader) && !find_record(reader, offset, record)) {
        read = read_more(reader, offset, error);
    }
    return read;
}

static char *copy_text(struct json value)
{
    struct buffer text = {0};
    if (json_type(value) == JSON_STRING) {
        json_add_text(&text, value);
        return buffer_take(&text);
    }
    /* Well-formed text breaks lines only between tokens. */
    const char *end = value.bytes + value.length;
    for (const char *at = value.bytes; at < end;) {
        if ((unsigned char)*at >= ' ') {
            buffer_add_char(&text, *at++);
        } else {
            buffer_add_text(&text, at[-1] == ',' ? " " : "");
            at = json_skip_space(at, end);
        }
    }
    return buffer_take(&text);
}

static void add_members(struct arguments *arguments, struct json object)
{
    struct json_cursor cursor = json_enter(object);
    struct json key;
    struct json value;
    while (json_next_member(&cursor, &key, &value)) {
        VECTOR_PUSH(&arguments->list, (struct argument){copy_text(key), copy_text(value)});
    }
}

bool arguments_read(const char *path, uint64_t offset, struct progress *progress,
                    struct arguments *arguments, struct error *error)
{
    struct record_reader *reader = record_reader_open(path, progress, error);
    struct json record = {0};
    bool read = reader != NULL && record_reader_get(reader, offset, &record, error);
    /* A node of a linked execution trace may have a phase too. */
    bool is_event =
        json_member(record, "ph").length > 0 && json_member(record, "ctrl_deps").length == 0;
    struct json category = json_member(record, "cat");
    if (json_type(category) == JSON_STRING) {
        free(arguments->category);
        arguments->category = copy_text(category);
    }
    add_members(arguments, is_event ? json_member(record, "args") : record);
    record_reader_close(reader);
    return read;
}

void arguments_add_object(struct arguments *arguments, const char *object)
{
    add_members(arguments, json_parse(object, strlen(object)));
}

void arguments_free(struct arguments *arguments)
{
    for (size_t i = 0; i < arguments->list.count; i++) {
        free(arguments->list.at[i].key);
        free(arguments->list.at[i].text);
    }
    VECTOR_FREE(&arguments->list);
    free(arguments->category);
    arguments->category = NULL;
}
