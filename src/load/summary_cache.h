/* What came of reading files, kept so that a run that has grown is loaded by reading only what is
 * new. Any thread may call these. */
#ifndef RANKLINE_LOAD_SUMMARY_CACHE_H
#define RANKLINE_LOAD_SUMMARY_CACHE_H

#include "load/discover/trace_file.h"

/* Takes nothing more once it holds about `most_bytes`. */
struct summary_cache *summary_cache_new(uint64_t most_bytes);
void summary_cache_free(struct summary_cache *cache);

/* Keeps a copy in the place of any earlier version's. Only a log's ranks keep their details. */
void summary_cache_put(struct summary_cache *cache, const struct trace_file *file,
                       const struct file_outcome *outcome);

/* Gives a copy, whose ranks own their groups' members, and the file's format; false if this version
 * of the file is not kept. */
bool summary_cache_get(struct summary_cache *cache, struct trace_file *file,
                       struct file_outcome *outcome);

/* Drops all that was neither put nor got since the last sweep. */
void summary_cache_sweep(struct summary_cache *cache);

#endif
