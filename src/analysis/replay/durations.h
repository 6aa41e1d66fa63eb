/* How long each kind of work takes: on each rank, on each stage and over the whole job. */
#ifndef RANKLINE_ANALYSIS_REPLAY_DURATIONS_H
#define RANKLINE_ANALYSIS_REPLAY_DURATIONS_H

#include "analysis/analysis.h"

/* Ever finer guesses at an item's time. An overlapped item goes by its forward's stage. */
enum duration_level {
    DURATION_JOB,   /* the mean of all items of its kind */
    DURATION_EVEN,  /* the mean over stages of the next */
    DURATION_STAGE, /* its stage's typical time: the lower median over its ranks of the next */
    DURATION_RANK,  /* its rank's mean for the stage and kind */
};

/* One stage on one rank. */
struct rank_stage {
    int32_t rank_index;
    int32_t stage;
    size_t stage_index;
    int64_t counts[WORK_KIND_COUNT];
    double mean_ns[WORK_KIND_COUNT];
    double left_out_ns[WORK_KIND_COUNT]; /* of the mean, by durations_less_waits */
};

struct stage_durations {
    int32_t stage;
    double typical_ns[WORK_KIND_COUNT];
    double weight; /* its work at typical times over the same at even ones */
};

struct durations {
    VECTOR(struct rank_stage) rank_stages; /* by rank index */
    VECTOR(struct stage_durations) stages; /* rising */
    struct map indices;                    /* in `rank_stages` */
    double even_ns[WORK_KIND_COUNT];       /* these two are 0 for a kind that does not occur */
    double job_ns[WORK_KIND_COUNT];
};

/* Costs a pass over the items. Only the scope's steps count, not its range. */
struct durations durations_of_job(const struct job *job, const struct scope *scope);

/* Ranks that wait for a slow one inside their items look as slow as it is. So here a rank's means
 * leave out what it waits beyond the least of its stage. `waits` has a merged set for each rank. */
struct durations durations_less_waits(const struct job *job, const struct scope *scope,
                                      const struct intervals *waits);
void durations_free(struct durations *durations);

/* An item's busy time less the waits of its rank that lie in it. */
static inline int64_t durations_own_ns(const struct work_item *item, const struct intervals *waits)
{
    const int64_t waited_ns =
        intervals_total(waits, (struct interval){item->start_ns, item->end_ns});
    return item->busy_ns > waited_ns ? item->busy_ns - waited_ns : 0;
}

/* For the rank and stage of an item that was counted. */
const struct rank_stage *durations_of_rank_stage(const struct durations *durations,
                                                 size_t rank_index, int32_t stage);

/* All the work of each of the job's ranks, at one level. The caller frees the array. */
double *durations_rank_totals(const struct durations *durations, size_t rank_count,
                              enum duration_level level);

/* A whole backward's time, run as one or in halves, from times by kind; 0 if there is none. */
double durations_backward_ns(const double by_kind_ns[WORK_KIND_COUNT]);

/* How a job's kinds of work usually compare. What was not measured gets the textbook's figure. */
struct proportions {
    double forward;     /* its share of a forward and a whole backward; a third */
    double weight_grad; /* its share of a whole backward; half */
    double overlapped;  /* a pair's time over that of its halves apart; 1 */
};

struct proportions durations_proportions(const struct durations *durations);

/* Gives every task of a replayed step its time at one level. */
void durations_apply(const struct durations *durations, enum duration_level level,
                     struct task_graph *graph);

/* A time that was worked out, as whole nanoseconds that can be added up safely. */
int64_t duration_round(double time_ns);

#endif
