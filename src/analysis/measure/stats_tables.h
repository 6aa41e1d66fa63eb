/* The tables of the stats report. */
#ifndef RANKLINE_ANALYSIS_MEASURE_STATS_TABLES_H
#define RANKLINE_ANALYSIS_MEASURE_STATS_TABLES_H

#include "analysis/measure/measure.h"

/* Adds `ranks`, `stages` and `steps` to the answer. */
void stats_add_tables(struct answer *answer, const struct job *job, const struct measure *measure);

#endif
