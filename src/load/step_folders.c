#include "load/step_folders.h"

#include "base/quantity.h"

void step_folders_settle(struct trace_files *files)
{
    int32_t seen = UNKNOWN;
    for (size_t i = 0; i < files->count; i++) {
        int32_t step = files->at[i].step;
        if (step != UNKNOWN && seen != UNKNOWN && step != seen) {
            return;
        }
        seen = step != UNKNOWN ? step : seen;
    }
    for (size_t i = 0; i < files->count; i++) {
        files->at[i].step = UNKNOWN;
    }
}

struct number_range step_folders_for(const struct trace_files *files, struct number_range steps)
{
    int64_t highest = UNKNOWN;
    int64_t next = INT64_MAX;
    for (size_t i = 0; i < files->count; i++) {
        int64_t step = files->at[i].step;
        highest = quantity_max(highest, step);
        if (step != UNKNOWN && step >= steps.last) {
            next = quantity_min(next, step);
        }
    }
    return (struct number_range){quantity_min(steps.first, highest), next};
}
