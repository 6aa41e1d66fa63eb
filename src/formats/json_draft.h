/* Writes one small JSON value after another into memory, as for a span's `facts.extra`. */
#ifndef RANKLINE_FORMATS_JSON_DRAFT_H
#define RANKLINE_FORMATS_JSON_DRAFT_H

#include "io/json.h"
#include "io/json_writer.h"

/* Zeroed to begin with; it must not move once used. */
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
