/* A Chakra file as a task graph. Each thread and stream is a worker. The files of a run are joined
 * by the names of their collectives and transfers. */
#include "base/memory.h"
#include "base/quantity.h"
#include "formats/chakra/chakra_messages.h"
#include "formats/chakra/dependencies.h"
#include "formats/path_numbers.h"
#include "formats/protobuf_wire.h"
#include "io/json_writer.h"

#include <inttypes.h>
#include <string.h>

static bool is_text(const struct wire_field *field)
{
    for (const uint8_t *at = field->content.at; at < field->content.end; at++) {
        if (*at < ' ') {
            return false;
        }
    }
    return field->type == WIRE_BYTES;
}

static bool is_attribute(const struct wire_field *field)
{
    struct wire content = field->content;
    struct wire_field name;
    return field->type == WIRE_BYTES &&
           ((content.cut && wire_finished(&content)) ||
            (wire_field(&content, &name) && name.number == 1 && is_text(&name)));
}

/* Both count the fields of a message, and give -1 if one does not belong there. */

static int count_header_fields(struct wire header)
{
    int count = 0;
    for (struct wire_field field; !wire_finished(&header); count++) {
        if (!wire_field(&header, &field) || field.number > 2 ||
            !(field.number == 1 ? is_text(&field) : is_attribute(&field))) {
            return -1;
        }
    }
    return count;
}

static int count_node_fields(struct wire node)
{
    enum { NAME = 2, CTRL_DEPS = 4, DATA_DEPS, INPUTS = 8, OUTPUTS, ATTRIBUTE };
    int count = 0;
    for (struct wire_field field; !wire_finished(&node); count++) {
        if (!wire_field(&node, &field) || field.number > ATTRIBUTE) {
            return -1;
        }
        const bool either = field.number == CTRL_DEPS || field.number == DATA_DEPS;
        const bool nested = field.number == INPUTS || field.number == OUTPUTS;
        if (field.number == NAME ? !is_text(&field)
            : field.number == ATTRIBUTE
                ? !is_attribute(&field)
                : !either && field.type != (nested ? WIRE_BYTES : WIRE_VARINT)) {
            return -1;
        }
    }
    return count;
}

/* There is no magic number, so the header and the first nodes must all be well-formed. */
static bool sniff_chakra(const struct file_head *head)
{
    const uint8_t *bytes = (const uint8_t *)head->bytes;
    struct wire file = {bytes, bytes + head->length, .cut = true};
    struct wire message;
    int fields = wire_delimited(&file, &message) ? count_header_fields(message) : -1;
    if (fields < 0) {
        return false;
    }
    const bool has_schema =
        fields > 0 && memmem(bytes, (size_t)(file.at - bytes), "\n\x06schema", 8);
    int node_fields = 0;
    for (int nodes = 0; nodes < 4 && fields >= 0 && wire_delimited(&file, &message); nodes++) {
        fields = count_node_fields(message);
        node_fields += fields;
    }
    return has_schema || (fields >= 0 && node_fields >= 2);
}

#ifdef HAVE_PROTOBUF_C
/* A year: longer is damage, and sums of many would overflow. */
#define MOST_DURATION_US (UINT64_C(1000000) * 3600 * 24 * 365)

/* A file with this many nodes is counted before any more are decoded, which is far slower. */
#define UNCOUNTED_NODES 65536

/* The attributes that decide where and with whom a node runs. Numbers may be UNKNOWN. */
struct traits {
    int64_t on_host;
    int64_t tid;
    int64_t stream;
    int64_t type;
    int64_t bytes;
    int64_t source;
    int64_t destination;
    int64_t tag;
    int64_t batched;
    const char *group; /* or NULL */
};

struct named_dependency {
    uint32_t node;
    uint64_t on_id;
    int64_t offset;
};

struct named_dependencies {
    VECTOR_FIELDS(struct named_dependency);
};

struct reader {
    struct task_graph *graph;
    struct problems *problems;
    const struct source *source;
    const char *file;
    size_t node_count;   /* with those that were left out */
    int32_t stated_rank; /* by the header */
    int32_t rank;        /* by the header or the file's name */
    bool has_transfers;
    int64_t total_ns;
    struct map indices; /* by node id */
    struct map workers; /* by lane name */
    struct named_dependencies data;
    struct named_dependencies control;
    struct buffer text;
    struct json_draft extra;
};

static void read_header(void *context, const Chakra__Header *header)
{
    struct reader *reader = context;
    for (size_t i = 0; i < header->n_attributes; i++) {
        const int64_t number = chakra_attribute_number(header->attributes[i]);
        if (strcmp(header->attributes[i]->name, "rank") == 0 && number >= 0 && number < INT32_MAX) {
            reader->rank = reader->stated_rank = (int32_t)number;
        }
    }
}

static struct traits read_traits(const Chakra__Node *node)
{
    struct traits traits = {.group = NULL};
    const struct {
        const char *name;
        int64_t *value;
    } numbers[] = {
        {"is_cpu_op", &traits.on_host},    {"tid", &traits.tid},
        {"stream", &traits.stream},        {"comm_type", &traits.type},
        {"comm_size", &traits.bytes},      {"comm_src", &traits.source},
        {"comm_dst", &traits.destination}, {"comm_tag", &traits.tag},
        {"batched", &traits.batched},
    };
    for (size_t n = 0; n < COUNT_OF(numbers); n++) {
        *numbers[n].value = UNKNOWN;
    }
    for (size_t i = 0; i < node->n_attributes; i++) {
        const Chakra__Attribute *attribute = node->attributes[i];
        for (size_t n = 0; n < COUNT_OF(numbers); n++) {
            if (strcmp(attribute->name, numbers[n].name) == 0) {
                *numbers[n].value = quantity_max(chakra_attribute_number(attribute), UNKNOWN);
            }
        }
        if (strcmp(attribute->name, "pg_name") == 0 &&
            attribute->value_case == CHAKRA__ATTRIBUTE__VALUE_AS_STRING) {
            traits.group = attribute->as_string;
        }
    }
    return traits;
}

/* Interns what was put in the reader's text, and empties it. */
static name_id take_text(struct reader *reader)
{
    const name_id name = names_intern_text(&reader->graph->names, buffer_text(&reader->text));
    buffer_cut(&reader->text, 0);
    return name;
}

static void name_lane(struct buffer *lane, const Chakra__Node *node, const struct traits *traits)
{
    const bool sends = node->type == CHAKRA__NODE_TYPE__SEND;
    const int64_t stream = traits->stream != UNKNOWN ? traits->stream : traits->tid;
    const int64_t peer = sends ? traits->destination : traits->source;
    if (traits->on_host == 0 && stream != UNKNOWN) {
        buffer_format(lane, "stream %" PRId64, stream);
    } else if (sends || node->type == CHAKRA__NODE_TYPE__RECEIVE) {
        buffer_add_text(lane, sends ? "sends" : "receives");
        if (peer != UNKNOWN) {
            buffer_format(lane, " %s %" PRId64, sends ? "to" : "from", peer);
        }
    } else if (traits->tid != UNKNOWN) {
        buffer_format(lane, "thread %" PRId64, traits->tid);
    } else if (node->type == CHAKRA__NODE_TYPE__COLLECTIVE) {
        buffer_format(lane, "collectives%s%s", traits->group != NULL ? " of " : "",
                      traits->group != NULL ? traits->group : "");
    } else if (node->type == CHAKRA__NODE_TYPE__MEMORY_LOAD ||
               node->type == CHAKRA__NODE_TYPE__MEMORY_STORE) {
        buffer_add_text(lane, "memory");
    } else {
        buffer_add_text(lane, traits->on_host == 1 ? "host" : "compute");
    }
}

static uint32_t find_worker(struct reader *reader, const Chakra__Node *node,
                            const struct traits *traits)
{
    name_lane(&reader->text, node, traits);
    const name_id lane = take_text(reader);
    size_t worker = map_get(&reader->workers, lane);
    if (worker == MAP_ABSENT) {
        worker = reader->graph->workers.count;
        map_put(&reader->workers, lane, worker);
        VECTOR_PUSH(&reader->graph->workers,
                    (struct worker){.rank = reader->stated_rank, .lane = lane});
    }
    return (uint32_t)worker;
}

/* Sets the task's operation and, for now, puts in `collective` the series that it belongs to. */
static void read_communication(struct reader *reader, const Chakra__Node *node,
                               const struct traits *traits, struct task *task)
{
    const bool sends = node->type == CHAKRA__NODE_TYPE__SEND;
    enum operation operation = sends ? OPERATION_SEND : OPERATION_RECEIVE;
    if (node->type == CHAKRA__NODE_TYPE__COLLECTIVE) {
        const bool typed = chakra_operation(traits->type) != OPERATION_UNKNOWN;
        operation = typed ? chakra_operation(traits->type) : operation_in_name(node->name);
        operation = traits->batched == 1 ? OPERATION_SEND_RECEIVE
                                         : chakra_operation(chakra_type(operation));
        /* Without a type it is the host's call that posts one, and waits for nobody. */
        if (typed && traits->batched != 1) {
            buffer_format(&reader->text, "%s%s%s", operation_name(operation),
                          traits->group != NULL ? " of " : "",
                          traits->group != NULL ? traits->group : "");
        }
        reader->has_transfers = reader->has_transfers || traits->batched == 1;
    } else if (sends || node->type == CHAKRA__NODE_TYPE__RECEIVE) {
        const int64_t own = sends ? traits->source : traits->destination;
        const int64_t self = own != UNKNOWN ? own : reader->rank;
        const int64_t peer = sends ? traits->destination : traits->source;
        if (self != UNKNOWN && peer != UNKNOWN) {
            buffer_format(&reader->text, "transfer %" PRId64 " to %" PRId64 ", tag %" PRId64,
                          sends ? self : peer, sends ? peer : self, quantity_max(traits->tag, 0));
        }
        reader->has_transfers = true;
    } else {
        return;
    }
    task->collective = take_text(reader);
    task->communicates = true;
    task->operation = operation;
    task->bytes = traits->bytes;
}

/* What is described is held for every node, so PyTorch's own bookkeeping is left out. */
static bool is_worth_showing(const char *attribute)
{
    static const char *const dull[] = {"op_schema", "fw_parent", "fw_tid", "scope", "seq_id"};
    for (size_t i = 0; i < COUNT_OF(dull); i++) {
        if (strcmp(attribute, dull[i]) == 0) {
            return false;
        }
    }
    return true;
}

static name_id describe(struct reader *reader, const Chakra__Node *node)
{
    struct json_writer *writer = json_draft_begin(&reader->extra);
    json_write_integer(writer, "id", (int64_t)node->id);
    if (node->inputs != NULL) {
        json_write_text(writer, "input shapes", node->inputs->shapes);
        json_write_text(writer, "input types", node->inputs->types);
    }
    for (size_t i = 0; i < node->n_attributes; i++) {
        if (is_worth_showing(node->attributes[i]->name)) {
            chakra_attribute_write(writer, node->attributes[i]);
        }
    }
    const struct json extra = json_draft_end(&reader->extra);
    return names_intern(&reader->graph->names, extra.bytes, extra.length);
}

static void keep_dependencies(struct named_dependencies *kept, struct named_dependency dependency,
                              const uint64_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        dependency.on_id = ids[i];
        VECTOR_PUSH(kept, dependency);
    }
}

static bool read_node(void *context, const Chakra__Node *node, int64_t offset, struct error *error)
{
    struct reader *reader = context;
    struct task_graph *graph = reader->graph;
    if (++reader->node_count > GRAPH_MOST_TASKS ||
        (reader->node_count == UNCOUNTED_NODES && chakra_exceeds_limit(reader->source))) {
        return error_set(error, "%s: over %s nodes, which is more than can be simulated",
                         reader->file, quantity_count(GRAPH_MOST_TASKS).text);
    }
    const bool repeated = map_get(&reader->indices, node->id) != MAP_ABSENT;
    if (repeated || node->duration_micros > MOST_DURATION_US) {
        problems_add(reader->problems, repeated ? PROBLEM_BAD_RECORD : PROBLEM_ABSURD_TIME,
                     reader->file, offset, 1, "node %" PRIu64 " %s", node->id,
                     repeated ? "comes twice; the first is kept" : "lasts over a year");
        return true;
    }
    const struct traits traits = read_traits(node);
    struct task task = {
        .worker = find_worker(reader, node, &traits),
        .name = names_intern_text(&graph->names, node->name[0] != '\0' ? node->name : "node"),
        .duration_ns = (int64_t)node->duration_micros * NS_PER_US,
        .work = WORK_UNKNOWN,
        .bytes = UNKNOWN,
        .extra = describe(reader, node)};
    read_communication(reader, node, &traits, &task);
    const struct named_dependency own = {.node = (uint32_t)graph->tasks.count, .offset = offset};
    keep_dependencies(&reader->data, own, node->data_deps, node->n_data_deps);
    keep_dependencies(&reader->control, own, node->ctrl_deps, node->n_ctrl_deps);
    map_put(&reader->indices, node->id, own.node);
    reader->total_ns = quantity_add(reader->total_ns, task.duration_ns);
    VECTOR_PUSH(&graph->tasks, task);
    return true;
}

/* A control dependency names a caller, which is often left out of the file, and converters restate
 * the order as data dependencies. So control counts only where there is nothing else. */
static struct dependencies resolve_dependencies(struct reader *reader)
{
    const struct named_dependencies *named =
        reader->data.count > 0 ? &reader->data : &reader->control;
    struct dependencies resolved = {0};
    for (size_t i = 0; i < named->count; i++) {
        const struct named_dependency *dependency = &named->at[i];
        const size_t on = map_get(&reader->indices, dependency->on_id);
        if (on != MAP_ABSENT && on != dependency->node) {
            VECTOR_PUSH(&resolved, (struct dependency){dependency->node, (uint32_t)on});
        } else if (named == &reader->data) {
            problems_add(reader->problems, PROBLEM_REPAIRED_RECORD, reader->file,
                         dependency->offset, 1,
                         "a node waits for node %" PRIu64 ", which %s; that wait is ignored",
                         dependency->on_id, on == MAP_ABSENT ? "is not in the file" : "is itself");
        }
    }
    return resolved;
}

/* A worker runs its tasks in the order of the list, so none may come before what it waits for. */
static void order_tasks(struct reader *reader)
{
    struct task_graph *graph = reader->graph;
    struct dependencies dependencies = resolve_dependencies(reader);
    uint32_t *positions = dependencies_order(&dependencies, graph->tasks.count);
    struct task *ordered = memory_alloc(graph->tasks.count, sizeof *ordered);
    for (size_t i = 0; i < graph->tasks.count; i++) {
        ordered[positions[i]] = graph->tasks.at[i];
    }
    free(graph->tasks.at);
    graph->tasks.at = ordered;
    graph->tasks.capacity = graph->tasks.count;
    for (size_t i = 0; i < dependencies.count; i++) {
        VECTOR_PUSH(&graph->edges, (struct task_edge){.from = positions[dependencies.at[i].on],
                                                      .to = positions[dependencies.at[i].node]});
    }
    free(positions);
    VECTOR_FREE(&dependencies);
}

/* The n-th task of a series is matched with the n-th of that series in the other files. */
static void number_series(struct reader *reader)
{
    struct task_graph *graph = reader->graph;
    struct map counts = {0};
    for (size_t i = 0; i < graph->tasks.count; i++) {
        struct task *task = &graph->tasks.at[i];
        /* In a pipeline, a collective that names no group is hardly one of all ranks. */
        if (task->collective == NAME_EMPTY ||
            (reader->has_transfers && strcmp(names_text(&graph->names, task->collective),
                                             operation_name(task->operation)) == 0)) {
            task->collective = NAME_EMPTY;
            continue;
        }
        const uint64_t series = map_key(task->collective, task->operation);
        const size_t count = map_get(&counts, series) + 1;
        map_put(&counts, series, count);
        buffer_format(&reader->text, "%s #%zu", names_text(&graph->names, task->collective), count);
        task->collective = take_text(reader);
    }
    map_free(&counts);
}

static bool read_chakra(struct source *source, const struct read_options *options,
                        struct recording *recording, struct error *error)
{
    (void)options;
    struct reader reader = {.graph = &recording->graph,
                            .problems = &recording->problems,
                            .source = source,
                            .file = source_name(source),
                            .stated_rank = UNKNOWN,
                            .rank = path_rank_number(source_name(source))};
    const struct chakra_visitor visitor = {read_header, read_node, &reader};
    const bool usable =
        chakra_read_messages(source, &visitor, reader.problems, error) &&
        (reader.graph->tasks.count > 0 ||
         error_set(error, "%s: a Chakra trace without one whole node", reader.file));
    if (usable) {
        order_tasks(&reader);
        number_series(&reader);
        problems_note(reader.problems,
                      reader.total_ns == 0
                          ? "a Chakra file gives no durations, so its nodes take no time"
                          : "Chakra files have no start times; nodes are laid out from their "
                            "durations and dependencies");
    }
    map_free(&reader.indices);
    map_free(&reader.workers);
    VECTOR_FREE(&reader.data);
    VECTOR_FREE(&reader.control);
    buffer_free(&reader.text);
    json_draft_free(&reader.extra);
    return usable;
}
#else
static bool read_chakra(struct source *source, const struct read_options *options,
                        struct recording *recording, struct error *error)
{
    (void)options;
    (void)recording;
    return error_set(error, "%s: a Chakra trace, but " CHAKRA_UNSUPPORTED, source_name(source));
}
#endif

const struct format format_chakra = {
    .name = "chakra",
    .description = "Chakra protobuf trace (.et, .chakra), simulated",
    .use = FORMAT_GRAPH,
    .sniff = sniff_chakra,
    .read = read_chakra,
};
