/* Which operator of a Kineto trace each node of an execution trace stands for. */
#ifndef RANKLINE_LINK_JOIN_H
#define RANKLINE_LINK_JOIN_H

#include "link/kineto.h"

struct join {
    struct nodes nodes;
    struct kineto kineto;
    uint32_t *operators; /* by node: an index in the Kineto trace's operators, or NO_INDEX */
    const char *method;
    int64_t operator_count; /* as in struct link_task */
    int64_t linked_count;
};

/* Reads both files and joins them. A node is only ever joined to an operator of the same name.
 * False if they do not belong together. The caller frees the join either way. */
bool join_files(struct join *join, const struct link_inputs *inputs, struct problems *problems,
                struct error *error);

void join_free(struct join *join);

/* A node's operator, or NULL. */
static inline const struct host_operator *join_operator(const struct join *join, size_t node)
{
    const uint32_t index = join->operators[node];
    return index != NO_INDEX ? &join->kineto.operators.at[index] : NULL;
}

#endif
