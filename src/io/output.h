/* Output files that appear whole or not at all, however the program ends. */
#ifndef RANKLINE_IO_OUTPUT_H
#define RANKLINE_IO_OUTPUT_H

#include "base/error.h"

#include <stdio.h>
#include <sys/types.h>

struct output {
    FILE *stream; /* write here; errors are noticed on commit */
    char *path;
    char *temporary; /* its name on the way into place; NULL unless it is a regular file */
    int unnamed;     /* a descriptor of the file while it has no name at all, or -1 */
    pid_t cleaner;   /* else the process that removes it if this one dies, or -1 */
};

/* Opens a temporary file beside `path`, or standard output for "-". Refuses if `path` is the same
 * file as one of `inputs`. A file whose name ends in ".gz" is gzipped. */
bool output_open(struct output *output, const char *path, const char *const *inputs,
                 size_t input_count, struct error *error);

/* Puts the file in place and releases `output`; on failure nothing is left behind. */
bool output_commit(struct output *output, struct error *error);

/* Removes what was written and releases `output`. */
void output_abandon(struct output *output);

#endif
