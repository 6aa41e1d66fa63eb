/* UCC's log of communication calls and PARAM's basic trace: an array of calls without durations. */
#include "base/memory.h"
#include "base/quantity.h"
#include "formats/element_size.h"
#include "formats/format.h"
#include "formats/json_file.h"
#include "formats/json_records.h"
#include "formats/tracks.h"

#include <string.h>

#define NO_TIME INT64_MIN

enum field {
    FIELD_COMMS,
    FIELD_COMPUTE,
    FIELD_TIME,
    FIELD_REQUEST,
    FIELD_SEQUENCE,
    FIELD_WORLD_SIZE,
    FIELD_MARKERS,
    FIELD_IN_SIZE,
    FIELD_OUT_SIZE,
    FIELD_DTYPE,
    FIELD_SOURCE,
    FIELD_DESTINATION,
    FIELD_GROUP,
    FIELD_MEMBERS,
    FIELD_COUNT
};

static const struct {
    const char *key;
    enum field field;
} keys[] = {
    {"comms", FIELD_COMMS},
    {"markers", FIELD_MARKERS},
    {"startTime_ns", FIELD_TIME},
    {"req", FIELD_REQUEST},
    {"seqnum", FIELD_SEQUENCE},
    {"world_size", FIELD_WORLD_SIZE},
    {"in_msg_size", FIELD_IN_SIZE},
    {"out_msg_size", FIELD_OUT_SIZE},
    {"dtype", FIELD_DTYPE},
    {"compute", FIELD_COMPUTE},
    {"src_rank", FIELD_SOURCE},
    {"dst_rank", FIELD_DESTINATION},
    {"pg_id", FIELD_GROUP},
    {"global_ranks", FIELD_MEMBERS},
    /* Spellings in PARAM's documentation. */
    {"startTimeNs", FIELD_TIME},
    {"seq_num", FIELD_SEQUENCE},
    {"worldSize", FIELD_WORLD_SIZE},
    {"marker_stack", FIELD_MARKERS},
    {"markerStack", FIELD_MARKERS},
};

struct reader {
    struct detail *detail;
    int32_t world_size;
    struct spans *marks;
    struct problems *problems;
    const char *file;
    struct map members; /* a group's name to its list of ranks, both as names */
    struct buffer text;
};

static bool sniff_comms_trace(const struct file_head *head)
{
    struct key_walk walk = key_walk_start(head);
    const int record_depth = walk.opening == '[' ? 2 : 1;
    struct json key;
    for (int seen = 0; seen < 32 && key_walk_next(&walk, &key); seen++) {
        if (walk.depth != record_depth) {
            continue;
        }
        if (json_is_any_case(key, "comms")) {
            /* Any object may have this key; only an array, or its fellow keys, make it a call. */
            return json_type(key_walk_scalar(&walk)) == JSON_STRING &&
                   (walk.opening == '[' || strstr(head->bytes, "_msg_size\"") != NULL ||
                    strstr(head->bytes, "\"startTime_ns\"") != NULL);
        }
        if (json_is_any_case(key, "compute")) {
            const struct json kind = key_walk_scalar(&walk);
            return json_is_any_case(kind, "gemm") || json_is_any_case(kind, "emb_lookup");
        }
    }
    return false;
}

/* The elements of a list as one name; anything else as it is. */
static name_id intern_list(struct reader *reader, struct json list, const char *opening,
                           const char *separator, const char *closing)
{
    if (json_type(list) != JSON_ARRAY) {
        return json_name(list, &reader->detail->names);
    }
    buffer_cut(&reader->text, 0);
    struct json element;
    const char *before = opening;
    for (struct json_cursor cursor = json_enter(list); json_next_element(&cursor, &element);) {
        buffer_add_text(&reader->text, before);
        json_add_text(&reader->text, element);
        before = separator;
    }
    buffer_add_text(&reader->text, before == separator ? closing : "");
    return names_intern_text(&reader->detail->names, buffer_text(&reader->text));
}

/* Sizes count elements, and UCC leaves out those that are zero. */
static int64_t count_bytes(struct reader *reader, const struct json *fields)
{
    int64_t elements = 0;
    for (int field = FIELD_IN_SIZE; field <= FIELD_OUT_SIZE; field++) {
        int64_t size = 0;
        if (json_type(fields[field]) > JSON_NULL &&
            (!json_integer(fields[field], &size) || size < 0)) {
            problems_note(reader->problems,
                          "a call's size is not a whole number, so its bytes are left out");
            return UNKNOWN;
        }
        elements = quantity_max(elements, size);
    }
    if (elements == 0) {
        return 0;
    }
    const char *type = json_text(fields[FIELD_DTYPE], &reader->text);
    const int64_t bytes = element_size_total(type, elements);
    if (bytes == UNKNOWN) {
        problems_note(reader->problems,
                      "the bytes of calls with dtype \"%.40s\" cannot be counted and are left out",
                      type);
    }
    return bytes;
}

/* PARAM lists a group's members once, on its "init". */
static void read_group(struct reader *reader, const struct json *fields, struct facts *facts)
{
    facts->group_name = json_name(fields[FIELD_GROUP], &reader->detail->names);
    facts->group = intern_list(reader, fields[FIELD_MEMBERS], "[", ", ", "]");
    if (facts->group_name == NAME_EMPTY) {
        return;
    }
    if (facts->group != NAME_EMPTY) {
        map_put(&reader->members, facts->group_name, facts->group);
    }
    const size_t members = map_get(&reader->members, facts->group_name);
    facts->group = members != MAP_ABSENT ? (name_id)members : NAME_EMPTY;
}

static struct facts read_facts(struct reader *reader, const struct json *fields, name_id operation)
{
    struct facts facts = FACTS_UNKNOWN;
    facts.operation = operation;
    if (!json_is_any_case(fields[FIELD_COMMS], "wait")) {
        facts.bytes = count_bytes(reader, fields);
    }
    if (!json_integer(fields[FIELD_SEQUENCE], &facts.sequence) || facts.sequence < 0) {
        facts.sequence = (int64_t)reader->marks->count;
    }
    /* PARAM numbers requests from 0, which in facts means none. */
    const struct json request = fields[FIELD_REQUEST];
    if (json_unsigned(json_type(request) == JSON_ARRAY ? json_element(request, 0) : request,
                      &facts.request)) {
        facts.request++;
    }
    const bool sends = strcasestr(names_text(&reader->detail->names, operation), "send");
    facts.peer = json_index(fields[sends ? FIELD_DESTINATION : FIELD_SOURCE]);
    facts.marker = intern_list(reader, fields[FIELD_MARKERS], "", " > ", "");
    read_group(reader, fields, &facts);
    return facts;
}

static void find_fields(struct json record, struct json *fields)
{
    struct json key;
    struct json value;
    for (struct json_cursor cursor = json_enter(record); json_next_member(&cursor, &key, &value);) {
        for (size_t i = 0; i < COUNT_OF(keys); i++) {
            if (json_is_any_case(key, keys[i].key)) {
                fields[keys[i].field] = value;
                break;
            }
        }
    }
}

static bool read_call(void *context, struct json record, uint64_t offset)
{
    struct reader *reader = context;
    struct json fields[FIELD_COUNT] = {0};
    find_fields(record, fields);
    const bool communicates = json_type(fields[FIELD_COMMS]) == JSON_STRING;
    struct span_fields mark = {.start_ns = NO_TIME, .record = offset};
    mark.name =
        json_name(fields[communicates ? FIELD_COMMS : FIELD_COMPUTE], &reader->detail->names);
    if (mark.name == NAME_EMPTY) {
        problems_add(reader->problems, PROBLEM_BAD_RECORD, reader->file, (int64_t)offset, 1,
                     "a record names neither \"comms\" nor \"compute\"");
        return true;
    }
    if (json_type(fields[FIELD_TIME]) > JSON_NULL &&
        (!json_decimal(fields[FIELD_TIME], 0, &mark.start_ns) || mark.start_ns < -TIME_LIMIT_NS ||
         mark.start_ns > TIME_LIMIT_NS)) {
        problems_add(reader->problems, PROBLEM_REPAIRED_RECORD, reader->file, (int64_t)offset, 1,
                     "a call's start is not a time, so it is placed with the call before it");
        mark.start_ns = NO_TIME;
    }
    reader->world_size =
        (int32_t)quantity_max(reader->world_size, json_index(fields[FIELD_WORLD_SIZE]));
    if (communicates) {
        const struct facts facts = read_facts(reader, fields, mark.name);
        if (!json_is_any_case(fields[FIELD_COMMS], "init")) {
            mark.role = ROLE_COMMUNICATION;
            mark.facts = detail_add_facts(reader->detail, &facts);
        }
    }
    mark.end_ns = mark.start_ns;
    detail_add_span(reader->detail, reader->marks, &mark);
    return true;
}

/* A call without a time takes that of the one before. If no two differ, only the order is known. */
static enum time_base place_calls(struct reader *reader)
{
    struct spans *marks = reader->marks;
    int64_t last_ns = NO_TIME;
    bool timed = false;
    for (size_t i = marks->count; i-- > 0;) {
        if (marks->at[i].start_ns != NO_TIME) {
            timed = timed || marks->count == 1 ||
                    (last_ns != NO_TIME && last_ns != marks->at[i].start_ns);
            last_ns = marks->at[i].start_ns;
        }
    }
    if (!timed) {
        problems_note(reader->problems,
                      "the calls have no times, so their places show only their order");
    }
    for (size_t i = 0; i < marks->count; i++) {
        struct span *mark = &marks->at[i];
        if (!timed) {
            last_ns = (int64_t)i * NS_PER_US;
        } else if (mark->start_ns != NO_TIME) {
            last_ns = mark->start_ns;
        } else if (mark->role == ROLE_COMMUNICATION) {
            problems_note(reader->problems,
                          "a call without a time is placed with the one before it");
        }
        mark->start_ns = last_ns;
    }
    return timed ? TIME_OWN : TIME_ORDER;
}

static bool read_comms_trace(struct source *source, const struct read_options *options,
                             struct recording *recording, struct error *error)
{
    (void)options;
    struct track_builder builder;
    tracks_open(&builder, source_name(source), recording);
    const size_t track =
        tracks_find(&builder, TRACK_THREAD, NAME_EMPTY, tracks_name(&builder, "calls"));
    struct reader reader = {.detail = builder.detail,
                            .marks = &tracks_at(&builder, track)->marks,
                            .problems = &recording->problems,
                            .file = builder.file};
    const struct json_visitor visitor = {
        .array_key = "trace", .record = read_call, .context = &reader};
    bool usable =
        json_file_read(source, &visitor, reader.problems, error) &&
        (reader.marks->count > 0 || error_set(error, "%s: holds no whole call", reader.file));
    const enum time_base time_base = place_calls(&reader);
    usable = usable && tracks_settle(&builder, error) && tracks_part(&builder, error);
    if (recording->ranks.count > 0) {
        struct rank *rank = recording->ranks.at[0];
        rank->timing = TIMING_NONE;
        rank->time_base = time_base;
        rank->world_size = reader.world_size > 0 ? reader.world_size : UNKNOWN;
    }
    tracks_close(&builder);
    map_free(&reader.members);
    buffer_free(&reader.text);
    return usable;
}

const struct format format_comms_trace = {
    .name = "comms-trace",
    .description = "UCC or PARAM communication trace",
    .use = FORMAT_TIMED,
    .sniff = sniff_comms_trace,
    .read = read_comms_trace,
    .fetch = json_records_fetch,
};
