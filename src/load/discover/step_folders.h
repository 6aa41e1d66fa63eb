/* Runs whose steps lie in several files, such as iteration_10/ and iteration_20/. */
#ifndef RANKLINE_LOAD_DISCOVER_STEP_FOLDERS_H
#define RANKLINE_LOAD_DISCOVER_STEP_FOLDERS_H

#include "load/discover/trace_file.h"

static inline bool number_range_has(struct number_range range, int64_t number)
{
    return number >= range.first && number <= range.last;
}

/* Forgets the step in the files' paths unless they differ in it. Returns what it forgot, or
 * UNKNOWN. */
int32_t step_folders_settle(struct trace_files *files);

/* The folders that hold these steps, given that a profiler names a folder after the step that it
 * has just recorded, or the next one. Never none. */
struct number_range step_folders_for(const struct trace_files *files, struct number_range steps);

#endif
