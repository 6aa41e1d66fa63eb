/* Chrome trace events, with Kineto's and other writers' dialects. Reading goes through these files:
 *   chrome_event, chrome_facts      a record to an event, on any thread
 *   chrome_trace                    events to tracks, in file order
 *   chrome_pairs, chrome_times      beginnings joined to ends; the time base and impossible times
 *   chrome_header                   what the file says of itself
 *   chrome_dialects, chrome_merged  whose each track is
 *   chrome_ranks                    tracks to ranks */
#ifndef RANKLINE_FORMATS_CHROME_CHROME_H
#define RANKLINE_FORMATS_CHROME_CHROME_H

#include "formats/format.h"
#include "io/json_shapes.h"

#define CHROME_EVENTS_KEY "traceEvents"

/* In one file. Threads, streams, counters and families of async events are all tracks. */
#define CHROME_MOST_TRACKS 1048576
#define CHROME_MOST_RANKS 65536

/* What joins a Kineto span to an execution trace. Numbers may be UNKNOWN. */
struct chrome_id {
    uint64_t offset; /* the span's */
    int64_t external_id;
    int64_t record_function_id;
    int64_t event_index;
    int64_t sequence_number;
    int64_t stream;
    name_id category;
};

/* Zeroed to begin with. */
struct chrome_ids {
    VECTOR(struct chrome_id) list; /* by offset */
    struct names categories;
    int64_t base_ns; /* what was added to the times as written */
};

/* Zeroed gives what format_chrome does. */
struct chrome_options {
    struct chrome_ids *ids; /* filled if not NULL */
    size_t chunk_bytes;     /* these two change the speed, never the result */
    enum json_instructions instructions;
};

bool chrome_sniff(const struct file_head *head);

bool chrome_read(struct source *source, const struct read_options *options,
                 const struct chrome_options *chrome, struct recording *recording,
                 struct error *error);

/* The ids of the span at `offset`, or NULL. */
const struct chrome_id *chrome_ids_find(const struct chrome_ids *ids, uint64_t offset);

void chrome_ids_free(struct chrome_ids *ids);

#endif
