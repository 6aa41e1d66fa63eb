/* Which known schedule a job follows, and the bubble that its order of work alone would give. */
#ifndef RANKLINE_ANALYSIS_REPLAY_SCHEDULE_MATCH_H
#define RANKLINE_ANALYSIS_REPLAY_SCHEDULE_MATCH_H

#include "analysis/analysis.h"
#include "sim/schedule.h"

struct schedule_match {
    const struct schedule *schedule; /* NULL if none fits; has `name` and `title` */
    int32_t microbatches;            /* of one replica in one step, or UNKNOWN */
    int32_t chunks;                  /* or UNKNOWN */
    /* With every stage equally fast and communication free; NAN if the job cannot be replayed. */
    double bubble;
};

/* Works for any job. It replays one step of one replica, and otherwise costs a pass over items. */
struct schedule_match schedule_match_job(const struct job *job, const struct scope *scope);

/* Whether its bubble is a part of the one measured. An order made for uneven stages beats it. */
static inline bool schedule_match_explains(const struct schedule_match *match, double bubble)
{
    const double noise = 0.01;
    return match->bubble <= bubble + noise;
}

#endif
