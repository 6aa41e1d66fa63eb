/* A replayed step's work, put in the order of another schedule, size or split. */
#ifndef RANKLINE_ANALYSIS_REPLAY_REORDER_H
#define RANKLINE_ANALYSIS_REPLAY_REORDER_H

#include "analysis/replay/changes.h"
#include "analysis/replay/durations.h"
#include "analysis/replay/replay.h"
#include "analysis/replay/schedule_match.h"

struct reorder {
    const struct schedule *schedule; /* NULL keeps the measured order */
    const struct works *orders; /* by pipeline rank; if not NULL, they replace the schedule's */
    struct schedule_size size;  /* without microbatches if each step keeps its own */
    bool keeps_chunks;          /* else a rank's work is divided anew among its stages */
    struct proportions proportions;
    /* The caller sets these if layers move: what each stage usually costs, before and after. */
    const struct stage_cost *before;
    const struct stage_cost *after;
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
