/* The files under the request's paths. */
#ifndef RANKLINE_LOAD_DISCOVER_WALK_H
#define RANKLINE_LOAD_DISCOVER_WALK_H

#include "load/discover/trace_file.h"

/* The most files and folders that one search looks at. */
#define WALK_MOST_ENTRIES 2000000

struct walk {
    struct trace_files files; /* in natural order of path; each once, however it is linked */
    size_t folder_count;
    size_t unmatched_count; /* files that the pattern left out */
};

/* Fills a zeroed walk, whose files the caller frees either way. Hidden entries are passed over, as
 * are pipes and devices that the user did not name. What cannot be read goes to `problems`. */
bool walk_paths(const struct load_request *request, struct progress *progress, struct walk *walk,
                struct problems *problems, struct error *error);

#endif
