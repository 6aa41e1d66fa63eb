/* From a rank's memory counters to its curves. */
#ifndef RANKLINE_RECOGNISE_RANK_ALLOCATIONS_H
#define RANKLINE_RECOGNISE_RANK_ALLOCATIONS_H

#include "recognise/rank/steps.h"

/* Fills in the rank's `memory`. A counter of changes becomes one of levels in the detail too. */
void allocations_find(struct catalog *catalog, const struct drafts *drafts, struct step_map *steps);

#endif
