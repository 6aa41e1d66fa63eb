/* The bytes of a file or pipe, decoded if they are compressed and recoded if they are UTF-16.
 * Offsets count the bytes handed out. One thread reads a source in order; any may use read_at. */
#ifndef RANKLINE_IO_SOURCE_H
#define RANKLINE_IO_SOURCE_H

#include "base/buffer.h"
#include "base/error.h"
#include "base/pool.h"
#include "io/members.h"

/* The most that source_peek gives. */
#define SOURCE_PEEK_BYTES 65536

/* Compressed bytes may give this many times their size, and the allowance; then they end, as if
 * damaged. Traces shrink 5 to 50 times, and no gzip stream can shrink over 1,032 times. */
#define SOURCE_MOST_EXPANSION 2000
#define SOURCE_EXPANSION_ALLOWANCE ((uint64_t)64 << 20)
#define SOURCE_TOO_EXPANDED "it expands past the limit of 2,000 times its size"

static inline bool source_expands_too_far(uint64_t stored_bytes, uint64_t bytes)
{
    return bytes > SOURCE_EXPANSION_ALLOWANCE &&
           (bytes - SOURCE_EXPANSION_ALLOWANCE) / SOURCE_MOST_EXPANSION > stored_bytes;
}

/* Where a file's bytes are. Owns its path and shares its copy. */
struct locator {
    char *path;                /* as the user would write it; "-" for standard input */
    struct unnamed_copy *copy; /* NULL unless the bytes are kept in a temporary file */
    /* For a member of an archive, whose name follows the archive's path and a slash: the length of
     * that path, and where its header is in the plain archive. Otherwise 0. */
    size_t archive_length;
    uint64_t member_offset;
    /* Unless `end` is 0, only these bytes of a plain file count, and offsets are from `start`. */
    uint64_t start;
    uint64_t end;
};

struct locator locator_copy(const struct locator *locator);
void locator_free(struct locator *locator);

/* The path of the file that holds it: a member's archive. The caller frees it. */
char *locator_disk_path(const struct locator *locator);

/* What messages call it. */
const char *locator_name(const struct locator *locator);

/* Keeps what a pipe gives in $TMPDIR, so that it can be read again, and counts it in `bytes`.
 * Cancelling `progress` ends it even while the pipe is silent. */
bool locator_keep_copy(struct locator *locator, struct progress *progress, uint64_t *bytes,
                       struct error *error);

/* Calls `take` with each member of an archive, until that is false; its `bytes` are always set. A
 * compressed archive is first decoded into a copy. What ends the list early is put in `damage`,
 * which is otherwise empty. False if it cannot be read at all. Only with HAVE_LIBARCHIVE. */
bool locator_list_members(struct locator *archive, struct progress *progress,
                          bool (*take)(void *context, const struct member *member), void *context,
                          struct error *damage);

/* Decodes a member's archive into a copy, if it is compressed and this process has not listed it.
 */
bool locator_reopen_archive(struct locator *member, struct error *error);

/* The length of a file's name without the ending that compression adds, such as ".gz". */
size_t source_plain_length(const char *name);

struct source;

/* Opens `path`, or standard input for "-". Messages call it `name`, or the path if that is NULL.
 * Bytes read are added to `progress`, which may be NULL; once it is cancelled, reads fail. */
struct source *source_open(const char *path, const char *name, struct progress *progress,
                           struct error *error);

struct source *source_open_locator(const struct locator *locator, struct progress *progress,
                                   struct error *error);

/* The same over memory that outlives the source. */
struct source *source_open_memory(const char *name, const void *bytes, size_t length,
                                  struct error *error);

void source_close(struct source *source);

const char *source_name(const struct source *source);

/* With which to open it again, while it is open; NULL for a pipe or memory. */
const struct locator *source_locator(const struct source *source);

/* As it was given; may be NULL. */
struct progress *source_progress(const struct source *source);

/* The first bytes, terminated, without consuming them. Call it before the first read. */
bool source_peek(struct source *source, const char **bytes, size_t *length, struct error *error);

/* Reads up to `capacity` bytes, and fewer only at the end. False on an I/O error. */
bool source_read(struct source *source, char *bytes, size_t capacity, size_t *length,
                 struct error *error);

/* Reads all into an empty buffer. Fails on an empty file, or one of more than `most_bytes`. */
bool source_read_whole(struct source *source, uint64_t most_bytes, struct buffer *whole,
                       struct error *error);

/* Whether read_at works, and if so the size: true for plain regular files and plain memory. */
bool source_is_seekable(const struct source *source, uint64_t *size);

/* Makes read_at work on any source, through a decoded copy in $TMPDIR if it must. Call it before
 * the first read. */
bool source_make_seekable(struct source *source, struct error *error);

bool source_read_at(struct source *source, uint64_t offset, char *bytes, size_t capacity,
                    size_t *length, struct error *error);

/* Why the bytes ended early (a cut or corrupt compressed stream), or NULL. Ask after the last read.
 */
const char *source_damage(const struct source *source);

#endif
