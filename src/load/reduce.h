/* From a run's traces to a folder of summaries. Any number of tasks may do it at once, each its own
 * share, and none waits for another. */
#ifndef RANKLINE_LOAD_REDUCE_H
#define RANKLINE_LOAD_REDUCE_H

#include "load/discover/discover.h"

/* Which of the tasks that see the same files this is. */
struct share {
    int32_t task;
    int32_t task_count;
    const char *node; /* NULL unless each node sees files of its own */
    int32_t node_number;
    int32_t node_count;
};

/* What one task did. Zeroed to begin with; the caller frees the problems. */
struct reduction {
    size_t trace_count; /* of all tasks that see the same files */
    size_t reduced_count;
    size_t kept_count;    /* were done before */
    uint64_t trace_bytes; /* these two of its own share */
    uint64_t summary_bytes;
    struct problems problems; /* of the traces that it read */
};

/* Makes the folder if need be. A trace that cannot be read is a problem, which its summary keeps;
 * it fails if nothing could be read, or something could not be written. */
bool reduce_run(const struct load_request *request, struct share share, const char *folder,
                struct progress *progress, struct reduction *reduction, struct error *error);

#endif
