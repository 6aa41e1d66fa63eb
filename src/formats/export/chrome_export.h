/* Writes a job as a Chrome trace, which Perfetto opens and which rankline reads back with the same
 * busy times and bubble. summary_reader.h is the reading side. */
#ifndef RANKLINE_FORMATS_EXPORT_CHROME_EXPORT_H
#define RANKLINE_FORMATS_EXPORT_CHROME_EXPORT_H

#include "base/pool.h"
#include "model/job.h"

#include <stdio.h>

enum export_level {
    EXPORT_FULL,     /* the summary and every span, with clocks corrected */
    EXPORT_PIPELINE, /* the summary alone, with times as recorded, so that shards fit together */
};

struct chrome_export_options {
    enum export_level level;
    int64_t first_step; /* inclusive */
    int64_t last_step;
    const char *const *sources; /* paths of the files that the job was read from */
    size_t source_count;
    const struct progress *progress; /* may be NULL */
};

#define CHROME_EXPORT_EVERYTHING \
    ((struct chrome_export_options){.first_step = INT64_MIN, .last_step = INT64_MAX})

/* Holds one rank's detail at a time, and none at the pipeline level. Fails if a rank's file cannot
 * be read again; write errors stay in the stream. */
bool chrome_export(FILE *stream, const struct job *job, const struct chrome_export_options *options,
                   struct error *error);

#endif
