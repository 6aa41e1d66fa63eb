/* Every span of one rank. Readers build it and recognition classes it; after that it does not
 * change. It is large, so it is dropped once the rank is summarised, and read again when needed.
 * Times are as stored: see job_time. */
#ifndef RANKLINE_MODEL_DETAIL_H
#define RANKLINE_MODEL_DETAIL_H

#include "base/intervals.h"
#include "base/names.h"
#include "model/work.h"

/* Readers drop times beyond this either side of zero (the year 2116), so differences fit. */
#define TIME_LIMIT_NS (INT64_MAX / 2)

/* Which record of its file a span was read from. Only the file's format can find a record by its
 * id; anyone may compare ids, which rise through the file, or quote one in a problem. */
typedef uint64_t record_id;
#define RECORD_NONE UINT64_MAX
/* Set in an id that is no position in bytes. As an offset it is negative, so no problem quotes it.
 */
#define RECORD_NO_OFFSET (UINT64_C(1) << 63)

/* What the file says a span is. */
enum span_role {
    ROLE_PLAIN,
    ROLE_OPERATOR,
    ROLE_ANNOTATION,
    ROLE_PYTHON,
    ROLE_LAUNCH, /* any call of the device's runtime or driver */
    ROLE_KERNEL,
    ROLE_DEVICE_MEMORY, /* a copy or fill */
    ROLE_DEVICE_NOTE,   /* on the device, but not work */
    ROLE_RECORDING,     /* covers the whole recording */
    ROLE_COMMUNICATION, /* the format says so; facts give the operation */
    ROLE_SUMMARY_ITEM,  /* from here on they restate a summary, in a trace that rankline exported */
    ROLE_SUMMARY_WAIT,
    ROLE_SUMMARY_BUSY,
    ROLE_SUMMARY_STEP,
    ROLE_SUMMARY_CALL,
};

/* What recognition makes of a span. The device classes come first, in order of priority. */
enum span_class {
    CLASS_COMPUTE,
    CLASS_COLLECTIVE,
    CLASS_P2P,
    CLASS_MEMORY,
    CLASS_MISC,
    CLASS_OTHER,
    CLASS_FORWARD,
    CLASS_BACKWARD,
    CLASS_WEIGHT_GRAD,
    CLASS_OVERLAPPED,
    CLASS_OPTIMIZER,
    CLASS_STEP,
    CLASS_WAIT,
    CLASS_COUNT
};

#define DEVICE_CLASS_COUNT (CLASS_MISC + 1)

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

struct span {
    int64_t start_ns;
    int64_t end_ns;   /* not before the start */
    record_id record; /* in the track's file */
    name_id name;
    uint32_t correlation; /* shared by a launch and its kernels; 0 for none */
    uint32_t facts;       /* one past its index in the detail's facts; 0 for none */
    uint8_t role;         /* enum span_role */
    uint8_t span_class;   /* enum span_class */
    bool detached; /* set by recognition: beside its thread's call stack, as a gloo send is */
};

struct spans {
    VECTOR_FIELDS(struct span);
};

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
};

struct detail *detail_new(void);
struct detail *detail_copy(const struct detail *detail);
void detail_free(struct detail *detail);

/* Appends an empty track and returns its index. */
size_t detail_add_track(struct detail *detail, enum track_kind kind, const char *name);

/* Stores facts and returns what goes in a span's `facts`. */
uint32_t detail_add_facts(struct detail *detail, const struct facts *facts);

/* A span's facts, or ones that are all unknown. */
const struct facts *detail_facts(const struct detail *detail, const struct span *span);

/* Turns the names in `facts` from ids in one table to ids in another. */
void facts_carry(struct facts *facts, struct names *to, const struct names *from);

/* Put one track, or all, in order. A reader's last step. */
void track_sort(struct track *track);
void detail_sort(struct detail *detail);

/* Moves a track of `from` to the end of `into`, carrying its names and facts. */
void detail_take_track(struct detail *into, struct detail *from, size_t track);

/* The memory it holds. */
size_t detail_bytes(const struct detail *detail);

static inline struct interval span_interval(const struct span *span)
{
    return (struct interval){span->start_ns, span->end_ns};
}

#endif
