/* A plan in the words of the frameworks that would run it. */
#ifndef RANKLINE_ANALYSIS_PLAN_FLAGS_H
#define RANKLINE_ANALYSIS_PLAN_FLAGS_H

#include "analysis/plan/search.h"

/* False, appending nothing, if Megatron does not have the plan's order. */
bool flags_for_megatron(const struct plan *plan, struct buffer *out);

/* An order that PyTorch has no name for is read from `csv_path`. */
void flags_for_torchtitan(const struct plan *plan, const char *csv_path, struct buffer *out);

bool flags_need_csv(const struct plan *plan);

/* Appends PyTorch's compute-only schedule CSV. */
void flags_write_csv(const struct plan *plan, int32_t ranks, struct buffer *out);

#endif
