/* An order of work made for given costs: every rank, as soon as it is free, takes the most pressing
 * work that is ready and that its memory allows. Weight gradients fill the gaps. No one rule for
 * what presses most is best for all costs, so there are many to try. */
#ifndef RANKLINE_ANALYSIS_PLAN_OWN_ORDER_H
#define RANKLINE_ANALYSIS_PLAN_OWN_ORDER_H

#include "analysis/replay/split.h"
#include "sim/schedule.h"

#define OWN_ORDER_RULES 72

/* What stays the same through a search. */
struct plan_setting {
    int32_t ranks;
    int32_t microbatches;
    struct proportions proportions;
    int64_t latency_ns;
    int64_t pause_ns;
    double most_memory; /* of a rank */
    double noise;       /* the share by which times may differ by chance; 0 for simulated costs */
};

/* Where a stage lies. */
struct stage_place {
    int32_t rank;
    int32_t chunk; /* a rank's stages have rising chunks, from 0, and all ranks as many */
};

/* Fills an empty order for each rank, and returns the step's time; INT64_MAX if a rank has no room
 * for one microbatch on each of its stages. `rule` is below OWN_ORDER_RULES. */
int64_t own_order_make(const struct plan_setting *setting, const struct stage_place *places,
                       const struct stage_cost *costs, int32_t stage_count, int rule,
                       struct works *orders, struct memory_peak *peak);

#endif
