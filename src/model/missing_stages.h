/* How every message names the stages that a job lacks. */
#ifndef RANKLINE_MODEL_MISSING_STAGES_H
#define RANKLINE_MODEL_MISSING_STAGES_H

#include "base/buffer.h"
#include "model/job.h"

/* Appends "stages 0-2, 5 of 8 are missing", for a job that is not complete. */
void missing_stages_describe(struct buffer *text, const struct job *job);

#endif
