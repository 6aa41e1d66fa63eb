/* The call tree: spans with the same callers, added up over ranks and time, with each kernel under
 * the call that launched it. */
#ifndef RANKLINE_ANALYSIS_MEASURE_TREE_H
#define RANKLINE_ANALYSIS_MEASURE_TREE_H

#include "analysis/analysis.h"
#include "base/buffer.h"

/* These bound its memory. A span past either counts for the last caller that fits, with a note. */
#define TREE_MOST_NODES 200000
#define TREE_MOST_DEPTH 512

struct tree_request {
    int32_t rank_index; /* UNKNOWN for every rank */
    bool bottom_up;     /* every name is a root, and its callers lie below it */
    bool by_device;     /* weigh by the device's time alone */
};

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

struct tree {
    struct names names;
    VECTOR(struct tree_node) nodes; /* the first stands above the roots; parents come first */
    struct map children;            /* by parent and name */
    bool is_cut;                    /* it reached a limit */
};

/* Builds the top-down tree into a zeroed one, which the caller frees either way. It reads the spans
 * of one rank at a time, and fails if they cannot be read again. */
bool tree_build(struct tree *tree, const struct job *job, const struct question *question,
                int32_t rank_index, struct problems *notes, struct error *error);
void tree_free(struct tree *tree);

/* Appends a node's line for flame-graph tools, "main;step;aten::mm 1200", unsanitised and without
 * its end. False if the node has no time of its own on that side. */
bool tree_fold(const struct tree *tree, size_t index, bool on_device, struct buffer *line);

/* The table `tree`, whole, for programs, and its heavy branches, indented, for people. Rows lead to
 * the spans of their name. */
bool tree_answer(const struct job *job, const struct question *question,
                 struct tree_request request, struct answer *answer, struct error *error);

#endif
