/* The part of a series of kernels or operators that repeats, as a model's layers do. */
#ifndef RANKLINE_RECOGNISE_RANK_REPEATS_H
#define RANKLINE_RECOGNISE_RANK_REPEATS_H

#include "model/detail.h"

/* From `first` up to `end`, each span has the name of the one `period` before it. That holds
 * `count` whole periods, and perhaps part of another, which may belong at either end. */
struct repeat {
    size_t first;
    size_t end;
    size_t period;
    size_t count; /* 0 if nothing repeats, else at least 2 */
};

/* The repeat whose whole periods take the most time, with the shortest period that does. It is
 * sought from a few instants spread over the series, in linear time, so a brief one may be missed.
 */
struct repeat repeats_find(const struct span *const *spans, size_t count);

#endif
