/* The strict grammar of JSON: where a value ends, and whether it is well-formed. Bytes past ASCII
 * are not checked, since whatever shows text makes it safe. */
#ifndef RANKLINE_IO_JSON_SYNTAX_H
#define RANKLINE_IO_JSON_SYNTAX_H

#include <stdbool.h>
#include <stddef.h>

/* Levels of objects and arrays in one record. */
#define JSON_MOST_DEPTH 512

enum json_soundness {
    JSON_WELL_FORMED,
    JSON_UNFINISHED, /* right so far, but the bytes ran out */
    JSON_MALFORMED,
    JSON_TOO_DEEP,
};

/* Steps `*cursor` over the value that begins there, or to where it goes wrong. A number that
 * reaches `end` counts as whole. */
enum json_soundness json_skip_value(const char **cursor, const char *end);

/* The same, with fewer levels allowed than JSON_MOST_DEPTH. */
enum json_soundness json_skip_value_within(const char **cursor, const char *end, size_t most_depth);

static inline bool json_is_space(int byte)
{
    return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r';
}

static inline bool json_is_digit(int byte)
{
    return byte >= '0' && byte <= '9';
}

static inline const char *json_skip_space(const char *at, const char *end)
{
    while (at < end && json_is_space(*at)) {
        at++;
    }
    return at;
}

#endif
