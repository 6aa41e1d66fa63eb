/* A measured job as task graphs, a step at a time: every rank's order of work, and the pipeline's
 * dependencies. Whoever replays a step gives its tasks durations and runs the engine. */
#ifndef RANKLINE_ANALYSIS_REPLAY_REPLAY_H
#define RANKLINE_ANALYSIS_REPLAY_REPLAY_H

#include "analysis/measure/measure.h"
#include "sim/engine.h"

/* Indices in a job's ranks. */
struct rank_indices {
    VECTOR_FIELDS(int32_t);
};

/* One rank for each pipeline rank that is loaded, in rising order: those that share this one's
 * replica and shard, or failing that the most alike. The caller frees them. */
struct rank_indices replay_pipeline_of(const struct job *job, size_t rank_index);

struct replay {
    const struct job *job;
    struct scope scope; /* the whole steps that the chosen scope touches */
    bool overridden;    /* the chosen one had a range, or another kind of window */
    size_t step_count;
    int32_t stages;
    uint32_t *pipelines; /* by rank index: which replica and shard, from 0 */
    const struct progress *progress;
    const struct rank_indices *only; /* set it to replay just these ranks */

    /* The step in hand. Workers are the job's ranks, by index; each one's tasks lie together. */
    int64_t step;
    struct interval window;  /* as measured, in job time */
    struct task_graph graph; /* with measured durations, and no latency */
    struct item_refs items;  /* by task */
    struct engine engine;

    size_t next_step;
    size_t steps_replayed;
    size_t steps_left_out;
    size_t faults;         /* lost or repeated items in the steps that were replayed */
    struct error obstacle; /* why the first step that was left out could not be replayed */
};

/* Whether the job's work passes through several stages, or is known to. */
bool replay_applies(const struct job *job);

/* Finds the whole steps whose work a scope touches, and counts them; 0, with the cause, if none. */
size_t replay_whole_steps(const struct job *job, const struct scope *scope, struct scope *whole,
                          struct error *error);

/* False, with the cause, if stages are missing or there is no pipeline. The caller closes the
 * replay either way. `progress` may be NULL. */
bool replay_open(struct replay *replay, const struct job *job, const struct scope *scope,
                 const struct progress *progress, struct error *error);

/* Takes the next step that can be replayed in hand. False after the last. */
bool replay_next(struct replay *replay);

/* Ends a pass over the steps, after which another may begin. False, with the cause, if no step was
 * replayed. What was left out goes to `notes`, which may be NULL. */
bool replay_finish(struct replay *replay, struct problems *notes, struct error *error);

/* Whether the job's steps run at once, whichever are chosen. Each then waits for the others' work,
 * which a prediction for one step would leave out. */
bool replay_steps_overlap(const struct job *job);
#define REPLAY_OVERLAP "its steps overlap, so none can be replayed alone"

/* True, with the cause, if the job has a whole pipeline but no chosen step can be replayed. */
bool replay_is_obstructed(const struct job *job, const struct scope *scope, struct error *cause);

void replay_close(struct replay *replay);

const struct work_item *replay_item(const struct replay *replay, uint32_t task);

/* What a task of the step in hand was measured to wait for last. */
struct delay {
    uint32_t after;   /* the task before it on its rank, or an input; TASK_NONE if it has neither */
    int64_t delay_ns; /* to its own start from the end of that, or else from the window's start;
                       * negative if clocks disagree */
};

/* One for each task; the caller frees them. */
struct delay *replay_delays(const struct replay *replay);

/* The task that ended last. Following `after` from it gives the critical path. */
uint32_t replay_last_task(const struct replay *replay);

#endif
