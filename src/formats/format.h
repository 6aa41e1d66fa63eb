/* The formats that rankline knows, told apart by content. */
#ifndef RANKLINE_FORMATS_FORMAT_H
#define RANKLINE_FORMATS_FORMAT_H

#include "io/source.h"
#include "model/job.h"
#include "model/member_lists.h"

/* A pair of time marks that the user named. */
struct mark_pair {
    const char *start;
    const char *end;
};

/* Zeroed gives the defaults. Nothing in it is owned. */
struct read_options {
    size_t threads; /* for this one file; 0 means 1 */
    const struct progress *progress;
    struct member_lists *member_lists; /* if not NULL, takes each rank's groups as it is made */
    const struct mark_pair *pairs;
    size_t pair_count;
    const char *const *identifiers; /* of a log, to keep; none keeps all */
    size_t identifier_count;
    double tflops; /* turns a task's operation count into time; 0 if not given */

    /* For a reader that can build a file's several ranks one after another, so that the spans of
     * only one need be in memory. Both may be NULL. It hands each rank of the recording, once it is
     * whole, to `finish_rank`, which may take the detail away; one at a position that is not wanted
     * may be left empty. A file of one rank uses neither. */
    void (*finish_rank)(void *context, struct rank *rank, struct problems *problems);
    bool (*wants_rank)(void *context, size_t position);
    void *context;
};

/* The beginning of a file. */
struct file_head {
    const char *bytes; /* terminated, though it may hold zeros too */
    size_t length;
    const char *path;
    const struct locator *locator; /* for looking further; NULL if it cannot be opened twice */
};

/* Whether `text` is anywhere in it, even past a zero. */
bool file_head_holds(const struct file_head *head, const char *text);

enum format_use {
    FORMAT_TIMED,       /* gives ranks */
    FORMAT_GRAPH,       /* gives a task graph; those of a run's files are simulated together */
    FORMAT_ANNOTATIONS, /* adds to the spans of another file, and cannot be opened alone */
    FORMAT_UNSUPPORTED, /* known only so that it can be named */
};

struct format {
    const char *name; /* for --input-format */
    const char *description;
    enum format_use use;
    bool (*sniff)(const struct file_head *head);
    /* Fills an empty recording, which the caller frees either way. Damage goes to its problems;
     * false, with the file and the cause, means that nothing was usable. The last two uses always
     * fail, saying what to do instead. Any number of files may be read at once. */
    bool (*read)(struct source *source, const struct read_options *options,
                 struct recording *recording, struct error *error);
    /* Hands over the records that `read` put in spans. NULL if they have nothing more to tell. */
    bool (*fetch)(struct source *source, const struct record_request *request, struct error *error);

    const struct format *converts_to; /* another program turns its files into these; or NULL */
    bool head_tells;  /* reading a file's beginning shows its ranks, times and origin */
    bool many_ranks;  /* a file may hold any ranks, whatever its name says */
    bool whole_run;   /* each file is a run of its own */
    bool is_log;      /* it may be rotated, begin with other text, or hold nothing to read */
    bool is_dump;     /* written at a failure, with its rank only at the end of its name */
    bool annotatable; /* FORMAT_ANNOTATIONS files add to it */
    bool annotated;   /* it was made from such a pair of files */
};

/* In the order tried: the ones with the surest signs first. */
#define FORMATS(X)     \
    X(nsight)          \
    X(nsys_report)     \
    X(xplane)          \
    X(xla_json)        \
    X(flight_recorder) \
    X(titan_log)       \
    X(linked)          \
    X(execution_trace) \
    X(event_times)     \
    X(task_graph)      \
    X(comms_trace)     \
    X(chrome)          \
    X(schedule_csv)    \
    X(time_marks)      \
    X(watchdog_log)    \
    X(chakra)          \
    X(perfetto)

#define X(name) extern const struct format format_##name;
FORMATS(X)
#undef X

size_t format_count(void);
const struct format *format_at(size_t index);

/* These give NULL if there is none. */
const struct format *format_named(const char *name);
const struct format *format_sniff(const struct file_head *head);

/* For a file of no known format that may well hold a trace: what it is and what to do, as in "is
 * compressed with xz; ...". Otherwise NULL. */
const char *format_unread_container(const struct file_head *head);

/* Is false, saying what a file of no known format seems to be. Messages call it `name`. */
bool format_explain_unknown(const struct file_head *head, const char *name, struct error *error);

#endif
