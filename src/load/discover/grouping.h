/* Which files make one run. */
#ifndef RANKLINE_LOAD_DISCOVER_GROUPING_H
#define RANKLINE_LOAD_DISCOVER_GROUPING_H

#include "load/discover/probe.h"

/* Turns sets of similar files into runs, none of them empty: leaves out what is no trace, parts
 * sets that hold a rank twice, and joins those that complete each other. Numbers in names that turn
 * out to be no rank or place are forgotten. Files that hold the same ranks at different times stay
 * together, for loading to tell cycles from restarts, unless `by_names`. */
struct index_sets grouping_make_runs(struct trace_files *files, const struct index_sets *similar,
                                     const struct load_request *request, bool by_names,
                                     struct names *keys);

#endif
