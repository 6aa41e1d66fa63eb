/* The tables of timed events: which processes have rows where, and those rows as spans. */
#ifndef RANKLINE_FORMATS_NSIGHT_EVENTS_H
#define RANKLINE_FORMATS_NSIGHT_EVENTS_H

#include "formats/nsight/tables.h"
#include "formats/tracks.h"
#include "model/job.h"

#ifdef HAVE_SQLITE

enum event_table {
    EVENTS_KERNEL,
    EVENTS_GRAPH,
    EVENTS_COPY,
    EVENTS_FILL,
    EVENTS_CALL,
    EVENTS_RANGE,
    EVENT_TABLE_COUNT
};

/* Rows of one table, by their ids, among which a process has some. */
struct row_run {
    int64_t first;
    int64_t last;
    enum event_table table;
};

struct process {
    int64_t id;
    int64_t rows[EVENT_TABLE_COUNT];
    VECTOR(struct row_run) runs; /* in order of table and row */
    int64_t device;              /* that most of its work ran on, if one has most */
    int64_t device_lead;
    bool has_several_devices;
    int32_t rank; /* as MPI told it, or UNKNOWN */
};

struct events {
    struct tables *tables;
    VECTOR(struct process) processes; /* by first sight; the caller may sort and cut them */
    size_t rows_over_limit;           /* of processes past TRACKS_MOST_RANKS */
    bool is_disordered;               /* a table was left where its rows' ids went back */

    /* The module's own. */
    sqlite3_stmt *queries[EVENT_TABLE_COUNT];
    struct names thread_names;
    struct map name_of_thread;
    struct map payload_offsets; /* by schema and field */
};

/* Passes over every event once to find the processes. Its memory is theirs, and at worst a few
 * bytes for each row. The tables outlive the events. */
void events_open(struct events *events, struct tables *tables);
void events_close(struct events *events);

/* Puts a process's spans and marks on the builder's tracks, all owned by `owner`. */
void events_read(struct events *events, const struct process *process, struct track_owner owner,
                 struct track_builder *builder);

/* Hands over the records of spans, as `fetch` of a format does. */
void events_fetch(struct tables *tables, const struct record_request *request);

#endif
#endif
