#include "formats/chakra/execution_trace.h"

#include "base/quantity.h"
#include "formats/json_file.h"

#include <string.h>

static const struct {
    const char *text;
    size_t length;
} field_keys[] = {
#define X(constant, key) {key, sizeof(key) - 1},
    NODE_FIELDS(X)
#undef X
};

enum node_field node_field_named(struct json key)
{
    for (int field = 0; field < NODE_FIELD_COUNT; field++) {
        if (key.length == field_keys[field].length + 2 &&
            (key.bytes[1] | ' ') == field_keys[field].text[0] &&
            json_is_any_case(key, field_keys[field].text)) {
            return (enum node_field)field;
        }
    }
    return NODE_FIELD_COUNT;
}

const char *node_field_key(enum node_field field)
{
    return field_keys[field].text;
}

static void set_field(struct node *node, struct json key, struct json value)
{
    const enum node_field field = node_field_named(key);
    if (field != NODE_FIELD_COUNT && node->fields[field].length == 0 &&
        json_type(value) != JSON_NULL) {
        node->fields[field] = value;
    }
}

static void read_attribute(struct node *node, struct json attribute)
{
    struct json name = {0};
    struct json content = {0};
    struct json key;
    struct json value;
    for (struct json_cursor at = json_enter(attribute); json_next_member(&at, &key, &value);) {
        if (json_is_any_case(key, "name")) {
            name = value;
        } else if (json_is_any_case(key, "value")) {
            content = value;
        }
    }
    set_field(node, name, content);
}

bool node_parse(struct json record, struct node *node, const char *file, uint64_t offset,
                struct problems *problems)
{
    *node = (struct node){0};
    struct json key;
    struct json value;
    for (struct json_cursor at = json_enter(record); json_next_member(&at, &key, &value);) {
        set_field(node, key, value);
    }
    for (struct json_cursor at = json_enter(node->fields[NODE_ATTRS]);
         json_next_element(&at, &value);) {
        read_attribute(node, value);
    }
    node->id = node_number(node, NODE_ID);
    struct json parent =
        node->fields[node->fields[NODE_CTRL_DEPS].length > 0 ? NODE_CTRL_DEPS : NODE_PARENT];
    node->parent = UNKNOWN;
    json_integer(json_type(parent) == JSON_ARRAY ? json_element(parent, 0) : parent, &node->parent);
    if (node->id < 0 || json_type(node->fields[NODE_NAME]) != JSON_STRING) {
        problems_add(problems, PROBLEM_BAD_RECORD, file, (int64_t)offset, 1, "a node has no %s",
                     node->id < 0 ? "id" : "name");
        return false;
    }
    return true;
}

int64_t node_number(const struct node *node, enum node_field field)
{
    int64_t number = UNKNOWN;
    json_integer(node->fields[field], &number);
    return number;
}

static struct node_arguments arguments_of(struct json values, struct json shapes, struct json types)
{
    if (json_type(values) != JSON_OBJECT) {
        return (struct node_arguments){values, shapes, types};
    }
    return (struct node_arguments){json_member(values, "values"), json_member(values, "shapes"),
                                   json_member(values, "types")};
}

struct node_arguments node_inputs(const struct node *node)
{
    return arguments_of(node->fields[NODE_INPUTS], node->fields[NODE_INPUT_SHAPES],
                        node->fields[NODE_INPUT_TYPES]);
}

struct node_arguments node_outputs(const struct node *node)
{
    return arguments_of(node->fields[NODE_OUTPUTS], node->fields[NODE_OUTPUT_SHAPES],
                        node->fields[NODE_OUTPUT_TYPES]);
}

/* A tensor is [id, storage, offset, elements, bytes per element, device]. */
static void add_tensor(struct json tensor, int64_t *total)
{
    int64_t elements = 0;
    int64_t size = 0;
    int64_t bytes = 0;
    if (json_integer(json_element(tensor, 3), &elements) &&
        json_integer(json_element(tensor, 4), &size) &&
        !__builtin_mul_overflow(elements, size, &bytes) && bytes >= 0) {
        *total = quantity_add(quantity_max(*total, 0), bytes);
    }
}

int64_t node_input_bytes(const struct node *node)
{
    const struct node_arguments inputs = node_inputs(node);
    struct json_cursor values = json_enter(inputs.values);
    struct json_cursor types = json_enter(inputs.types);
    struct json value;
    struct json type;
    int64_t total = UNKNOWN;
    while (json_next_element(&values, &value) && json_next_element(&types, &type)) {
        if (memmem(type.bytes, type.length, "Tensor(", strlen("Tensor(")) == NULL) {
            continue;
        }
        if (json_type(json_element(value, 0)) != JSON_ARRAY) {
            add_tensor(value, &total);
            continue;
        }
        struct json tensor;
        for (struct json_cursor list = json_enter(value); json_next_element(&list, &tensor);) {
            add_tensor(tensor, &total);
        }
    }
    return total;
}

int32_t node_peer(const struct node *node)
{
    const struct json name = node->fields[NODE_NAME];
    const bool posts = json_is(name, "c10d::send") || json_is(name, "c10d::recv_");
    return posts ? json_index(json_element(node_inputs(node).values, 2)) : UNKNOWN;
}

bool node_time(const struct node *node, struct interval *time)
{
    return json_file_read_time(node->fields[NODE_TS], node->fields[NODE_INCLUSIVE_DUR], time);
}

bool node_is_on_device(const struct node *node)
{
    return node->fields[NODE_CAT].length > 0;
}

void linked_read_rank(struct json header, struct rank *rank)
{
    rank->place.rank = json_index(json_member(header, "rank"));
    rank->world_size = json_index(json_member(header, "world_size"));
    rank->host = json_name(json_member(header, "host"), &rank->names);
    json_file_read_groups(json_member(header, "groups"), "name", "description", rank);
}

/* Steps to the key of the nodes, past the few that come before it. */
static bool find_nodes(struct key_walk *walk, bool *linked)
{
    struct json key;
    for (int seen = 0; seen < 16 && key_walk_next(walk, &key); seen++) {
        if (walk->depth != 1) {
            continue;
        }
        *linked = json_is(key, TRACE_LINKED_KEY) && *walk->at == '{' &&
                  strstr(walk->at, "\"method\"") != NULL;
        if (*linked || json_is_any_case(key, TRACE_NODES_KEY)) {
            return true;
        }
        if (json_is(key, "traceEvents")) {
            return false;
        }
    }
    return false;
}

enum trace_kind trace_sniff(const struct file_head *head)
{
    struct key_walk walk = key_walk_start(head);
    bool linked = false;
    if (walk.opening != '{' || !find_nodes(&walk, &linked)) {
        return TRACE_NONE;
    }
    if (linked) {
        return TRACE_LINKED;
    }
    bool is_trace = false;
    bool root_first = false;
    int names = 0;
    struct json key;
    while (key_walk_next(&walk, &key) && walk.depth > 1) {
        const enum node_field field = walk.depth == 3 ? node_field_named(key) : NODE_FIELD_COUNT;
        is_trace = is_trace || field == NODE_CTRL_DEPS || field == NODE_RF_ID;
        linked = linked || field == NODE_INCLUSIVE_DUR;
        if (field == NODE_NAME && names++ == 0) {
            const struct json name = key_walk_scalar(&walk);
            root_first = name.length > 0 && memmem(name.bytes, name.length, "|process]", 9) != NULL;
        }
    }
    /* A large job's list of process groups can fill the head before any node with a time.
     * PyTorch writes the root last, and linking puts it first. */
    linked = linked || (root_first && names < 8 && head->length >= SOURCE_PEEK_BYTES);
    return !is_trace ? TRACE_NONE : linked ? TRACE_LINKED : TRACE_UNLINKED;
}

static bool sniff_unlinked(const struct file_head *head)
{
    return trace_sniff(head) == TRACE_UNLINKED;
}

static bool refuse_unlinked(struct source *source, const struct read_options *options,
                            struct recording *recording, struct error *error)
{
    (void)options;
    (void)recording;
    return error_set(error,
                     "%s: a PyTorch execution trace, which holds no times; add the Kineto trace "
                     "that torch.profiler recorded with it, or join the two with `rankline link`",
                     source_name(source));
}

const struct format format_execution_trace = {
    .name = "execution-trace",
    .description = "PyTorch execution trace (adds to its Kineto trace)",
    .use = FORMAT_ANNOTATIONS,
    .sniff = sniff_unlinked,
    .read = refuse_unlinked,
};
