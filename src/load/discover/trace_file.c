#include "load/discover/trace_file.h"

#include "base/hash.h"
#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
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
    return (struct trace_file){.locator = {.path = path},
                               .bytes = regular ? (uint64_t)status->st_size : 0,
                               .modified_ns = modified_ns(status),
                               .stream = !regular || strcmp(path, "-") == 0,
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
    copy.locator = locator_copy(&file->locator);
    copy.annotations = memory_copy_text(file->annotations);
    if (file->summary != NULL) {
        copy.summary = vector_copy(file->summary, sizeof *file->summary);
        copy.summary->locator = locator_copy(&file->summary->locator);
        copy.summary->trace_path = memory_copy_text(file->summary->trace_path);
    }
    return copy;
}

struct trace_file trace_file_original(const struct trace_file *file)
{
    struct trace_file borrowed = *file;
    borrowed.summary = NULL;
    if (file->summary != NULL && !file->stream) {
        struct locator *locator = &borrowed.locator;
        locator->path = file->summary->trace_path;
        locator->archive_length +=
            locator->archive_length > 0 ? strlen(locator->path) - strlen(file->locator.path) : 0;
        /* Traces that were moved with their summaries may still be where their short path says. */
        char *path = locator_disk_path(locator);
        *locator = access(path, F_OK) == 0 ? *locator : file->locator;
        free(path);
    }
    return trace_file_copy(&borrowed);
}

void trace_file_free(struct trace_file *file)
{
    locator_free(&file->locator);
    free(file->annotations);
    if (file->summary != NULL) {
        locator_free(&file->summary->locator);
        free(file->summary->trace_path);
        free(file->summary);
    }
}

void trace_files_free(struct trace_files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        trace_file_free(&files->at[i]);
    }
    VECTOR_FREE(files);
}

/* Paths in one folder differ only near their ends, and passing over what they share is quick. */
static int compare_files(const void *a, const void *b)
{
    const char *first = ((const struct trace_file *)a)->locator.path;
    const char *second = ((const struct trace_file *)b)->locator.path;
    size_t shared = 0;
    while (first[shared] == second[shared] && first[shared] != '\0') {
        shared++;
    }
    while (shared > 0 && isdigit((unsigned char)first[shared - 1])) {
        shared--;
    }
    return text_compare_natural(first + shared, second + shared);
}

void trace_files_sort(struct trace_files *files)
{
    VECTOR_SORT(files, compare_files);
}

uint64_t trace_file_version(const struct trace_file *file)
{
    if (file->summary != NULL) {
        return hash_mix(file->summary->made_from, file->summary->found_version);
    }
    uint64_t hash = hash_mix(hash_mix(0, file->bytes), (uint64_t)file->modified_ns);
    return hash_mix(hash_text(hash, file->locator.path),
                    file->locator.start + file->locator.member_offset);
}

uint64_t trace_file_reading_version(const struct trace_file *file)
{
    const int64_t settings[] = {file->shift_ns,     file->rank_is_local, file->hint,
                                file->place.rank,   file->place.pp_rank, file->place.dp_rank,
                                file->place.tp_rank};
    uint64_t version = trace_file_version(file);
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        version = hash_mix(version, (uint64_t)settings[i]);
    }
    return version;
}

void file_outcome_free(struct file_outcome *outcome)
{
    recording_free(&outcome->recording);
    free(outcome->failure);
    *outcome = (struct file_outcome){0};
}

uint64_t trace_process_of(const struct rank *rank)
{
    const struct detail *detail = rank->detail;
    for (size_t i = 0; i < detail->tracks.count && !rank->has_summary; i++) {
        const struct track *track = &detail->tracks.at[i];
        const char *id = names_text(&detail->names, track->process);
        int64_t number = 0;
        if (track->kind == TRACK_THREAD && track->spans.count > 0 &&
            quantity_parse_integer(id, strlen(id), &number) && number > 0) {
            return (uint64_t)number;
        }
    }
    return 0;
}

struct source *trace_file_open(const struct trace_file *file, struct progress *progress,
                               struct file_head *head, struct error *error)
{
    struct source *source = source_open_locator(&file->locator, progress, error);
    head->path = file->locator.path;
    head->locator = source != NULL ? source_locator(source) : NULL;
    if (source != NULL && !source_peek(source, &head->bytes, &head->length, error)) {
        source_close(source);
        return NULL;
    }
    return source;
}

enum read_result trace_file_read(struct trace_file *file, const struct format *forced,
                                 const struct read_options *options, struct progress *progress,
                                 struct recording *recording, struct error *error)
{
    struct file_head head;
    struct source *source = trace_file_open(file, progress, &head, error);
    if (source == NULL) {
        return READ_FAILED;
    }
    const struct format *format = file->format;
    const bool as_found = format != NULL && format->sniff(&head);
    if (forced != NULL || !as_found) {
        format = forced != NULL ? forced : format_sniff(&head);
    }
    /* What a log holds may begin after the head. */
    format = format == NULL && trace_file_is_log(file) ? file->format : format;
    bool read = false;
    if (head.length == 0) {
        const char *damage = source_damage(source);
        error_format(error, "%s: %s", source_name(source), damage != NULL ? damage : "is empty");
    } else if (format == NULL) {
        format_explain_unknown(&head, source_name(source), error);
    } else {
        file->format = format;
        read = format->read(source, options, recording, error);
    }
    source_close(source);
    const bool plain_log =
        trace_file_is_log(file) && (!file->named || file->locator.end > 0) && !as_found;
    return read ? READ_DONE : (plain_log ? READ_PLAIN_LOG : READ_FAILED);
}

void trace_file_refresh(struct trace_file *file)
{
    struct stat status;
    if (!file->stream && file->summary == NULL && file->locator.archive_length == 0 &&
        file->locator.end == 0 && stat(file->locator.path, &status) == 0) {
        file->bytes = (uint64_t)status.st_size;
        file->modified_ns = modified_ns(&status);
    }
}

bool trace_file_check(const struct trace_file *file, struct error *error)
{
    if (file->stream || file->locator.copy != NULL) {
        return trace_file_can_reopen(file) ||
               error_set(error, "%s: cannot be read a second time; save it to a file",
                         trace_file_name(file));
    }
    struct stat status;
    char *path = locator_disk_path(&file->locator);
    bool same = stat(path, &status) == 0 || error_from_errno(error, path);
    if (same) {
        const uint64_t bytes = (uint64_t)status.st_size;
        same = (file->locator.end > 0
                    ? bytes >= file->locator.end
                    : modified_ns(&status) == file->modified_ns &&
                          (file->locator.archive_length > 0 || bytes == file->bytes)) ||
               error_set(error, "%s: has changed since it was read; %s the run again", path,
                         file->summary != NULL ? "reduce" : "open");
    }
    free(path);
    return same;
}

void trace_file_report(struct problems *problems, const char *file, const char *message)
{
    if (text_starts_with(message, file)) {
        message += strlen(file);
        message += strspn(message, ":, ");
    }
    problems_add(problems, PROBLEM_UNREADABLE_FILE, file, PROBLEM_NO_OFFSET, 1, "%s", message);
}
