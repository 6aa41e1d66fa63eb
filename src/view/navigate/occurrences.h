/* Finds the work items and spans of a whole job whose names match a pattern. It counts them all,
 * but keeps only those nearest to one place, so memory does not grow with the job. */
#ifndef RANKLINE_VIEW_NAVIGATE_OCCURRENCES_H
#define RANKLINE_VIEW_NAVIGATE_OCCURRENCES_H

#include "base/pool.h"
#include "base/regex.h"
#include "model/job.h"

#define SEARCH_ANY_RANK SIZE_MAX

enum occurrence_kind { OCCURRENCE_ITEM, OCCURRENCE_SPAN, OCCURRENCE_MARK };

/* Matches are ordered by these fields in turn. */
struct occurrence {
    int64_t start_ns; /* job time */
    uint32_t rank_index;
    uint32_t kind;  /* enum occurrence_kind */
    uint32_t track; /* 0 for an item */
    uint32_t index; /* in the rank's items, or the track's spans or marks */
};

struct occurrence_list {
    VECTOR_FIELDS(struct occurrence);
};

struct occurrence_request {
    const struct regex *regex;
    size_t rank_index;    /* or SEARCH_ANY_RANK */
    struct interval time; /* that a match must touch */
    struct occurrence anchor;
    size_t most_each_side; /* to keep of those before the anchor, and of the rest; at least 2 */
};

/* Zeroed is empty. */
struct occurrences {
    struct occurrence_list kept; /* in order, with none missing in between */
    size_t skipped;              /* before the first that is kept */
    size_t total;
    size_t unread_ranks; /* whose spans could not be read; the first of them, and why, follow */
    size_t unread_index;
    struct error unread_cause;
};

/* Fills empty `matches`, whose `kept` the caller frees either way. An item matches by its name or
 * its label ("F3"), and then stands for the span that labels it. It counts ranks as files in
 * `progress`. False if that is cancelled or the pattern takes too much effort. */
bool occurrences_find(const struct job *job, const struct occurrence_request *request,
                      struct progress *progress, struct occurrences *matches, struct error *error);

/* How many of the kept ones come before `place`. */
size_t occurrences_count_before(const struct occurrences *matches, const struct occurrence *place);

#endif
