/* A Chrome trace while it is being read: its tracks, and all that tells whose they are. */
#ifndef RANKLINE_FORMATS_CHROME_TRACE_H
#define RANKLINE_FORMATS_CHROME_TRACE_H

#include "formats/chrome/event.h"
#include "formats/tracks.h"
#include "io/json_stream.h"
#include "model/member_lists.h"

struct chrome_process {
    const char *exported; /* the arguments of its EXPORT_RANK_EVENT, among the names; or NULL */
    int32_t rank;         /* that its events' arguments give, or UNKNOWN */
    bool ranks_differ;    /* they give several, so the argument means something else */
    bool has_spans;
    uint16_t signs;
};

/* Zeroed to begin with, and then its builder is opened. */
struct chrome_trace {
    struct track_builder builder;
    struct member_lists *member_lists;       /* as in the options of reading */
    VECTOR(struct chrome_process) processes; /* one for each of the builder's */
    VECTOR(uint16_t) signs;                  /* one for each track */
    struct names async_keys;
    struct buffer distributed_info; /* these two are values at the top level, or empty */
    struct buffer host_name;
    bool has_kineto_header;
    int64_t capacity_bytes; /* of each GPU, or 0 */
    int32_t pp_size;        /* 0 unless a dialect tells it */
};

void chrome_trace_close(struct chrome_trace *trace);

/* Adds the batch's events. False if they pass TRACKS_MOST. */
bool chrome_trace_add(struct chrome_trace *trace, struct event_batch *batch, struct error *error);

/* Takes a member of the top-level object, which may come before or after the events. False if it
 * says that the file cannot be read. */
bool chrome_trace_add_member(struct chrome_trace *trace, const struct json_item *member,
                             struct error *error);

/* Gives the file's only rank what the top level says of it. */
void chrome_trace_describe(const struct chrome_trace *trace, struct rank *rank);

static inline int32_t chrome_process_of(const struct chrome_trace *trace, size_t track)
{
    return trace->builder.origins.at[track].process;
}

static inline const char *chrome_text(const struct chrome_trace *trace, name_id name)
{
    return tracks_text(&trace->builder, name);
}

#endif
