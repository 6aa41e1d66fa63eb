/* The measured run, replayed with a change. */
#ifndef RANKLINE_ANALYSIS_REPLAY_WHATIF_H
#define RANKLINE_ANALYSIS_REPLAY_WHATIF_H

#include "analysis/analysis.h"
#include "sim/schedule.h"

enum scale_target { SCALE_RANK, SCALE_STAGE };

struct scale {
    enum scale_target target;
    int32_t number;
    double factor;
};

/* Zeroed changes nothing. */
struct changes {
    bool balance;
    bool even_microbatches; /* every item takes its rank's mean for its stage and kind */
    VECTOR(struct scale) scales;
    int32_t microbatches;            /* 0 keeps them */
    int32_t chunks;                  /* stages on each rank; 0 leaves it to the schedule */
    const struct schedule *schedule; /* NULL keeps the measured order */
    bool has_latency;
    int64_t latency_ns;
};

/* Adds "rank:2=0.8" or "stage:3=0.5", or several parted by commas. The error names no option. */
bool changes_add_scale(struct changes *changes, const char *text, struct error *error);

void changes_free(struct changes *changes);

/* Fills `answer` as an analysis does. With NULL for `changes` it makes the one that best meets the
 * cause that `why` finds, and says which. Unless `predicted` is NULL it gets, on success, a job for
 * the caller to free: JOB_PREDICTED, with the same ranks at the same indices, each holding its own
 * classed detail, and the chosen steps: the first starts at the job time of the measured one, and
 * the time between windows stays as measured. */
bool whatif_answer(const struct job *job, const struct question *question,
                   const struct changes *changes, struct answer *answer, struct job **predicted,
                   struct error *error);

#endif
