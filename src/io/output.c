#include "io/output.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/text.h"
#include "io/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

static bool is_input(const struct stat *target, const char *const *inputs, size_t input_count)
{
    for (size_t i = 0; i < input_count; i++) {
        struct stat input;
        const int found =
            strcmp(inputs[i], "-") == 0 ? fstat(STDIN_FILENO, &input) : stat(inputs[i], &input);
        if (found == 0 && input.st_dev == target->st_dev && input.st_ino == target->st_ino) {
            return true;
        }
    }
    return false;
}

static ssize_t write_gzip(void *file, const char *bytes, size_t length)
{
    return (ssize_t)gzfwrite(bytes, 1, length, file);
}

static int close_gzip(void *file)
{
    return gzclose(file) == Z_OK ? 0 : EOF;
}

static FILE *open_gzip(int descriptor)
{
    gzFile file = gzdopen(descriptor, "wb");
    const cookie_io_functions_t functions = {.write = write_gzip, .close = close_gzip};
    return file != NULL ? fopencookie(file, "w", functions) : NULL;
}

struct descriptor_path {
    char text[32];
};

static struct descriptor_path descriptor_path(int descriptor)
{
    struct descriptor_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", descriptor);
    return path;
}

/* Not mkstemp, whose files ignore the umask and could be read by nobody else. */
static FILE *open_temporary(struct output *output, mode_t mode)
{
    const char *const slash = strrchr(output->path, '/');
    const char *const base = slash != NULL ? slash + 1 : output->path;
    struct buffer name = {0};
    buffer_format(&name, "%.*s.", (int)(base - output->path), output->path);
    output->unnamed = open(name.bytes, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    /* Hidden, so that it is never taken for a trace; the time keeps other hosts' names apart. */
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    buffer_format(&name, "%.100s.%ld-%ld.part", base, (long)getpid(), now.tv_nsec);
    output->temporary = buffer_take(&name);
    if (output->unnamed >= 0 && access(descriptor_path(output->unnamed).text, F_OK) != 0) {
        close(output->unnamed);
        output->unnamed = -1;
    }
    /* Network file systems have no files without names. */
    output->cleaner = output->unnamed < 0 ? temporary_start_cleaner(output->temporary) : -1;
    const int descriptor =
        output->unnamed >= 0
            ? fcntl(output->unnamed, F_DUPFD_CLOEXEC, 0)
            : open(output->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor < 0) {
        return NULL;
    }
    FILE *stream =
        text_ends_with(output->path, ".gz") ? open_gzip(descriptor) : fdopen(descriptor, "w");
    if (stream == NULL) {
        memory_exhausted();
    }
    return stream;
}

bool output_open(struct output *output, const char *path, const char *const *inputs,
                 size_t input_count, struct error *error)
{
    *output = (struct output){.unnamed = -1, .cleaner = -1};
    if (strcmp(path, "-") == 0) {
        output->stream = stdout;
        output->path = memory_copy_text("standard output");
        return true;
    }
    struct stat target;
    const bool exists = stat(path, &target) == 0;
    if (exists && S_ISREG(target.st_mode) && is_input(&target, inputs, input_count)) {
        return error_set(error, "%s: is also an input, and will not be overwritten", path);
    }
    if (exists && !S_ISREG(target.st_mode)) {
        output->path = memory_copy_text(path);
        output->stream = fopen(path, "we");
    } else {
        /* Write through a symbolic link, and do not replace it. */
        char *resolved = exists ? realpath(path, NULL) : NULL;
        output->path = resolved != NULL ? resolved : memory_copy_text(path);
        output->stream = open_temporary(output, exists ? target.st_mode & 0777 : 0666);
    }
    if (output->stream == NULL) {
        error_from_errno(error, path);
        output_abandon(output);
        return false;
    }
    return true;
}

bool output_commit(struct output *output, struct error *error)
{
    bool written = fflush(output->stream) == 0 && !ferror(output->stream);
    if (written && output->stream != stdout) {
        /* A network file system may first report a full disk here. */
        written = fclose(output->stream) == 0;
        output->stream = NULL;
    }
    if (written && output->unnamed >= 0) {
        written = linkat(AT_FDCWD, descriptor_path(output->unnamed).text, AT_FDCWD,
                         output->temporary, AT_SYMLINK_FOLLOW) == 0;
    }
    if (written && output->temporary != NULL) {
        written = rename(output->temporary, output->path) == 0;
    }
    if (written) {
        free(output->temporary);
        output->temporary = NULL;
    } else {
        error_format(error, "%s: cannot write: %s", output->path, strerror(errno));
    }
    output_abandon(output);
    return written;
}

void output_abandon(struct output *output)
{
    if (output->stream != NULL && output->stream != stdout) {
        fclose(output->stream);
    }
    if (output->temporary != NULL) {
        unlink(output->temporary);
    }
    if (output->unnamed >= 0) {
        close(output->unnamed);
    }
    temporary_stop_cleaner(output->cleaner);
    free(output->temporary);
    free(output->path);
    *output = (struct output){.unnamed = -1, .cleaner = -1};
}
