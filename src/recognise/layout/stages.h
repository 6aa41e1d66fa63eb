/* How the model's stages lie on the pipeline's ranks. */
#ifndef RANKLINE_RECOGNISE_LAYOUT_STAGES_H
#define RANKLINE_RECOGNISE_LAYOUT_STAGES_H

#include "model/job.h"

/* Gives a pipeline rank to each rank whose labels name its stages. Returns the pipeline's size
 * where ranks hold several stages and so reveal it; else UNKNOWN. */
int32_t stages_place_ranks(struct job *job);

/* Once ranks are placed: gives each work item the stage and chunk that it lacks, and has the last
 * word on microbatch numbers that came from order. */
void stages_number_items(struct job *job);

#endif
