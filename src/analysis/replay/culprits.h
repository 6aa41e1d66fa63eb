/* Which stage or rank is behind each cause. */
#ifndef RANKLINE_ANALYSIS_REPLAY_CULPRITS_H
#define RANKLINE_ANALYSIS_REPLAY_CULPRITS_H

#include "analysis/replay/ladder.h"

/* These two take a ladder's scope and durations. */

/* The heaviest stage of the most loaded pipeline rank. It has a rank only with one replica. */
struct culprit culprits_heavy_stage(const struct job *job, const struct ladder *ladder);

/* The rank that exceeds its stages' typical times by most. */
struct culprit culprits_slow_rank(const struct job *job, const struct ladder *ladder);

/* The rank that has most of all the delay, if one does; `ratio` is its share. */
struct culprit culprits_delayed_rank(const struct job *job, const int64_t *delays_ns);

#endif
