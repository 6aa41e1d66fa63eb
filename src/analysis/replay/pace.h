/* How long each kind of work takes: on each rank, on each stage and over the whole job. */
#ifndef RANKLINE_ANALYSIS_REPLAY_PACE_H
#define RANKLINE_ANALYSIS_REPLAY_PACE_H

#include "analysis/analysis.h"

/* Ever finer guesses at an item's time. An overlapped item goes by its forward's stage. */
enum pace_level {
    PACE_JOB,   /* the mean of all items of its kind */
    PACE_EVEN,  /* the mean over stages of the next */
    PACE_STAGE, /* its stage's typical time: the lower median over its ranks of the next */
    PACE_RANK,  /* its rank's mean for the stage and kind */
};

/* One stage on one rank. */
struct pace_seat {
    int32_t rank_index;
    int32_t stage;
    size_t stage_index;
    int64_t counts[WORK_KIND_COUNT];
    double mean_ns[WORK_KIND_COUNT];
};

struct pace_stage {
    int32_t stage;
    double typical_ns[WORK_KIND_COUNT];
    double weight; /* its work at typical times over the same at even ones */
};

struct pace {
    VECTOR(struct pace_seat) seats;   /* by rank index */
    VECTOR(struct pace_stage) stages; /* rising */
    struct map seat_indices;
    double even_ns[WORK_KIND_COUNT]; /* these two are 0 for a kind that does not occur */
    double job_ns[WORK_KIND_COUNT];
};

/* Costs a pass over the items. Only the scope's steps count, not its range. */
struct pace pace_of_job(const struct job *job, const struct scope *scope);
void pace_free(struct pace *pace);

/* The seat of an item that was counted. */
const struct pace_seat *pace_seat_of(const struct pace *pace, size_t rank_index, int32_t stage);

/* All the work of each of the job's ranks, at one level. The caller frees the array. */
double *pace_rank_totals(const struct pace *pace, size_t rank_count, enum pace_level level);

/* A forward's usual share of a forward and a whole backward; a third if that was not measured. */
double pace_forward_share(const struct pace *pace);

/* A whole backward's usual time, whether it is run as one or in halves; 0 if there is none. */
double pace_backward_ns(const struct pace *pace);

/* Gives every task of a replayed step its time at one level. */
void pace_apply(const struct pace *pace, enum pace_level level, struct task_graph *graph);

/* A time that was worked out, as whole nanoseconds that can be added up safely. */
int64_t pace_round(double time_ns);

#endif
