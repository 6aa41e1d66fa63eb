#include "formats/chrome/facts.h"

#include "base/quantity.h"
#include "base/text.h"
#include "formats/element_size.h"
#include "model/operation.h"

#include <stdlib.h>
#include <string.h>

/* Where a posting operator's concrete inputs give the peer. */
#define PEER_INPUT 2

/* Writers put -1 where a number does not apply. */
static int64_t read_count(const struct json_fields *fields, enum chrome_field field)
{
    int64_t number = UNKNOWN;
    json_integer(json_field(fields, field), &number);
    return quantity_max(number, UNKNOWN);
}

static int32_t read_either(const struct json_fields *fields, enum chrome_field first,
                           enum chrome_field second)
{
    int32_t number = json_index(json_field(fields, first));
    return number != UNKNOWN ? number : json_index(json_field(fields, second));
}

/* Kineto gives a peer's global rank. Its place in the group comes from the list of members, whose
 * middle is left out ("[0, 8, ..., 504]") when it is long. */
static int32_t rank_within(const char *members, int32_t global)
{
    long first = 0;
    long stride = 0;
    bool even = true;
    int32_t index = 0;
    const char *at = members;
    for (; *(at += strcspn(at, "0123456789.")) != '\0' && *at != '.'; index++) {
        char *end = NULL;
        long member = quantity_min(strtol(at, &end, 10), INT32_MAX);
        if (member == global) {
            return index;
        }
        first = index == 0 ? member : first;
        stride = index == 1 ? member - first : stride;
        even = even && member == first + index * stride;
        at = end;
    }
    if (*at == '\0') {
        return index == 0 || global < index ? global : UNKNOWN;
    }
    bool on_stride = even && stride > 0 && global > first && (global - first) % stride == 0;
    return on_stride ? (int32_t)((global - first) / stride) : UNKNOWN;
}

static void read_collective(struct field_texts *texts, const struct json_fields *fields,
                            const char *name, struct facts *facts)
{
    facts->operation = field_name(texts, fields, FIELD_COLLECTIVE);
    facts->group = field_name(texts, fields, FIELD_GROUP_RANKS);
    facts->group_name = field_name(texts, fields, FIELD_GROUP_NAME);
    facts->sequence = read_count(fields, FIELD_SEQUENCE);
    const char *operation = names_text(&texts->names, facts->operation);
    const int64_t in = read_count(fields, FIELD_ELEMENTS_IN);
    const int64_t out = read_count(fields, FIELD_ELEMENTS_OUT);
    /* A batch gives all that it sends and all that it receives. */
    const bool both_ways = in > 0 && out > 0 && strcmp(operation, "batch_op_issue") == 0;
    const int64_t elements = both_ways ? quantity_add(in, out) : quantity_max(in, out);
    if (elements != UNKNOWN) {
        const char *type = json_text(json_field(fields, FIELD_ELEMENT_TYPE), &texts->scratch);
        facts->bytes = element_size_total(type, elements);
    }
    bool receives = strstr(operation, "recv") != NULL;
    int32_t peer = receives ? read_either(fields, FIELD_SOURCE, FIELD_DESTINATION)
                            : read_either(fields, FIELD_DESTINATION, FIELD_SOURCE);
    if (peer != UNKNOWN) {
        facts->peer = rank_within(names_text(&texts->names, facts->group), peer);
    } else if ((strcmp(operation, "send") == 0 || strcmp(operation, "recv") == 0) &&
               strcmp(name, "record_param_comms") == 0) {
        facts->peer = json_index(json_field(fields, FIELD_GROUP_PEER));
    }
}

/* The size of the tensors that a backend's own span lists as its inputs. */
static int64_t input_bytes(struct field_texts *texts, const struct json_fields *fields)
{
    struct json_cursor shapes = json_enter(json_field(fields, FIELD_INPUT_SHAPES));
    struct json_cursor types = json_enter(json_field(fields, FIELD_INPUT_TYPES));
    struct json shape;
    struct json type;
    int64_t total = UNKNOWN;
    while (json_next_element(&shapes, &shape) && json_next_element(&types, &type)) {
        struct json_cursor lengths = json_enter(shape);
        struct json length;
        int64_t count = 1;
        while (json_next_element(&lengths, &length)) {
            int64_t factor = 0;
            if (!json_integer(length, &factor) || __builtin_mul_overflow(count, factor, &count)) {
                return UNKNOWN;
            }
        }
        int64_t bytes = element_size_total(json_text(type, &texts->scratch), count);
        if (bytes == UNKNOWN) {
            return UNKNOWN;
        }
        total = quantity_add(quantity_max(total, 0), bytes);
    }
    return total;
}

static void read_inputs(struct field_texts *texts, const struct json_fields *fields,
                        const char *name, struct facts *facts)
{
    if (strcmp(name, "c10d::send") == 0 || strcmp(name, "c10d::recv_") == 0) {
        int32_t peer = json_index(json_element(json_field(fields, FIELD_INPUT_VALUES), PEER_INPUT));
        facts->peer = peer != UNKNOWN ? peer : facts->peer;
    } else if (facts->bytes == UNKNOWN &&
               (text_starts_with(name, "gloo:") || text_starts_with(name, "nccl:"))) {
        facts->bytes = input_bytes(texts, fields);
    }
}

static bool is_word(const char *word, size_t length, const char *text)
{
    return length == strlen(text) && memcmp(word, text, length) == 0;
}

struct work chrome_read_tags(const char *name)
{
    struct work work = WORK_UNKNOWN;
    for (const char *word = name; *word != '\0'; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");
        int64_t number = 0;
        if (work.kind == WORK_NONE && is_word(word, length, "fw")) {
            work.kind = WORK_FORWARD;
        } else if (work.kind == WORK_NONE && is_word(word, length, "bw")) {
            work.kind = WORK_BACKWARD;
        } else if (work.microbatch == UNKNOWN && json_is_digit(*word) &&
                   quantity_parse_integer(word, length, &number) && number <= INT32_MAX) {
            work.microbatch = (int32_t)number;
        }
        word += length;
    }
    return work;
}

bool chrome_facts_are_known(const struct facts *facts)
{
    const struct work *work = &facts->work;
    return work->kind != WORK_NONE || work->stage != UNKNOWN || work->chunk != UNKNOWN ||
           work->microbatch != UNKNOWN || facts->step != UNKNOWN || facts->bytes != UNKNOWN ||
           facts->sequence != UNKNOWN || facts->peer != UNKNOWN || facts->operation != NAME_EMPTY ||
           facts->group != NAME_EMPTY || facts->group_name != NAME_EMPTY ||
           facts->extra != NAME_EMPTY;
}

static enum work_kind read_direction(struct json phase)
{
    if (json_is_any_case(phase, "forward") || json_is_any_case(phase, "fwd")) {
        return WORK_FORWARD;
    }
    return json_is_any_case(phase, "backward") || json_is_any_case(phase, "bwd") ? WORK_BACKWARD
                                                                                 : WORK_NONE;
}

static void read_work(const struct json_fields *fields, const char *name, struct facts *facts)
{
    for (enum chrome_field field = FIELD_STEP; field <= FIELD_ITERATION && facts->step == UNKNOWN;
         field++) {
        facts->step = read_count(fields, field);
    }
    facts->work.microbatch = read_either(fields, FIELD_MB_ID, FIELD_MICROBATCH);
    facts->work.chunk = read_either(fields, FIELD_MODEL_CHUNK, FIELD_CHUNK);
    facts->work.stage = json_index(json_field(fields, FIELD_STAGE));
    /* The transfers and waits of a microbatch may give its phase too. */
    if (field_any(fields, FIELD_DIRECTION, FIELD_DIRECTION) && facts->work.microbatch != UNKNOWN &&
        operation_in_name(name) == OPERATION_UNKNOWN) {
        facts->work.kind = read_direction(fields->values[FIELD_DIRECTION]);
    }
}

struct facts chrome_read_facts(struct field_texts *texts, const struct json_fields *fields,
                               const char *name)
{
    struct facts facts = FACTS_UNKNOWN;
    if (field_any(fields, FIELD_STEP, FIELD_STAGE)) {
        read_work(fields, name, &facts);
    }
    if (field_any(fields, FIELD_COLLECTIVE, FIELD_DESTINATION)) {
        read_collective(texts, fields, name, &facts);
    }
    if (field_any(fields, FIELD_INPUT_VALUES, FIELD_INPUT_TYPES)) {
        read_inputs(texts, fields, name, &facts);
    }
    return facts;
}
