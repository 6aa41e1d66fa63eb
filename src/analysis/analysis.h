/* The questions that can be asked of one job. Each analysis only reads the job, so any thread may
 * run it, and fills an empty answer, which the caller frees whether or not it succeeds. */
#ifndef RANKLINE_ANALYSIS_ANALYSIS_H
#define RANKLINE_ANALYSIS_ANALYSIS_H

#include "base/pool.h"
#include "model/job.h"
#include "model/table.h"

/* A smaller share prints as 0.0%, so sentences call it no change. */
#define SHARE_UNSEEN 0.0005

enum window_mode {
    WINDOW_WORK,  /* each step's first to last busy instant over all ranks */
    WINDOW_TRACE, /* the whole recording, with the optimizer counted busy */
    WINDOW_OWN,   /* each rank's own first to last */
    WINDOW_MODE_COUNT
};

/* As --window and reports spell it. */
static inline const char *window_mode_name(enum window_mode mode)
{
    static const char *const names[WINDOW_MODE_COUNT] = {"work", "trace", "own"};
    return names[mode];
}

/* The part of a job that a question is about. */
struct scope {
    int64_t first_step; /* inclusive */
    int64_t last_step;
    struct interval range; /* job time */
    enum window_mode window;
};

#define SCOPE_EVERYTHING ((struct scope){INT64_MIN, INT64_MAX, {INT64_MIN, INT64_MAX}, WINDOW_WORK})

static inline bool scope_has_step(const struct scope *scope, int64_t step)
{
    return step >= scope->first_step && step <= scope->last_step;
}

static inline bool scope_has_range(const struct scope *scope)
{
    return scope->range.start_ns != INT64_MIN || scope->range.end_ns != INT64_MAX;
}

/* Whether any of an item is chosen. `stored_range` is the scope's range in its rank's own time. */
static inline bool scope_has_item(const struct scope *scope, struct interval stored_range,
                                  const struct work_item *item)
{
    return scope_has_step(scope, item->step) && item->start_ns < stored_range.end_ns &&
           (item->end_ns > stored_range.start_ns || item->start_ns == stored_range.start_ns);
}

/* Nothing in it is owned. */
struct question {
    struct scope scope;
    bool by_rank;
    const struct rank *only;   /* whose spans and kernels are totalled; NULL for every rank's */
    double step_flops;         /* operations of one step of the whole job; 0 if not given */
    double peak_tflops;        /* of one GPU; 0 if not given */
    struct progress *progress; /* may be NULL; cancelling it makes an analysis fail early */
};

typedef bool analysis_function(const struct job *job, const struct question *question,
                               struct answer *answer, struct error *error);

analysis_function stats_answer;
analysis_function items_answer;
analysis_function ops_answer;
analysis_function kernels_answer;
analysis_function comms_answer;
analysis_function memory_answer;
analysis_function why_answer;
analysis_function hang_answer;

/* Compares two ranks of one run, given by their numbers. */
bool diff_ranks_answer(const struct job *job, int32_t before, int32_t after,
                       const struct question *question, struct answer *answer, struct error *error);

/* Compares two runs over the same scope. */
bool diff_answer(const struct job *before, const struct job *after, const struct question *question,
                 struct answer *answer, struct error *error);

#endif
