/* The words of the export format, shared by its writer and its reader. They are stored in users'
 * files, so none may change without a new EXPORTED_FORMAT_VERSION. */
#ifndef RANKLINE_FORMATS_EXPORT_EXPORTED_WORDS_H
#define RANKLINE_FORMATS_EXPORT_EXPORTED_WORDS_H

#include "model/job.h"

#include <stddef.h>

/* The rows that restate a rank's summary, in the order shown. */
enum stated_row {
    STATED_STEPS,
    STATED_ITEMS,
    STATED_WAITS,
    STATED_CALLS,
    STATED_BUSY, /* only where it is not the work items less the waits */
    STATED_OPTIMIZER,
    STATED_EXPOSED,
    STATED_UNRECORDED,
    STATED_ROW_COUNT
};

struct stated_row_words {
    const char *title; /* of the row, and the name of its spans unless they have their own */
    const char *category;
    enum span_role role;
    enum span_class span_class;
};

extern const struct stated_row_words stated_rows[STATED_ROW_COUNT];

/* Each list is in the order of its enum and ends with NULL. */
extern const char *const exported_natures[];
extern const char *const exported_time_bases[];
extern const char *const exported_numberings[];
extern const char *const exported_call_kinds[];
extern const char *const exported_track_kinds[];

/* The set of intervals that a row holds, or NULL for a row of another sort. */
const struct intervals *stated_row_set(const struct rank *rank, enum stated_row row);

/* Busy time as it is unless stated: the union of some items, less the rank's waits. Takes `items`,
 * which need not be merged. The caller frees the result with VECTOR_FREE. */
struct intervals stated_usual_busy(const struct rank *rank, struct intervals *items);

#endif
