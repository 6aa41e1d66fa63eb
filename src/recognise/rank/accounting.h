/* Works out a rank's account, and the sites of its steps, in one sweep over its time. */
#ifndef RANKLINE_RECOGNISE_RANK_ACCOUNTING_H
#define RANKLINE_RECOGNISE_RANK_ACCOUNTING_H

#include "recognise/rank/steps.h"

/* Takes linked kernels and an otherwise finished summary. Where busy time was to be that of any
 * span and there are operators, it becomes the account's compute, which stacks do not change. */
void accounting_find(struct catalog *catalog, struct step_map *steps, bool on_device);

/* Where an export held no spans to give an account, makes one from its summary. */
void accounting_complete_export(struct rank *rank);

#endif
