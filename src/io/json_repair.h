/* Reading malformed JSON as it was meant, by rewriting it well-formed. The outcome depends only on
 * the bytes from the start of the value on, and not on how they are laid out in lines. */
#ifndef RANKLINE_IO_JSON_REPAIR_H
#define RANKLINE_IO_JSON_REPAIR_H

#include "base/buffer.h"
#include "io/json_syntax.h"

#define JSON_WINDOW_END (-1)

/* The bytes at hand while a stream is scanned. Every look past them is remembered, so a decision
 * that depended on where a buffer ends can be thrown away and made again with more. */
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

static inline enum json_soundness json_window_skip(struct json_window *window, const char **cursor)
{
    enum json_soundness soundness = json_skip_value(cursor, window->end);
    window->starved |= soundness == JSON_UNFINISHED;
    return soundness;
}

enum json_repair_outcome {
    JSON_REPAIRED,
    JSON_TORN,     /* it breaks off, at the end of the bytes, at zeros or at the next record */
    JSON_HOPELESS, /* the cursor is left somewhere inside it */
    JSON_NESTED_TOO_DEEP,
};

struct json_repair {
    struct buffer text; /* what is rewritten is appended */
    const char *fault;  /* the first thing that was wrong; left alone if nothing was */
};

/* These step `*cursor` over what they read. */

/* A record: an object among others like it. */
enum json_repair_outcome json_repair_record(struct json_window *window, const char **cursor,
                                            struct json_repair *repair);

/* A member's key, with its colon, and then its value. */
enum json_repair_outcome json_repair_key(struct json_window *window, const char **cursor,
                                         struct json_repair *repair);
enum json_repair_outcome json_repair_value(struct json_window *window, const char **cursor,
                                           struct json_repair *repair);

/* Whether a quoted key and its colon come next, or an object that begins with them. */
bool json_key_follows(struct json_window *window, const char *at);
bool json_object_follows(struct json_window *window, const char *at);

#endif
