/* The bytes of a file or pipe, inflated if they are gzip and recoded if they are UTF-16.
 * Offsets count the bytes handed out. One thread reads a source in order; any may use read_at. */
#ifndef RANKLINE_IO_SOURCE_H
#define RANKLINE_IO_SOURCE_H

#include "base/error.h"
#include "base/pool.h"

/* The most that source_peek gives. */
#define SOURCE_PEEK_BYTES 65536

/* With a number after it, a path to that open descriptor, even where /dev and /proc are missing. */
#define SOURCE_DESCRIPTOR_PATH "/dev/fd/"

struct source;

/* Opens `path`, or standard input for "-". Messages call it `name`, or the path if that is NULL.
 * Bytes read are added to `progress`, which may be NULL; once it is cancelled, reads fail. */
struct source *source_open(const char *path, const char *name, struct progress *progress,
                           struct error *error);

/* The same over memory that outlives the source. */
struct source *source_open_memory(const char *name, const void *bytes, size_t length,
                                  struct error *error);

void source_close(struct source *source);

const char *source_name(const struct source *source);

/* The first bytes, terminated, without consuming them. Call it before the first read. */
bool source_peek(struct source *source, const char **bytes, size_t *length, struct error *error);

/* Reads up to `capacity` bytes, and fewer only at the end. False on an I/O error. */
bool source_read(struct source *source, char *bytes, size_t capacity, size_t *length,
                 struct error *error);

/* Whether read_at works, and if so the size: true for plain regular files and plain memory. */
bool source_is_seekable(const struct source *source, uint64_t *size);

bool source_read_at(struct source *source, uint64_t offset, char *bytes, size_t capacity,
                    size_t *length, struct error *error);

/* Why the bytes ended early (a cut or corrupt gzip stream), or NULL. Ask after the last read. */
const char *source_damage(const struct source *source);

#endif
