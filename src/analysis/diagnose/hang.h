/* Who hung a job. A rank waits in its oldest unfinished call for the members of that call that have
 * not reached it; following those waits ends at the ranks that are at fault. */
#ifndef RANKLINE_ANALYSIS_DIAGNOSE_HANG_H
#define RANKLINE_ANALYSIS_DIAGNOSE_HANG_H

#include "model/job.h"

/* From HANG_CYCLE on the job hung, and a later verdict outweighs an earlier one. */
enum hang_verdict {
    HANG_NONE,
    HANG_RUNNING,  /* calls are unfinished, but nothing shows that they would stay so */
    HANG_CYCLE,    /* ranks wait for each other */
    HANG_STUCK,    /* a rank is outside any call */
    HANG_BEHIND,   /* a rank is still in a call that others finished */
    HANG_MISSING,  /* a rank left no record */
    HANG_MISMATCH, /* the members of a call disagree on what it is */
};

struct hang_rank {
    const struct call *call; /* that it waits in, or NULL */
    int32_t waits_for;       /* the number of a rank, a suspect if any is; or UNKNOWN */
    enum hang_verdict fault; /* HANG_NONE unless it is a suspect */
    bool is_cut;             /* its dump may lack its latest calls */
};

struct hang_suspect {
    int32_t rank; /* its number; a missing one is not in the job */
    enum hang_verdict fault;
    char *reason; /* to follow "rank 3 " */
};

/* Borrows from its job. */
struct hang {
    enum hang_verdict verdict;
    char *message;           /* a sentence */
    struct hang_rank *ranks; /* one for each of the job's */
    /* By number. A hang has none where the files cannot tell who caused it. */
    VECTOR(struct hang_suspect) suspects;
};

/* Takes dumps, logs or traces. About linear in their calls. */
struct hang hang_find(const struct job *job);
void hang_free(struct hang *hang);

static inline bool hang_is_found(const struct hang *hang)
{
    return hang->verdict >= HANG_CYCLE;
}

/* As reports spell it: "stuck". */
const char *hang_verdict_name(enum hang_verdict verdict);

#endif
