/* Numbers for the work of ranks that hold several stages and label none. Megatron's interleaved
 * order is fixed, and PyTorch's is the same: microbatches go in rounds, and within a round chunk by
 * chunk; backwards do likewise, from the last chunk to the first. */
#ifndef RANKLINE_RECOGNISE_LAYOUT_INTERLEAVED_H
#define RANKLINE_RECOGNISE_LAYOUT_INTERLEAVED_H

#include "model/job.h"

/* Takes placed ranks. In each step where exactly one such order fits the ranks' own, their sends
 * and autograd's numbers, gives the items that lack a stage their stage, chunk and microbatch. */
void interleaved_number_items(struct job *job);

#endif
