/* Looking into JSON text where it lies. Nothing is copied or converted until it is asked for, so
 * numbers keep all their digits. Meant for well-formed text, which is what a json_stream hands out;
 * on any other, walks end early and nothing is read outside the value. */
#ifndef RANKLINE_IO_JSON_H
#define RANKLINE_IO_JSON_H

#include "base/buffer.h"
#include "base/names.h"
#include "io/json_syntax.h"

/* The text of one value, with its quotes or brackets, and not terminated. Zeroed, it is absent:
 * every function accepts that, so look-ups can be chained. */
struct json {
    const char *bytes;
    size_t length;
};

enum json_type {
    JSON_ABSENT,
    JSON_NULL,
    JSON_BOOLEAN,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT
};

/* A place among the members of an object or the elements of an array. */
struct json_cursor {
    const char *at;
    const char *end;
};

/* The value in `bytes`, or absent unless they hold exactly one that is well-formed. */
struct json json_parse(const char *bytes, size_t length);

enum json_type json_type(struct json value);

/* A cursor before the first member or element; for any other value, one that gives nothing. */
struct json_cursor json_enter(struct json value);

/* Both are false at the end, or in the other kind of container. `key` is a string value. */
bool json_next_member(struct json_cursor *cursor, struct json *key, struct json *value);
bool json_next_element(struct json_cursor *cursor, struct json *value);

/* The first member with this key, or the element at this index; else absent. Each call walks from
 * the start, so use a cursor to get many. */
struct json json_member(struct json object, const char *key);
struct json json_element(struct json array, size_t index);

/* Whether it is a string that decodes to `text`; the second ignores the case of ASCII letters. */
bool json_is(struct json value, const char *text);
bool json_is_any_case(struct json value, const char *text);

bool json_is_true(struct json value);

/* A string's bytes between the quotes, escapes and all; any other value as it is. */
struct json json_unquoted(struct json value);

/* Appends a string decoded, or any other value as it is written. An escaped zero or half a
 * surrogate pair becomes U+FFFD. */
void json_add_text(struct buffer *out, struct json value);

/* The same in place of what `scratch` held. Returns its text. */
const char *json_text(struct json value, struct buffer *scratch);

/* The same text among `names`; null is empty. */
name_id json_name(struct json value, struct names *names);

/* These read a number, or a string that holds one. On false, `*number` is left alone. */

/* A whole number, even if written as 3.0 or 1e3. */
bool json_integer(struct json value, int64_t *number);
bool json_unsigned(struct json value, uint64_t *number);

/* The number times 10^`shift`, rounded, from its digits: 3 turns microseconds to nanoseconds. */
bool json_decimal(struct json value, int shift, int64_t *number);

/* One from 0 to INT32_MAX - 1, such as a rank; -1 for any other value. */
int32_t json_index(struct json value);

/* A finite number. Never for a time or an id. */
bool json_double(struct json value, double *number);

/* Appends a string decoded, and any other value as it is written but on one line. */
void json_add_line(struct buffer *text, struct json value);

#endif
