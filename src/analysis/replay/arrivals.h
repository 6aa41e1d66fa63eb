/* Who keeps whom waiting at collectives. */
#ifndef RANKLINE_ANALYSIS_REPLAY_ARRIVALS_H
#define RANKLINE_ANALYSIS_REPLAY_ARRIVALS_H

#include "analysis/analysis.h"

enum arrivals_among {
    AMONG_ALL,
    AMONG_PEERS, /* the tensor- and context-parallel shards of one stage in one replica */
};

/* For each of the job's ranks, how long others waited in all at the collectives that it came to
 * last. The caller frees the array. */
int64_t *arrivals_blame(const struct job *job, const struct scope *scope,
                        enum arrivals_among among);

/* When a rank only waited, inside its items, for another to arrive at a collective: merged, in its
 * stored time. */
struct intervals arrivals_waits(const struct job *job, size_t rank_index,
                                enum arrivals_among among);

#endif
