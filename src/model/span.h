/* One stretch of time on a track, or one instant. Times are as stored: see job_time. */
#ifndef RANKLINE_MODEL_SPAN_H
#define RANKLINE_MODEL_SPAN_H

#include "base/arena.h"
#include "base/intervals.h"
#include "base/names.h"
#include "model/work.h"

/* Readers drop times beyond this either side of zero (the year 2116), so differences fit. */
#define TIME_LIMIT_NS (INT64_MAX / 2)

/* Which record of its file a span was read from. Only the file's format can find a record by its
 * id; anyone may compare ids, which rise through the file, or quote one in a problem. */
typedef uint64_t record_id;
#define RECORD_NONE UINT64_MAX
/* Ids that are no positions in bytes count up from this one. As offsets they are negative, as
 * RECORD_NONE is, so no problem quotes them. */
#define RECORD_NO_OFFSET (UINT64_MAX << RECORD_BITS)
#define RECORD_BITS 34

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

/* All that a reader tells of a span. */
struct span_fields {
    int64_t start_ns;
    int64_t end_ns;   /* not before the start */
    record_id record; /* in the track's file */
    name_id name;
    uint32_t correlation; /* shared by a launch and its kernels; 0 for none */
    uint32_t facts;       /* one past its index in the detail's facts; 0 for none */
    uint32_t node; /* one past autograd's sequence number, for a node without a correlation; or 0 */
    enum span_role role;
    enum span_class span_class;
};

/* What does not fit in a span. It belongs to the span's detail. */
struct span_overflow {
    int64_t length_ns;
    record_id record;
    uint32_t number;
    uint32_t facts;
};

#define SPAN_LENGTH_BITS 19
#define SPAN_RECORD_BITS (RECORD_BITS + 1)
#define SPAN_RECORD_HIGH_BITS (SPAN_RECORD_BITS - 32)
#define SPAN_OVERFLOWS ((1U << SPAN_LENGTH_BITS) - 1)

/* Spans are most of the program's memory, so they are packed. Nearly all last under half a
 * millisecond, lie in a file's first 16 GiB and have no facts; the others point to an overflow. */
struct span {
    int64_t start_ns;
    name_id name;
    enum span_role role : 4;
    enum span_class span_class : 4;
    /* Set by recognition: it is beside its thread's call stack, as a gloo send is. */
    unsigned detached : 1;

    /* Read the rest through the functions below. */
    unsigned is_node : 1;                 /* its number is a node's, not a correlation */
    unsigned short_ns : SPAN_LENGTH_BITS; /* its length, or SPAN_OVERFLOWS */
    unsigned record_high : SPAN_RECORD_HIGH_BITS;
    union {
        struct {
            uint32_t record_low; /* with record_high, counted from RECORD_NO_OFFSET */
            uint32_t number;
        } packed;
        struct span_overflow *overflow;
    };
};

_Static_assert(sizeof(struct span) == 24, "the memory that a report takes rests on this");
_Static_assert(ROLE_SUMMARY_CALL < 16 && CLASS_COUNT <= 16, "a span has four bits for each");

static inline int64_t span_length_ns(const struct span *span)
{
    return span->short_ns != SPAN_OVERFLOWS ? span->short_ns : span->overflow->length_ns;
}

static inline int64_t span_end_ns(const struct span *span)
{
    return span->start_ns + span_length_ns(span);
}

static inline struct interval span_interval(const struct span *span)
{
    return (struct interval){span->start_ns, span_end_ns(span)};
}

static inline record_id span_record(const struct span *span)
{
    return span->short_ns != SPAN_OVERFLOWS
               ? RECORD_NO_OFFSET + ((record_id)span->record_high << 32 | span->packed.record_low)
               : span->overflow->record;
}

static inline uint32_t span_number(const struct span *span)
{
    return span->short_ns != SPAN_OVERFLOWS ? span->packed.number : span->overflow->number;
}

static inline uint32_t span_correlation(const struct span *span)
{
    return span->is_node ? 0 : span_number(span);
}

static inline uint32_t span_node(const struct span *span)
{
    return span->is_node ? span_number(span) : 0;
}

static inline uint32_t span_facts(const struct span *span)
{
    return span->short_ns != SPAN_OVERFLOWS ? 0 : span->overflow->facts;
}

/* Whether it is a kernel or a copy. */
static inline bool span_is_on_device(const struct span *span)
{
    return span->role == ROLE_KERNEL || span->role == ROLE_DEVICE_MEMORY;
}

/* Whether kernels with its correlation are its own. A linked execution trace has no launch calls,
 * so there it is an operator. */
static inline bool span_may_launch(const struct span *span)
{
    return span_correlation(span) != 0 && !span_is_on_device(span) &&
           span->role != ROLE_DEVICE_NOTE;
}

/* Whether some of it lies in `time`, as one of no length does at the very start. */
static inline bool span_reaches_into(const struct span *span, struct interval time)
{
    return span->start_ns < time.end_ns &&
           (span_end_ns(span) > time.start_ns || span->start_ns >= time.start_ns);
}

/* Makes `span` one that is valid as long as `overflows`. A copy of it shares its overflow. It is
 * built in place, since a copy would wait on each of the narrow stores that fill it. */
static inline __attribute__((always_inline)) void
span_pack(struct span *span, const struct span_fields *fields, struct arena *overflows)
{
    const int64_t length_ns = fields->end_ns - fields->start_ns;
    const uint64_t record = fields->record - RECORD_NO_OFFSET;
    const uint32_t number = fields->node != 0 ? fields->node : fields->correlation;
    const bool fits =
        length_ns < SPAN_OVERFLOWS && record >> SPAN_RECORD_BITS == 0 && fields->facts == 0;
    *span = (struct span){
        .start_ns = fields->start_ns,
        .name = fields->name,
        .role = fields->role,
        .span_class = fields->span_class,
        .is_node = fields->node != 0,
        .short_ns = (fits ? (uint32_t)length_ns : SPAN_OVERFLOWS) & SPAN_OVERFLOWS,
        .record_high = record >> 32 & ((1U << SPAN_RECORD_HIGH_BITS) - 1),
        .packed = {(uint32_t)record, number},
    };
    if (!fits) {
        span->overflow = arena_take(overflows, sizeof *span->overflow);
        *span->overflow = (struct span_overflow){length_ns, fields->record, number, fields->facts};
    }
}

struct span_fields span_unpack(const struct span *span);

/* Brings its end forward, to no earlier than its start. */
void span_shorten(struct span *span, int64_t end_ns);

struct spans {
    VECTOR_FIELDS(struct span);
};

/* CLASS_OTHER for WORK_NONE. */
enum span_class span_class_of_work(enum work_kind kind);

/* For work that was never recorded, and so has no label: "forward"; "task" for WORK_NONE. It leaves
 * the microbatch out, so that totals by name are totals by kind. */
const char *span_name_of_work(enum work_kind kind);

#endif
