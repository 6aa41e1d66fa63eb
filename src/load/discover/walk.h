/* The files under the request's paths. */
#ifndef RANKLINE_LOAD_DISCOVER_WALK_H
#define RANKLINE_LOAD_DISCOVER_WALK_H

#include "load/discover/trace_file.h"

/* The most files and folders that one search looks at. */
#define WALK_MOST_ENTRIES 2000000

/* A member's name is cut to this, and counts as several entries if it is long: names compress well,
 * so a small archive could otherwise fill the memory with them. */
#define WALK_MOST_NAME_BYTES 4096
#define WALK_BYTES_PER_ENTRY 256

struct walk {
    struct trace_files files; /* in natural order of path; each once, however it is linked */
    size_t folder_count;
    size_t unmatched_count; /* files that the pattern left out */
    size_t closed_archives; /* found in folders, and not looked into */
};

/* Fills a zeroed walk, whose files the caller frees either way. Hidden entries are passed over, as
 * are pipes and devices that the user did not name. What cannot be read goes to `problems`. */
bool walk_paths(const struct load_request *request, struct progress *progress, struct walk *walk,
                struct problems *problems, struct error *error);

/* Puts their members in the place of the archives that the user named, and of those found in
 * folders if `all`. Archives inside archives stay closed. Streams must have their copies by now. */
void walk_archives(const struct load_request *request, bool all, struct progress *progress,
                   struct walk *walk, struct problems *problems);

/* Whether a file is called like a tar or zip archive. */
bool walk_is_archive_name(const char *path);

#endif
