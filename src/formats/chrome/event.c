#include "formats/chrome/event.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "formats/chrome/allocation.h"
#include "formats/export/summary_reader.h"
#include "io/json_stream.h"

#include <string.h>

#define MILLISECOND_DIGITS 6

static const struct json_field_key field_keys[] = {
#define X(constant, key, is_inner) {key, is_inner},
    CHROME_FIELDS(X)
#undef X
};

static const struct json_schema schema = {field_keys, COUNT_OF(field_keys), "args"};

static const struct {
    const char *name;
    enum span_role role;
    uint16_t signs;
} known_categories[] = {
    {"cpu_op", ROLE_OPERATOR, SIGN_KINETO | SIGN_OPERATOR},
    {"Operator", ROLE_OPERATOR, SIGN_KINETO | SIGN_OPERATOR},
    {"user_annotation", ROLE_ANNOTATION, SIGN_KINETO | SIGN_OPERATOR},
    {"python_function", ROLE_PYTHON, SIGN_KINETO},
    {"cuda_runtime", ROLE_LAUNCH, SIGN_KINETO},
    {"cuda_driver", ROLE_LAUNCH, SIGN_KINETO},
    {"mtia_runtime", ROLE_LAUNCH, SIGN_KINETO},
    {"xpu_runtime", ROLE_LAUNCH, SIGN_KINETO},
    {"xpu_driver", ROLE_LAUNCH, SIGN_KINETO},
    {"privateuse1_runtime", ROLE_LAUNCH, SIGN_KINETO},
    {"privateuse1_driver", ROLE_LAUNCH, SIGN_KINETO},
    {"Runtime", ROLE_LAUNCH, SIGN_KINETO},
    {"kernel", ROLE_KERNEL, SIGN_DEVICE},
    {"Kernel", ROLE_KERNEL, SIGN_DEVICE},
    {"mtia_ccp_events", ROLE_KERNEL, SIGN_KINETO | SIGN_DEVICE | SIGN_MTIA},
    {"gpu_memcpy", ROLE_DEVICE_MEMORY, SIGN_KINETO | SIGN_DEVICE},
    {"gpu_memset", ROLE_DEVICE_MEMORY, SIGN_KINETO | SIGN_DEVICE},
    {"Memcpy", ROLE_DEVICE_MEMORY, SIGN_DEVICE},
    {"Memset", ROLE_DEVICE_MEMORY, SIGN_DEVICE},
    {"gpu_user_annotation", ROLE_DEVICE_NOTE, SIGN_KINETO | SIGN_DEVICE},
    {"cuda_sync", ROLE_DEVICE_NOTE, SIGN_KINETO | SIGN_DEVICE},
    {"cuda_profiler_range", ROLE_DEVICE_NOTE, SIGN_KINETO | SIGN_DEVICE},
    {"Trace", ROLE_RECORDING, 0},
    {"fee", ROLE_PYTHON, 0},
    {"FEE", ROLE_PYTHON, 0},
    {"pipeline timeline", ROLE_PLAIN, SIGN_PADDLE},
    {"virtual pipeline timeline", ROLE_PLAIN, SIGN_PADDLE},
    {"compute", ROLE_PLAIN, SIGN_AREAL | SIGN_COMPUTE},
    {"comm", ROLE_PLAIN, SIGN_AREAL | SIGN_AREAL_COMM},
    {"io", ROLE_PLAIN, SIGN_AREAL},
    {"sync", ROLE_PLAIN, SIGN_AREAL},
    {"scheduler", ROLE_PLAIN, SIGN_AREAL},
    {"instr", ROLE_PLAIN, SIGN_AREAL},
    {"misc", ROLE_PLAIN, SIGN_AREAL},
};

static const struct event_fault no_phase = {PROBLEM_BAD_RECORD,
                                            "an event has no known phase (\"ph\")"};
static const struct event_fault no_time = {PROBLEM_BAD_RECORD, "an event has no time (\"ts\")"};
static const struct event_fault no_duration = {PROBLEM_BAD_RECORD,
                                               "a span has no duration (\"dur\")"};
static const struct event_fault negative = {PROBLEM_NEGATIVE_DURATION,
                                            "a span ends before it starts"};
static const struct event_fault absurd = {PROBLEM_ABSURD_TIME,
                                          "a time is more than a century from zero"};

struct event_batch *event_batch_new(bool wants_ids, enum json_instructions instructions)
{
    struct event_batch *batch = memory_alloc(1, sizeof *batch);
    batch->wants_ids = wants_ids;
    batch->shapes = json_shapes_new(&schema, instructions);
    return batch;
}

void event_batch_free(struct event_batch *batch)
{
    VECTOR_FREE(&batch->events);
    VECTOR_FREE(&batch->facts);
    VECTOR_FREE(&batch->ids);
    VECTOR_FREE(&batch->carried);
    VECTOR_FREE(&batch->categories);
    names_free(&batch->texts.names);
    json_shapes_free(batch->shapes);
    buffer_free(&batch->texts.memo.decoded);
    buffer_free(&batch->texts.scratch);
    free(batch);
}

static name_id intern_scratch(struct event_batch *batch)
{
    return names_intern(&batch->texts.names, batch->texts.scratch.bytes,
                        batch->texts.scratch.length);
}

static struct category find_category(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(known_categories); i++) {
        if (strcmp(name, known_categories[i].name) == 0) {
            return (struct category){true, (uint8_t)known_categories[i].role,
                                     known_categories[i].signs};
        }
    }
    return (struct category){true, (uint8_t)summary_role(name), 0};
}

static struct category look_up_category(struct event_batch *batch, name_id id)
{
    while (batch->categories.count <= id) {
        VECTOR_PUSH(&batch->categories, (struct category){0});
    }
    struct category *category = &batch->categories.at[id];
    if (!category->known) {
        *category = find_category(names_text(&batch->texts.names, id));
    }
    return *category;
}

/* What is wrong with a time that could not be read. */
static const struct event_fault *time_fault(struct json value, const struct event_fault *missing,
                                            const struct event_fault *too_low)
{
    struct json text = json_unquoted(value);
    if (json_type(json_parse(text.bytes, text.length)) != JSON_NUMBER) {
        return missing;
    }
    return text.bytes[0] == '-' ? too_low : &absurd;
}

/* NULL if the event's times are usable. */
static inline const struct event_fault *read_times(const struct json_fields *fields,
                                                   struct event *event)
{
    struct json time = json_field(fields, FIELD_TIME);
    /* Paddle writes milliseconds since the epoch; one that is already microseconds does not fit. */
    bool in_milliseconds = (event->signs & SIGN_PADDLE) != 0 &&
                           json_decimal(time, MILLISECOND_DIGITS, &event->time_ns);
    if ((!in_milliseconds && !json_quick_thousandths(fields->record, time, &event->time_ns)) ||
        event->time_ns > TIME_LIMIT_NS || event->time_ns < -TIME_LIMIT_NS) {
        return time_fault(time, &no_time, &absurd);
    }
    if (event->kind != EVENT_SPAN) {
        return NULL;
    }
    int64_t length_ns = 0;
    struct json length = json_field(fields, FIELD_DURATION);
    bool read = in_milliseconds ? json_decimal(length, MILLISECOND_DIGITS, &length_ns)
                                : json_quick_thousandths(fields->record, length, &length_ns);
    if (!read || length_ns < 0 || length_ns > TIME_LIMIT_NS - event->time_ns) {
        return time_fault(length, &no_duration, &negative);
    }
    event->end_ns = event->time_ns + length_ns;
    return NULL;
}

static void add_ids(struct event_batch *batch, const struct json_fields *fields, uint64_t offset,
                    name_id category)
{
    struct chrome_id id = {offset, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, category};
    json_integer(json_field(fields, FIELD_OLD_EXTERNAL_ID), &id.external_id);
    json_integer(json_field(fields, FIELD_EXTERNAL_ID), &id.external_id);
    json_integer(json_field(fields, FIELD_RECORD_FUNCTION_ID), &id.record_function_id);
    json_integer(json_field(fields, FIELD_EVENT_INDEX), &id.event_index);
    json_integer(json_field(fields, FIELD_SEQUENCE_NUMBER), &id.sequence_number);
    json_integer(json_field(fields, FIELD_STREAM), &id.stream);
    VECTOR_PUSH(&batch->ids, id);
}

/* A counter event has a sample for each of its arguments. */
static void add_samples(struct event_batch *batch, const struct json_fields *fields,
                        struct event event)
{
    struct json_cursor cursor = json_enter(json_member(fields->record, "args"));
    struct json id = json_field(fields, FIELD_ID);
    const char *counter = names_text(&batch->texts.names, event.name);
    struct json key;
    struct json value;
    while (json_next_member(&cursor, &key, &value)) {
        if (!json_double(value, &event.value)) {
            continue;
        }
        buffer_cut(&batch->texts.scratch, 0);
        buffer_add_text(&batch->texts.scratch, counter);
        buffer_add_text(&batch->texts.scratch, id.length > 0 ? " " : "");
        json_add_text(&batch->texts.scratch, id);
        if (!json_is(key, "value") && !json_is(key, counter)) {
            buffer_add_text(&batch->texts.scratch, ": ");
            json_add_text(&batch->texts.scratch, key);
        }
        event.thread = intern_scratch(batch);
        VECTOR_PUSH(&batch->events, event);
    }
}

/* Async events pair by category and id, within their process unless the id says it is global. */
static void set_async_key(struct event_batch *batch, const struct json_fields *fields,
                          struct event *event, name_id category)
{
    struct json scoped = json_field(fields, FIELD_SCOPED_ID);
    struct json global = json_member(scoped, "global");
    buffer_cut(&batch->texts.scratch, 0);
    buffer_format(&batch->texts.scratch, "%s\n%s\n", names_text(&batch->texts.names, category),
                  global.length > 0 ? "" : names_text(&batch->texts.names, event->process));
    json_add_text(&batch->texts.scratch, json_field(fields, FIELD_ID));
    json_add_text(&batch->texts.scratch, global.length > 0 ? global : json_member(scoped, "local"));
    event->key = intern_scratch(batch);
    event->thread = category;
}

/* For the categories that do not settle a span's role alone. */
static enum span_role refine_role(const struct event_batch *batch, const struct event *event)
{
    if ((event->signs & SIGN_AREAL_COMM) != 0) {
        return event->rank != UNKNOWN ? ROLE_COMMUNICATION : ROLE_PLAIN;
    }
    const char *name = names_text(&batch->texts.names, event->name);
    if (text_starts_with(name, "dma_")) {
        return ROLE_DEVICE_MEMORY;
    }
    return text_starts_with(name, "event_") ? ROLE_DEVICE_NOTE : ROLE_KERNEL;
}

/* Monarch's array of tags as one name, with spaces between. */
static void join_tags(struct json tags, struct buffer *name)
{
    buffer_cut(name, 0);
    struct json_cursor cursor = json_enter(tags);
    struct json tag;
    while (json_next_element(&cursor, &tag)) {
        buffer_add_text(name, name->length > 0 ? " " : "");
        json_add_text(name, tag);
    }
}

static void read_monarch(const char *name, struct event *event, struct facts *facts)
{
    struct work work = chrome_read_tags(name);
    if (work.kind == WORK_NONE) {
        return;
    }
    event->signs |= SIGN_MONARCH;
    bool is_work = !text_starts_with(name, "send") && strstr(name, "waiting") == NULL;
    if (event->kind == EVENT_SPAN && event->end_ns > event->time_ns && is_work) {
        facts->work = work;
        /* A file is one iteration, in which many operations share a direction and microbatch. */
        facts->step = quantity_max(facts->step, 0);
    }
}

static inline bool is_autograd_node(const struct json_fields *fields)
{
    static const char prefix[] = "autograd::engine::evaluate_function";
    const struct json name = json_field(fields, FIELD_NAME);
    return field_any(fields, FIELD_SEQUENCE_NUMBER, FIELD_SEQUENCE_NUMBER) &&
           name.length > sizeof prefix && memcmp(name.bytes + 1, prefix, sizeof prefix - 1) == 0;
}

static void add_facts(struct event_batch *batch, const struct json_fields *fields,
                      struct event *event)
{
    const char *name = names_text(&batch->texts.names, event->name);
    struct facts facts = chrome_read_facts(&batch->texts, fields, name);
    if ((event->signs & (SIGN_COMPUTE | SIGN_MONARCH)) != 0) {
        read_monarch(name, event, &facts);
    }
    if (event->role >= ROLE_SUMMARY_ITEM) {
        struct json arguments = json_member(fields->record, "args");
        facts.extra = names_intern(&batch->texts.names, arguments.bytes, arguments.length);
    }
    if (chrome_facts_are_known(&facts)) {
        VECTOR_PUSH(&batch->facts, facts);
        event->facts = (uint32_t)batch->facts.count;
    }
}

/* Completes an event, and returns whether it is to be kept as it is. */
static inline bool read_timed(struct event_batch *batch, const struct json_fields *fields,
                              struct event *event)
{
    name_id category_name = field_name(&batch->texts, fields, FIELD_CATEGORY);
    struct category category = look_up_category(batch, category_name);
    event->role = category.role;
    event->signs = category.signs;
    const struct event_fault *fault = read_times(fields, event);
    if (fault != NULL) {
        event->kind = EVENT_FAULTY;
        event->fault = fault;
        return true;
    }
    struct json name = json_field(fields, FIELD_NAME);
    if (name.length > 0 && name.bytes[0] == '[') {
        join_tags(name, &batch->texts.scratch);
        event->name = intern_scratch(batch);
        event->signs |= SIGN_MONARCH | SIGN_TAG_ARRAY;
    } else {
        event->name = field_name(&batch->texts, fields, FIELD_NAME);
    }
    if ((event->signs & (SIGN_AREAL_COMM | SIGN_MTIA)) != 0 && event->kind == EVENT_SPAN) {
        event->role = (uint8_t)refine_role(batch, event);
    }
    if (event->kind == EVENT_INSTANT && json_is(name, ALLOCATION_EVENT) &&
        allocation_read(json_member(fields->record, "args"), &batch->texts.scratch,
                        &event->value)) {
        event->kind = EVENT_SAMPLE;
        event->thread = intern_scratch(batch);
        return true;
    }
    if (event->kind == EVENT_INSTANT && json_is(name, MEMORY_FAILURE)) {
        struct facts facts = FACTS_UNKNOWN;
        json_integer(json_member(json_member(fields->record, "args"), "Bytes"), &facts.bytes);
        facts.bytes = quantity_max(facts.bytes, UNKNOWN);
        VECTOR_PUSH(&batch->facts, facts);
        event->facts = (uint32_t)batch->facts.count;
        return true;
    }
    if (event->kind == EVENT_SAMPLE) {
        add_samples(batch, fields, *event);
        return false;
    }
    if (event->kind >= EVENT_ASYNC_BEGIN) {
        set_async_key(batch, fields, event, category_name);
    }
    uint64_t number = 0;
    /* In the export of a linked trace, operators and labels have one too. */
    if (event->role != ROLE_PLAIN && event->role <= ROLE_DEVICE_NOTE &&
        json_quick_unsigned(fields->record, json_field(fields, FIELD_CORRELATION), &number) &&
        number > 0) {
        event->correlation = (uint32_t)((number - 1) % UINT32_MAX + 1);
    } else if (is_autograd_node(fields) &&
               json_quick_unsigned(fields->record, json_field(fields, FIELD_SEQUENCE_NUMBER),
                                   &number)) {
        event->node = (uint32_t)(number % UINT32_MAX + 1);
    }
    if (field_any(fields, FIELD_STEP, FIELD_COUNT - 1) || event->role >= ROLE_SUMMARY_ITEM ||
        (event->signs & (SIGN_COMPUTE | SIGN_MONARCH)) != 0) {
        add_facts(batch, fields, event);
    }
    if (batch->wants_ids && event->kind <= EVENT_BEGIN) {
        add_ids(batch, fields, event->offset, category_name);
    }
    return true;
}

static bool read_metadata(struct event_batch *batch, const struct json_fields *fields,
                          struct event *event)
{
    struct json subject = json_field(fields, FIELD_NAME);
    if (json_is(subject, "thread_name")) {
        event->kind = EVENT_THREAD_NAME;
        event->name = field_name(&batch->texts, fields, FIELD_GIVEN_NAME);
    } else if (json_is(subject, "process_name")) {
        event->kind = EVENT_PROCESS_NAME;
        event->name = field_name(&batch->texts, fields, FIELD_GIVEN_NAME);
    } else if (json_is(subject, "process_labels")) {
        event->kind = EVENT_PROCESS_LABEL;
        event->name = field_name(&batch->texts, fields, FIELD_LABELS);
    } else if (json_is(subject, EXPORT_RANK_EVENT)) {
        struct json arguments = json_member(fields->record, "args");
        event->kind = EVENT_EXPORT_RANK;
        event->name = names_intern(&batch->texts.names, arguments.bytes, arguments.length);
    } else {
        event->kind = EVENT_PROCESS_ORDER;
        return json_is(subject, "process_sort_index") &&
               json_integer(json_field(fields, FIELD_SORT_INDEX), &event->order);
    }
    return true;
}

static void read_unsupported(struct event_batch *batch, const struct json_fields *fields,
                             struct event *event)
{
    /* Objects, stack samples, memory dumps, clock marks, contexts and links between ids. */
    static const char defined[] = "NODPVvc()=";
    event->name = field_name(&batch->texts, fields, FIELD_PHASE);
    if (strstr(defined, names_text(&batch->texts.names, event->name)) == NULL) {
        event->kind = EVENT_FAULTY;
        event->fault = &no_phase;
    }
}

static enum event_kind kind_of_phase(char phase)
{
    switch (phase) {
    case 'X':
        return EVENT_SPAN;
    case 'B':
        return EVENT_BEGIN;
    case 'E':
        return EVENT_END;
    case 'i':
    case 'I':
    case 'R':
        return EVENT_INSTANT;
    case 'b':
    case 'S':
        return EVENT_ASYNC_BEGIN;
    case 'e':
    case 'F':
        return EVENT_ASYNC_END;
    case 'n':
    case 'T':
    case 'p':
        return EVENT_ASYNC_INSTANT;
    case 'C':
        return EVENT_SAMPLE;
    default:
        return EVENT_UNSUPPORTED;
    }
}

static inline void add_record(struct event_batch *batch, const struct json_fields *fields,
                              uint64_t offset)
{
    struct json phase_value = json_field(fields, FIELD_PHASE);
    if (phase_value.length != sizeof "\"X\"" - 1 || phase_value.bytes[0] != '"') {
        /* Writers that put a comma after every event close their array with an empty one. */
        if (fields->present != 0) {
            VECTOR_PUSH(&batch->events,
                        (struct event){.kind = EVENT_FAULTY, .offset = offset, .fault = &no_phase});
        }
        return;
    }
    char phase = phase_value.bytes[1];
    if (phase == 's' || phase == 'f' || phase == 't') {
        return; /* arrows, which repeat what correlation ids say */
    }
    /* Built in place: a copy would wait on each of the narrow stores that fill it. */
    VECTOR_RESERVE(&batch->events, batch->events.count + 1);
    struct event *event = &batch->events.at[batch->events.count];
    *event = (struct event){.kind = (uint8_t)kind_of_phase(phase), .offset = offset};
    event->process = field_name(&batch->texts, fields, FIELD_PROCESS);
    event->thread = field_name(&batch->texts, fields, FIELD_THREAD);
    event->rank = field_any(fields, FIELD_RANK, FIELD_RANK) ? json_index(fields->values[FIELD_RANK])
                                                            : UNKNOWN;
    bool kept = true;
    if (phase == 'M') {
        kept = read_metadata(batch, fields, event);
    } else if (event->kind == EVENT_UNSUPPORTED) {
        read_unsupported(batch, fields, event);
    } else {
        kept = read_timed(batch, fields, event);
    }
    batch->events.count += kept;
}

static void empty(struct event_batch *batch)
{
    batch->events.count = 0;
    batch->facts.count = 0;
    batch->ids.count = 0;
}

__attribute__((flatten)) const char *event_batch_scan(struct event_batch *batch, const char *at,
                                                      const char *end, uint64_t offset)
{
    empty(batch);
    const char *first = at;
    struct json_fields fields;
    while (json_shapes_read(batch->shapes, at, end, &fields)) {
        add_record(batch, &fields, offset + (uint64_t)(at - first));
        at += fields.record.length;
        while (json_is_separator(*at)) {
            at++;
        }
    }
    return at;
}

void event_batch_parse(struct event_batch *batch, struct json record, uint64_t offset)
{
    empty(batch);
    struct json_fields fields;
    json_shapes_parse(batch->shapes, record, &fields);
    add_record(batch, &fields, offset);
}
