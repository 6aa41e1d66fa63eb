/* The measured run, replayed with a change. */
#ifndef RANKLINE_ANALYSIS_REPLAY_WHATIF_H
#define RANKLINE_ANALYSIS_REPLAY_WHATIF_H

#include "analysis/replay/prediction.h"

/* Fills `answer` as an analysis does. With NULL for `changes` it makes the one that best meets the
 * cause that `why` finds, and says which. Unless `predicted` is NULL it gets, on success, a job for
 * the caller to free: JOB_PREDICTED, with the same ranks at the same indices, each holding its own
 * classed detail, and the chosen steps: the first starts at the job time of the measured one, and
 * the time between windows stays as measured. A job without a pipeline can have ranks scaled. */
bool whatif_answer(const struct job *job, const struct question *question,
                   const struct changes *changes, struct answer *answer, struct job **predicted,
                   struct error *error);

/* Appends "With stages balanced, `what` is predicted to take 3.4 s, 22.0% less". The change is
 * against the measured time, since that is what a user would see change. */
void whatif_describe(struct buffer *line, const struct replay_result *prediction,
                     const struct changes *changes, const char *what);

/* Puts the prediction's times in the summary, and says how well the unchanged replay matches. */
void whatif_add_summary(struct answer *answer, const struct job *job,
                        const struct replay_result *prediction);

#endif
