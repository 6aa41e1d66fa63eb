#include "link/chakra_export.h"

#include "formats/chakra/chakra_messages.h"

#ifdef HAVE_PROTOBUF_C
#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "link/kineto.h"
#include "link/python_text.h"
#include "link/replay_order.h"

#include <string.h>

#define MOST_ATTRIBUTES 16
#define MOST_TEXTS 10
/* A kernel lies this far below the operator that tells what it is for:
 * c10d::send, record_param_comms, nccl:send, the kernel. */
#define MOST_ANCESTORS 3

/* The parts of one message, which protobuf-c only points to. */
struct parts {
    Chakra__Attribute attributes[MOST_ATTRIBUTES];
    Chakra__Attribute *pointers[MOST_ATTRIBUTES];
    size_t attribute_count;
    struct buffer texts[MOST_TEXTS];
    size_t text_count;
    VECTOR(uint64_t) ids;
};

struct exporter {
    struct nodes *nodes;
    struct link_task *task;
    FILE *stream;
    struct replay_node *replay;
    struct dependencies dependencies;
    bool *written; /* by node */
    struct rank *rank;
    struct parts parts;
};

struct communication {
    Chakra__NodeType type;
    enum chakra_collective collective;
    bool batched; /* of sends and receives, which Chakra can only call an all-to-all */
    int32_t peer;
    name_id group;
};

static struct buffer *next_text(struct parts *parts)
{
    return &parts->texts[parts->text_count++];
}

static Chakra__Attribute *add_attribute(struct parts *parts, const char *name,
                                        Chakra__Attribute__ValueCase value_case)
{
    Chakra__Attribute *attribute = &parts->attributes[parts->attribute_count];
    parts->pointers[parts->attribute_count++] = attribute;
    chakra__attribute__init(attribute);
    attribute->name = (char *)name; /* only read */
    attribute->value_case = value_case;
    return attribute;
}

static void add_number(struct parts *parts, const char *name, int64_t number)
{
    add_attribute(parts, name, CHAKRA__ATTRIBUTE__VALUE_AS_INT64)->as_int64 = number;
}

static void add_flag(struct parts *parts, const char *name, bool flag)
{
    add_attribute(parts, name, CHAKRA__ATTRIBUTE__VALUE_AS_BOOL)->as_bool = flag;
}

static void add_text(struct parts *parts, const char *name, struct json value)
{
    add_attribute(parts, name, CHAKRA__ATTRIBUTE__VALUE_AS_STRING)->as_string =
        python_text_plain(next_text(parts), value);
}

/* ASTRA-sim reads ranks and tags as 32 bits. */
static void add_small_number(struct parts *parts, const char *name, int32_t number)
{
    if (number != UNKNOWN) {
        add_attribute(parts, name, CHAKRA__ATTRIBUTE__VALUE_AS_INT32)->as_int32 = number;
    }
}

static void write_header(struct exporter *exporter)
{
    static const char *const keys[] = {"schema", "pid", "time", "start_ts", "finish_ts"};
    struct parts *parts = &exporter->parts;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct json value = nodes_member(exporter->nodes, keys[i]);
        uint64_t number = 0;
        if (json_type(value) == JSON_STRING) {
            add_text(parts, keys[i], value);
        } else if (json_unsigned(value, &number)) {
            add_attribute(parts, keys[i], CHAKRA__ATTRIBUTE__VALUE_AS_UINT64)->as_uint64 = number;
        }
    }
    add_small_number(parts, "rank", exporter->rank->place.rank);
    Chakra__Header header = CHAKRA__HEADER__INIT;
    header.attributes = parts->pointers;
    header.n_attributes = parts->attribute_count;
    chakra_write_message(exporter->stream, &header.base);
}

static bool is_communication(const struct nodes *nodes, size_t index)
{
    const char *name = nodes_name(nodes, index);
    return nodes->list.at[index].on_device
               ? strstr(name, "cclKernel") != NULL || strstr(name, "cclDevKernel") != NULL
               : replay_runs_beside(name);
}

/* Sets the kind of communication if `name` tells it. A SendRecv kernel's does not. */
static bool take_kind(struct communication *found, const char *name)
{
    const bool sends = strcasestr(name, "send") != NULL;
    const bool receives = strcasestr(name, "recv") != NULL;
    found->collective = chakra_collective_in(name);
    found->type = sends == receives ? CHAKRA__NODE_TYPE__COLLECTIVE
                  : sends           ? CHAKRA__NODE_TYPE__SEND
                                    : CHAKRA__NODE_TYPE__RECEIVE;
    return sends != receives || found->collective != CHAKRA_COLLECTIVE_COUNT;
}

static bool speaks_of_communication(const char *name)
{
    return text_starts_with(name, "nccl:") || text_starts_with(name, "c10d::");
}

static struct communication find_communication(const struct exporter *exporter, uint32_t index)
{
    const struct nodes *nodes = exporter->nodes;
    struct communication found = {.peer = UNKNOWN};
    bool told = take_kind(&found, nodes_name(nodes, index));
    uint32_t at = index;
    for (int level = 0; level <= MOST_ANCESTORS && at != NO_INDEX; level++) {
        const char *name = nodes_name(nodes, at);
        const struct replay_node *node = &exporter->replay[at];
        told = told || (speaks_of_communication(name) && take_kind(&found, name));
        found.peer = found.peer != UNKNOWN ? found.peer : node->peer;
        found.group = found.group != NAME_EMPTY ? found.group : node->group;
        /* PyTorch makes a posting operator the parent of much that merely follows it. */
        at = text_starts_with(name, "c10d::") ? NO_INDEX : node->parent;
    }
    if (!told && strstr(nodes_name(nodes, index), "SendRecv") != NULL) {
        found.collective = CHAKRA_ALL_TO_ALL;
        found.batched = true;
    }
    return found;
}

/* A peer is a rank within a group, and Chakra's are global. UNKNOWN if the group is not known. */
static int32_t global_peer(const struct exporter *exporter, const struct communication *found)
{
    const struct rank *rank = exporter->rank;
    const char *wanted = names_text(&exporter->nodes->names, found->group);
    int32_t global = UNKNOWN;
    for (size_t i = 0; i < rank->groups.count && found->peer != UNKNOWN; i++) {
        const struct process_group *group = &rank->groups.at[i];
        if ((size_t)found->peer >= group->members.count ||
            group->members.at[found->peer] == rank->place.rank ||
            (wanted[0] != '\0' && strcmp(wanted, names_text(&rank->names, group->name)) != 0)) {
            continue;
        }
        if (global != UNKNOWN && global != group->members.at[found->peer]) {
            return UNKNOWN;
        }
        global = group->members.at[found->peer];
    }
    return global;
}

static void add_communication(struct exporter *exporter, uint32_t index, const struct node *node,
                              Chakra__Node *message)
{
    struct parts *parts = &exporter->parts;
    const struct communication found = find_communication(exporter, index);
    message->type = found.type;
    if (found.type != CHAKRA__NODE_TYPE__COLLECTIVE) {
        const bool sends = found.type == CHAKRA__NODE_TYPE__SEND;
        add_small_number(parts, sends ? "comm_src" : "comm_dst", exporter->rank->place.rank);
        add_small_number(parts, sends ? "comm_dst" : "comm_src", global_peer(exporter, &found));
    } else if (found.collective != CHAKRA_COLLECTIVE_COUNT) {
        add_number(parts, "comm_type", found.collective);
    }
    if (found.batched) {
        add_flag(parts, "batched", true);
        problems_note(exporter->nodes->problems,
                      "Chakra has no batch of sends and receives, so one "
                      "that names no peer is written as an all-to-all");
    }
    add_number(parts, "comm_size", quantity_max(node_input_bytes(node), 0));
    if (found.group != NAME_EMPTY) {
        const struct names *names = &exporter->nodes->names;
        add_attribute(parts, "pg_name", CHAKRA__ATTRIBUTE__VALUE_AS_STRING)->as_string =
            (char *)names_text(names, found.group);
    }
    exporter->task->collective_count += found.type == CHAKRA__NODE_TYPE__COLLECTIVE;
}

static Chakra__Arguments arguments_message(struct parts *parts, struct node_arguments arguments)
{
    Chakra__Arguments message = CHAKRA__ARGUMENTS__INIT;
    message.values = python_text_repr(next_text(parts), arguments.values);
    message.shapes = python_text_repr(next_text(parts), arguments.shapes);
    message.types = python_text_repr(next_text(parts), arguments.types);
    return message;
}

static void add_attributes(struct parts *parts, const struct node *node)
{
    static const enum node_field numbers[] = {NODE_RF_ID, NODE_FW_PARENT, NODE_SEQ_ID,
                                              NODE_SCOPE, NODE_TID,       NODE_FW_TID};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (node->fields[numbers[i]].length > 0) {
            add_number(parts, node_field_key(numbers[i]), node_number(node, numbers[i]));
        }
    }
    add_text(parts, node_field_key(NODE_OP_SCHEMA), node->fields[NODE_OP_SCHEMA]);
    add_flag(parts, "is_cpu_op", !node_is_on_device(node));
    add_number(parts, node_field_key(NODE_STREAM), quantity_max(node_number(node, NODE_STREAM), 0));
}

/* The ids that it waits for are in the parts already. */
static void write_node(struct exporter *exporter, uint32_t index, const struct node *node)
{
    struct parts *parts = &exporter->parts;
    parts->attribute_count = parts->text_count = 0;
    Chakra__Node message = CHAKRA__NODE__INIT;
    message.id = (uint64_t)node->id;
    message.name = python_text_plain(next_text(parts), node->fields[NODE_NAME]);
    message.type = strcmp(message.name, TRACE_GROUPS_NODE) == 0 ? CHAKRA__NODE_TYPE__METADATA
                                                                : CHAKRA__NODE_TYPE__COMPUTE;
    uint64_t parent_id = (uint64_t)node->parent;
    const uint32_t parent = exporter->replay[index].parent;
    message.ctrl_deps = &parent_id;
    message.n_ctrl_deps = parent < index && exporter->written[parent];
    message.data_deps = parts->ids.at;
    message.n_data_deps = parts->ids.count;
    int64_t exclusive_ns = 0;
    if (!kineto_is_open_transfer(message.name)) {
        json_decimal(node->fields[NODE_EXCLUSIVE_DUR], 3, &exclusive_ns);
    }
    message.duration_micros = (uint64_t)quantity_max(exclusive_ns / NS_PER_US, 0);
    Chakra__Arguments inputs = arguments_message(parts, node_inputs(node));
    Chakra__Arguments outputs = arguments_message(parts, node_outputs(node));
    message.inputs = &inputs;
    message.outputs = &outputs;
    add_attributes(parts, node);
    if (is_communication(exporter->nodes, index)) {
        add_communication(exporter, index, node, &message);
    }
    message.attributes = parts->pointers;
    message.n_attributes = parts->attribute_count;
    chakra_write_message(exporter->stream, &message.base);
    exporter->task->node_count++;
}

static bool write_nodes(struct exporter *exporter)
{
    struct nodes *nodes = exporter->nodes;
    const struct dependencies *dependencies = &exporter->dependencies;
    /* The root, which takes no time and has no part in the order, is left out. */
    for (size_t i = 0; i < nodes->list.count; i++) {
        exporter->written[i] = exporter->replay[i].time.start_ns <= exporter->replay[i].time.end_ns;
    }
    for (size_t i = 0; i < dependencies->count; i++) {
        exporter->written[dependencies->at[i].node] = exporter->written[dependencies->at[i].on] =
            true;
    }
    size_t next = 0;
    for (uint32_t i = 0; i < nodes->list.count && !ferror(exporter->stream); i++) {
        exporter->parts.ids.count = 0;
        for (; next < dependencies->count && dependencies->at[next].node == i; next++) {
            VECTOR_PUSH(&exporter->parts.ids,
                        (uint64_t)nodes->list.at[dependencies->at[next].on].id);
        }
        struct json record;
        struct node node;
        if (!nodes_recall(nodes, i, &record, &node, &exporter->task->error)) {
            return false;
        }
        if (exporter->written[i]) {
            write_node(exporter, i, &node);
        }
    }
    return true;
}

bool chakra_export(struct nodes *linked, FILE *stream, struct link_task *task)
{
    if (!linked->has_times) {
        return error_set(&task->error,
                         "%s: an execution trace without times; give its Kineto trace too",
                         linked->file);
    }
    struct exporter exporter = {.nodes = linked, .task = task, .stream = stream};
    exporter.replay = replay_read(linked, &task->error);
    if (exporter.replay == NULL) {
        return false;
    }
    exporter.dependencies = replay_dependencies(linked, exporter.replay);
    exporter.written = memory_alloc(linked->list.count, sizeof *exporter.written);
    exporter.rank = rank_new(NULL);
    linked_read_rank(nodes_member(linked, TRACE_LINKED_KEY), exporter.rank);
    task->node_count = 0;
    write_header(&exporter);
    const bool written = write_nodes(&exporter);
    for (size_t i = 0; i < MOST_TEXTS; i++) {
        buffer_free(&exporter.parts.texts[i]);
    }
    VECTOR_FREE(&exporter.parts.ids);
    VECTOR_FREE(&exporter.dependencies);
    rank_free(exporter.rank);
    free(exporter.written);
    free(exporter.replay);
    return written;
}
#else
bool chakra_export(struct nodes *linked, FILE *stream, struct link_task *task)
{
    (void)stream;
    return error_set(&task->error, "%s: cannot be written as Chakra: " CHAKRA_UNSUPPORTED,
                     linked->file);
}
#endif
