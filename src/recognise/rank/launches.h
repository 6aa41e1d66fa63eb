/* Ties kernels to the calls that launched them, and accounts for launches that have none. */
#ifndef RANKLINE_RECOGNISE_RANK_LAUNCHES_H
#define RANKLINE_RECOGNISE_RANK_LAUNCHES_H

#include "recognise/rank/survey.h"

/* Gives each of the survey's kernels its launch's time and thread, and sorts them by that time.
 * Only the launches whose kernels are missing stay in the survey, by time; they are reported. */
void launches_link(struct survey *survey);

/* Whether a launch inside this stretch of host time has no kernel. */
bool launches_lost_in(const struct survey *survey, struct interval host);

/* Where the missing kernels may have run: after their launch, between the compute kernels launched
 * either side of it. Merged; the caller frees it with VECTOR_FREE. */
struct intervals launches_unrecorded(const struct survey *survey);

#endif
