/* Predictions: a measured pipeline replayed with changes, and the job that this makes. */
#ifndef RANKLINE_ANALYSIS_REPLAY_PREDICTION_H
#define RANKLINE_ANALYSIS_REPLAY_PREDICTION_H

#include "analysis/replay/changes.h"
#include "analysis/replay/replay.h"
#include "analysis/replay/schedule_match.h"

/* What a replay with a change gives. Times are sums over the steps. */
struct replay_result {
    struct job *job; /* may be NULL */
    int64_t steps;
    int64_t measured_ns;
    int64_t replayed_ns; /* without the change */
    int64_t predicted_ns;
    struct memory_peak peak; /* if layers move */
};

/* A predicted job with the same ranks, which have done nothing yet. Once its work is added, the
 * caller calls job_finish. */
struct job *prediction_new(const struct job *measured);

/* Adds work after all that the rank has, to a step that then covers `extent`. Work of no kind is
 * only busy time. */
void prediction_add_work(struct rank *rank, const struct work *work, int64_t step,
                         struct interval time, struct interval extent);

/* What is worked out once about a pipeline, for any number of predictions. */
struct predictor {
    const struct job *job;
    struct replay replay;
    struct measure measure;
    struct durations durations;
    struct schedule_match match;
    /* Two figures for the whole job stand for everything between the items. Were each item to keep
     * its own measured delay, the unchanged replay would match by construction, and tell nothing.
     */
    int64_t latency_ns; /* from an input's end to the start of work that was waiting for it */
    int64_t pause_ns;   /* between two items of a rank that had nothing to wait for */
    /* Set by predictor_find_layers. */
    struct layer_costs layers;
    struct memory_peak peak;
};

/* False, with the cause, if the job cannot be replayed. The caller closes it either way. */
bool predictor_open(struct predictor *predictor, const struct job *job,
                    const struct question *question, struct error *error);
void predictor_close(struct predictor *predictor);

/* Call it once before any change that moves layers. `given` is as for split_find_costs. */
bool predictor_find_layers(struct predictor *predictor, const struct split *given,
                           struct problems *notes, struct error *error);

/* Fills a prediction that is zeroed but for its job, which may be a new one to take the work. After
 * a failure the predictor can only be closed. */
bool predictor_run(struct predictor *predictor, const struct changes *changes,
                   struct replay_result *prediction, struct problems *notes, struct error *error);

#endif
