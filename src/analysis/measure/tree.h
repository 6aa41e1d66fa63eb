/* The call tree of a job, added up over ranks and time. */
#ifndef RANKLINE_ANALYSIS_MEASURE_TREE_H
#define RANKLINE_ANALYSIS_MEASURE_TREE_H

#include "analysis/analysis.h"
#include "base/buffer.h"

struct tree_request {
    int32_t rank_index; /* UNKNOWN for every rank */
    bool bottom_up;     /* every name is a root, and its callers lie below it */
    bool by_device;     /* weigh by the device's time alone */
};

/* Builds the top-down tree, which the caller frees either way. Where no stored tree serves, it
 * reads the spans of one rank at a time, and fails if they cannot be read again. */
bool tree_build(struct call_tree *tree, const struct job *job, const struct question *question,
                int32_t rank_index, struct problems *notes, struct error *error);

/* Appends a node's line for flame-graph tools, "main;step;aten::mm 1200", unsanitised and without
 * its end. False if the node has no time of its own on that side. */
bool tree_fold(const struct call_tree *tree, size_t index, bool on_device, struct buffer *line);

/* The table `tree`, whole, for programs, and its heavy branches, indented, for people. Rows lead to
 * the spans of their name. */
bool tree_answer(const struct job *job, const struct question *question,
                 struct tree_request request, struct answer *answer, struct error *error);

#endif
