/* The forwards and backwards of a training loop that has no labels for them. */
#ifndef RANKLINE_RECOGNISE_RANK_PHASES_H
#define RANKLINE_RECOGNISE_RANK_PHASES_H

#include "recognise/rank/catalog.h"

/* Sets the rank's `forward` and `backward`. What autograd runs or launches is backward, and what
 * leads up to that, since the step began or the optimizer last ran, is forward. */
void phases_find(struct catalog *catalog, bool on_device);

#endif
