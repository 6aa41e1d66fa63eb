/* Work items of a schedule that is replayed as one CUDA graph. All its kernels share one launch,
 * and have neither operators nor arguments, so only their names and their order on the device are
 * left to go by. Transfers part the items, and every forward runs what the first one did, as every
 * backward runs what the last one does. */
#ifndef RANKLINE_RECOGNISE_RANK_GRAPHS_H
#define RANKLINE_RECOGNISE_RANK_GRAPHS_H

#include "recognise/rank/call_list.h"
#include "recognise/rank/draft.h"

/* Timed drafts without numbers, of WORK_NONE where the kinds cannot be told; none if no graph holds
 * a schedule. Settles which calls in graphs are the pipeline's transfers. The caller frees the
 * result with VECTOR_FREE. */
struct drafts graphs_find_items(struct catalog *catalog, struct call_list *calls);

#endif
