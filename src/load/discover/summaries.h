/* A folder of summaries: one file for each trace of a run, and an index that lists them. Where each
 * node reduced its own disk, each wrote an index. rankline-formats(5) describes the files. */
#ifndef RANKLINE_LOAD_DISCOVER_SUMMARIES_H
#define RANKLINE_LOAD_DISCOVER_SUMMARIES_H

#include "formats/summary/pack_recording.h"
#include "load/discover/trace_file.h"

/* What an index holds. Owns everything in it. */
struct summary_index {
    char *node; /* NULL unless it lists only what one node sees */
    int32_t node_number;
    int32_t node_count;
    char *title;
    char *run_name; /* these two as in a discovery */
    size_t launch;
    char *read_options; /* as in a request */
    struct problems problems;
    struct trace_files files; /* each with its `summary` */
};

void summary_index_free(struct summary_index *index);

/* Moves the summaries and indexes among `files` to `found`. */
void summaries_set_aside(struct trace_files *files, struct trace_files *found);

/* Joins all that was found into a zeroed index, which the caller frees either way. Summaries are
 * read only where no index lists them. */
bool summaries_open(const struct trace_files *found, const struct load_request *request,
                    struct summary_index *joined, struct error *error);

/* Gives what reading the trace gave, without spans. */
enum read_result summaries_read(struct trace_file *file, struct unpacking how,
                                struct recording *recording, struct error *error);

/* Gives each of an index's files the `summary` that it is to have in `folder`. */
void summaries_plan(struct summary_index *index, const char *folder);

/* These two add the size of what they write to `bytes`. */
bool summaries_write_index(struct summary_index *index, const char *folder, uint64_t *bytes,
                           struct error *error);
bool summaries_write(struct trace_file *file, struct file_outcome *outcome, uint64_t *bytes,
                     struct error *error);

/* Whether a planned summary is there already, whole, and of this very file. Adds its size if so. */
bool summaries_is_done(const struct trace_file *file, uint64_t *bytes);

#endif
