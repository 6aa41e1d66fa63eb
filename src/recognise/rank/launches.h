/* Ties kernels to the calls that launched them, and finds the launches that have none. */
#ifndef RANKLINE_RECOGNISE_RANK_LAUNCHES_H
#define RANKLINE_RECOGNISE_RANK_LAUNCHES_H

#include "recognise/rank/catalog.h"

/* Gives each of the catalog's kernels its launch's time and thread, and sorts them by that time.
 * Only the launches whose kernels are missing stay in the catalog, by time; they are reported. */
void launches_link(struct catalog *catalog);

/* Whether a launch inside this stretch of host time has no kernel. */
bool launches_lost_in(const struct catalog *catalog, struct interval host);

/* Where the missing kernels may have run: after their launch and the compute kernel before it, and
 * before the next that computes or communicates. Merged; the caller frees it with VECTOR_FREE. */
struct intervals launches_unrecorded(const struct catalog *catalog);

#endif
