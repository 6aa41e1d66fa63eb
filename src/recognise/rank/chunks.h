/* Chunks for labels that name only a microbatch. "Forward 3" twice and then "Backward 3" twice is
 * one microbatch going through two of a rank's stages, and coming back in the opposite order. */
#ifndef RANKLINE_RECOGNISE_RANK_CHUNKS_H
#define RANKLINE_RECOGNISE_RANK_CHUNKS_H

#include "model/problems.h"
#include "recognise/rank/draft.h"

/* Changes nothing unless every microbatch goes equally deep, and comes all the way back. */
void chunks_tell_apart(struct drafts *drafts, struct problems *problems);

#endif
