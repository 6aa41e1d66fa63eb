/* The measured run, replayed with a change. */
#ifndef RANKLINE_ANALYSIS_REPLAY_WHATIF_H
#define RANKLINE_ANALYSIS_REPLAY_WHATIF_H

#include "analysis/analysis.h"
#include "analysis/replay/changes.h"

/* Fills `answer` as an analysis does. With NULL for `changes` it makes the one that best meets the
 * cause that `why` finds, and says which. Unless `predicted` is NULL it gets, on success, a job for
 * the caller to free: JOB_PREDICTED, with the same ranks at the same indices, each holding its own
 * classed detail, and the chosen steps: the first starts at the job time of the measured one, and
 * the time between windows stays as measured. A job without a pipeline can have ranks scaled. */
bool whatif_answer(const struct job *job, const struct question *question,
                   const struct changes *changes, struct answer *answer, struct job **predicted,
                   struct error *error);

#endif
