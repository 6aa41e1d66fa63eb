/* What a prediction changes about the measured run. */
#ifndef RANKLINE_ANALYSIS_REPLAY_CHANGES_H
#define RANKLINE_ANALYSIS_REPLAY_CHANGES_H

#include "analysis/replay/split.h"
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
    const struct works *orders; /* not owned; one for each pipeline rank, in the schedule's place */
    struct split layers;        /* empty keeps them; it is needed with `orders` */
    struct split layers_now;    /* no change, but what the user knows of today's; may be empty */
    bool has_latency;
    int64_t latency_ns;
};

/* Adds "rank:2=0.8" or "stage:3=0.5", or several parted by commas. The error names no option. */
bool changes_add_scale(struct changes *changes, const char *text, struct error *error);

void changes_free(struct changes *changes);

/* Whether they need a graph of their own, and not only other times for the measured one. */
bool changes_reorder(const struct changes *changes);

bool changes_only_scale_ranks(const struct changes *changes);

/* False if they name a rank or stage that the job lacks. */
bool changes_check(const struct changes *changes, const struct job *job, int32_t stages,
                   struct error *error);

/* Appends "stages balanced and rank 2 taking 0.8 times as long", or "no change". */
void changes_describe(const struct changes *changes, struct buffer *out);

#endif
