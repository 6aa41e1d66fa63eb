/* A Chrome trace while it is being read: every track of the file in one detail, not yet parted
 * into ranks. All names are in that detail's table. */
#ifndef RANKLINE_FORMATS_CHROME_TRACE_H
#define RANKLINE_FORMATS_CHROME_TRACE_H

#include "formats/chrome/event.h"
#include "io/json_stream.h"

struct chrome_process {
    name_id id;
    name_id name;
    name_id label;
    name_id exported; /* the arguments of its EXPORTED_RANK_EVENT */
    bool is_exported;
    int64_t order;
    int32_t rank;      /* that its events' arguments give, or UNKNOWN */
    bool ranks_differ; /* they give several, so the argument means something else */
    bool has_spans;
    uint16_t signs;
};

/* What is known of a track besides what it holds. */
struct chrome_thread {
    uint32_t process;
    uint16_t signs;
    const struct chrome_process *host; /* in a merged trace, of its rank; NULL if that is unknown */
};

/* A beginning or an end, waiting for the other. */
struct chrome_edge {
    struct span span; /* of no length */
    uint64_t stack;   /* what the two must share */
    uint32_t track;
    bool is_end;
};

#define CHROME_RECENT_TRACKS 16

struct chrome_trace {
    const char *file;
    struct recording *recording;
    struct member_lists *member_lists; /* may be NULL */
    struct detail *detail;
    VECTOR(struct chrome_process) processes;
    VECTOR(struct chrome_thread) threads; /* one for each track */
    VECTOR(struct chrome_edge) edges;
    struct map process_of;                  /* by id */
    struct map track_of[TRACK_COUNTER + 1]; /* by kind, then process and thread */
    struct {
        uint64_t key;
        size_t track; /* one past; 0 for none */
    } recent[CHROME_RECENT_TRACKS];
    struct names async_keys;
    int64_t base_ns;
    bool from_epoch;
    bool has_kineto_header;
    bool is_merged;      /* from the Kineto traces of several ranks, which can be told apart */
    struct rank *header; /* what the top level says of the file's rank */
};

void chrome_trace_open(struct chrome_trace *trace, const char *file, struct recording *recording);
void chrome_trace_close(struct chrome_trace *trace);

/* Adds the batch's events. False if they pass CHROME_MOST_TRACKS. */
bool chrome_trace_add(struct chrome_trace *trace, struct event_batch *batch, struct error *error);

/* Takes a member of the top-level object. False if it says that the file cannot be read. */
bool chrome_header_add(struct chrome_trace *trace, const struct json_item *member,
                       struct error *error);

/* Gives a rank what the header says of it. */
void chrome_header_apply(const struct chrome_trace *trace, struct rank *rank);

/* The last steps, in order. */

/* Joins beginnings and ends into spans. A beginning that never ends is kept as an instant. */
void chrome_pair_edges(struct chrome_trace *trace);

/* Adds the base to all times, and drops the impossible ones. */
void chrome_settle_times(struct chrome_trace *trace);

/* Moves the tracks into the recording's ranks. False if there are none, or too many. */
bool chrome_part_ranks(struct chrome_trace *trace, struct error *error);

static inline const char *chrome_text(const struct chrome_trace *trace, name_id name)
{
    return names_text(&trace->detail->names, name);
}

#endif
