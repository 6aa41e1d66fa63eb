/* Calls on different ranks that are one transfer or one collective. They are found from order and
 * identity alone, so that clocks can be corrected from them afterwards. */
#ifndef RANKLINE_RECOGNISE_MATCH_MEETINGS_H
#define RANKLINE_RECOGNISE_MATCH_MEETINGS_H

#include "base/quantity.h"
#include "recognise/layout/pipelines.h"

/* By how much an effect may seem to precede its cause before anything is taken to be wrong. */
#define CAUSALITY_TOLERANCE_NS NS_PER_MS

enum meeting_basis {
    BASIS_SURE,
    BASIS_GUESSED_GROUP, /* the trace does not say who takes part */
    BASIS_UNEVEN_COUNTS, /* some call is missing nearby, so the pairing may be off by one */
};

struct meeting {
    size_t first; /* in the members; a transfer has its sender, then its receiver */
    size_t count;
    bool is_transfer;
    enum meeting_basis basis; /* unless sure, it stands only if the times agree */
};

struct meetings {
    struct job *job;
    VECTOR(struct meeting) list;
    VECTOR(struct call_ref) members;
    bool **owed; /* for each rank and call: a loaded rank should have its partner */
};

/* Borrows the job, and marks each of its calls unmatched. */
struct meetings meetings_new(struct job *job);
void meetings_free(struct meetings *meetings);

void meetings_find_transfers(struct meetings *meetings, const struct pipelines *pipelines);
void meetings_find_collectives(struct meetings *meetings);

/* Once clocks are right: splits each call into transfer and wait, and reports the unmatched. */
void meetings_split(struct meetings *meetings);

static inline struct call *meetings_call(const struct meetings *meetings, struct call_ref ref)
{
    return &meetings->job->ranks.at[ref.rank]->calls.at[ref.call];
}

/* Whether no member of this collective can finish before all have started. */
bool meetings_is_barrier(const struct meetings *meetings, const struct meeting *meeting);

/* Whether two ranks were recorded over the same steps. */
bool meetings_same_steps(const struct rank *a, const struct rank *b);

#endif
