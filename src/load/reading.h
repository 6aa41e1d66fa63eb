/* One file, from its bytes to recognised ranks. The same file always gives the same ranks in the
 * same positions, which is what lets their details be read again. */
#ifndef RANKLINE_LOAD_READING_H
#define RANKLINE_LOAD_READING_H

#include "load/discover/trace_file.h"

struct reading {
    const struct load_request *request;
    size_t threads;
    struct progress *progress;         /* may be NULL */
    struct member_lists *member_lists; /* the job's; NULL when only details are wanted */
    bool annotate; /* join the file's execution trace, which only details show */
    /* Gets each rank once it is summarised, and may take its detail away. May be NULL. */
    void (*finish_rank)(void *context, struct rank *rank);
    void *context;
    const size_t *only_position; /* if not NULL, the other ranks may come without details */
};

/* Fills an empty recording, which the caller frees either way. Its ranks are summarised, and get
 * from the file's name what the file itself does not say. */
enum read_result reading_read(struct trace_file *file, const struct reading *reading,
                              struct recording *recording, struct error *error);

/* Summarises the ranks of a recording. */
void reading_recognise(const struct reading *reading, struct recording *recording);

#endif
