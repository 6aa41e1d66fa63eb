/* Small JSON documents, through cJSON. Its parser writes a global, so every parse goes through the
 * lock here. Numbers are doubles: never take a time or an id from one. */
#ifndef RANKLINE_IO_DOCUMENT_H
#define RANKLINE_IO_DOCUMENT_H

#include "base/error.h"

#include <cjson/cJSON.h>

/* The largest file that document_load reads. */
#define DOCUMENT_MOST_BYTES (16 << 20)

/* Parses one value, after any byte-order mark. On failure the error gives `name`, line and column.
 * The caller frees the result with cJSON_Delete. */
cJSON *document_parse(const char *bytes, size_t length, const char *name, struct error *error);

/* The same from a file. */
cJSON *document_load(const char *path, struct error *error);

#endif
