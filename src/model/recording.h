/* What one file holds: ranks with their spans, or a graph for the simulator to give times to. */
#ifndef RANKLINE_MODEL_RECORDING_H
#define RANKLINE_MODEL_RECORDING_H

#include "model/graph.h"
#include "model/problems.h"
#include "model/rank.h"

struct ranks {
    VECTOR_FIELDS(struct rank *);
};

/* Zeroed to begin with; owns everything in it. The same bytes always give the same recording. */
struct recording {
    struct ranks ranks; /* each with its detail, sorted; a taker leaves NULL */
    struct task_graph graph;
    struct problems problems;
    bool simulated; /* its times were worked out, not measured */
    bool predicted; /* they are those of a what-if */
    bool synthetic; /* the file says that it was made up */
    /* For a trace that rankline exported: the files it came from, without folders. Ids from 1. */
    struct names sources;
};

/* Frees the ranks and the list. */
void ranks_free(struct ranks *ranks);

/* Appends a new rank and returns it. */
struct rank *recording_add_rank(struct recording *recording, const char *file);

void recording_free(struct recording *recording);

#endif
