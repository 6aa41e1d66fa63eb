/* Reading malformed JSON as it was meant, by rewriting it well-formed. The outcome depends only on
 * the bytes from the start of the value on, and not on how they are laid out in lines. */
#ifndef RANKLINE_IO_JSON_REPAIR_H
#define RANKLINE_IO_JSON_REPAIR_H

#include "base/buffer.h"
#include "io/json_window.h"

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
