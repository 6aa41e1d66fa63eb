/* A replayed step's work, put in the order of another schedule or number of microbatches. */
#ifndef RANKLINE_ANALYSIS_REPLAY_REORDER_H
#define RANKLINE_ANALYSIS_REPLAY_REORDER_H

#include "analysis/replay/changes.h"
#include "analysis/replay/durations.h"
#include "analysis/replay/replay.h"
#include "analysis/replay/schedule_match.h"

struct reorder {
    const struct schedule *schedule;
    struct schedule_size size; /* without microbatches if each step keeps its own */
    bool keeps_chunks;         /* else a rank's work is divided anew among its stages */
    double forward_share;      /* of an overlapped pair */
    double weight_share;       /* of a backward that was not measured in halves */
    double overlap_factor;     /* an overlapped pair's time over that of its halves apart */
};

/* Settles the schedule and its size, and notes what is assumed. False, with the cause, if the
 * changes cannot be made to this job. */
bool reorder_plan(struct reorder *reorder, const struct replay *replay,
                  const struct durations *durations, const struct schedule_match *match,
                  const struct changes *changes, struct problems *notes, struct error *error);

/* Fills an empty graph, with the same workers, from the durations of the step in hand. */
bool reorder_step(const struct reorder *reorder, const struct replay *replay,
                  struct task_graph *graph, struct error *error);

#endif
