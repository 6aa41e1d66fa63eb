/* Every span of one rank. Readers build it and recognition classes it; after that it does not
 * change. It is large, so it is dropped once the rank is summarised, and read again when needed.
 * Times are as stored: see job_time. */
#ifndef RANKLINE_MODEL_DETAIL_H
#define RANKLINE_MODEL_DETAIL_H

#include "model/span.h"

/* The few arguments that recognition needs. Numbers may be UNKNOWN and names NAME_EMPTY. */
struct facts {
    struct work work; /* a kind here makes the span a work item, whatever its name */
    int64_t step;
    int64_t bytes;     /* of the larger of a call's input and output */
    int64_t sequence;  /* of a call within its group, or its file */
    uint64_t request;  /* ties a call to its wait; 0 for none */
    int32_t peer;      /* of a send or receive, as a rank within the group */
    name_id operation; /* "allreduce", "send", "wait", as the file spells it */
    name_id group;     /* the members as the file lists them: "[0, 1]" */
    name_id group_name;
    name_id marker; /* the user's tags on a call */
    name_id extra;  /* a JSON object of arguments that cannot be read again from a record */
};

#define FACTS_UNKNOWN_FIELDS                                                                 \
    {                                                                                        \
        .work = WORK_UNKNOWN_FIELDS, .step = UNKNOWN, .bytes = UNKNOWN, .sequence = UNKNOWN, \
        .peer = UNKNOWN                                                                      \
    }
#define FACTS_UNKNOWN ((struct facts)FACTS_UNKNOWN_FIELDS)

struct sample {
    int64_t time_ns;
    double value;
};

enum track_kind { TRACK_THREAD, TRACK_STREAM, TRACK_ASYNC, TRACK_COUNTER };

/* One thread, stream, family of async events or counter. */
struct track {
    enum track_kind kind;
    name_id name; /* to show: "thread 26645 (python)", "stream 7" */
    name_id process;
    name_id thread;     /* `process` and `thread` are the file's ids, as text */
    uint32_t file;      /* index in the rank's files, set by loading */
    struct spans spans; /* by start, longer first, then file order; may overlap in any way */
    struct spans marks; /* instants, by time */
    VECTOR(struct sample) samples; /* by time */
};

struct detail {
    struct names names;
    VECTOR(struct track) tracks;
    VECTOR(struct facts) facts;
    struct arena overflows;
};

struct detail *detail_new(void);
struct detail *detail_copy(const struct detail *detail);
void detail_free(struct detail *detail);

/* Appends an empty track and returns its index. */
size_t detail_add_track(struct detail *detail, enum track_kind kind, const char *name);

/* Appends to the spans or the marks of one of the detail's tracks. */
static inline __attribute__((always_inline)) void
detail_add_span(struct detail *detail, struct spans *spans, const struct span_fields *fields)
{
    VECTOR_RESERVE(spans, spans->count + 1);
    span_pack(&spans->at[spans->count++], fields, &detail->overflows);
}

/* These change a span of the detail. */
void detail_set_facts(struct detail *detail, struct span *span, uint32_t facts);
void detail_set_correlation(struct detail *detail, struct span *span, uint32_t correlation);

/* Stores facts and returns what goes in a span's `facts`. */
uint32_t detail_add_facts(struct detail *detail, const struct facts *facts);

/* A span's facts, or ones that are all unknown. */
const struct facts *detail_facts(const struct detail *detail, const struct span *span);

/* Turns the names in `facts` from ids in one table to ids in another. */
void facts_carry(struct facts *facts, struct names *to, const struct names *from);

/* Put one track, or all, in order. A reader's last step. */
void track_sort(struct track *track);
void detail_sort(struct detail *detail);

/* A span of `from` as one of `into`, with its name and facts. */
struct span detail_carry_span(struct detail *into, const struct detail *from,
                              const struct span *span);

/* Moves a track of `from` to the end of `into`, carrying its names and facts. */
void detail_take_track(struct detail *into, struct detail *from, size_t track);

/* The memory it holds. */
size_t detail_bytes(const struct detail *detail);

#endif
