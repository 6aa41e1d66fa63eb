/* The last pass over a rank's spans, which puts each in its step. */
#ifndef RANKLINE_RECOGNISE_RANK_STEP_TOTALS_H
#define RANKLINE_RECOGNISE_RANK_STEP_TOTALS_H

#include "recognise/rank/steps.h"

/* These two may run at once, each with its own copy of the map. */

/* Sets each step's extent and totals by name, and its busy time where that rests on spans. */
void step_totals_count_names(const struct catalog *catalog, struct step_map steps);

/* Sets the rank's device time, and each step's busy time where that rests on kernels. */
void step_totals_add_device_time(const struct catalog *catalog, struct step_map steps);

#endif
