/* What a simulated pipeline's work costs. */
#ifndef RANKLINE_SIM_COSTS_H
#define RANKLINE_SIM_COSTS_H

#include "base/error.h"
#include "base/vector.h"
#include "model/work.h"

/* Empty for the default, one time for every stage, or a time for each stage. */
struct cost_list {
    VECTOR_FIELDS(int64_t);
};

/* Zeroed gives the defaults. */
struct costs {
    struct cost_list forward;     /* 1 ms */
    struct cost_list backward;    /* the whole backward; 2 ms */
    struct cost_list weight_grad; /* the part that nobody waits for; half */
    struct cost_list overlapped;  /* by the forward's stage; forward + backward */
    int64_t latency_ns;           /* of a transfer between two ranks */
};

/* Replaces a list with "2ms" or "1ms,1ms,2ms". The error does not name the option. */
bool costs_parse_list(const char *text, struct cost_list *list, struct error *error);

/* False, naming the option, if a list does not fit the stages or a part exceeds its whole. */
bool costs_check(const struct costs *costs, int32_t stages, struct error *error);

/* The time that some work takes, by costs that passed the check. */
int64_t costs_of(const struct costs *costs, const struct work *work);

void costs_free(struct costs *costs);

#endif
