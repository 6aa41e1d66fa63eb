/* Choosing, checking and describing a what-if's changes. */
#ifndef RANKLINE_ANALYSIS_REPLAY_CHANGES_H
#define RANKLINE_ANALYSIS_REPLAY_CHANGES_H

#include "analysis/replay/ladder.h"
#include "analysis/replay/schedule_match.h"
#include "analysis/replay/whatif.h"
#include "base/buffer.h"

/* The change that best meets a ladder's cause. The caller frees it. */
struct changes changes_suggest(const struct job *job, const struct ladder *ladder,
                               const struct schedule_match *match);

/* False if they name a rank or stage that the job lacks. */
bool changes_check(const struct changes *changes, const struct job *job, int32_t stages,
                   struct error *error);

/* Appends "stages balanced and rank 2 taking 0.8 times as long", or "no change". */
void changes_describe(const struct changes *changes, struct buffer *out);

#endif
