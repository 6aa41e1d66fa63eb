/* Splits a pipeline's windows among causes, by replaying them with ever truer times for the work.
 * Each rung keeps every rank's order and the pipeline's dependencies, with free communication; the
 * rise from one rung to the next is that cause's time, and may be negative. */
#ifndef RANKLINE_ANALYSIS_REPLAY_LADDER_H
#define RANKLINE_ANALYSIS_REPLAY_LADDER_H

#include "analysis/replay/durations.h"
#include "analysis/replay/flow.h"

/* A cause is worth naming from this share of the window. */
#define CAUSE_LEAST_SHARE 0.03

/* X(constant, name in reports, what it means), from the lowest rung up. */
#define CAUSES(X)                                                                  \
    X(SCHEDULE, "schedule", "the work, and the schedule's own bubble")             \
    X(STAGE_IMBALANCE, "stage_imbalance", "some stages take longer than others")   \
    X(SLOW_RANK, "slow_rank", "a rank is slower than its replicas")                \
    X(UNEVEN_MICROBATCHES, "uneven_microbatches", "microbatches differ in length") \
    X(COMMUNICATION, "communication", "transfers, and delays in launching work")

enum cause {
#define X(constant, name, meaning) CAUSE_##constant,
    CAUSES(X)
#undef X
        CAUSE_COUNT
};

const char *cause_name(enum cause cause);
const char *cause_meaning(enum cause cause);

/* Where a cause lies. Any number may be UNKNOWN. */
struct culprit {
    int32_t rank_index;
    int32_t pp_rank;
    int32_t stage;
    double ratio;      /* of its time to that of the others */
    bool arrives_last; /* it keeps its peers waiting at their collectives */
};

#define CULPRIT_NONE ((struct culprit){UNKNOWN, UNKNOWN, UNKNOWN, 1, false})

/* An item on the critical path of its step. */
struct path_item {
    struct item_ref item;
    int64_t delay_ns; /* from the end of the one before it on the path, or the window's start */
    bool is_first;
};

/* Steps that were replayed, with none left out between them. */
struct unbroken_steps {
    int64_t first;
    int64_t last;
    size_t count;
};

/* Times are sums over the steps that were replayed. */
struct ladder {
    struct scope scope; /* the whole steps that were chosen */
    struct durations durations;
    int64_t steps;
    struct unbroken_steps longest;
    int64_t window_ns;
    int64_t cause_ns[CAUSE_COUNT]; /* they add up to the window */
    /* The same without the work itself. Unless a rank is shown to be slow, what its rung holds
     * counts as uneven microbatches. */
    int64_t cost_ns[CAUSE_COUNT];
    enum cause cause; /* the largest but the schedule, if worth naming */
    struct culprit culprits[CAUSE_COUNT];
    double slowdown; /* the replay with own times over that with the job's mean for each kind */
    VECTOR(struct path_item) path;
    double spread;           /* how far items lie from their rank's mean, as a share of it */
    struct item_ref outlier; /* the item that exceeds that mean by most */
};

/* The caller frees the ladder either way. What was left out goes to `notes`, or nowhere. */
bool ladder_climb(struct ladder *ladder, const struct job *job, const struct question *question,
                  struct problems *notes, struct error *error);

void ladder_free(struct ladder *ladder);

#endif
