/* A trace that rankline exported holds each rank's summary. Any other spans in it are recognised
 * as usual, for their classes and totals, while the summary waits aside. */
#ifndef RANKLINE_RECOGNISE_RANK_EXPORTED_H
#define RANKLINE_RECOGNISE_RANK_EXPORTED_H

#include "model/rank.h"

/* Takes the summary and the tracks that show it out of a rank that `has_summary`, leaving it as any
 * reader would, though perhaps without a span. The result is for exported_put_back. */
struct rank *exported_set_aside(struct rank *rank);

/* Puts them back, in place of whatever was recognised meanwhile, and frees `aside`. */
void exported_put_back(struct rank *rank, struct rank *aside);

#endif
