/* The last pass over a rank's spans, which puts each in its step. */
#ifndef RANKLINE_RECOGNISE_RANK_STEP_TOTALS_H
#define RANKLINE_RECOGNISE_RANK_STEP_TOTALS_H

#include "recognise/rank/steps.h"

/* Sets each step's extents and totals by name, and the rank's device time. Where busy time rests on
 * kernels or spans, it sets that too. `then` is called once device and busy time are set, perhaps
 * while another thread still writes the extents, the totals and the rank's names. */
void step_totals_count(const struct catalog *catalog, const struct step_map *map,
                       void (*then)(void *context, struct step_map *map), void *context);

#endif
