/* A bar for the time of each step, which shows the unusual ones and where the view is. */
#ifndef RANKLINE_VIEW_TIMELINE_STEP_TIMES_H
#define RANKLINE_VIEW_TIMELINE_STEP_TIMES_H

#include "analysis/measure/measure.h"
#include "view/canvas/theme.h"

/* Fewer steps than this are taken in at a glance on the axis. */
#define STEP_TIMES_FEWEST_STEPS 4

/* Paints all of `area`, which is best one or two lines tall. `seen` is the job time in view. */
void step_times_paint(const struct measure *steps, struct interval seen, const struct theme *theme,
                      struct canvas *canvas, struct rect area);

/* The index of the longest step from `first` up to `end`. */
size_t step_times_longest(const struct measure *steps, size_t first, size_t end);

/* The index of the step whose bar is at `x`, or SIZE_MAX. A bar for several is the longest's. */
size_t step_times_at(const struct measure *steps, struct rect area, int x);

#endif
