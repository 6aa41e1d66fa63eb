/* Files that only repeat others beside them. They lose their format, with a note. */
#ifndef RANKLINE_LOAD_DISCOVER_REPEATS_H
#define RANKLINE_LOAD_DISCOVER_REPEATS_H

#include "load/discover/trace_file.h"

/* Those such as rank0.json.bak and "rank0 (1).json", unless the user named them. */
void repeats_drop_backups(struct trace_files *files, struct problems *problems);

/* Exports and linked traces. `sources` has, for each file, the names that it was exported from. */
void repeats_drop_derived(struct trace_files *files, const struct names *sources,
                          const struct names *keys, struct problems *problems);

#endif
