/* Writes ranks' own spans, marks and counters. Their arguments are still in the files that they
 * came from, so spans queue up until each file can be read once for all the ranks in it. */
#ifndef RANKLINE_FORMATS_EXPORT_EXPORT_SPANS_H
#define RANKLINE_FORMATS_EXPORT_EXPORT_SPANS_H

#include "base/pool.h"
#include "formats/export/export_rows.h"
#include "model/job.h"

struct queued_span {
    struct export_spot spot;
    record_id record;
    uint32_t rank_index;
    uint32_t file; /* as in its track */
    int64_t step;  /* or UNKNOWN */
    name_id path;  /* these four are in the queue's names */
    name_id name;
    name_id extra;
    name_id operation; /* of a kernel */
    uint32_t correlation;
    uint8_t role;
    bool is_mark;
};

/* Zeroed to begin with, but for the job. */
struct span_queue {
    const struct job *job;
    VECTOR(struct queued_span) spans;
    struct names names;
};

/* Writes the counters, and queues copies of the rest. */
void export_spans_queue(struct span_queue *queue, size_t rank_index, struct json_writer *writer,
                        const struct export_rows *rows);

/* Writes all that is queued and empties the queue, even if a file cannot be read. */
bool export_spans_flush(struct span_queue *queue, struct json_writer *writer,
                        const struct progress *progress, struct error *error);

void export_spans_free(struct span_queue *queue);

#endif
