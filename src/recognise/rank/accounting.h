/* Works out a rank's account, and the sites of its steps, in one sweep over its time. */
#ifndef RANKLINE_RECOGNISE_RANK_ACCOUNTING_H
#define RANKLINE_RECOGNISE_RANK_ACCOUNTING_H

#include "recognise/rank/steps.h"

/* Takes linked kernels, calls, and busy and other time; an account of kernels reads busy time
 * only where that rests on items. Where there are only operators, they then decide what is exposed,
 * and what is busy outside a pipeline; stacks change neither. It leaves the rank's names alone:
 * sites have the detail's, until the next function is called. */
void accounting_find(struct catalog *catalog, struct step_map steps, bool on_device);
void accounting_carry_names(struct rank *rank);

/* Where an export held no spans to give an account, makes one from its summary. */
void accounting_complete_export(struct rank *rank);

#endif
