#include "link/chakra_export.h"

#include "formats/chakra/chakra_messages.h"

#ifdef HAVE_PROTOBUF_C
#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "formats/chakra/dependencies.h"
#include "link/kineto.h"

#include <string.h>

#define MOST_ATTRIBUTES 16
#define MOST_TEXTS 10
/* A kernel lies this far below the operator that tells what it is for:
 * c10d::send, record_param_comms, nccl:send, the kernel. */
#define MOST_ANCESTORS 3

/* Appends valid UTF-8, as Chakra needs. Unless `quote` is 0, it is escaped as by Python. */
static void add_characters(struct buffer *out, const struct buffer *text, char quote)
{
    const char *end = buffer_text(text) + text->length;
    for (const char *at = buffer_text(text); at < end;) {
        const uint32_t character = text_decode(&at, end);
        char bytes[4];
        if (quote != 0 && (character == (uint32_t)quote || character == '\\')) {
            buffer_format(out, "\\%c", (char)character);
        } else if (quote != 0 && character < ' ') {
            buffer_format(out, "\\x%02x", (unsigned)character);
        } else {
            buffer_add(out, bytes, text_encode(character, bytes));
        }
    }
}

/* A string decoded, or any other value as it is written. */
static char *plain_text(struct buffer *out, struct json value)
{
    struct buffer text = {0};
    json_add_text(&text, value);
    buffer_cut(out, 0);
    buffer_add_text(out, "");
    add_characters(out, &text, 0);
    buffer_free(&text);
    return out->bytes;
}

/* Appends the string that opens at `at`, and returns where it ends. */
static const char *add_string(struct buffer *out, const char *at, const char *end,
                              struct buffer *scratch)
{
    const char *close = at + 1;
    while (close < end - 1 && *close != '"') {
        close += *close == '\\' ? 2 : 1;
    }
    const char *text = json_text((struct json){at, (size_t)(close + 1 - at)}, scratch);
    const char quote = strchr(text, '\'') != NULL && strchr(text, '"') == NULL ? '"' : '\'';
    buffer_add_char(out, quote);
    add_characters(out, scratch, quote);
    buffer_add_char(out, quote);
    return close + 1;
}

/* What repr() gives for the value; "[]" if it is absent. */
static char *python_text(struct buffer *out, struct json value)
{
    buffer_cut(out, 0);
    if (value.length == 0) {
        buffer_add_text(out, "[]");
        return out->bytes;
    }
    struct buffer scratch = {0};
    const char *end = value.bytes + value.length;
    for (const char *at = value.bytes; at < end;) {
        if (*at == '"') {
            at = add_string(out, at, end, &scratch);
        } else if (*at == 't' || *at == 'f' || *at == 'n') {
            /* Each is as long as the JSON word that it stands for. */
            const char *word = *at == 't' ? "True" : *at == 'f' ? "False" : "None";
            buffer_add_text(out, word);
            at += strlen(word);
        } else {
            if ((unsigned char)*at > ' ') {
                buffer_add_char(out, *at);
            }
            if (*at == ',' || *at == ':') {
                buffer_add_char(out, ' ');
            }
            at++;
        }
    }
    buffer_free(&scratch);
    return out->bytes;
}

/* What a node's record says that bears on other nodes. */
struct node_order {
    struct interval time; /* INTERVAL_NOTHING if it has none */
    int64_t stream;
    uint32_t parent;     /* an index, or NO_INDEX */
    uint32_t thread_dep; /* the same */
    int32_t peer;        /* or UNKNOWN */
    name_id group;       /* among the nodes' names */
    enum sense sense;    /* these three by the rules, from its name */
    enum operation operation;
    bool runs_beside; /* its thread, which goes on, as with gloo's work */
};

/* A node by the thread or stream that it ran on. */
struct placed {
    int64_t lane;
    int64_t start_ns;
    uint32_t node;
};

struct placings {
    VECTOR_FIELDS(struct placed);
};

/* Names repeat, so the first node with one answers for the rest. */
static void apply_rules(const struct nodes *nodes, const struct rules *rules,
                        struct node_order *orders)
{
    struct regex_match *match = regex_match_new();
    struct map firsts = {0};
    for (size_t i = 0; i < nodes->list.count; i++) {
        const struct table_node *node = &nodes->list.at[i];
        const size_t first = map_get(&firsts, map_key(node->on_device, node->name));
        if (first != MAP_ABSENT) {
            orders[i].sense = orders[first].sense;
            orders[i].operation = orders[first].operation;
            orders[i].runs_beside = orders[first].runs_beside;
            continue;
        }
        const char *too_costly = NULL;
        const struct meaning meaning =
            rules_match(rules, node->on_device ? SCOPE_DEVICE : SCOPE_LABEL, nodes_name(nodes, i),
                        names_length(&nodes->names, node->name), match, &too_costly);
        orders[i].sense = meaning.sense;
        orders[i].operation = meaning.operation;
        orders[i].runs_beside = (meaning.traits & TRAIT_OPEN_ENDED) != 0;
        map_put(&firsts, map_key(node->on_device, node->name), i);
    }
    map_free(&firsts);
    regex_match_free(match);
}

/* One for each node, which the caller frees; NULL with the cause if they cannot be read back. */
static struct node_order *read_orders(struct nodes *nodes, struct error *error)
{
    struct node_order *orders = memory_alloc(nodes->list.count, sizeof *orders);
    for (size_t i = 0; i < nodes->list.count; i++) {
        struct json record;
        struct node node;
        if (!nodes_recall(nodes, i, &record, &node, error)) {
            free(orders);
            return NULL;
        }
        const uint32_t parent = nodes_find(nodes, node.parent);
        const char *group = json_text(node.fields[NODE_PG_NAME], &nodes->scratch);
        orders[i] = (struct node_order){
            .time = INTERVAL_NOTHING,
            .stream = node_number(&node, NODE_STREAM),
            .parent = parent != i ? parent : NO_INDEX,
            .thread_dep = nodes_find(nodes, node_number(&node, NODE_INTER_THREAD_DEP)),
            .peer = node_peer(&node),
            .group = names_intern_text(&nodes->names, group)};
        node_time(&node, &orders[i].time);
    }
    return orders;
}

static void depend(struct dependencies *dependencies, uint32_t node, size_t on)
{
    if (on < NO_INDEX && on != node) {
        VECTOR_PUSH(dependencies, (struct dependency){node, (uint32_t)on});
    }
}

static int compare_placed(const void *left, const void *right)
{
    const struct placed *a = left;
    const struct placed *b = right;
    return a->lane != b->lane ? COMPARE(a->lane, b->lane) : COMPARE(a->start_ns, b->start_ns);
}

/* The first node on `lane` that starts at or after `time_ns`, or NO_INDEX. */
static uint32_t first_after(const struct placings *placings, int64_t lane, int64_t time_ns)
{
    const struct placed wanted = {lane, time_ns, NO_INDEX};
    size_t index = 0;
    BISECT(index, placings->count, compare_placed(&placings->at[index], &wanted) < 0);
    return index < placings->count && placings->at[index].lane == lane ? placings->at[index].node
                                                                       : NO_INDEX;
}

/* Nodes take their exclusive time, so a thread is a chain, in the order in which they began. */
static void chain_threads(const struct nodes *nodes, const struct node_order *orders,
                          struct dependencies *dependencies)
{
    struct map last = {0};
    struct placings chained = {0};
    VECTOR(uint32_t) awaited = {0};
    for (uint32_t i = 0; i < nodes->list.count; i++) {
        const struct table_node *node = &nodes->list.at[i];
        if (node->on_device) {
            continue;
        }
        const bool timed = orders[i].time.start_ns <= orders[i].time.end_ns;
        depend(dependencies, i, map_get(&last, (uint64_t)node->tid));
        depend(dependencies, i, orders[i].thread_dep);
        if (!orders[i].runs_beside) {
            map_put(&last, (uint64_t)node->tid, i);
            if (timed) {
                VECTOR_PUSH(&chained, (struct placed){node->tid, orders[i].time.start_ns, i});
            }
        } else if (timed && orders[i].operation != OPERATION_SEND) {
            VECTOR_PUSH(&awaited, i);
        }
    }
    /* No event marks the wait for gloo, but what starts once the data is there may need it. */
    VECTOR_SORT(&chained, compare_placed);
    for (size_t i = 0; i < awaited.count; i++) {
        const uint32_t node = awaited.at[i];
        const uint32_t next =
            first_after(&chained, nodes->list.at[node].tid, orders[node].time.end_ns);
        if (next != NO_INDEX && next > node) {
            depend(dependencies, next, node);
        }
    }
    VECTOR_FREE(&awaited);
    VECTOR_FREE(&chained);
    map_free(&last);
}

static void chain_streams(const struct nodes *nodes, const struct node_order *orders,
                          struct dependencies *dependencies)
{
    struct placings device = {0};
    for (uint32_t i = 0; i < nodes->list.count; i++) {
        if (nodes->list.at[i].on_device) {
            depend(dependencies, i, orders[i].parent);
            VECTOR_PUSH(&device, (struct placed){orders[i].stream, orders[i].time.start_ns, i});
        }
    }
    VECTOR_SORT(&device, compare_placed);
    for (size_t i = 1; i < device.count; i++) {
        if (device.at[i].lane == device.at[i - 1].lane) {
            depend(dependencies, device.at[i].node, device.at[i - 1].node);
        }
    }
    VECTOR_FREE(&device);
}

/* What each node must wait for, so that a simulator runs it as it was recorded. They are by node;
 * any that would close a cycle goes to the nodes' problems instead. */
static struct dependencies find_dependencies(const struct nodes *nodes,
                                             const struct node_order *orders)
{
    struct dependencies dependencies = {0};
    chain_threads(nodes, orders, &dependencies);
    chain_streams(nodes, orders, &dependencies);
    uint32_t *positions = dependencies_order(&dependencies, nodes->list.count);
    size_t kept = 0;
    for (size_t i = 0; i < dependencies.count; i++) {
        const struct dependency dependency = dependencies.at[i];
        if (positions[dependency.on] < positions[dependency.node]) {
            dependencies.at[kept++] = dependency;
        } else {
            problems_add(nodes->problems, PROBLEM_REPAIRED_RECORD, nodes->file,
                         nodes->list.at[dependency.node].offset, 1,
                         "%.200s waits for %.200s in a cycle, so that dependency is left out",
                         nodes_name(nodes, dependency.node), nodes_name(nodes, dependency.on));
        }
    }
    dependencies.count = kept;
    free(positions);
    return dependencies;
}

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
    struct node_order *orders;
    struct dependencies dependencies;
    bool *written; /* by node */
    struct rank *rank;
    struct parts parts;
};

struct communication {
    Chakra__NodeType type;
    int64_t collective; /* its "comm_type", or UNKNOWN */
    bool batched;       /* of sends and receives, which Chakra can only call an all-to-all */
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
        plain_text(next_text(parts), value);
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

/* Sets the kind of communication if the operation tells it. A SendRecv kernel's does not. */
static bool take_kind(struct communication *found, enum operation operation)
{
    const bool sends = operation == OPERATION_SEND;
    const bool receives = operation == OPERATION_RECEIVE;
    found->collective = chakra_type(operation);
    found->type = sends      ? CHAKRA__NODE_TYPE__SEND
                  : receives ? CHAKRA__NODE_TYPE__RECEIVE
                             : CHAKRA__NODE_TYPE__COLLECTIVE;
    return sends || receives || found->collective != UNKNOWN;
}

static struct communication find_communication(const struct exporter *exporter, uint32_t index)
{
    const struct nodes *nodes = exporter->nodes;
    struct communication found = {.peer = UNKNOWN};
    bool told = take_kind(&found, exporter->orders[index].operation);
    uint32_t at = index;
    for (int level = 0; level <= MOST_ANCESTORS && at != NO_INDEX; level++) {
        const char *name = nodes_name(nodes, at);
        const struct node_order *node = &exporter->orders[at];
        told = told || ((node->sense == SENSE_BACKEND || node->sense == SENSE_POSTING) &&
                        take_kind(&found, node->operation));
        found.peer = found.peer != UNKNOWN ? found.peer : node->peer;
        found.group = found.group != NAME_EMPTY ? found.group : node->group;
        /* PyTorch makes a posting operator the parent of much that merely follows it. */
        at = text_starts_with(name, "c10d::") ? NO_INDEX : node->parent;
    }
    if (!told && exporter->orders[index].operation == OPERATION_SEND_RECEIVE) {
        found.collective = chakra_type(OPERATION_ALL_TO_ALL);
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
    } else if (found.collective != UNKNOWN) {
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
    message.values = python_text(next_text(parts), arguments.values);
    message.shapes = python_text(next_text(parts), arguments.shapes);
    message.types = python_text(next_text(parts), arguments.types);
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
    message.name = plain_text(next_text(parts), node->fields[NODE_NAME]);
    message.type = strcmp(message.name, TRACE_GROUPS_NODE) == 0 ? CHAKRA__NODE_TYPE__METADATA
                                                                : CHAKRA__NODE_TYPE__COMPUTE;
    uint64_t parent_id = (uint64_t)node->parent;
    const uint32_t parent = exporter->orders[index].parent;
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
    const struct node_order *order = &exporter->orders[index];
    if (order->runs_beside || (node_is_on_device(node) && order->sense == SENSE_CALL)) {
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
        exporter->written[i] = exporter->orders[i].time.start_ns <= exporter->orders[i].time.end_ns;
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

bool chakra_export(struct nodes *linked, const struct rules *rules, FILE *stream,
                   struct link_task *task)
{
    if (!linked->has_times) {
        return error_set(&task->error,
                         "%s: an execution trace without times; give its Kineto trace too",
                         linked->file);
    }
    struct exporter exporter = {.nodes = linked, .task = task, .stream = stream};
    exporter.orders = read_orders(linked, &task->error);
    if (exporter.orders == NULL) {
        return false;
    }
    apply_rules(linked, rules, exporter.orders);
    exporter.dependencies = find_dependencies(linked, exporter.orders);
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
    free(exporter.orders);
    return written;
}
#else
bool chakra_export(struct nodes *linked, const struct rules *rules, FILE *stream,
                   struct link_task *task)
{
    (void)rules;
    (void)stream;
    return error_set(&task->error, "%s: cannot be written as Chakra: " CHAKRA_UNSUPPORTED,
                     linked->file);
}
#endif
