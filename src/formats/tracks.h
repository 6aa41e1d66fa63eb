/* Makes ranks of a file's timed events, for every format. A reader opens a builder, puts spans,
 * marks and samples on the tracks that it finds there, and settles them. It then says whose each
 * track is, and has them parted into ranks. Until then all names and facts are in one detail. */
#ifndef RANKLINE_FORMATS_TRACKS_H
#define RANKLINE_FORMATS_TRACKS_H

#include "base/error.h"
#include "model/recording.h"

/* In one builder. Threads, streams, counters and families of async events are all tracks. */
#define TRACKS_MOST 1048576
#define TRACKS_MOST_RANKS 65536

#define TRACK_NONE SIZE_MAX
#define TRACKS_RECENT 16

struct track_process {
    name_id id;
    name_id name;  /* may be empty, as may the next */
    name_id label; /* stands for the name in the names of its tracks */
    int64_t order; /* processes go by this, then by id */
};

/* Tracks with equal owners form one rank. */
struct track_owner {
    struct place place;
    int32_t process; /* index of one that tells the rank from others in its place, or UNKNOWN */
    bool is_process; /* it has no place, and goes by that process's name */
    name_id label;   /* if not empty, it goes by this instead */
};

#define TRACK_OWNER_UNKNOWN ((struct track_owner){.place = PLACE_UNKNOWN, .process = UNKNOWN})

struct track_origin {
    int32_t process; /* index */
    /* Without an owner a track joins the first rank of its process, or else of the file. If it is
     * empty too, it is dropped. */
    bool is_owned;
    struct track_owner owner;
};

struct track_builder {
    const char *file;
    struct recording *recording;
    /* Tracks may be given a name, and another kind once settled; else they go by their ids. */
    struct detail *detail;
    VECTOR(struct track_origin) origins; /* one for each track */
    VECTOR(struct track_process) processes;
    int64_t base_ns;                   /* what settling adds to all times; 0 to TIME_LIMIT_NS */
    size_t threads;                    /* that settling and parting may use; 0 is 1 */
    bool from_epoch;                   /* set by settling */
    VECTOR(struct track_owner) owners; /* set by parting: one for each rank that it added */

    /* The builder's own. */
    VECTOR(struct track_edge) edges;
    struct map process_of;                  /* by id */
    struct map track_of[TRACK_COUNTER + 1]; /* by kind, then process and thread */
    struct recent_track {
        uint64_t key;
        enum track_kind kind;
        uint32_t track; /* one past; 0 for none */
    } recent[TRACKS_RECENT];
    bool over_limit;
};

/* `file` and `recording` outlive the builder. A file's ranks may be built one after another. */
void tracks_open(struct track_builder *builder, const char *file, struct recording *recording);
void tracks_close(struct track_builder *builder);

static inline name_id tracks_name(struct track_builder *builder, const char *text)
{
    return names_intern_text(&builder->detail->names, text);
}

static inline const char *tracks_text(const struct track_builder *builder, name_id name)
{
    return names_text(&builder->detail->names, name);
}

/* The index of the process with this id, which is added if it is new. */
int32_t tracks_find_process(struct track_builder *builder, name_id id);

size_t tracks_look_up(struct track_builder *builder, enum track_kind kind, name_id process,
                      name_id thread);

/* The index of the track with these ids, which is added if it is new. Past TRACKS_MOST it is
 * TRACK_NONE: settling will fail. Cheap enough for every event. */
static inline size_t tracks_find(struct track_builder *builder, enum track_kind kind,
                                 name_id process, name_id thread)
{
    const size_t slot = thread % TRACKS_RECENT;
    const bool is_recent = builder->recent[slot].key == map_key(process, thread) &&
                           builder->recent[slot].kind == kind && builder->recent[slot].track > 0;
    return is_recent ? builder->recent[slot].track - 1
                     : tracks_look_up(builder, kind, process, thread);
}

/* False, with the cause, once a track was refused. */
bool tracks_fit(const struct track_builder *builder, struct error *error);

/* Counts a problem with the event called `name`, of which `fault` completes the sentence. */
void tracks_report(const struct track_builder *builder, enum problem_kind kind, record_id record,
                   name_id name, const char *fault);

/* Valid until a track is added. Times put on it lie within TIME_LIMIT_NS of zero. */
static inline struct track *tracks_at(const struct track_builder *builder, size_t track)
{
    return &builder->detail->tracks.at[track];
}

/* Adds a span, which does not end before it starts, to a track; or with `is_mark` an instant. */
static inline __attribute__((always_inline)) void tracks_add(struct track_builder *builder,
                                                             size_t track,
                                                             const struct span_fields *span,
                                                             bool is_mark)
{
    struct track *own = tracks_at(builder, track);
    detail_add_span(builder->detail, is_mark ? &own->marks : &own->spans, span);
}

static inline void tracks_set_owner(struct track_builder *builder, size_t track,
                                    struct track_owner owner)
{
    builder->origins.at[track].is_owned = true;
    builder->origins.at[track].owner = owner;
}

/* Adds a beginning or an end, as a span of no length with facts of its own, if any. They pair
 * within their track or, if `key` is not 0, with those of the same key on any. */
void tracks_add_edge(struct track_builder *builder, size_t track, struct span_fields span,
                     bool is_end, uint32_t key);

/* Joins beginnings to ends, adds the base to all times, and drops the impossible ones, with a
 * problem for each loss. False if there were too many tracks. */
bool tracks_settle(struct track_builder *builder, struct error *error);

/* Appends a rank for each owner to the recording, in order of place, with its tracks named and
 * sorted. There may be none. False if there are too many. The builder's names are gone after it. */
bool tracks_part(struct track_builder *builder, struct error *error);

/* Whether a track has any span but the one that covers a whole recording. */
static inline bool track_holds_work(const struct track *track)
{
    return track->spans.count > 1 ||
           (track->spans.count == 1 && track->spans.at[0].role != ROLE_RECORDING);
}

static inline bool track_is_empty(const struct track *track)
{
    return track->spans.count + track->marks.count + track->samples.count == 0;
}

#endif
