/* Who waits for whom at the end of a recording. */
#ifndef RANKLINE_ANALYSIS_DIAGNOSE_WAITS_H
#define RANKLINE_ANALYSIS_DIAGNOSE_WAITS_H

#include "model/job.h"

#define NO_WAIT SIZE_MAX

struct rank_numbers {
    VECTOR_FIELDS(int32_t);
};

/* A collective that some ranks are in, or one rank's transfer. */
struct wait {
    size_t rank;                   /* the index of the first that is in it */
    struct rank_numbers awaited;   /* have not reached it; they need not be loaded */
    bool is_guess;                 /* it may be for only some of those */
    VECTOR(struct call_ref) calls; /* every member's part in it that is recorded */
    int32_t finished_by; /* a member whose finishing shows that all had come, or UNKNOWN */
};

struct waiting_rank {
    const struct call *call; /* its oldest unfinished one, or NULL */
    size_t wait;             /* index of that call's, or NO_WAIT */
    bool is_cut;             /* its dump is cut or damaged, and may lack its latest calls */
};

/* Borrows its job. */
struct waits {
    const struct job *job;
    struct waiting_rank *ranks; /* one for each of the job's */
    VECTOR(struct wait) list;
    /* The numbers of two ranks of which one finished a collective that the other had not yet made,
     * so that their dumps are of different moments; or UNKNOWN. Then no waits are listed. */
    int32_t later_rank;
    int32_t earlier_rank;
};

struct waits waits_find(const struct job *job);
void waits_free(struct waits *waits);

/* Whether two calls, of any ranks, name one group or both name none. */
bool waits_same_group(const struct rank *a, const struct call *in_a, const struct rank *b,
                      const struct call *in_b);

#endif
