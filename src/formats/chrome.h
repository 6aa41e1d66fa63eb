/* Chrome trace events, with Kineto's and other writers' dialects. Reading goes through these files:
 *   chrome_event, chrome_facts   a record to an event, on any thread
 *   chrome_trace                 events to tracks, in file order
 *   chrome_pairs, chrome_times   beginnings joined to ends; the time base and impossible times
 *   chrome_header, chrome_ranks  what the file says of itself; tracks to ranks */
#ifndef RANKLINE_FORMATS_CHROME_H
#define RANKLINE_FORMATS_CHROME_H

#include "formats/format.h"
#include "io/json_shapes.h"

/* In one file. Threads, streams, counters and families of async events are all tracks. */
#define CHROME_MOST_TRACKS 1048576
#define CHROME_MOST_RANKS 65536

/* These change the speed, never the result. Zeroed gives what format_chrome does. */
struct chrome_options {
    size_t chunk_bytes;
    enum json_instructions instructions;
};

bool chrome_read(struct source *source, const struct read_options *options,
                 const struct chrome_options *chrome, struct recording *recording,
                 struct error *error);

/* The role of a span with this category. */
enum span_role chrome_category_role(const char *category);

#endif
