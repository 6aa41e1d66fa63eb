/* Time by span name, added up over ranks. */
#ifndef RANKLINE_ANALYSIS_MEASURE_TOTALS_H
#define RANKLINE_ANALYSIS_MEASURE_TOTALS_H

#include "analysis/analysis.h"
#include "base/buffer.h"
#include "model/self_time.h"

/* Zeroed to begin with. Row i of `rows` is the name with id i; one that no span has counts 0. */
struct totals {
    struct names names;
    struct name_totals rows;
    bool without_addresses; /* set it to add names as span_name_intern_alike does */
};

/* Adds the chosen part of one rank. The summary serves for whole steps; a range needs the rank's
 * spans, and fails if they cannot be read again. */
bool totals_add_rank(struct totals *totals, const struct job *job, size_t rank_index,
                     const struct question *question, struct error *error);

/* The same for every rank. */
bool totals_add_job(struct totals *totals, const struct job *job, const struct question *question,
                    struct error *error);

struct named_total {
    const struct name_total *total;
    const char *name;
};

struct named_totals {
    VECTOR_FIELDS(struct named_total);
};

/* The rows that count any span, longest first. They point into `totals`; free with VECTOR_FREE. */
struct named_totals totals_longest_first(const struct totals *totals);

/* Appends a row's name as people should see it. */
void totals_add_short_name(struct buffer *out, const struct totals *totals, name_id name);

void totals_free(struct totals *totals);

#endif
