/* What runs on a rank: its kernels, or on the host its outermost operators. */
#ifndef RANKLINE_RECOGNISE_RANK_ACTIVITY_H
#define RANKLINE_RECOGNISE_RANK_ACTIVITY_H

#include "recognise/rank/catalog.h"

/* The outermost operators, by start, with the host's own collectives. Left out are
 * those that only post a call or wait, and those that wrap a whole phase or more. The caller frees
 * the result with VECTOR_FREE. */
struct activities activity_find_operators(struct catalog *catalog);

void activity_sort_by_host_time(struct activities *activities);

/* In a list so sorted, the index of the first launched at or after `host_ns`, or the count. */
size_t activity_find(const struct activities *activities, int64_t host_ns);

/* Whether it is a kernel that computes and whose launch is known. */
static inline bool activity_is_linked_compute(const struct activity *activity)
{
    return activity->track != NO_TRACK && activity->span->span_class == CLASS_COMPUTE;
}

/* For a training loop without labels, sets the rank's `forward` and `backward`. What autograd runs
 * or launches is backward, and what leads up to that, since the step began or the weights were last
 * updated, is forward. */
void activity_find_phases(struct catalog *catalog, bool on_device);

#endif
