/* The best split of the layers for one schedule, by the stages' usual costs. It begins with even
 * loads, moves single layers while that helps, and then tries all splits that a bound does not rule
 * out, for as long as its effort lasts. Only the first and the last stage may have no layer. */
#ifndef RANKLINE_ANALYSIS_PLAN_SEARCH_H
#define RANKLINE_ANALYSIS_PLAN_SEARCH_H

#include "analysis/plan/own_order.h"

struct plan {
    /* Set by the caller. A one-way schedule, and a size that suits it. */
    const struct schedule *schedule;
    int32_t chunks;
    bool has_own_order; /* the schedule only says where stages lie */

    /* Set by the search. */
    struct split split;
    struct works *orders; /* one for each rank */
    int64_t time_ns;
    int64_t bound_ns; /* that no order can beat with this split and these places */
    struct memory_peak peak;
    bool is_proven; /* no other split is faster by more than the noise */
};

/* False if no split was found that fits the memory. `seed` is one more split to begin with, if it
 * has the right number of stages. The caller frees the plan either way. */
bool search_split(const struct plan_setting *setting, const struct layer_costs *layers,
                  const struct split *seed, struct progress *progress, struct plan *plan);

void search_free_plan(struct plan *plan, int32_t ranks);

#endif
