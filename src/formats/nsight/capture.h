/* What a report says of how it was made: when, where, and as which rank. The stored environment
 * holds secrets, so only this module reads it, and nothing but numbers and the host's name leaves.
 */
#ifndef RANKLINE_FORMATS_NSIGHT_CAPTURE_H
#define RANKLINE_FORMATS_NSIGHT_CAPTURE_H

#include "formats/nsight/tables.h"

#ifdef HAVE_SQLITE

struct capture {
    bool has_utc;
    int64_t base_ns; /* what to add to its times for UTC */
    char host[256];  /* may be empty */
    /* The rest is of the process that nsys started, and may be UNKNOWN. */
    int32_t rank;
    int32_t world_size;
    int32_t node;
    int32_t nodes;
    int32_t ranks_per_node;
    bool names_nodes; /* even if not as one number: "--nnodes 1:4" */
    bool is_launcher; /* torchrun or the like, whose rank is not that of any process it starts */
};

struct capture capture_read(struct tables *tables);

#endif
#endif
