/* The tables of the why report, but for its findings. */
#ifndef RANKLINE_ANALYSIS_DIAGNOSE_WHY_TABLES_H
#define RANKLINE_ANALYSIS_DIAGNOSE_WHY_TABLES_H

#include "analysis/diagnose/diagnosis.h"

/* For programs: `causes` and `ranks` from a ladder, or without one `causes` and `latecomers`; then
 * `account`. */
void why_tables_add_totals(struct answer *answer, const struct diagnosis *diagnosis,
                           const struct ladder *ladder);

/* For people: the mean rank's time by part, with bars. */
void why_tables_add_parts(struct answer *answer, const struct diagnosis *diagnosis);

/* For people: each rank's work against what it would be with every stage equally fast. */
void why_tables_add_heat(struct answer *answer, const struct job *job,
                         const struct durations *durations);

#endif
