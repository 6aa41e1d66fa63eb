/* The linked trace that a join amounts to: chakra_trace_link's layout, with a few additions. */
#ifndef RANKLINE_LINK_LINKED_TRACE_H
#define RANKLINE_LINK_LINKED_TRACE_H

#include "link/join.h"

/* An operator that follows a longer pause on its thread was waiting for another thread. */
#define LINK_THREAD_GAP_NS 1000000

/* Shows the visitor every top-level member and then every node, as if it were reading the file.
 * `join->kineto.launched` must be filled. `rank` may be UNKNOWN. A visitor that stops is no
 * failure. */
bool linked_trace_visit(struct join *join, int32_t rank, const struct json_visitor *visitor,
                        struct error *error);

/* The same into a JSON file. Write errors stay in the stream. */
bool linked_trace_write(struct join *join, int32_t rank, FILE *stream, struct error *error);

#endif
