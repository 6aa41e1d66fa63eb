#include "load/discover/step_folders.h"

#include "base/quantity.h"

int32_t step_folders_settle(struct trace_files *files)
{
    int32_t seen = UNKNOWN;
    for (size_t i = 0; i < files->count; i++) {
        int32_t step = files->at[i].step;
        if (step != UNKNOWN && seen != UNKNOWN && step != seen) {
            return UNKNOWN;
        }
        seen = step != UNKNOWN ? step : seen;
    }
    for (size_t i = 0; i < files->count; i++) {
        files->at[i].step = UNKNOWN;
    }
    return seen;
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

/* torchtitan's iteration_10 holds ProfilerStep#9, and people ask for it by either number. */
struct number_range load_steps_meant(const struct run *run, struct job *job,
                                     struct number_range steps)
{
    bool several = run->step_folders.count > 0;
    int64_t first = several ? run->step_folders.at[0] : run->only_step_folder;
    int64_t last = several ? VECTOR_LAST(&run->step_folders) : first;
    if (first == UNKNOWN || !number_range_has(steps, first) || !number_range_has(steps, last) ||
        (steps.first == INT64_MIN && steps.last == INT64_MAX)) {
        return steps;
    }
    for (size_t i = 0; i < job->steps.count; i++) {
        if (number_range_has(steps, job->steps.at[i])) {
            return steps;
        }
    }
    problems_note(&job->problems, "no step has the number that --step gives, so the steps in the "
                                  "folder of that number are taken");
    return NUMBER_RANGE_ALL;
}
