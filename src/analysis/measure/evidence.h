/* Whether one rank is slower than its peers by more than chance. */
#ifndef RANKLINE_ANALYSIS_MEASURE_EVIDENCE_H
#define RANKLINE_ANALYSIS_MEASURE_EVIDENCE_H

#include <stdbool.h>
#include <stddef.h>

/* One rank, stage or span is behind something from this share of it; of two, each has half. */
#define MOST_OF_IT (2.0 / 3)

/* Jitter does not make one rank's time in something this many times that of every other. */
#define UNIQUE_FACTOR 3

/* What each of some ranks took for the same rounds of work: steps, or parts of them. */
struct rounds {
    size_t ranks;
    size_t count;
    double *times; /* rank by rank; the owner frees it */
};

/* With every time 0. */
struct rounds rounds_make(size_t ranks, size_t count);

static inline double *rounds_of(const struct rounds *rounds, size_t rank)
{
    return &rounds->times[rank * rounds->count];
}

/* The lower median of at least one value. Sorts them. */
double evidence_median(double *values, size_t count);

/* Whether a rank's excess over the others holds from round to round, lies beyond their spread, and
 * is more than their jitter would give the worst of them. Never, with one rank or one round. */
bool evidence_is_slow(const struct rounds *rounds, size_t suspect);

#endif
