#include "load/discover/trace_file.h"

#include "base/memory.h"
#include "base/quantity.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int64_t modified_ns(const struct stat *status)
{
    /* Unsigned, since a file system may hold a date that nanoseconds cannot. */
    return (int64_t)((uint64_t)status->st_mtim.tv_sec * NS_PER_S +
                     (uint64_t)status->st_mtim.tv_nsec);
}

struct trace_file trace_file_new(char *path, const struct stat *status)
{
    bool regular = S_ISREG(status->st_mode);
    return (struct trace_file){.path = path,
                               .bytes = regular ? (uint64_t)status->st_size : 0,
                               .modified_ns = modified_ns(status),
                               .stream = !regular || strcmp(path, "-") == 0,
                               .spool = TRACE_FILE_NO_SPOOL,
                               .place = PLACE_UNKNOWN,
                               .pp_size = UNKNOWN,
                               .chunks = UNKNOWN,
                               .step = UNKNOWN,
                               .header_rank = UNKNOWN,
                               .head_extent = INTERVAL_NOTHING};
}

struct trace_file trace_file_copy(const struct trace_file *file)
{
    struct trace_file copy = *file;
    copy.path = memory_copy_text(file->path);
    copy.companion = memory_copy_text(file->companion);
    if (file->spool != TRACE_FILE_NO_SPOOL) {
        copy.spool = fcntl(file->spool, F_DUPFD_CLOEXEC, 0);
    }
    return copy;
}

void trace_file_free(struct trace_file *file)
{
    free(file->path);
    free(file->companion);
    if (file->spool != TRACE_FILE_NO_SPOOL) {
        close(file->spool);
    }
}

void trace_files_free(struct trace_files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        trace_file_free(&files->at[i]);
    }
    VECTOR_FREE(files);
}

const char *trace_file_name(const struct trace_file *file)
{
    return strcmp(file->path, "-") == 0 ? "standard input" : file->path;
}

struct spool_path trace_file_spool_path(const struct trace_file *file)
{
    struct spool_path path;
    snprintf(path.text, sizeof path.text, SOURCE_DESCRIPTOR_PATH "%d", file->spool);
    return path;
}

struct source *trace_file_open(const struct trace_file *file, struct progress *progress,
                               struct file_head *head, struct error *error)
{
    const char *name = trace_file_name(file);
    struct source *source =
        file->spool == TRACE_FILE_NO_SPOOL
            ? source_open(file->path, name, progress, error)
            : source_open(trace_file_spool_path(file).text, name, progress, error);
    head->path = file->path;
    if (source != NULL && !source_peek(source, &head->bytes, &head->length, error)) {
        source_close(source);
        return NULL;
    }
    return source;
}

void trace_file_refresh(struct trace_file *file)
{
    struct stat status;
    if (!file->stream && stat(file->path, &status) == 0) {
        file->bytes = (uint64_t)status.st_size;
        file->modified_ns = modified_ns(&status);
    }
}

bool trace_file_check(const struct trace_file *file, struct error *error)
{
    if (file->stream) {
        return file->spool != TRACE_FILE_NO_SPOOL ||
               error_set(error, "%s: cannot be read a second time; save it to a file",
                         trace_file_name(file));
    }
    struct stat status;
    if (stat(file->path, &status) != 0) {
        return error_from_errno(error, file->path);
    }
    if ((uint64_t)status.st_size != file->bytes || modified_ns(&status) != file->modified_ns) {
        return error_set(error, "%s: has changed since it was read; open the run again",
                         file->path);
    }
    return true;
}
