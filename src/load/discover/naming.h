/* What a file's path tells: its rank, its place, its step, and which files it belongs with. */
#ifndef RANKLINE_LOAD_DISCOVER_NAMING_H
#define RANKLINE_LOAD_DISCOVER_NAMING_H

#include "load/discover/trace_file.h"

/* Searches the file's name, and then its path from `root_bytes` on. */
bool naming_search(const struct regex *pattern, const char *path, size_t root_bytes,
                   struct regex_match *match);

/* Sets every field that comes from the path. The groups of `pattern`, which may be NULL, win over
 * the built-in namings. */
void naming_read(struct trace_files *files, const struct regex *pattern, struct names *keys);

#endif
