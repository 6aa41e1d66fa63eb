#include "link/linked_trace.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "formats/path_numbers.h"
#include "io/json_writer.h"

#include <string.h>

/* Nodes are numbered from 0 in order of their old ids, each followed by what it launched. */
struct emitter {
    struct join *join;
    int64_t *ids;         /* by node */
    int64_t *thread_deps; /* by node: a new id, or UNKNOWN */
    int64_t *stream_deps; /* the same by launched operator */
    struct json_draft draft;
    struct buffer key;
};

/* Something that runs in a series with others: a thread's operator or a stream's. */
struct started {
    int64_t start_ns;
    int64_t end_ns;
    int64_t id;
    int64_t *dependency;
    uint32_t track;
};

struct timeline {
    VECTOR_FIELDS(struct started);
};

static int compare_started(const void *left, const void *right)
{
    const struct started *a = left;
    const struct started *b = right;
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns) : COMPARE(a->id, b->id);
}

static void find_stream_dependencies(struct timeline *device, size_t track_count)
{
    VECTOR_SORT(device, compare_started);
    const struct started **last = memory_alloc(track_count, sizeof *last);
    for (size_t i = 0; i < device->count; i++) {
        const struct started *now = &device->at[i];
        *now->dependency = last[now->track] != NULL ? last[now->track]->id : UNKNOWN;
        last[now->track] = now;
    }
    free(last);
}

static void find_thread_dependencies(struct timeline *host, size_t track_count)
{
    VECTOR_SORT(host, compare_started);
    const struct started **last = memory_alloc(track_count, sizeof *last);
    const struct started *elsewhere = NULL; /* the last on another thread than this one's */
    for (size_t i = 0; i < host->count; i++) {
        const struct started *now = &host->at[i];
        if (i > 0 && now[-1].track != now->track) {
            elsewhere = &now[-1];
        }
        const struct started *before = last[now->track];
        if (elsewhere != NULL &&
            (before == NULL || now->start_ns - before->end_ns > LINK_THREAD_GAP_NS)) {
            *now->dependency = elsewhere->id;
        }
        last[now->track] = now;
    }
    free(last);
}

static void number_nodes(struct emitter *emitter)
{
    const struct join *join = emitter->join;
    const struct kineto *kineto = &join->kineto;
    emitter->ids = memory_alloc(join->nodes.list.count, sizeof *emitter->ids);
    emitter->thread_deps = memory_alloc(join->nodes.list.count, sizeof *emitter->thread_deps);
    emitter->stream_deps = memory_alloc(kineto->launched.count, sizeof *emitter->stream_deps);
    struct timeline host = {0};
    struct timeline device = {0};
    int64_t id = 0;
    for (size_t i = 0, next = 0; i < join->nodes.list.count; i++) {
        emitter->ids[i] = id++;
        emitter->thread_deps[i] = UNKNOWN;
        const struct host_operator *own = join_operator(join, i);
        if (own != NULL) {
            VECTOR_PUSH(&host,
                        (struct started){own->span->start_ns, span_end_ns(own->span),
                                         emitter->ids[i], &emitter->thread_deps[i], own->track});
        }
        for (; next < kineto->launched.count && kineto->launched.at[next].launcher == i; next++) {
            const struct device_operator *launched = &kineto->launched.at[next];
            VECTOR_PUSH(&device,
                        (struct started){launched->span->start_ns, span_end_ns(launched->span),
                                         id++, &emitter->stream_deps[next], launched->track});
        }
    }
    find_thread_dependencies(&host, kineto->rank->detail->tracks.count);
    find_stream_dependencies(&device, kineto->rank->detail->tracks.count);
    VECTOR_FREE(&host);
    VECTOR_FREE(&device);
}

/* A cut trace lacks the parents of its last nodes, which then get the first node. */
static int64_t renumbered(const struct emitter *emitter, int64_t old_id)
{
    const uint32_t index = nodes_find(&emitter->join->nodes, old_id);
    return index != NO_INDEX ? emitter->ids[index] : 0;
}

static void write_dependency(struct json_writer *writer, enum node_field field, int64_t id)
{
    if (id != UNKNOWN) {
        json_write_integer(writer, node_field_key(field), id);
    } else {
        json_write_null(writer, node_field_key(field));
    }
}

static void write_thread(struct json_writer *writer, const struct kineto *kineto, uint32_t track)
{
    const char *thread = kineto_text(kineto, kineto->rank->detail->tracks.at[track].thread);
    int64_t number = 0;
    if (quantity_parse_integer(thread, strlen(thread), &number)) {
        json_write_integer(writer, node_field_key(NODE_THREAD), number);
    } else {
        json_write_text(writer, node_field_key(NODE_THREAD), thread);
    }
}

static void write_times(struct json_writer *writer, const struct kineto *kineto,
                        const struct span *span, int64_t exclusive_ns)
{
    json_write_microseconds(writer, node_field_key(NODE_TS), span->start_ns - kineto->ids.base_ns);
    json_write_microseconds(writer, node_field_key(NODE_INCLUSIVE_DUR), span_length_ns(span));
    json_write_microseconds(writer, node_field_key(NODE_EXCLUSIVE_DUR), exclusive_ns);
}

/* "fw_parent" is a node's id too, wherever in `value` it stands. */
static void write_renumbered(struct emitter *emitter, const char *key, struct json value,
                             const struct node *node)
{
    const struct json old = node->fields[NODE_FW_PARENT];
    const int64_t old_id = node_number(node, NODE_FW_PARENT);
    struct json_writer *writer = &emitter->draft.writer;
    if (old_id <= 0 || old.bytes < value.bytes || old.bytes >= value.bytes + value.length) {
        json_write_copy(writer, key, value);
        return;
    }
    const size_t before = (size_t)(old.bytes - value.bytes);
    json_write_raw(writer, key, value.bytes, before);
    fprintf(writer->stream, "%lld", (long long)renumbered(emitter, old_id));
    fwrite(old.bytes + old.length, 1, value.length - before - old.length, writer->stream);
}

/* Opens a node that has all of `record` but its place in the tree and what linking adds. */
static struct json_writer *begin_node(struct emitter *emitter, struct json record,
                                      const struct node *node, int64_t id, const char *name,
                                      int64_t parent)
{
    struct json_writer *writer = json_draft_begin(&emitter->draft);
    json_write_integer(writer, node_field_key(NODE_ID), id);
    json_write_text(writer, node_field_key(NODE_NAME), name);
    json_write_integer(writer, node_field_key(NODE_CTRL_DEPS), parent);
    struct json key;
    struct json value;
    for (struct json_cursor at = json_enter(record); json_next_member(&at, &key, &value);) {
        const enum node_field field = node_field_named(key);
        if (field == NODE_PARENT) {
            json_write_integer(writer, node_field_key(field), parent);
        } else if (field == NODE_FIELD_COUNT ||
                   (field > NODE_CTRL_DEPS && field < NODE_FIRST_LINKED_FIELD)) {
            write_renumbered(emitter, json_text(key, &emitter->key), value, node);
        }
    }
    return writer;
}

static struct json draft_host_node(struct emitter *emitter, struct json record,
                                   const struct node *node, size_t index)
{
    const struct join *join = emitter->join;
    struct json_writer *writer =
        begin_node(emitter, record, node, emitter->ids[index], nodes_name(&join->nodes, index),
                   renumbered(emitter, node->parent));
    const struct host_operator *own = join_operator(join, index);
    if (own != NULL) {
        write_times(writer, &join->kineto, own->span, own->exclusive_ns);
        write_dependency(writer, NODE_INTER_THREAD_DEP, emitter->thread_deps[index]);
        write_thread(writer, &join->kineto, own->track);
    }
    return json_draft_end(&emitter->draft);
}

static struct json draft_device_node(struct emitter *emitter, struct json record,
                                     const struct node *launcher, size_t index)
{
    const struct kineto *kineto = &emitter->join->kineto;
    const struct device_operator *device = &kineto->launched.at[index];
    const struct span *span = device->span;
    struct json_writer *writer =
        begin_node(emitter, record, launcher, (int64_t)(device->launcher + index + 1),
                   kineto_text(kineto, span->name), emitter->ids[device->launcher]);
    json_write_text(writer, node_field_key(NODE_CAT), device->category);
    json_write_text(writer, node_field_key(NODE_PH), "X");
    write_times(writer, kineto, span, span_length_ns(span));
    json_write_integer(writer, node_field_key(NODE_STREAM), device->stream);
    write_dependency(writer, NODE_STREAM_DEP, emitter->stream_deps[index]);
    const name_id group = detail_facts(kineto->rank->detail, span)->group_name;
    if (group != NAME_EMPTY) {
        json_write_text(writer, node_field_key(NODE_PG_NAME), kineto_text(kineto, group));
    }
    return json_draft_end(&emitter->draft);
}

static void write_groups(struct json_writer *writer, const struct rank *rank)
{
    json_begin_array(writer, "groups");
    for (size_t i = 0; i < rank->groups.count; i++) {
        const struct process_group *group = &rank->groups.at[i];
        json_begin_object(writer, NULL);
        json_write_text(writer, "name", names_text(&rank->names, group->name));
        json_write_text(writer, "description", names_text(&rank->names, group->description));
        json_begin_array(writer, "ranks");
        for (size_t m = 0; m < group->members.count; m++) {
            json_write_integer(writer, NULL, group->members.at[m]);
        }
        json_end_array(writer);
        json_end_object(writer);
    }
    json_end_array(writer);
}

static struct json draft_header(struct emitter *emitter, int32_t rank)
{
    const struct kineto *kineto = &emitter->join->kineto;
    struct json_writer *writer = json_draft_begin(&emitter->draft);
    json_write_text(writer, "method", emitter->join->method);
    json_write_text(writer, "kineto", path_base_name(kineto->file));
    if (rank != UNKNOWN) {
        json_write_integer(writer, "rank", rank);
    }
    if (kineto->rank->world_size != UNKNOWN) {
        json_write_integer(writer, "world_size", kineto->rank->world_size);
    }
    json_write_text(writer, "host", names_text(&kineto->rank->names, kineto->rank->host));
    json_write_integer(writer, "base_time_ns", kineto->ids.base_ns);
    write_groups(writer, kineto->rank);
    json_begin_array(writer, "steps");
    for (size_t i = 0; i < kineto->steps.count; i++) {
        const struct span *step = kineto->steps.at[i];
        json_begin_object(writer, NULL);
        json_write_text(writer, "name", kineto_text(kineto, step->name));
        json_write_microseconds(writer, "ts", step->start_ns - kineto->ids.base_ns);
        json_write_microseconds(writer, "dur", span_length_ns(step));
        write_thread(writer, kineto, kineto->step_track);
        json_end_object(writer);
    }
    json_end_array(writer);
    return json_draft_end(&emitter->draft);
}

static void visit_member(const struct json_visitor *visitor, const char *key, struct json value)
{
    /* A key is a JSON string, which is what the only member of an object has for one. */
    struct json_draft draft = {0};
    json_write_text(json_draft_begin(&draft), "key", key);
    visitor->member(visitor->context, json_member(json_draft_end(&draft), "key"), value, 0);
    json_draft_free(&draft);
}

static bool visit_nodes(struct emitter *emitter, const struct json_visitor *visitor,
                        struct error *error)
{
    struct nodes *nodes = &emitter->join->nodes;
    const struct kineto *kineto = &emitter->join->kineto;
    bool wanted = true;
    for (size_t i = 0, next = 0; wanted && i < nodes->list.count; i++) {
        struct json record;
        struct node node;
        if (!nodes_recall(nodes, i, &record, &node, error)) {
            return false;
        }
        const uint64_t offset = (uint64_t)nodes->list.at[i].offset;
        wanted =
            visitor->record(visitor->context, draft_host_node(emitter, record, &node, i), offset);
        while (wanted && next < kineto->launched.count && kineto->launched.at[next].launcher == i) {
            wanted = visitor->record(visitor->context,
                                     draft_device_node(emitter, record, &node, next++), offset);
        }
    }
    return true;
}

bool linked_trace_visit(struct join *join, int32_t rank, const struct json_visitor *visitor,
                        struct error *error)
{
    struct emitter emitter = {.join = join};
    number_nodes(&emitter);
    visit_member(visitor, TRACE_LINKED_KEY, draft_header(&emitter, rank));
    for (size_t i = 0; i < join->nodes.members.count; i++) {
        const struct trace_member *member = &join->nodes.members.at[i];
        visit_member(visitor, member->key, (struct json){member->json, strlen(member->json)});
    }
    const bool visited = visit_nodes(&emitter, visitor, error);
    free(emitter.ids);
    free(emitter.thread_deps);
    free(emitter.stream_deps);
    json_draft_free(&emitter.draft);
    buffer_free(&emitter.key);
    return visited;
}

static bool write_member(void *context, struct json key, struct json value, uint64_t offset)
{
    (void)offset;
    struct buffer name = {0};
    json_write_copy(context, json_text(key, &name), value);
    buffer_free(&name);
    return true;
}

static bool write_node(void *context, struct json record, uint64_t offset)
{
    (void)offset;
    struct json_writer *writer = context;
    if (writer->depth == 1) {
        json_begin_array(writer, TRACE_NODES_KEY);
    }
    json_write_copy(writer, NULL, record);
    return !ferror(writer->stream);
}

bool linked_trace_write(struct join *join, int32_t rank, FILE *stream, struct error *error)
{
    struct json_writer writer = {.stream = stream, .line_depth = 2};
    const struct json_visitor visitor = {TRACE_NODES_KEY, write_node, write_member, &writer};
    json_begin_object(&writer, NULL);
    if (!linked_trace_visit(join, rank, &visitor, error)) {
        return false;
    }
    json_end_array(&writer);
    json_end_object(&writer);
    return true;
}
