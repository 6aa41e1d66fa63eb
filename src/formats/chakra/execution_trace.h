/* The nodes of a PyTorch execution trace, in every schema, linked or not. */
#ifndef RANKLINE_FORMATS_CHAKRA_EXECUTION_TRACE_H
#define RANKLINE_FORMATS_CHAKRA_EXECUTION_TRACE_H

#include "formats/format.h"
#include "io/json.h"

#define TRACE_NODES_KEY "nodes"

/* The top-level key under which `rankline link` keeps what the nodes have no room for. */
#define TRACE_LINKED_KEY "linked"

/* The name of the node that lists the process groups. */
#define TRACE_GROUPS_NODE "## process_group:init ##"

/* X(constant, key): a node's members, and those of its "attrs", which schema 1.0.1 has as members.
 */
#define NODE_FIELDS(X)                      \
    X(ID, "id")                             \
    X(NAME, "name")                         \
    X(CTRL_DEPS, "ctrl_deps")               \
    X(INPUTS, "inputs")                     \
    X(OUTPUTS, "outputs")                   \
    X(ATTRS, "attrs")                       \
    X(RF_ID, "rf_id")                       \
    X(FW_PARENT, "fw_parent")               \
    X(SEQ_ID, "seq_id")                     \
    X(SCOPE, "scope")                       \
    X(TID, "tid")                           \
    X(FW_TID, "fw_tid")                     \
    X(OP_SCHEMA, "op_schema")               \
    X(PARENT, "parent")                     \
    X(INPUT_SHAPES, "input_shapes")         \
    X(INPUT_TYPES, "input_types")           \
    X(OUTPUT_SHAPES, "output_shapes")       \
    X(OUTPUT_TYPES, "output_types")         \
    X(COLLECTIVE_NAME, "collective_name")   \
    X(PG_NAME, "pg_name")                   \
    X(TS, "ts")                             \
    X(INCLUSIVE_DUR, "inclusive_dur")       \
    X(EXCLUSIVE_DUR, "exclusive_dur")       \
    X(INTER_THREAD_DEP, "inter_thread_dep") \
    X(THREAD, "thread")                     \
    X(CAT, "cat")                           \
    X(PH, "ph")                             \
    X(STREAM, "stream")                     \
    X(STREAM_DEP, "stream_dep")             \
    X(SYNC_DEP, "sync_dep")                 \
    X(SYNC_DEP_TO, "sync_dep_to")

enum node_field {
#define X(constant, key) NODE_##constant,
    NODE_FIELDS(X)
#undef X
        NODE_FIELD_COUNT
};

/* Linking adds the fields from this one on. */
#define NODE_FIRST_LINKED_FIELD NODE_TS

struct node_arguments {
    struct json values;
    struct json shapes;
    struct json types;
};

/* Points into the node's record. */
struct node {
    struct json fields[NODE_FIELD_COUNT]; /* absent where the record has none, or null */
    int64_t id;
    int64_t parent; /* or UNKNOWN */
};

/* False, with a problem at `offset` in `file`, if the record has no id or no name. */
bool node_parse(struct json record, struct node *node, const char *file, uint64_t offset,
                struct problems *problems);

/* The field with this key, or NODE_FIELD_COUNT. */
enum node_field node_field_named(struct json key);
const char *node_field_key(enum node_field field);

/* A field as a whole number, or UNKNOWN. */
int64_t node_number(const struct node *node, enum node_field field);

struct node_arguments node_inputs(const struct node *node);
struct node_arguments node_outputs(const struct node *node);

/* The size of all its input tensors, or UNKNOWN if it has none. */
int64_t node_input_bytes(const struct node *node);

/* Of c10d::send and c10d::recv_, the other end's rank within the group; else UNKNOWN. */
int32_t node_peer(const struct node *node);

/* When a linked node ran, in the Kineto trace's own time. False if it has no sound time. */
bool node_time(const struct node *node, struct interval *time);

/* Whether it is a GPU operator, which only a linked trace has. */
bool node_is_on_device(const struct node *node);

/* Sets who a rank is, and its groups, from the value of TRACE_LINKED_KEY, which may be absent. */
void linked_read_rank(struct json header, struct rank *rank);

enum trace_kind { TRACE_NONE, TRACE_UNLINKED, TRACE_LINKED };

enum trace_kind trace_sniff(const struct file_head *head);

#endif
