/* From one rank's spans to its summary, without a look at any other rank. */
#ifndef RANKLINE_RECOGNISE_RANK_RECOGNISE_RANK_H
#define RANKLINE_RECOGNISE_RANK_RECOGNISE_RANK_H

#include "model/problems.h"
#include "model/rank.h"
#include "recognise/rank/rules.h"

/* Classes the spans of the rank's detail and fills in its summary. The detail stays, for the caller
 * to keep or drop. Different ranks may be recognised at once; this one may use `threads`. */
void recognise_rank(struct rank *rank, const struct rules *rules, size_t threads,
                    struct problems *problems);

#endif
