/* What each node of a linked trace must wait for, so that a simulator runs it as it was recorded.
 */
#ifndef RANKLINE_LINK_REPLAY_ORDER_H
#define RANKLINE_LINK_REPLAY_ORDER_H

#include "formats/chakra/dependencies.h"
#include "link/nodes.h"

/* What a node's record says that bears on other nodes. */
struct replay_node {
    struct interval time; /* INTERVAL_NOTHING if it has none */
    int64_t stream;
    uint32_t parent;     /* an index, or NO_INDEX */
    uint32_t thread_dep; /* the same */
    int32_t peer;        /* or UNKNOWN */
    name_id group;       /* among the nodes' names */
};

/* One for each node, which the caller frees; NULL with the cause if they cannot be read back. */
struct replay_node *replay_read(struct nodes *nodes, struct error *error);

/* By node, and free of cycles: any dependency that would close one goes to the nodes' problems.
 * The caller frees them with VECTOR_FREE. */
struct dependencies replay_dependencies(const struct nodes *nodes,
                                        const struct replay_node *replay);

/* Whether a node of this name is gloo's work, which runs beside the thread that posted it. */
bool replay_runs_beside(const char *name);

#endif
