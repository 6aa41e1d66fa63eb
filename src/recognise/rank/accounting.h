/* Works out a rank's account, and the sites of its steps, in one sweep over its time. */
#ifndef RANKLINE_RECOGNISE_RANK_ACCOUNTING_H
#define RANKLINE_RECOGNISE_RANK_ACCOUNTING_H

#include "recognise/rank/steps.h"

/* Needs the rank's calls and its sets of time, but for kernels the steps' busy time only if that
 * rests on items. Without kernels it also takes the operators' time out of `exposed`, and narrows
 * BUSY_SPANS to that time. Sites have the detail's names until accounting_carry_names, so another
 * thread may add to the rank's meanwhile. */
void accounting_find(struct catalog *catalog, struct step_map steps, bool on_device);
void accounting_carry_names(struct rank *rank);

/* Where an export held no spans to give an account, makes one from its summary. */
void accounting_complete_export(struct rank *rank);

#endif
