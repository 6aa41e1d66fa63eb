/* Splits JSON text that arrives in pieces into records and top-level members, repairing or stepping
 * over damage. What it finds is the same however the text is cut into pieces. */
#ifndef RANKLINE_IO_JSON_STREAM_H
#define RANKLINE_IO_JSON_STREAM_H

#include "io/json.h"

/* The size of one record or top-level member, and so of any string. */
#define JSON_MOST_RECORD_MIB 64
#define JSON_MOST_RECORD_BYTES ((size_t)JSON_MOST_RECORD_MIB << 20)

enum json_item_kind {
    JSON_ITEM_RECORD,
    JSON_ITEM_MEMBER,
    JSON_ITEM_BAD_RECORD, /* the rest are losses */
    JSON_ITEM_BAD_HEADER,
    JSON_ITEM_CUT,
    JSON_ITEM_OVER_LIMIT,
};

/* Its values are well-formed, and last until the stream is next used. */
struct json_item {
    enum json_item_kind kind;
    uint64_t offset;
    struct json key; /* of a member */
    struct json value;
    const char *fault; /* a constant: why it is lost or was repaired; NULL if it is sound */
};

struct json_stream;

/* `array_key` is as in a json_visitor, and must outlive the stream. */
struct json_stream *json_stream_new(const char *array_key);

/* A stream whose first byte, at `offset` in its file, is already among the records. */
struct json_stream *json_stream_new_at(uint64_t offset);

void json_stream_free(struct json_stream *stream);

/* Adds a copy of the next piece. */
void json_stream_feed(struct json_stream *stream, const char *bytes, size_t length);

/* Says that no more will come. */
void json_stream_finish(struct json_stream *stream);

/* False when more must be fed or, once finished, at the end. */
bool json_stream_next(struct json_stream *stream, struct json_item *item);

/* Whether all that was fed is used up, and a record may come next. If so, the caller may read
 * well-formed records and the separators around them itself, and skip that many bytes. */
bool json_stream_is_between_records(const struct json_stream *stream);
void json_stream_skip(struct json_stream *stream, size_t length);

/* What is passed over between records. */
static inline bool json_is_separator(int byte)
{
    return byte == ',' || byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r';
}

#endif
