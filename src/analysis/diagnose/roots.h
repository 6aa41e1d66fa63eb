/* Which spans, and which lines of the user's code, make up a group of a rank's parts. */
#ifndef RANKLINE_ANALYSIS_DIAGNOSE_ROOTS_H
#define RANKLINE_ANALYSIS_DIAGNOSE_ROOTS_H

#include "analysis/diagnose/diagnosis.h"
#include "analysis/measure/evidence.h"

/* The spans of one name on one rank. Times are sums over the steps. */
struct root {
    size_t rank_index;
    enum part group;
    name_id name; /* in the rank's table: a span's, or else a frame's */
    bool is_kernel;
    struct site site; /* its largest, for the line and the place; a kernel has neither */
    int64_t step;     /* if nearly all of it lies in one of several; else UNKNOWN */
    double time_ns;
    double peers_ns; /* these two, the mean and the most of its peers, are 0 without peers */
    double most_ns;
};

struct roots {
    VECTOR_FIELDS(struct root);
};

/* By their excess over the mean of the peers, which may be NULL, and may include the rank itself.
 * `step` may be UNKNOWN, for all. The caller frees the result with VECTOR_FREE. */
struct roots roots_find(const struct diagnosis *diagnosis, size_t rank_index, enum part group,
                        const struct rank_indices *peers, int64_t step);

/* The first of those; its name is empty if there is none. */
struct root roots_find_first(const struct diagnosis *diagnosis, size_t rank_index, enum part group,
                             const struct rank_indices *peers, int64_t step);

/* Whether no peer comes near it. */
bool root_is_unique(const struct root *root);

/* What each of the peers, which all have the same steps, spends under its name in each. */
struct rounds root_by_step(const struct diagnosis *diagnosis, const struct root *root,
                           const struct rank_indices *peers);

/* Appends "cudaStreamSynchronize under aten::item at log (train.py:30)". */
void root_describe(struct buffer *text, const struct job *job, const struct root *root);

/* Gives a finding the root's name and place. */
void root_attach(struct finding *finding, const struct job *job, const struct root *root);

#endif
