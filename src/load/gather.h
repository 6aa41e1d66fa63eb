/* Reads the files of a run at once, and collects what they hold in the order of the files. */
#ifndef RANKLINE_LOAD_GATHER_H
#define RANKLINE_LOAD_GATHER_H

#include "load/reading.h"
#include "load/segments.h"

/* Zeroed to begin with; owns everything in it. */
struct gathered {
    struct segments segments;
    /* The files' problems and labels, and the graphs of those without times, joined. No ranks. */
    struct recording rest;
    struct member_lists *member_lists; /* borrowed from the job; the caller sets it */
    int32_t highest_rank;              /* of those that the request left out, or UNKNOWN */
    bool misnamed;                     /* some file holds another rank than its name says */
};

/* `request` has its threads and budget settled. A file that fails is a problem; false only if all
 * fail, with the first one's cause, or on cancelling. */
bool gather_files(struct trace_files *files, const struct load_request *request,
                  struct progress *progress, struct gathered *gathered, struct error *error);

void gathered_free(struct gathered *gathered);

/* These two are the parts of gather_files that reducing needs. The first shares the request's
 * threads among the files that are to be read at once, returns how many that is, and starts the
 * progress. */
size_t gather_prepare(const struct trace_files *files, struct reading *reading);
void gather_read(struct trace_file *file, const struct reading *reading,
                 struct file_outcome *outcome);

#endif
