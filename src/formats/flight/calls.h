/* Dumps and logs list calls, with nothing around them to recognise. So their readers fill in the
 * summary themselves, with these. */
#ifndef RANKLINE_FORMATS_FLIGHT_CALLS_H
#define RANKLINE_FORMATS_FLIGHT_CALLS_H

#include "model/rank.h"

/* A call of which only its name is known: "all_reduce", "send 1->2", "_ALLGATHER_BASE". Its `name`
 * is left empty. */
struct call flight_call(const char *spelling);

/* Adds a call, named after its operation or else by its spelling. */
void flight_add_call(struct rank *rank, struct call call, const char *spelling);

/* Completes a rank whose calls are added. All is one step. */
void flight_finish_rank(struct rank *rank, enum call_source source);

#endif
