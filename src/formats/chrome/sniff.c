/* Tells a Chrome trace from other JSON. */
#include "base/memory.h"
#include "formats/chrome/chrome.h"
#include "formats/export/exported.h"
#include "io/json_stream.h"

#include <string.h>
#include <sys/stat.h>

/* A file of events alone must show one among its first records. */
#define SNIFFED_RECORDS 8

/* How far into a large object of an unknown kind its events are looked for. */
#define SEARCHED_BYTES (16 << 20)

/* Each piece of that search begins with the end of the one before, in case a key lies across. */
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
        "stackFrames",      "systemTraceEvents", "viztracer_metadata",  EXPORTED_KEY,
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (has_key(head->bytes, keys[i])) {
            return true;
        }
    }
    return false;
}

/* Looks past the head, in a file that can be opened twice. */
static bool has_events_later(const char *path)
{
    struct stat status;
    if (path == NULL || strcmp(path, "-") == 0 || stat(path, &status) != 0 ||
        !S_ISREG(status.st_mode)) {
        return false;
    }
    struct error unwanted;
    struct source *source = source_open(path, NULL, NULL, &unwanted);
    char *piece = memory_resize(NULL, OVERLAP_BYTES + SOURCE_PEEK_BYTES + 1, 1);
    memset(piece, ' ', OVERLAP_BYTES);
    bool found = false;
    size_t length = SOURCE_PEEK_BYTES;
    for (size_t total = 0;
         source != NULL && !found && total < SEARCHED_BYTES && length == SOURCE_PEEK_BYTES &&
         source_read(source, piece + OVERLAP_BYTES, SOURCE_PEEK_BYTES, &length, &unwanted);
         total += length) {
        piece[OVERLAP_BYTES + length] = '\0';
        found = strstr(piece, CHROME_EVENTS_KEY) != NULL && has_key(piece, CHROME_EVENTS_KEY);
        memmove(piece, piece + length, OVERLAP_BYTES);
    }
    free(piece);
    source_close(source);
    return found;
}

bool chrome_sniff(const struct file_head *head)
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
    return is_long_object && (has_header_key(head) || has_events_later(head->path));
}
