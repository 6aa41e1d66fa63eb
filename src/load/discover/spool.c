#include "load/discover/spool.h"

#include "base/memory.h"
#include "io/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#define SPOOL_BLOCK_BYTES ((size_t)256 << 10)
#define CANCEL_CHECK_MS 50

static bool write_all(int descriptor, const char *bytes, size_t length)
{
    while (length > 0) {
        ssize_t written = write(descriptor, bytes, length);
        if (written < 0 && errno != EINTR) {
            return false;
        }
        if (written > 0) {
            bytes += written;
            length -= (size_t)written;
        }
    }
    return true;
}

static bool copy_stream(int stream, struct trace_file *file, char *block, struct progress *progress,
                        struct error *error)
{
    file->bytes = 0;
    while (!progress_cancelled(progress)) {
        struct pollfd wanted = {.fd = stream, .events = POLLIN};
        if (poll(&wanted, 1, CANCEL_CHECK_MS) <= 0) {
            continue;
        }
        ssize_t length = read(stream, block, SPOOL_BLOCK_BYTES);
        if (length == 0) {
            return true;
        }
        if (length < 0) {
            if (errno == EINTR || errno == EAGAIN) {
                continue;
            }
            return error_from_errno(error, trace_file_name(file));
        }
        /* An endless device such as /dev/zero would fill the disk, and no format begins so. */
        if (file->bytes == 0 && (size_t)length == SPOOL_BLOCK_BYTES && block[0] == '\0' &&
            memcmp(block, block + 1, SPOOL_BLOCK_BYTES - 1) == 0) {
            return error_set(error, "%s: holds zeros, not a trace", trace_file_name(file));
        }
        if (!write_all(file->spool, block, (size_t)length)) {
            return temporary_failed(trace_file_name(file), error);
        }
        file->bytes += (uint64_t)length;
        progress_add_bytes(progress, (uint64_t)length);
    }
    return error_set(error, "cancelled");
}

bool spool_stream(struct trace_file *file, struct progress *progress, struct error *error)
{
    bool standard = strcmp(file->path, "-") == 0;
    /* Without O_NONBLOCK, opening a named pipe waits for its writer and cannot be cancelled. */
    int stream = standard ? STDIN_FILENO : open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (stream < 0) {
        return error_from_errno(error, file->path);
    }
    char *block = memory_alloc(SPOOL_BLOCK_BYTES, 1);
    file->spool = temporary_open();
    bool copied = file->spool >= 0 ? copy_stream(stream, file, block, progress, error)
                                   : temporary_failed(trace_file_name(file), error);
    free(block);
    if (!standard) {
        close(stream);
    }
    return copied;
}
