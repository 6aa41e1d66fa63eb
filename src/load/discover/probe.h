/* What the files hold, from as few of their bytes as will tell. */
#ifndef RANKLINE_LOAD_DISCOVER_PROBE_H
#define RANKLINE_LOAD_DISCOVER_PROBE_H

#include "load/discover/trace_file.h"

/* Indices, rising. */
struct index_set {
    VECTOR_FIELDS(size_t);
};

struct index_sets {
    VECTOR_FIELDS(struct index_set);
};

void index_sets_free(struct index_sets *sets);

/* Adds `member` to the set that `index` has for `key`, or to a new one. Both begin empty. */
void index_sets_add(struct index_sets *sets, struct map *index, uint64_t key, size_t member);

/* Sets of similar files: in one folder, with names that differ only in numbers. One that the user
 * named is alone. */
struct index_sets probe_find_similar(const struct trace_files *files);

/* Sets the fields that come from first bytes, and returns the similar files. One trace makes all of
 * its set traces, so a damaged one among them is reported when it is read and not passed over here.
 * Files that only repeat others here lose their format, with a note. */
struct index_sets probe_files(struct trace_files *files, const struct load_request *request,
                              const struct names *keys, const struct progress *progress,
                              struct problems *problems);

#endif
