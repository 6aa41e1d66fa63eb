/* Streams JSON, with integers and times exact to the last digit. Any bytes become valid UTF-8, and
 * characters that a terminal would obey are escaped. Write errors stay in the stream. */
#ifndef RANKLINE_IO_JSON_WRITER_H
#define RANKLINE_IO_JSON_WRITER_H

#include "io/json.h"

#include <stdio.h>

/* Set `stream` and `line_depth`, and zero the rest. */
struct json_writer {
    FILE *stream;
    int line_depth; /* values nested up to this deep each start a line */
    int depth;
    bool needs_comma;
};

/* Every `key` is NULL for an element of an array or for the outermost value. */

void json_begin_object(struct json_writer *writer, const char *key);
void json_end_object(struct json_writer *writer);
void json_begin_array(struct json_writer *writer, const char *key);
void json_end_array(struct json_writer *writer);

void json_write_text(struct json_writer *writer, const char *key, const char *text);
void json_write_integer(struct json_writer *writer, const char *key, int64_t value);
void json_write_real(struct json_writer *writer, const char *key, double value);
void json_write_flag(struct json_writer *writer, const char *key, bool value);
void json_write_null(struct json_writer *writer, const char *key);

/* Nanoseconds as microseconds, with up to three decimals. */
void json_write_microseconds(struct json_writer *writer, const char *key, int64_t time_ns);

/* Bytes that are already one valid JSON value. */
void json_write_raw(struct json_writer *writer, const char *key, const char *json, size_t length);

/* Writes one small object after another into memory. Zeroed to begin with; it must not move once
 * used. */
struct json_draft {
    struct json_writer writer;
    char *bytes;
    size_t length;
};

/* Forgets the last value and opens an object. */
struct json_writer *json_draft_begin(struct json_draft *draft);

/* Closes the object, which is valid until the next is begun. */
struct json json_draft_end(struct json_draft *draft);

void json_draft_free(struct json_draft *draft);

/* Writes a value as it stands, or nothing if it is absent. */
void json_write_copy(struct json_writer *writer, const char *key, struct json value);

#endif
