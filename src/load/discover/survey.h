/* What the files hold, from as few of their bytes as will tell. */
#ifndef RANKLINE_LOAD_DISCOVER_SURVEY_H
#define RANKLINE_LOAD_DISCOVER_SURVEY_H

#include "load/discover/trace_file.h"

/* Indices of files, rising. */
struct group {
    VECTOR_FIELDS(size_t);
};

struct groups {
    VECTOR_FIELDS(struct group);
};

void groups_free(struct groups *groups);

/* Adds `member` to the group that `index` has for `key`, or to a new one. */
void groups_add(struct groups *groups, struct map *index, uint64_t key, size_t member);

/* Files in one folder whose names differ only in numbers. One that the user named is alone. */
struct groups survey_families(const struct trace_files *files);

/* Sets the fields that come from first bytes, and returns the families. One trace makes its whole
 * family traces, so a damaged one among them is reported when it is read and not passed over here.
 * Files that only repeat others here lose their format, with a note. */
struct groups survey_files(struct trace_files *files, const struct load_request *request,
                           const struct names *keys, const struct progress *progress,
                           struct problems *problems);

#endif
