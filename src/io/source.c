/* Three layers, each with bytes read ahead so that the next can be chosen by content: as stored,
 * decoded, and recoded. A layer that the file does not need is passed through. */
#include "io/source.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/vector.h"
#include "io/codec.h"
#include "io/temporary.h"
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

#define COPY_BLOCK_BYTES ((size_t)256 << 10)

static const struct codec *const codecs[] = {
#define X(name) &codec_##name,
    CODECS(X)
#undef X
};

struct unnamed_copy {
    int descriptor;
    atomic_size_t users;
};

struct ahead {
    struct buffer text;
    size_t taken;
};

struct source {
    struct locator locator; /* zeroed unless it can be opened again */
    char *name;
    struct progress *progress;
    int descriptor; /* -1 for memory */
    const char *memory;
    bool is_copy; /* the descriptor has the bytes of the last layer, already counted as read */
    bool sized;   /* a regular file or memory */
    uint64_t size;
    uint64_t position; /* of the first stored byte not yet fetched */
    bool pipe_ended;
    struct members *archive; /* at the member that is read, if it is one */
    uint64_t decoded_bytes;
    bool too_expanded;
    struct ahead stored;
    const struct codec *codec; /* NULL if the bytes are not compressed */
    void *decoder;
    const char *damage;
    struct ahead decoded;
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
        ssize_t got = pread(source->descriptor, bytes + *length, wanted - *length,
                            (off_t)(source->locator.start + offset + *length));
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

/* The bytes taken from the file itself. */
static uint64_t consumed_bytes(const struct source *source)
{
#ifdef HAVE_LIBARCHIVE
    if (source->archive != NULL) {
        return members_position(source->archive) - source->locator.member_offset;
    }
#endif
    return source->position;
}

static bool stops_expanding(struct source *source, uint64_t bytes)
{
    const bool stops = source_expands_too_far(consumed_bytes(source), bytes);
    source->damage = stops ? SOURCE_TOO_EXPANDED : source->damage;
    source->too_expanded |= stops;
    return source->too_expanded;
}

static bool fetch(void *context, char *bytes, size_t capacity, size_t *length, struct error *error)
{
    struct source *source = context;
#ifdef HAVE_LIBARCHIVE
    if (source->archive != NULL && !source->is_copy) {
        *length = stops_expanding(source, source->position)
                      ? 0
                      : members_read(source->archive, bytes, capacity);
        source->position += *length;
        source->damage = source->damage != NULL ? source->damage : members_damage(source->archive);
        return true;
    }
#endif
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

static bool read_decoded(void *context, char *bytes, size_t capacity, size_t *length,
                         struct error *error)
{
    struct source *source = context;
    if (source->codec == NULL) {
        return read_stored(source, bytes, capacity, length, error);
    }
    size_t taken = ahead_take(&source->decoded, bytes, capacity);
    *length = 0;
    bool read =
        stops_expanding(source, source->decoded_bytes) ||
        source->codec->read(source->decoder, bytes + taken, capacity - taken, length, error);
    source->decoded_bytes += *length;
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
        if (!read_decoded(source, piece, sizeof piece, &length, error)) {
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

static bool read_ahead(struct source *source, byte_reader *input, size_t wanted,
                       struct ahead *ahead, struct error *error)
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
    for (size_t i = 0; i < COUNT_OF(codecs) && source->codec == NULL; i++) {
        source->codec = text_starts_with(first->bytes, codecs[i]->magic) ? codecs[i] : NULL;
    }
    if (source->codec != NULL) {
        source->decoder = source->codec->open(read_stored, source, &source->damage);
        if (!read_ahead(source, read_decoded, SOURCE_PEEK_BYTES, &source->decoded, error)) {
            return false;
        }
        first = &source->decoded.text;
        if (first->length == 0 && source->damage != NULL) {
            return error_set(error, "%s: %s", source->name, source->damage);
        }
    }
    source->is_utf16 = utf16_detect(first->bytes, first->length, &source->utf16);
    source->first = source->is_utf16 ? &source->recoded.text : first;
    return !source->is_utf16 || recode_more(source, error);
}

static bool open_descriptor(struct source *source, const struct locator *locator,
                            struct error *error)
{
    if (locator->copy != NULL) {
        source->descriptor = fcntl(locator->copy->descriptor, F_DUPFD_CLOEXEC, 0);
    } else if (strcmp(locator->path, "-") == 0) {
        source->descriptor = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    } else {
        /* Without O_NONBLOCK, opening a pipe that has no writer yet could not be cancelled. */
        char *path = locator_disk_path(locator);
        source->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        free(path);
    }
    struct stat status;
    if (source->descriptor < 0 || fstat(source->descriptor, &status) != 0) {
        return error_from_errno(error, source->name);
    }
    if (S_ISDIR(status.st_mode)) {
        return error_set(error, "%s: is a folder, not a file", source->name);
    }
    /* Files that the kernel makes up claim to be empty, and standard input may be part read. */
    source->sized = S_ISREG(status.st_mode) && status.st_size > 0 &&
                    (locator->copy != NULL || lseek(source->descriptor, 0, SEEK_CUR) == 0);
    source->size = (uint64_t)status.st_size;
    if (locator->end > 0) {
        source->size = locator->end - locator->start;
    }
    source->locator = source->sized ? locator_copy(locator) : source->locator;
#ifdef HAVE_LIBARCHIVE
    if (locator->archive_length > 0) {
        source->sized = false;
        source->archive = members_open(source->descriptor, locator->member_offset);
        return members_next(source->archive, &(struct member){0}) ||
               error_set(error, "%s: is no longer in its archive", source->name);
    }
#endif
    return true;
}

/* A source of the bytes as they are stored. */
static struct source *open_stored(const struct locator *locator, const char *name,
                                  struct progress *progress, struct error *error)
{
    struct source *source = memory_alloc(1, sizeof *source);
    source->name = memory_copy_text(name);
    source->progress = progress;
    if (!open_descriptor(source, locator, error)) {
        source_close(source);
        return NULL;
    }
    return source;
}

static struct source *with_layers(struct source *source, struct error *error)
{
    if (source != NULL && !choose_layers(source, error)) {
        source_close(source);
        return NULL;
    }
    return source;
}

struct source *source_open(const char *path, const char *name, struct progress *progress,
                           struct error *error)
{
    const struct locator locator = {.path = (char *)path};
    return with_layers(open_stored(&locator, name != NULL ? name : path, progress, error), error);
}

struct source *source_open_locator(const struct locator *locator, struct progress *progress,
                                   struct error *error)
{
    return with_layers(open_stored(locator, locator_name(locator), progress, error), error);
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
    return with_layers(source, error);
}

void source_close(struct source *source)
{
    if (source == NULL) {
        return;
    }
    if (source->descriptor >= 0) {
        close(source->descriptor);
    }
#ifdef HAVE_LIBARCHIVE
    members_close(source->archive);
#endif
    if (source->decoder != NULL) {
        source->codec->close(source->decoder);
    }
    buffer_free(&source->stored.text);
    buffer_free(&source->decoded.text);
    buffer_free(&source->recoded.text);
    locator_free(&source->locator);
    free(source->name);
    free(source);
}

const char *source_name(const struct source *source)
{
    return source->name;
}

const struct locator *source_locator(const struct source *source)
{
    return source->locator.path != NULL ? &source->locator : NULL;
}

struct progress *source_progress(const struct source *source)
{
    return source->progress;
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
    if (source->is_copy) {
        return fetch(source, bytes, capacity, length, error);
    }
    return source->is_utf16 ? read_recoded(source, bytes, capacity, length, error)
                            : read_decoded(source, bytes, capacity, length, error);
}

bool source_read_whole(struct source *source, uint64_t most_bytes, struct buffer *whole,
                       struct error *error)
{
    uint64_t size = 0;
    const size_t wanted = source_is_seekable(source, &size) && size <= most_bytes
                              ? (size_t)size + 1
                              : COPY_BLOCK_BYTES;
    for (size_t length = wanted; length == wanted; whole->length += length) {
        whole->bytes =
            vector_reserve(whole->bytes, &whole->capacity, whole->length + wanted + 1, 1);
        memory_prepare(whole->bytes + whole->length, wanted);
        if (!source_read(source, whole->bytes + whole->length, wanted, &length, error)) {
            return false;
        }
        if (whole->length + length > most_bytes) {
            return error_set(error, "%s: larger than the limit of %d MiB", source->name,
                             (int)(most_bytes >> 20));
        }
    }
    whole->bytes[whole->length] = '\0';
    return whole->length > 0 || error_set(error, "%s: the file is empty", source->name);
}

bool source_is_seekable(const struct source *source, uint64_t *size)
{
    if (!source->is_copy && (!source->sized || source->codec != NULL || source->is_utf16)) {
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
    progress_add_bytes(source->progress, source->is_copy ? 0 : *length);
    return true;
}

const char *source_damage(const struct source *source)
{
    return source->damage;
}

static bool write_all(int descriptor, const char *bytes, size_t length)
{
    while (length > 0) {
        ssize_t written = write(descriptor, bytes, length);
        if (written < 0 && errno != EINTR) {
            return false;
        }
        bytes += written > 0 ? written : 0;
        length -= written > 0 ? (size_t)written : 0;
    }
    return true;
}

/* A descriptor of a temporary file with all that is left to read, or -1. */
static int copy_rest(struct source *source, uint64_t *bytes, struct error *error)
{
    const int copy = temporary_open();
    char *block = memory_resize(NULL, COPY_BLOCK_BYTES, 1);
    bool copied = copy >= 0 || temporary_failed(source->name, error);
    *bytes = 0;
    for (size_t length = COPY_BLOCK_BYTES; copied && length == COPY_BLOCK_BYTES; *bytes += length) {
        copied = source_read(source, block, COPY_BLOCK_BYTES, &length, error) &&
                 (write_all(copy, block, length) || temporary_failed(source->name, error));
        /* An endless device such as /dev/zero would fill the disk, and no format begins so. */
        if (copied && *bytes == 0 && length == COPY_BLOCK_BYTES && block[0] == '\0' &&
            memcmp(block, block + 1, length - 1) == 0) {
            copied = error_set(error, "%s: holds zeros, not a trace", source->name);
        }
    }
    free(block);
    if (!copied && copy >= 0) {
        close(copy);
    }
    return copied ? copy : -1;
}

bool source_make_seekable(struct source *source, struct error *error)
{
    uint64_t size = 0;
    if (source_is_seekable(source, &size)) {
        return true;
    }
    const int copy = copy_rest(source, &size, error);
    if (copy < 0) {
        return false;
    }
    if (source->descriptor >= 0) {
        close(source->descriptor);
    }
    source->descriptor = copy;
    source->size = size;
    source->position = source->locator.start = 0;
    source->sized = source->is_copy = true;
    return true;
}

static void keep_copy(struct locator *locator, int descriptor)
{
    struct locator before = {.copy = locator->copy};
    locator_free(&before);
    locator->copy = memory_alloc(1, sizeof *locator->copy);
    *locator->copy = (struct unnamed_copy){descriptor, 1};
}

bool locator_keep_copy(struct locator *locator, struct progress *progress, uint64_t *bytes,
                       struct error *error)
{
    struct source *source = open_stored(locator, locator_name(locator), progress, error);
    const int copy = source != NULL ? copy_rest(source, bytes, error) : -1;
    source_close(source);
    if (copy >= 0) {
        keep_copy(locator, copy);
    }
    return copy >= 0;
}

#ifdef HAVE_LIBARCHIVE

bool locator_list_members(struct locator *archive, struct progress *progress,
                          bool (*take)(void *context, const struct member *member), void *context,
                          struct error *damage)
{
    struct source *source = source_open_locator(archive, progress, damage);
    if (source == NULL || !source_make_seekable(source, damage)) {
        source_close(source);
        return false;
    }
    if (source->is_copy) {
        keep_copy(archive, fcntl(source->descriptor, F_DUPFD_CLOEXEC, 0));
    }
    struct members *members = members_open(source->descriptor, 0);
    char *block = memory_resize(NULL, COPY_BLOCK_BYTES, 1);
    uint64_t total_bytes = 0;
    bool going = true;
    for (struct member member; going && members_next(members, &member);) {
        for (size_t length = 1; !member.sized && length > 0 && going; member.bytes += length) {
            length = members_read(members, block, COPY_BLOCK_BYTES);
            going = !source_expands_too_far(source->size, total_bytes + member.bytes) &&
                    !progress_cancelled(progress);
        }
        /* A size that is too large may be that of a member that is cut, which is worth reading. */
        going = take(context, &member) && !progress_cancelled(progress);
        total_bytes += member.bytes;
        if (source_expands_too_far(source->size, total_bytes)) {
            source->damage = SOURCE_TOO_EXPANDED;
            going = false;
        }
    }
    const char *cause = source->damage != NULL ? source->damage : members_damage(members);
    error_format(damage, "%s", cause != NULL ? cause : "");
    free(block);
    members_close(members);
    source_close(source);
    return true;
}

#endif

bool locator_reopen_archive(struct locator *member, struct error *error)
{
    if (member->archive_length == 0 || member->copy != NULL) {
        return true;
    }
    const struct locator archive = {.path = locator_disk_path(member)};
    struct source *source = source_open_locator(&archive, NULL, error);
    const bool opened = source != NULL && source_make_seekable(source, error);
    if (opened && source->is_copy) {
        keep_copy(member, fcntl(source->descriptor, F_DUPFD_CLOEXEC, 0));
    }
    source_close(source);
    free(archive.path);
    return opened;
}

char *locator_disk_path(const struct locator *locator)
{
    return locator->archive_length > 0 ? memory_copy_bytes(locator->path, locator->archive_length)
                                       : memory_copy_text(locator->path);
}

struct locator locator_copy(const struct locator *locator)
{
    struct locator copy = *locator;
    copy.path = memory_copy_text(locator->path);
    if (copy.copy != NULL) {
        copy.copy->users++;
    }
    return copy;
}

void locator_free(struct locator *locator)
{
    free(locator->path);
    if (locator->copy != NULL && --locator->copy->users == 0) {
        close(locator->copy->descriptor);
        free(locator->copy);
    }
}

const char *locator_name(const struct locator *locator)
{
    return strcmp(locator->path, "-") == 0 ? "standard input" : locator->path;
}

size_t source_plain_length(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(codecs); i++) {
        if (text_ends_with(name, codecs[i]->ending)) {
            return strlen(name) - strlen(codecs[i]->ending);
        }
    }
    return strlen(name);
}
