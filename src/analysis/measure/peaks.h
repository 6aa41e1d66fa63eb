/* The most memory that ranks hold, and what one microbatch adds. */
#ifndef RANKLINE_ANALYSIS_MEASURE_PEAKS_H
#define RANKLINE_ANALYSIS_MEASURE_PEAKS_H

#include "analysis/analysis.h"

/* Of a rank's main device. Any number may be UNKNOWN. */
struct rank_peak {
    int64_t peak_bytes;
    int64_t capacity_bytes;
    bool relative; /* the peak leaves out what was allocated before the recording began */
};

struct rank_peak peaks_of_rank(const struct job *job, size_t rank_index, const struct scope *scope);

/* The median of what a forward of one chunk, or with UNKNOWN of any, leaves allocated on the rank's
 * main device; or UNKNOWN. */
int64_t peaks_microbatch_bytes(const struct rank *rank, int32_t chunk);

#endif
