/* The words of the export format, shared by its writer and its reader. They are stored in users'
 * files, so none may change without a new EXPORT_FORMAT_VERSION. */
#ifndef RANKLINE_FORMATS_EXPORT_STORED_WORDS_H
#define RANKLINE_FORMATS_EXPORT_STORED_WORDS_H

#include "model/job.h"

#include <stddef.h>

/* The rows that restate a rank's summary, in the order shown. */
enum summary_row {
    SUMMARY_STEPS,
    SUMMARY_ITEMS,
    SUMMARY_WAITS,
    SUMMARY_CALLS,
    SUMMARY_BUSY, /* only where it is not the work items less the waits */
    SUMMARY_OPTIMIZER,
    SUMMARY_EXPOSED,
    SUMMARY_UNRECORDED,
    SUMMARY_ROW_COUNT
};

struct summary_row_words {
    const char *title; /* of the row, and the name of its spans unless they have their own */
    const char *category;
    enum span_role role;
    enum span_class span_class;
};

extern const struct summary_row_words summary_rows[SUMMARY_ROW_COUNT];

/* Each list is in the order of its enum and ends with NULL. */
extern const char *const stored_natures[];
extern const char *const stored_time_bases[];
extern const char *const stored_numberings[];
extern const char *const stored_call_kinds[];
extern const char *const stored_track_kinds[];

/* The set of intervals that a row holds, or NULL for a row of another sort. */
const struct intervals *summary_row_set(const struct rank *rank, enum summary_row row);

/* Busy time as it is unless it is listed: the union of some items, less the rank's waits. Takes
 * `items`, which need not be merged. The caller frees the result with VECTOR_FREE. */
struct intervals summary_usual_busy(const struct rank *rank, struct intervals *items);

#endif
