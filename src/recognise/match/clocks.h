/* Corrects ranks' clocks, but only where the trace breaks causality or has no common origin. */
#ifndef RANKLINE_RECOGNISE_MATCH_CLOCKS_H
#define RANKLINE_RECOGNISE_MATCH_CLOCKS_H

#include "recognise/match/matches.h"

/* Sets each rank's offset and its uncertainty, and notes what moved. With `keep`, nothing moves and
 * the note says what is wrong instead. */
void clocks_correct(const struct matches *matches, const struct pipelines *pipelines, bool keep);

#endif
