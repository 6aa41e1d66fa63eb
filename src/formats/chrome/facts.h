/* The fields of a Chrome record that are read, and the facts that they give. */
#ifndef RANKLINE_FORMATS_CHROME_FACTS_H
#define RANKLINE_FORMATS_CHROME_FACTS_H

#include "io/json_quick.h"
#include "io/json_shapes.h"
#include "model/detail.h"

/* X(constant, key, whether it is in `args`). Those from STEP on give facts. */
#define CHROME_FIELDS(X)                              \
    X(PHASE, "ph", false)                             \
    X(NAME, "name", false)                            \
    X(CATEGORY, "cat", false)                         \
    X(PROCESS, "pid", false)                          \
    X(THREAD, "tid", false)                           \
    X(TIME, "ts", false)                              \
    X(DURATION, "dur", false)                         \
    X(ID, "id", false)                                \
    X(SCOPED_ID, "id2", false)                        \
    X(GIVEN_NAME, "name", true)                       \
    X(LABELS, "labels", true)                         \
    X(SORT_INDEX, "sort_index", true)                 \
    X(RANK, "rank", true)                             \
    X(CORRELATION, "correlation", true)               \
    X(EXTERNAL_ID, "External id", true)               \
    X(OLD_EXTERNAL_ID, "external id", true)           \
    X(RECORD_FUNCTION_ID, "Record function id", true) \
    X(EVENT_INDEX, "Ev Idx", true)                    \
    X(SEQUENCE_NUMBER, "Sequence number", true)       \
    X(STREAM, "stream", true)                         \
    X(STEP, "step", true)                             \
    X(GLOBAL_STEP, "global_step", true)               \
    X(ITERATION, "iteration", true)                   \
    X(DIRECTION, "phase", true)                       \
    X(MB_ID, "mb_id", true)                           \
    X(MICROBATCH, "microbatch", true)                 \
    X(MODEL_CHUNK, "model_chunk", true)               \
    X(CHUNK, "chunk", true)                           \
    X(STAGE, "stage", true)                           \
    X(COLLECTIVE, "Collective name", true)            \
    X(ELEMENTS_IN, "In msg nelems", true)             \
    X(ELEMENTS_OUT, "Out msg nelems", true)           \
    X(ELEMENT_TYPE, "dtype", true)                    \
    X(GROUP_RANKS, "Process Group Ranks", true)       \
    X(GROUP_NAME, "Process Group Name", true)         \
    X(SEQUENCE, "Seq", true)                          \
    X(GROUP_PEER, "Rank", true)                       \
    X(SOURCE, "Src Rank", true)                       \
    X(DESTINATION, "Dst Rank", true)                  \
    X(INPUT_VALUES, "Concrete Inputs", true)          \
    X(INPUT_SHAPES, "Input Dims", true)               \
    X(INPUT_TYPES, "Input type", true)

enum chrome_field {
#define X(constant, key, is_inner) FIELD_##constant,
    CHROME_FIELDS(X)
#undef X
        FIELD_COUNT
};

/* Where one thread keeps the texts of fields. */
struct field_texts {
    struct names names;
    struct json_memo memo;
    struct buffer scratch;
};

static inline name_id field_name(struct field_texts *texts, const struct json_fields *fields,
                                 enum chrome_field field)
{
    return json_quick_intern(&texts->memo, &texts->names, fields->record,
                             json_field(fields, field));
}

/* Whether a record has any field from `first` to `last`. */
static inline bool field_any(const struct json_fields *fields, enum chrome_field first,
                             enum chrome_field last)
{
    return (fields->present & ((UINT64_C(2) << last) - (UINT64_C(1) << first))) != 0;
}

/* What the arguments of the event called `name` say. */
struct facts chrome_read_facts(struct field_texts *texts, const struct json_fields *fields,
                               const char *name);

/* What Monarch's tags say: "fw" or "bw" gives the direction, and the first that is all digits the
 * microbatch. */
struct work chrome_read_tags(const char *name);

bool chrome_facts_are_known(const struct facts *facts);

#endif
