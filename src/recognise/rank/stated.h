/* A trace that rankline exported states each rank's summary. Any other spans in it are recognised
 * as usual, for their classes and totals, while what is stated waits aside. */
#ifndef RANKLINE_RECOGNISE_RANK_STATED_H
#define RANKLINE_RECOGNISE_RANK_STATED_H

#include "model/rank.h"

/* Takes the stated summary and the stated tracks out of a rank with `stated` set, leaving it as any
 * reader would, though perhaps without a span. The result is for stated_summarise. */
struct rank *stated_set_aside(struct rank *rank);

/* Puts them back, in place of whatever was recognised meanwhile, and frees `aside`. */
void stated_summarise(struct rank *rank, struct rank *aside);

#endif
