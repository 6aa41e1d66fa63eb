/* The top-level keys of a Chrome trace, which may come before or after its events. */
#include "formats/chrome/facts.h"
#include "formats/chrome/trace.h"
#include "formats/export/exported.h"

static name_id intern(struct rank *rank, struct json value)
{
    struct buffer text = {0};
    bool has_text = json_type(value) == JSON_STRING || json_type(value) == JSON_NUMBER;
    name_id id = has_text ? names_intern_text(&rank->names, json_text(value, &text)) : NAME_EMPTY;
    buffer_free(&text);
    return id;
}

static void read_group(struct rank *header, struct json config)
{
    struct process_group group = {.name = intern(header, json_member(config, "pg_name"))};
    group.description = intern(header, json_member(config, "pg_desc"));
    struct json_cursor cursor = json_enter(json_member(config, "ranks"));
    struct json member;
    while (json_next_element(&cursor, &member)) {
        int32_t rank = chrome_small_number(member);
        if (rank == UNKNOWN) {
            group.members.count = 0; /* with one missing, the places of the rest would be wrong */
            break;
        }
        VECTOR_PUSH(&group.members, rank);
    }
    VECTOR_PUSH(&header->groups, group);
}

static void read_distributed_info(struct rank *header, struct json info)
{
    header->place.rank = chrome_small_number(json_member(info, "rank"));
    int32_t world_size = chrome_small_number(json_member(info, "world_size"));
    header->world_size = world_size > 0 ? world_size : UNKNOWN;
    struct json_cursor cursor = json_enter(json_member(info, "pg_config"));
    struct json config;
    while (json_next_element(&cursor, &config)) {
        if (json_type(config) == JSON_OBJECT) {
            read_group(header, config);
        }
    }
}

static void read_base(struct chrome_trace *trace, const struct json_item *member)
{
    int64_t base_ns = 0;
    if (json_decimal(member->value, 0, &base_ns) && base_ns >= 0 && base_ns <= TIME_LIMIT_NS) {
        trace->base_ns = base_ns;
    } else {
        problems_add(&trace->recording->problems, PROBLEM_BAD_HEADER, trace->file,
                     (int64_t)member->offset, 1, "baseTimeNanoseconds is not a possible time");
    }
}

bool chrome_header_add(struct chrome_trace *trace, const struct json_item *member,
                       struct error *error)
{
    struct json key = member->key;
    struct json value = member->value;
    if (json_is(key, "distributedInfo")) {
        trace->has_kineto_header = true;
        read_distributed_info(trace->header, value);
    } else if (json_is(key, "deviceProperties")) {
        trace->has_kineto_header = true;
    } else if (json_is(key, "baseTimeNanoseconds")) {
        read_base(trace, member);
    } else if (json_is(key, "host_name")) {
        trace->header->host = intern(trace->header, value);
    } else if (json_is(key, "synthetic")) {
        trace->recording->synthetic |= json_is_true(value);
    } else if (json_is(key, EXPORTED_KEY)) {
        return exported_read_header(value.bytes, value.length, trace->file, trace->recording,
                                    error);
    }
    return true;
}

void chrome_header_apply(const struct chrome_trace *trace, struct rank *rank)
{
    const struct rank *header = trace->header;
    if (header->place.rank != UNKNOWN) {
        rank->place.rank = header->place.rank;
    }
    rank->world_size = header->world_size;
    rank->host = names_carry(&rank->names, &header->names, header->host);
    for (size_t i = 0; i < header->groups.count; i++) {
        const struct process_group *given = &header->groups.at[i];
        struct process_group group = {.name =
                                          names_carry(&rank->names, &header->names, given->name)};
        group.description = names_carry(&rank->names, &header->names, given->description);
        VECTOR_APPEND(&group.members, given->members.at, given->members.count);
        VECTOR_PUSH(&rank->groups, group);
    }
}
