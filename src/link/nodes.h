/* An execution trace as a small table. Traces can be larger than memory, so the text of the nodes
 * waits in a temporary file, from which they are read back one at a time in any order. */
#ifndef RANKLINE_LINK_NODES_H
#define RANKLINE_LINK_NODES_H

#include "formats/chakra/execution_trace.h"
#include "formats/json_file.h"

#include <stdio.h>

#define NO_INDEX UINT32_MAX
#define NODES_MOST 1000000000

/* Numbers may be UNKNOWN. */
struct table_node {
    int64_t id;
    int64_t rf_id;
    int64_t seq_id;
    int64_t tid;
    int64_t offset; /* in the trace */
    uint64_t spool_offset;
    uint32_t length;
    name_id name;
    bool on_device;
};

/* A top-level member other than the nodes. */
struct trace_member {
    char *key;
    char *json;
};

struct nodes {
    const char *file;
    struct problems *problems;
    struct names names;
    VECTOR(struct table_node) list; /* once finished: by id, each id once */
    VECTOR(struct trace_member) members;
    bool has_times; /* it is linked */
    FILE *spool;
    uint64_t spool_length;
    VECTOR(char) record; /* the last one read back */
    struct buffer scratch;
};

/* Starts an empty table, which the caller frees either way. `file` and `problems` outlive it. */
bool nodes_begin(struct nodes *nodes, const char *file, struct problems *problems,
                 struct error *error);

/* Adds what it is shown to the table, until nodes_finish. */
struct json_visitor nodes_visitor(struct nodes *nodes);
bool nodes_finish(struct nodes *nodes, struct error *error);

/* All three steps for the file at `path`. */
bool nodes_load(struct nodes *nodes, const char *path, struct progress *progress,
                struct problems *problems, struct error *error);

void nodes_free(struct nodes *nodes);

/* The index of the node with this id, or NO_INDEX. */
uint32_t nodes_find(const struct nodes *nodes, int64_t id);

/* The value of a top-level member, or absent. */
struct json nodes_member(const struct nodes *nodes, const char *key);

/* Reads a node back. `record` and `node` are valid until the next is. */
bool nodes_recall(struct nodes *nodes, size_t index, struct json *record, struct node *node,
                  struct error *error);

static inline const char *nodes_name(const struct nodes *nodes, size_t index)
{
    return names_text(&nodes->names, nodes->list.at[index].name);
}

#endif
