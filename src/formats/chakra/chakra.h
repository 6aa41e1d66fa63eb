/* What reading and writing Chakra's protobuf traces share. chakra.proto has the messages. */
#ifndef RANKLINE_FORMATS_CHAKRA_CHAKRA_H
#define RANKLINE_FORMATS_CHAKRA_CHAKRA_H

#include "formats/format.h"

#define CHAKRA_MOST_MESSAGE_BYTES (64 << 20)

/* What to say where the build lacks HAVE_PROTOBUF_C. */
#define CHAKRA_UNSUPPORTED                                                                  \
    "this rankline was built without protobuf-c; install it (on Debian, libprotobuf-c-dev " \
    "and protobuf-c-compiler) and build again"

/* X(constant, operation), in the order of the attribute "comm_type". */
#define CHAKRA_COLLECTIVES(X)                       \
    X(ALL_REDUCE, "all_reduce")                     \
    X(REDUCE, "reduce")                             \
    X(ALL_GATHER, "all_gather")                     \
    X(GATHER, "gather")                             \
    X(SCATTER, "scatter")                           \
    X(BROADCAST, "broadcast")                       \
    X(ALL_TO_ALL, "all_to_all")                     \
    X(REDUCE_SCATTER, "reduce_scatter")             \
    X(REDUCE_SCATTER_BLOCK, "reduce_scatter_block") \
    X(BARRIER, "barrier")

enum chakra_collective {
#define X(constant, operation) CHAKRA_##constant,
    CHAKRA_COLLECTIVES(X)
#undef X
        CHAKRA_COLLECTIVE_COUNT
};

/* "all_reduce" and so on; "collective" for CHAKRA_COLLECTIVE_COUNT. */
const char *chakra_collective_name(enum chakra_collective collective);

/* The collective that an operator's or kernel's name mentions, or CHAKRA_COLLECTIVE_COUNT. */
enum chakra_collective chakra_collective_in(const char *name);

/* The format's `read`. */
bool chakra_read(struct source *source, const struct read_options *options,
                 struct recording *recording, struct error *error);

#endif
