/* How work items depend on each other across ranks: what the viewer follows and lights. */
#ifndef RANKLINE_ANALYSIS_REPLAY_FLOW_H
#define RANKLINE_ANALYSIS_REPLAY_FLOW_H

#include "analysis/analysis.h"

enum flow_direction { FLOW_BACK, FLOW_ON };

/* The item before or after this one on the way of `microbatch`: forward through the stages, back
 * through them, then the first stage's weight gradient. An overlapped item holds two microbatches;
 * UNKNOWN means its forward's. ITEM_NONE at either end, or if the item has no numbers. Stages that
 * are not loaded are stepped over. Costs a pass over the ranks and one replica's step. */
struct item_ref flow_follow(const struct job *job, struct item_ref from, int32_t microbatch,
                            enum flow_direction direction);

struct bubble_cause {
    struct item_ref waiting; /* the item that ends a bubble, or ITEM_NONE */
    struct item_ref awaited; /* the item that was waited for, or ITEM_NONE */
    /* Where to jump: that item, or what a call's late partner did until it came. The rank's index
     * is UNKNOWN if there is no such place. */
    struct row_target target;
    char text[256]; /* one sentence: "B3 waited for its gradient from rank 2 (stage 2)" */
};

/* What a rank was waiting for at `time_ns`, in job time: in a pipeline's bubble, or in any call.
 * Costs the same as above, and a pass over the rank's calls. */
struct bubble_cause flow_bubble_cause(const struct job *job, size_t rank_index, int64_t time_ns);

/* Fills an empty vector, which the caller frees, with the items that set the length of
 * each chosen step, sorted by rank and item. False, with the cause, if items have no numbers. */
bool flow_critical_path(const struct job *job, const struct scope *scope, struct item_refs *path,
                        struct error *error);

#endif
