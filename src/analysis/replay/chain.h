/* Finding the ranks of one pipeline, and a rank's items of one step. */
#ifndef RANKLINE_ANALYSIS_REPLAY_CHAIN_H
#define RANKLINE_ANALYSIS_REPLAY_CHAIN_H

#include "model/job.h"

/* Indices of ranks, by rising pipeline rank. */
struct chain {
    VECTOR_FIELDS(int32_t);
};

/* One rank for each pipeline rank that is loaded: those that share this one's replica and shard,
 * or failing that the most alike. The caller frees it. Costs a pass over the ranks. */
struct chain chain_through(const struct job *job, size_t rank_index);

/* Whether two ranks hold shards of one stage in one replica, and so work in lockstep. */
bool chain_are_peers(const struct rank *a, const struct rank *b);

/* Walks over a rank's items of one step, in order of start. */
struct item_walk {
    const struct rank *rank;
    int64_t step;
    int64_t last_start_ns;
    size_t next;
};

struct item_walk chain_walk(const struct rank *rank, int64_t step);

/* NULL at the end. */
const struct work_item *chain_next_item(struct item_walk *walk);

/* Whether work has every stage and microbatch that its kind calls for. */
bool chain_has_numbers(const struct work *work);

#endif
