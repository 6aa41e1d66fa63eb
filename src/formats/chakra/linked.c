/* An execution trace with times, from `rankline link` or chakra_trace_link, as a timeline. */
#include "base/text.h"
#include "formats/chakra/execution_trace.h"
#include "formats/json_file.h"
#include "formats/json_records.h"
#include "formats/tracks.h"

#include <inttypes.h>
#include <string.h>

#define USER_SCOPE 7

/* A GPU operator waiting to be tied to its launcher, which may come later in the file. */
struct launched {
    uint64_t span; /* see locate */
    int64_t launcher_id;
};

struct reader {
    struct track_builder builder;
    struct buffer header; /* the value of TRACE_LINKED_KEY */
    struct map spans;     /* by node id */
    VECTOR(struct launched) launched;
    struct buffer text;
};

static struct span *locate(const struct reader *reader, uint64_t place)
{
    return &reader->builder.detail->tracks.at[place >> 32].spans.at[(uint32_t)place];
}

static name_id intern(struct reader *reader, struct json value)
{
    return json_name(value, &reader->builder.detail->names);
}

/* Adds the span to the thread or stream with this number, and tells where it is. */
static bool add_span(struct reader *reader, enum track_kind kind, struct json number,
                     struct span_fields span, uint64_t *place)
{
    struct track_builder *builder = &reader->builder;
    const name_id process = tracks_name(builder, kind == TRACK_STREAM ? "GPU" : "CPU");
    const size_t track = tracks_find(builder, kind, process, intern(reader, number));
    if (track == TRACK_NONE) {
        return false;
    }
    *place = map_key((uint32_t)track, (uint32_t)tracks_at(builder, track)->spans.count);
    tracks_add(builder, track, &span, false);
    return true;
}

static uint32_t communication_facts(struct reader *reader, const struct node *node,
                                    const char *name)
{
    if (node->fields[NODE_COLLECTIVE_NAME].length == 0 && !text_starts_with(name, "c10d::") &&
        !text_starts_with(name, "gloo:") && !text_starts_with(name, "nccl")) {
        return 0;
    }
    struct facts facts = FACTS_UNKNOWN;
    facts.peer = node_peer(node);
    /* The other c10d operators take their output as an argument too, which would count twice. */
    if (facts.peer != UNKNOWN || !text_starts_with(name, "c10d::")) {
        facts.bytes = node_input_bytes(node);
    }
    facts.operation = intern(reader, node->fields[NODE_COLLECTIVE_NAME]);
    facts.group_name = intern(reader, node->fields[NODE_PG_NAME]);
    return detail_add_facts(reader->builder.detail, &facts);
}

static enum span_role role_of(struct reader *reader, const struct node *node)
{
    if (node_is_on_device(node)) {
        const bool copies = strcasestr(json_text(node->fields[NODE_CAT], &reader->text), "mem");
        return copies ? ROLE_DEVICE_MEMORY : ROLE_KERNEL;
    }
    return node_number(node, NODE_SCOPE) == USER_SCOPE ? ROLE_ANNOTATION : ROLE_OPERATOR;
}

static bool read_node(void *context, struct json record, uint64_t offset)
{
    struct reader *reader = context;
    struct node node;
    if (!node_parse(record, &node, reader->builder.file, offset,
                    &reader->builder.recording->problems) ||
        node.fields[NODE_TS].length == 0) {
        return true;
    }
    struct interval time;
    if (!node_time(&node, &time)) {
        problems_add(&reader->builder.recording->problems, PROBLEM_BAD_RECORD, reader->builder.file,
                     (int64_t)offset, 1,
                     "node %" PRId64 " has no usable \"ts\" and \"inclusive_dur\"", node.id);
        return true;
    }
    struct span_fields span = {time.start_ns, time.end_ns, offset,
                               intern(reader, node.fields[NODE_NAME]),
                               .role = role_of(reader, &node)};
    span.facts =
        communication_facts(reader, &node, names_text(&reader->builder.detail->names, span.name));
    const enum node_field thread = node.fields[NODE_THREAD].length > 0 ? NODE_THREAD : NODE_TID;
    uint64_t place = 0;
    if (!node_is_on_device(&node)) {
        if (add_span(reader, TRACK_THREAD, node.fields[thread], span, &place)) {
            map_put(&reader->spans, (uint64_t)node.id, place);
        }
    } else if (add_span(reader, TRACK_STREAM, node.fields[NODE_STREAM], span, &place)) {
        VECTOR_PUSH(&reader->launched, (struct launched){place, node.parent});
    }
    return true;
}

static bool read_member(void *context, struct json key, struct json value, uint64_t offset)
{
    struct reader *reader = context;
    if (!json_is(key, TRACE_LINKED_KEY)) {
        return true;
    }
    buffer_cut(&reader->header, 0);
    buffer_add(&reader->header, value.bytes, value.length);
    int64_t base_ns = 0;
    json_integer(json_member(value, "base_time_ns"), &base_ns);
    if (base_ns >= 0 && base_ns <= TIME_LIMIT_NS) {
        reader->builder.base_ns = base_ns;
    } else {
        problems_add(&reader->builder.recording->problems, PROBLEM_BAD_HEADER, reader->builder.file,
                     (int64_t)offset, 1, "base_time_ns is not a possible time");
    }
    struct json record;
    for (struct json_cursor steps = json_enter(json_member(value, "steps"));
         json_next_element(&steps, &record);) {
        struct interval time;
        uint64_t place = 0;
        if (!json_file_read_time(json_member(record, "ts"), json_member(record, "dur"), &time)) {
            problems_add(&reader->builder.recording->problems, PROBLEM_BAD_HEADER,
                         reader->builder.file, (int64_t)offset, 1, "a step has no usable time");
            continue;
        }
        add_span(reader, TRACK_THREAD, json_member(record, "thread"),
                 (struct span_fields){time.start_ns, time.end_ns, RECORD_NONE,
                                      intern(reader, json_member(record, "name")),
                                      .role = ROLE_ANNOTATION},
                 &place);
    }
    return true;
}

/* The file has no launch calls, so an operator shares a correlation with its own kernels. */
static void tie_to_launchers(struct reader *reader)
{
    uint32_t correlations = 0;
    for (size_t i = 0; i < reader->launched.count; i++) {
        const size_t place = map_get(&reader->spans, (uint64_t)reader->launched.at[i].launcher_id);
        if (place != MAP_ABSENT) {
            struct span *launcher = locate(reader, place);
            if (span_correlation(launcher) == 0) {
                detail_set_correlation(reader->builder.detail, launcher, ++correlations);
            }
            detail_set_correlation(reader->builder.detail,
                                   locate(reader, reader->launched.at[i].span),
                                   span_correlation(launcher));
        }
    }
}

static bool read_linked(struct source *source, const struct read_options *options,
                        struct recording *recording, struct error *error)
{
    (void)options;
    struct reader reader = {0};
    tracks_open(&reader.builder, source_name(source), recording);
    const struct json_visitor visitor = {TRACE_NODES_KEY, read_node, read_member, &reader};
    bool usable = json_file_read(source, &visitor, &recording->problems, error) &&
                  (reader.spans.count + reader.launched.count > 0 ||
                   error_set(error,
                             "%s: no node has a time; join the execution trace to its Kineto "
                             "trace with `rankline link`",
                             source_name(source)));
    tie_to_launchers(&reader);
    usable = usable && tracks_settle(&reader.builder, error) && tracks_part(&reader.builder, error);
    if (recording->ranks.count > 0) {
        linked_read_rank((struct json){reader.header.bytes, reader.header.length},
                         recording->ranks.at[0]);
    }
    tracks_close(&reader.builder);
    buffer_free(&reader.header);
    map_free(&reader.spans);
    VECTOR_FREE(&reader.launched);
    buffer_free(&reader.text);
    return usable;
}

static bool sniff_linked(const struct file_head *head)
{
    return trace_sniff(head) == TRACE_LINKED;
}

const struct format format_linked = {
    .name = "linked",
    .description = "PyTorch execution trace with times (rankline link, chakra_trace_link)",
    .use = FORMAT_TIMED,
    .sniff = sniff_linked,
    .read = read_linked,
    .fetch = json_records_fetch,
    .annotated = true,
};
