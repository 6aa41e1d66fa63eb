/* Chrome trace events, with Kineto's and other writers' dialects. Reading goes through these files:
 *   event, facts      a record to an event, on any thread
 *   trace             events to tracks, in file order, and what the file says of itself
 *   dialects, merged  whose each track is */
#ifndef RANKLINE_FORMATS_CHROME_CHROME_H
#define RANKLINE_FORMATS_CHROME_CHROME_H

#include "formats/chrome/event.h"
#include "formats/format.h"

#define CHROME_EVENTS_KEY "traceEvents"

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

bool chrome_read(struct source *source, const struct read_options *options,
                 const struct chrome_options *chrome, struct recording *recording,
                 struct error *error);

/* The ids of the span at `offset`, or NULL. */
const struct chrome_id *chrome_ids_find(const struct chrome_ids *ids, uint64_t offset);

void chrome_ids_free(struct chrome_ids *ids);

#endif
