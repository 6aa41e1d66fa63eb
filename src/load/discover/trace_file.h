/* One input file: where it is, and what its path and its first bytes tell. */
#ifndef RANKLINE_LOAD_DISCOVER_TRACE_FILE_H
#define RANKLINE_LOAD_DISCOVER_TRACE_FILE_H

#include "base/quantity.h"
#include "formats/path_numbers.h"
#include "load/discover/request.h"

#include <sys/stat.h>

/* How surely a path gives the rank. */
enum rank_hint {
    HINT_NONE,
    HINT_NUMBER, /* a bare number, which may as well be a date or a process id */
    HINT_NAMED,
};

/* The file that `rankline reduce` made of a trace. */
struct trace_summary {
    struct locator locator;
    char *trace_path;       /* from the root, where it could be told */
    uint64_t made_from;     /* a hash of the trace's version, and of how it was read */
    uint64_t found_version; /* its own; 0 if it is missing */
};

/* Owns its locator, its texts and its summary. */
struct trace_file {
    struct locator locator;
    size_t root_bytes; /* of the path, that lead to the folder where the search began */
    uint64_t bytes;
    int64_t modified_ns; /* of a member, its archive's */
    bool named;          /* by the user, not found in a folder */
    bool stream;         /* a pipe or the like: without a copy, it can be read only once */

    /* From the path. Numbers may be UNKNOWN. */
    struct place place;
    enum rank_hint hint;
    bool axes_may_be_sizes; /* "pp4" can name the fifth stage, or a pipeline of four */
    int32_t pp_size;
    int32_t chunks;
    int32_t step;
    int64_t stamp; /* when the profiler wrote it, in any unit */
    /* Ids in the table that naming was given; files are alike in that way if the ids are equal. */
    name_id folder;  /* without the folders of steps, ranks and hosts */
    name_id pattern; /* the name without any number */
    name_id series;  /* the name without rank, step and stamp */
    name_id worker;  /* the path without step and stamp */

    /* From the first bytes of this file, or of another with its pattern. */
    const struct format *format; /* NULL if none is known */
    int32_t header_rank;         /* the first that it holds, or UNKNOWN */
    struct interval head_extent; /* of the spans there, or INTERVAL_NOTHING */
    uint64_t process;            /* its process id there, or 0 */
    uint64_t role;               /* a hash of its role in the job, or 0 */
    const char *container;       /* without a format: see format_unread_container */
    bool unreadable;
    bool many_ranks;
    bool exported;
    char *annotations; /* the path of a FORMAT_ANNOTATIONS file that adds to it, or NULL */

    struct trace_summary *summary; /* which is read in its place; mostly NULL */
    bool growing;                  /* a log that is being written, whose open spans may yet end */
    bool rank_is_local;            /* each role or replica of its run counts its own ranks from 0 */
    int64_t shift_ns; /* added to its times as it is read, to put it after the step before */
};

struct trace_files {
    VECTOR_FIELDS(struct trace_file);
};

/* A file about which only `status` is known. Takes `path`. */
struct trace_file trace_file_new(char *path, const struct stat *status);

/* A copy that may outlive the original. */
struct trace_file trace_file_copy(const struct trace_file *file);

/* The same with which to read its spans, even if it has a summary. */
struct trace_file trace_file_original(const struct trace_file *file);

void trace_file_free(struct trace_file *file);
void trace_files_free(struct trace_files *files);

/* Into natural order of path. */
void trace_files_sort(struct trace_files *files);

/* The hosts of one job agree on the time at least this well, unless their calls prove otherwise. */
#define MOST_CLOCK_OFFSET_NS (60 * NS_PER_S)

/* Whether a time is of the calendar, and so means the same on every host and after every boot. */
static inline bool time_is_date(int64_t time_ns)
{
    return time_ns > INT64_C(946684800) * NS_PER_S && time_ns < TIME_LIMIT_NS; /* the year 2000 */
}

/* A hash of where it is, its size and its time. */
uint64_t trace_file_version(const struct trace_file *file);

/* With that, of how it is read, in which the other files of its run have a say. */
uint64_t trace_file_reading_version(const struct trace_file *file);

/* The id of the process that a rank's first thread is in, or 0. */
uint64_t trace_process_of(const struct rank *rank);

static inline const char *trace_file_name(const struct trace_file *file)
{
    return locator_name(&file->locator);
}

static inline bool trace_file_has_axes(const struct trace_file *file)
{
    const struct place *place = &file->place;
    return place->pp_rank != UNKNOWN || place->dp_rank != UNKNOWN || place->tp_rank != UNKNOWN;
}

static inline bool trace_file_is_log(const struct trace_file *file)
{
    return file->format != NULL && file->format->is_log;
}

static inline bool trace_file_can_reopen(const struct trace_file *file)
{
    return !file->stream || file->locator.copy != NULL;
}

/* Opens it and gives its first bytes, which last until the source is read or closed. */
struct source *trace_file_open(const struct trace_file *file, struct progress *progress,
                               struct file_head *head, struct error *error);

enum read_result {
    READ_DONE,
    READ_UNWANTED, /* done, but the request keeps none of its ranks */
    READ_FAILED,
    READ_PLAIN_LOG, /* failed too, but most logs of a job hold no trace, and that is no fault */
};

/* What came of reading one file. Zeroed to begin with; owns what it holds. */
struct file_outcome {
    struct recording recording;
    enum read_result result;
    char *failure;
};

void file_outcome_free(struct file_outcome *outcome);

/* Reads it as `forced`, or else as what it now seems to be, which becomes its format. Fills an
 * empty recording, which the caller frees either way. `progress` may be NULL. */
enum read_result trace_file_read(struct trace_file *file, const struct format *forced,
                                 const struct read_options *options, struct progress *progress,
                                 struct recording *recording, struct error *error);

/* Takes the size and time that trace_file_check holds the file to from now on. */
void trace_file_refresh(struct trace_file *file);

/* False if the file cannot give again the bytes that it gave. */
bool trace_file_check(const struct trace_file *file, struct error *error);

/* Records an error about a file as a problem, without saying the file's name twice. */
void trace_file_report(struct problems *problems, const char *file, const char *message);

#endif
