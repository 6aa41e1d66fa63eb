/* Spans with the same callers, added up, with each kernel under the call that launched it. */
#ifndef RANKLINE_MODEL_CALL_TREE_H
#define RANKLINE_MODEL_CALL_TREE_H

#include "base/map.h"
#include "model/detail.h"

/* These bound its memory. A span past either counts for the last caller that fits, with a note. */
#define TREE_MOST_NODES 200000
#define TREE_MOST_DEPTH 512

/* The node above the roots. */
#define TREE_TOP 0

struct tree_node {
    uint32_t parent;
    name_id name;
    int32_t depth; /* 0 for a root */
    bool on_device;
    int64_t count;
    int64_t total_ns; /* these two on the host */
    int64_t self_ns;
    int64_t device_ns;      /* of all that was launched from inside it */
    int64_t self_device_ns; /* of that, what no child has */
};

/* TREE_TOP is the first, unless there are none; parents come before their children. */
struct tree_nodes {
    VECTOR_FIELDS(struct tree_node);
    bool is_cut; /* a limit was reached */
};

/* Owns everything in it. */
struct call_tree {
    struct names names;
    struct tree_nodes nodes;
    struct map children; /* by parent and name */
};

struct call_tree call_tree_new(void);
void call_tree_free(struct call_tree *tree);

/* The index of a node's child, which is added if it is new. The parent itself, once the tree is
 * full. */
uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, name_id name);

/* Adds what was called during `steps` and ran in `range`, both in stored time. Neither this nor the
 * next sets `device_ns`. */
void call_tree_add_spans(struct call_tree *tree, const struct detail *detail, struct interval steps,
                         struct interval range);

void call_tree_add_nodes(struct call_tree *tree, const struct tree_nodes *nodes,
                         const struct names *names);

/* Appends copies, with their names carried. Nodes with the same callers stay apart. */
void call_tree_append_nodes(struct tree_nodes *to, struct names *to_names,
                            const struct tree_nodes *from, const struct names *from_names);

#endif
