/* What stages would cost with the model's layers split another way. A layer keeps the time and
 * memory that it has where it lies today. The rest of a stage, such as the embedding or the loss,
 * stays. */
#ifndef RANKLINE_ANALYSIS_REPLAY_SPLIT_H
#define RANKLINE_ANALYSIS_REPLAY_SPLIT_H

#include "analysis/replay/durations.h"
#include "analysis/replay/replay.h"
#include "base/buffer.h"
#include "base/quantity.h"

/* Of layers, and of stages. The largest models have a few hundred. */
#define SPLIT_MOST 4096

/* How many layers each stage has. */
struct split {
    VECTOR_FIELDS(int32_t);
};

/* Replaces a split with "5,5,5,1". The error names no option. */
bool split_parse(const char *text, struct split *split, struct error *error);
void split_describe(const struct split *split, struct buffer *out);
int32_t split_total(const struct split *split);

enum cost {
    COST_FORWARD,  /* of one microbatch, in nanoseconds */
    COST_BACKWARD, /* all of it */
    COST_HELD,     /* memory, from a microbatch's forward until its backward is done */
    COST_FIXED,    /* memory that does not depend on the order of work, such as weights */
    COST_COUNT
};

struct stage_cost {
    double of[COST_COUNT];
};

struct layer_costs {
    struct split now;
    const char *from;             /* where that is known from */
    bool in_bytes;                /* else memory counts layers in flight */
    int64_t capacity_bytes;       /* of a device, or UNKNOWN */
    struct stage_cost *sums;      /* of the layers before each, and last of all */
    struct stage_cost *rests;     /* by today's stage */
    struct stage_cost usual_rest; /* of a stage in the middle */
};

/* The replay has a step in hand. Takes today's split from `given` unless that is empty. False,
 * asking for --layers-now, if the trace does not tell it. The caller frees the costs either way. */
bool split_find_costs(struct layer_costs *costs, const struct replay *replay,
                      const struct durations *durations, const struct split *given,
                      struct problems *notes, struct error *error);
void split_free_costs(struct layer_costs *costs);

/* Adds the table `layers`, and `layers_from` to the summary. */
void split_report(const struct layer_costs *costs, struct answer *answer);

/* The cost of one of `stages`, which has `count` layers from `first` on. */
struct stage_cost split_stage_cost(const struct layer_costs *costs, size_t stage, size_t stages,
                                   int32_t first, int32_t count);

/* Fills in one cost for each stage of a split that has at most the model's layers. */
void split_price(const struct layer_costs *costs, const struct split *split,
                 struct stage_cost *stages);

/* The time of some work, by the costs of the stages and the job's usual proportions. */
double split_work_ns(const struct stage_cost *stages, const struct work *work,
                     const struct proportions *proportions);

/* The most that any worker holds at once. */
struct memory_peak {
    double memory;
    int64_t in_flight;
};

/* Each worker's tasks lie together, and all have stages below `stage_count`. */
struct memory_peak split_peak(const struct stage_cost *stages, size_t stage_count,
                              const struct task *tasks, size_t count);

/* "3.00 GiB", or "20"; and the same with its unit, "20 layers' activations". */
struct quantity_text split_memory_text(const struct layer_costs *costs, double memory);
void split_describe_memory(const struct layer_costs *costs, double memory, struct buffer *out);

#endif
