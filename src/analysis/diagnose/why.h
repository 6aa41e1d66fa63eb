/* The parts of why_answer. */
#ifndef RANKLINE_ANALYSIS_DIAGNOSE_WHY_H
#define RANKLINE_ANALYSIS_DIAGNOSE_WHY_H

#include "analysis/measure/measure.h"
#include "analysis/replay/ladder.h"

/* What the summary says, whether or not there is a pipeline. Times are sums over the steps. */
struct verdict {
    const char *cause; /* may be NULL */
    struct culprit culprit;
    double slowdown;
    int64_t window_ns;
    int64_t worst_step;
};

/* Fills the summary, with the answer's first sentence as its message. */
void why_put_summary(struct answer *answer, const struct job *job, const struct measure *measure,
                     const struct verdict *verdict);

struct table *why_add_causes(struct answer *answer);

void why_add_cause(struct table *table, const char *name, const char *meaning, int64_t time_ns,
                   int64_t window_ns, int64_t steps, int32_t rank_index);

/* Says what a step spends between windows and in exposed collectives. */
void why_say_outside(struct answer *answer, const struct measure *measure);

/* Says nothing of a single step. */
void why_say_worst_step(struct answer *answer, int64_t step, int64_t step_ns, int64_t window_ns,
                        int64_t steps);

/* Adds `ranks`, for programs, and the stage-by-replica `heat` map, for people. */
void why_add_heat(struct answer *answer, const struct job *job, const struct durations *durations);

/* Adds `account`. */
void why_add_account(struct answer *answer, const struct job *job, const struct scope *scope);

/* The whole answer for a job without a pipeline. */
analysis_function why_without_pipeline;

#endif
