/* Makes a step's number mean the same on every rank. */
#ifndef RANKLINE_RECOGNISE_LAYOUT_STEP_NUMBERS_H
#define RANKLINE_RECOGNISE_LAYOUT_STEP_NUMBERS_H

#include "model/job.h"

/* Renumbers a rank whose steps are the first rank's, at the same times, under other numbers. Notes
 * that, and steps that only some ranks have. */
void step_numbers_line_up(struct job *job);

#endif
