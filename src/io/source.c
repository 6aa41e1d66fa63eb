/* Three layers, each with bytes read ahead so that the next can be chosen by content: as stored,
 * inflated, and recoded. A layer that the file does not need is passed through. */
#include "io/source.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "io/gzip.h"
#include "io/utf16.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* How often a silent pipe is left to see whether reading was cancelled. */
#define CANCEL_POLL_MS 50

struct ahead {
    struct buffer text;
    size_t taken;
};

struct source {
    char *name;
    struct progress *progress;
    int descriptor; /* -1 for memory */
    bool owns_descriptor;
    const char *memory;
    bool sized; /* a regular file or memory */
    uint64_t size;
    uint64_t position; /* of the first stored byte not yet fetched */
    bool pipe_ended;
    struct ahead stored;
    struct gzip *gzip;
    struct ahead inflated;
    bool is_utf16;
    struct utf16 utf16;
    struct ahead recoded;
    const struct buffer *first; /* what the last layer in use read ahead */
};

static size_t smaller(size_t a, uint64_t b)
{
    return a < b ? a : (size_t)b;
}

static size_t ahead_take(struct ahead *ahead, char *bytes, size_t capacity)
{
    size_t length = smaller(capacity, ahead->text.length - ahead->taken);
    if (length > 0) {
        memcpy(bytes, ahead->text.bytes + ahead->taken, length);
        ahead->taken += length;
    }
    return length;
}

static bool check_wanted(const struct source *source, struct error *error)
{
    return !progress_cancelled(source->progress) ||
           error_set(error, "%s: reading was cancelled", source->name);
}

static bool fetch_at(const struct source *source, uint64_t offset, char *bytes, size_t capacity,
                     size_t *length, struct error *error)
{
    size_t wanted = offset < source->size ? smaller(capacity, source->size - offset) : 0;
    if (source->descriptor < 0) {
        if (wanted > 0) {
            memcpy(bytes, source->memory + offset, wanted);
        }
        *length = wanted;
        return true;
    }
    for (*length = 0; *length < wanted;) {
        ssize_t got =
            pread(source->descriptor, bytes + *length, wanted - *length, (off_t)(offset + *length));
        if (got == 0) {
            break;
        }
        if (got > 0) {
            *length += (size_t)got;
        } else if (errno != EINTR) {
            return error_from_errno(error, source->name);
        }
    }
    return true;
}

static bool fetch_from_pipe(struct source *source, char *bytes, size_t capacity, size_t *length,
                            struct error *error)
{
    for (*length = 0; *length < capacity && !source->pipe_ended;) {
        if (!check_wanted(source, error)) {
            return false;
        }
        struct pollfd wait = {.fd = source->descriptor, .events = POLLIN};
        int ready = poll(&wait, 1, CANCEL_POLL_MS);
        if (ready == 0) {
            continue;
        }
        ssize_t got = ready < 0 ? -1 : read(wait.fd, bytes + *length, capacity - *length);
        if (got >= 0) {
            *length += (size_t)got;
            source->pipe_ended = got == 0;
        } else if (errno != EINTR && errno != EAGAIN) {
            return error_from_errno(error, source->name);
        }
    }
    return true;
}

static bool fetch(void *context, char *bytes, size_t capacity, size_t *length, struct error *error)
{
    struct source *source = context;
    bool fetched = source->sized
                       ? fetch_at(source, source->position, bytes, capacity, length, error)
                       : fetch_from_pipe(source, bytes, capacity, length, error);
    source->position += *length;
    return fetched;
}

static bool read_stored(void *context, char *bytes, size_t capacity, size_t *length,
                        struct error *error)
{
    struct source *source = context;
    size_t taken = ahead_take(&source->stored, bytes, capacity);
    *length = 0;
    if (!check_wanted(source, error) ||
        !fetch(source, bytes + taken, capacity - taken, length, error)) {
        return false;
    }
    *length += taken;
    progress_add_bytes(source->progress, *length);
    return true;
}

static bool read_inflated(void *context, char *bytes, size_t capacity, size_t *length,
                          struct error *error)
{
    struct source *source = context;
    if (source->gzip == NULL) {
        return read_stored(source, bytes, capacity, length, error);
    }
    size_t taken = ahead_take(&source->inflated, bytes, capacity);
    bool read = gzip_read(source->gzip, bytes + taken, capacity - taken, length, error);
    *length += taken;
    return read;
}

/* Replaces what was recoded with the next piece: nearly SOURCE_PEEK_BYTES, short of the end. */
static bool recode_more(struct source *source, struct error *error)
{
    buffer_cut(&source->recoded.text, 0);
    source->recoded.taken = 0;
    char piece[4096];
    size_t length = sizeof piece;
    const size_t full = SOURCE_PEEK_BYTES - 2 * sizeof piece;
    while (length == sizeof piece && source->recoded.text.length < full) {
        if (!read_inflated(source, piece, sizeof piece, &length, error)) {
            return false;
        }
        utf16_decode(&source->utf16, piece, length, &source->recoded.text);
    }
    return true;
}

static bool read_recoded(struct source *source, char *bytes, size_t capacity, size_t *length,
                         struct error *error)
{
    *length = ahead_take(&source->recoded, bytes, capacity);
    while (*length < capacity && source->recoded.text.length > 0) {
        if (!recode_more(source, error)) {
            return false;
        }
        *length += ahead_take(&source->recoded, bytes + *length, capacity - *length);
    }
    return true;
}

static bool read_ahead(struct source *source, gzip_input *input, size_t wanted, struct ahead *ahead,
                       struct error *error)
{
    struct buffer text = {.bytes = memory_resize(NULL, wanted + 1, 1), .capacity = wanted + 1};
    bool read = input(source, text.bytes, wanted, &text.length, error);
    text.bytes[text.length] = '\0';
    ahead->text = text;
    return read;
}

static bool choose_layers(struct source *source, struct error *error)
{
    size_t wanted = source->sized ? smaller(SOURCE_PEEK_BYTES, source->size) : SOURCE_PEEK_BYTES;
    if (!read_ahead(source, fetch, wanted, &source->stored, error)) {
        return false;
    }
    const struct buffer *first = &source->stored.text;
    if (gzip_has_magic(first->bytes, first->length)) {
        source->gzip = gzip_new(read_stored, source);
        if (!read_ahead(source, read_inflated, SOURCE_PEEK_BYTES, &source->inflated, error)) {
            return false;
        }
        first = &source->inflated.text;
        if (first->length == 0 && source_damage(source) != NULL) {
            return error_set(error, "%s: %s", source->name, source_damage(source));
        }
    }
    source->is_utf16 = utf16_detect(first->bytes, first->length, &source->utf16);
    source->first = source->is_utf16 ? &source->recoded.text : first;
    return !source->is_utf16 || recode_more(source, error);
}

static int open_path(const char *path)
{
    if (text_starts_with(path, SOURCE_DESCRIPTOR_PATH)) {
        const char *digits = path + strlen(SOURCE_DESCRIPTOR_PATH);
        int64_t number = 0;
        if (quantity_parse_integer(digits, strlen(digits), &number) && number == (int)number) {
            return fcntl((int)number, F_DUPFD_CLOEXEC, 0);
        }
    }
    /* Without O_NONBLOCK, opening a pipe that has no writer yet could not be cancelled. */
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static bool open_descriptor(struct source *source, const char *path, struct error *error)
{
    source->owns_descriptor = strcmp(path, "-") != 0;
    source->descriptor = source->owns_descriptor ? open_path(path) : STDIN_FILENO;
    struct stat status;
    if (source->descriptor < 0 || fstat(source->descriptor, &status) != 0) {
        return error_from_errno(error, source->name);
    }
    if (S_ISDIR(status.st_mode)) {
        return error_set(error, "%s: is a folder, not a file", source->name);
    }
    /* Files that the kernel makes up claim to be empty, and standard input may be part read. */
    source->sized = S_ISREG(status.st_mode) && status.st_size > 0 &&
                    (source->owns_descriptor || lseek(source->descriptor, 0, SEEK_CUR) == 0);
    source->size = (uint64_t)status.st_size;
    return true;
}

struct source *source_open(const char *path, const char *name, struct progress *progress,
                           struct error *error)
{
    struct source *source = memory_alloc(1, sizeof *source);
    source->name = memory_copy_text(name != NULL ? name : path);
    source->progress = progress;
    if (!open_descriptor(source, path, error) || !choose_layers(source, error)) {
        source_close(source);
        return NULL;
    }
    return source;
}

struct source *source_open_memory(const char *name, const void *bytes, size_t length,
                                  struct error *error)
{
    struct source *source = memory_alloc(1, sizeof *source);
    *source = (struct source){.name = memory_copy_text(name),
                              .descriptor = -1,
                              .memory = bytes,
                              .sized = true,
                              .size = length};
    if (!choose_layers(source, error)) {
        source_close(source);
        return NULL;
    }
    return source;
}

void source_close(struct source *source)
{
    if (source == NULL) {
        return;
    }
    if (source->owns_descriptor && source->descriptor >= 0) {
        close(source->descriptor);
    }
    gzip_free(source->gzip);
    buffer_free(&source->stored.text);
    buffer_free(&source->inflated.text);
    buffer_free(&source->recoded.text);
    free(source->name);
    free(source);
}

const char *source_name(const struct source *source)
{
    return source->name;
}

bool source_peek(struct source *source, const char **bytes, size_t *length, struct error *error)
{
    *bytes = buffer_text(source->first);
    *length = source->first->length;
    return check_wanted(source, error);
}

bool source_read(struct source *source, char *bytes, size_t capacity, size_t *length,
                 struct error *error)
{
    *length = 0;
    if (!check_wanted(source, error)) {
        return false;
    }
    return source->is_utf16 ? read_recoded(source, bytes, capacity, length, error)
                            : read_inflated(source, bytes, capacity, length, error);
}

bool source_is_seekable(const struct source *source, uint64_t *size)
{
    if (!source->sized || source->gzip != NULL || source->is_utf16) {
        return false;
    }
    *size = source->size;
    return true;
}

bool source_read_at(struct source *source, uint64_t offset, char *bytes, size_t capacity,
                    size_t *length, struct error *error)
{
    *length = 0;
    if (!check_wanted(source, error) || !fetch_at(source, offset, bytes, capacity, length, error)) {
        return false;
    }
    progress_add_bytes(source->progress, *length);
    return true;
}

const char *source_damage(const struct source *source)
{
    return source->gzip != NULL ? gzip_damage(source->gzip) : NULL;
}
