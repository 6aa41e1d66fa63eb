/* Joins by order, for traces whose ids do not agree: both list each thread's operators as they ran.
 */
#ifndef RANKLINE_LINK_ALIGN_H
#define RANKLINE_LINK_ALIGN_H

#include "base/names.h"

/* A node or an operator. Both sides take their names from one table. */
struct entry {
    int64_t thread;
    int64_t position;        /* orders the entries of a side, across its threads */
    int64_t tie_break;       /* orders those of one position */
    int64_t sequence_number; /* autograd's, which tells one iteration from another; or UNKNOWN */
    uint32_t index;          /* the caller's */
    name_id name;
};

struct entries {
    VECTOR_FIELDS(struct entry);
};

struct alignment {
    size_t joined;
    bool ambiguous; /* the nodes fit several places equally well, and the first was taken */
};

/* For each node that finds an operator, sets `partners[node's index]` to that operator's index.
 * Sorts both sides. */
struct alignment align_threads(struct entries *nodes, struct entries *operators,
                               uint32_t *partners);

#endif
