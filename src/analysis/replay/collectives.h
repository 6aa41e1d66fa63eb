/* The replay of a job without a pipeline. Each rank's time is its own but for where it is blocked
 * in a collective, which ends a transfer's time after its last member has come. */
#ifndef RANKLINE_ANALYSIS_REPLAY_COLLECTIVES_H
#define RANKLINE_ANALYSIS_REPLAY_COLLECTIVES_H

#include "analysis/replay/prediction.h"

/* Replays the chosen steps as one, with ranks scaled; other changes are not looked at. It adds the
 * table `ranks` to the answer, and fills a zeroed prediction, whose job the caller frees either
 * way. False, with the cause, if no collective was matched. */
bool collectives_predict(const struct job *job, const struct scope *scope,
                         const struct changes *changes, struct replay_result *prediction,
                         struct answer *answer, struct error *error);

#endif
