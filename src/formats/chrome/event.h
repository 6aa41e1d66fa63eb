/* Turns Chrome records into compact events. Each record is judged alone, so any thread can do it.
 */
#ifndef RANKLINE_FORMATS_CHROME_EVENT_H
#define RANKLINE_FORMATS_CHROME_EVENT_H

#include "formats/chrome/facts.h"
#include "model/problems.h"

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

enum event_kind {
    EVENT_SPAN,
    EVENT_BEGIN,
    EVENT_END,
    EVENT_INSTANT,
    EVENT_ASYNC_BEGIN,
    EVENT_ASYNC_END,
    EVENT_ASYNC_INSTANT,
    EVENT_SAMPLE,
    EVENT_PROCESS_NAME, /* these four give their text as the name */
    EVENT_PROCESS_LABEL,
    EVENT_THREAD_NAME,
    EVENT_EXPORT_RANK,
    EVENT_PROCESS_ORDER,
    EVENT_UNSUPPORTED, /* its name is the phase */
    EVENT_FAULTY,
};

/* Signs of who wrote an event. */
enum event_sign {
    SIGN_KINETO = 1 << 0,     /* a category that only Kineto has */
    SIGN_DEVICE = 1 << 1,     /* it lies on a device's stream */
    SIGN_OPERATOR = 1 << 2,   /* the framework ran it, on the host */
    SIGN_PADDLE = 1 << 3,     /* Paddle's pipeline timeline */
    SIGN_AREAL = 1 << 4,      /* one of AReaL's categories, which others use too */
    SIGN_AREAL_COMM = 1 << 5, /* the one for communication */
    SIGN_COMPUTE = 1 << 6,    /* the one that Monarch also uses */
    SIGN_MONARCH = 1 << 7,    /* it is named by Monarch's tags */
    SIGN_TAG_ARRAY = 1 << 8,  /* and they are an array, as only Monarch's simulator writes */
    SIGN_MTIA = 1 << 9,       /* the one category of all that an MTIA device does */
};

struct event_fault {
    enum problem_kind kind;
    const char *message;
};

/* Names are in the batch's table. */
struct event {
    int64_t time_ns; /* as written, without any base */
    union {
        int64_t end_ns;
        double value;  /* of a sample */
        int64_t order; /* of a process */
        name_id key;   /* what an async beginning and its end share */
        const struct event_fault *fault;
    };
    uint64_t offset;
    name_id name;
    name_id process;
    name_id thread; /* for an async event, its family */
    uint32_t correlation;
    uint32_t node;  /* as in a span */
    uint32_t facts; /* one past its index in the batch's facts; 0 for none */
    int32_t rank;   /* from its arguments, or UNKNOWN */
    uint8_t kind;   /* enum event_kind */
    uint8_t role;   /* enum span_role */
    uint16_t signs;
};

/* What a category means, once it has been looked up. */
struct category {
    bool known;
    uint8_t role;
    uint16_t signs;
};

/* Events of consecutive records. Names, unlike the rest, are kept from one use to the next. */
struct event_batch {
    VECTOR(struct event) events;
    VECTOR(struct facts) facts;
    VECTOR(struct chrome_id) ids;
    bool wants_ids;
    struct field_texts texts;
    VECTOR(name_id) carried;            /* by name: its id in the trace, once it has one */
    VECTOR(struct category) categories; /* by name */
    struct json_shapes *shapes;
};

struct event_batch *event_batch_new(bool wants_ids, enum json_instructions instructions);
void event_batch_free(struct event_batch *batch);

/* These replace the batch's events: with those of the well-formed records from `at` on, returning
 * where they stop, or with those of one record. Padding follows `end`, as for json_shapes_read. */
const char *event_batch_scan(struct event_batch *batch, const char *at, const char *end,
                             uint64_t offset);
void event_batch_parse(struct event_batch *batch, struct json record, uint64_t offset);

#endif
