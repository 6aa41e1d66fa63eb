/* The bytes at hand while a stream is scanned. Every look past them is remembered, so a decision
 * that depended on where a buffer ends can be thrown away and made again with more. */
#ifndef RANKLINE_IO_JSON_WINDOW_H
#define RANKLINE_IO_JSON_WINDOW_H

#include "io/json_syntax.h"

#define JSON_WINDOW_END (-1)

struct json_window {
    const char *end;
    bool starved;
};

/* The byte at `at`, or JSON_WINDOW_END. */
static inline int json_window_peek(struct json_window *window, const char *at)
{
    if (at < window->end) {
        return (unsigned char)*at;
    }
    window->starved = true;
    return JSON_WINDOW_END;
}

/* Steps over white space, and gives the byte that follows. */
static inline int json_window_next(struct json_window *window, const char **cursor)
{
    *cursor = json_skip_space(*cursor, window->end);
    return json_window_peek(window, *cursor);
}

static inline enum json_verdict json_window_skip(struct json_window *window, const char **cursor)
{
    enum json_verdict verdict = json_skip_value(cursor, window->end);
    window->starved |= verdict == JSON_UNFINISHED;
    return verdict;
}

#endif
