/* Calls on different ranks that are one transfer or one collective. They are found from order and
 * identity alone, so that clocks can be corrected from them afterwards. */
#ifndef RANKLINE_RECOGNISE_MATCH_MATCHES_H
#define RANKLINE_RECOGNISE_MATCH_MATCHES_H

#include "base/quantity.h"
#include "recognise/layout/pipelines.h"

/* By how much an effect may seem to precede its cause before anything is taken to be wrong. */
#define CAUSALITY_TOLERANCE_NS NS_PER_MS

enum match_basis {
    BASIS_SURE,
    BASIS_GUESSED_GROUP, /* the trace does not say who takes part */
    BASIS_GUESSED_AXIS,  /* nor even along which axis, so it holds all the ranks of a stage */
    BASIS_DOUBTFUL,      /* a call is missing nearby, or was picked by time among several */
};

struct match {
    size_t first; /* in the members; a transfer has its sender, then its receiver */
    size_t count;
    bool is_transfer;
    enum match_basis basis; /* unless sure, it stands only if the times agree */
};

struct matches {
    struct job *job;
    VECTOR(struct match) list;
    VECTOR(struct call_ref) members;
    bool **expects_partner; /* for each rank and call: a loaded rank should have its partner */
};

/* Borrows the job, and marks each of its calls unmatched. */
struct matches matches_new(struct job *job);
void matches_free(struct matches *matches);

void matches_find_transfers(struct matches *matches, const struct pipelines *pipelines);
void matches_find_collectives(struct matches *matches);

/* Once clocks are right: splits each call into transfer and wait, and reports the unmatched. */
void matches_split(struct matches *matches);

static inline struct call *matches_call(const struct matches *matches, struct call_ref ref)
{
    return &matches->job->ranks.at[ref.rank]->calls.at[ref.call];
}

/* Counts a problem at the record of a call, in the file that holds it. */
void matches_report(const struct matches *matches, enum problem_kind kind, struct call_ref ref,
                    const char *message);

/* Whether the trace gives a peer for each of a call's moves. */
bool matches_names_peers(const struct call *call);

/* Whether a call is an exchange within a layer whose peers are known, and so is matched as
 * transfers are although it counts as a collective. */
bool matches_is_exchange(const struct rank *rank, const struct call *call);

/* Whether a call ends before a pipeline's work of its step does. */
bool matches_is_amid_work(const struct job *job, const struct rank *rank, const struct call *call);

/* Whether two ranks were recorded over the same steps. */
bool matches_same_steps(const struct rank *a, const struct rank *b);

#endif
