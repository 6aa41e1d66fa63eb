/* Which files make one run. */
#ifndef RANKLINE_LOAD_DISCOVER_GROUPING_H
#define RANKLINE_LOAD_DISCOVER_GROUPING_H

#include "load/discover/survey.h"

/* Turns families into runs, none of them empty: leaves out what is no trace, parts families that
 * hold a rank twice, and joins those that complete each other. Numbers in names that turn out to
 * be no rank or place are forgotten. */
struct groups grouping_make_runs(struct trace_files *files, const struct groups *families,
                                 const struct load_request *request, struct names *keys);

#endif
