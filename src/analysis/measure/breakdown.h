/* What a rank's time goes to: the one place where computing, moving data and waiting are told
 * apart. Times are as stored. */
#ifndef RANKLINE_ANALYSIS_MEASURE_BREAKDOWN_H
#define RANKLINE_ANALYSIS_MEASURE_BREAKDOWN_H

#include "analysis/analysis.h"

/* An instant goes to the first of these that runs, or to none. */
enum use {
    USE_COMPUTE,
    USE_COLLECTIVE,      /* a collective moves data */
    USE_COLLECTIVE_WAIT, /* it waits for its last member */
    USE_P2P,
    USE_COPY,
    USE_MISC,
    USE_P2P_WAIT, /* a send or receive only spins until its partner comes */
    USE_COUNT
};

/* All are merged. */
struct breakdown {
    struct intervals uses[USE_COUNT]; /* no two share an instant */
    struct intervals communication;   /* collectives and moving transfers, hidden or not */
};

/* Each costs a pass over the rank's summary. The second holds only the two uses of collectives, and
 * counts the host's calls and work too. */
struct breakdown breakdown_of_device(const struct rank *rank);
struct breakdown breakdown_of_collectives(const struct rank *rank);
void breakdown_free(struct breakdown *breakdown);

struct parts {
    int64_t ns[PART_COUNT];
};

int64_t parts_total(const struct parts *parts);
void parts_add(struct parts *sum, const struct parts *added);

struct step_account {
    int64_t number;
    /* Up to the start of the next step, if that is chosen and follows directly. */
    struct interval time;
    struct parts parts;
};

/* A rank's account in the chosen steps, with the time of its calls parted into transfer and wait.
 */
struct rank_account {
    const struct rank *rank;
    VECTOR(struct step_account) steps; /* by number; no two share an instant */
    struct intervals moving;           /* when any call transfers */
    struct intervals windows; /* in which a stage that shows nothing else waits for input */
};

/* `windows` are those of the steps, merged and in job time. Costs a pass over the account. */
struct rank_account breakdown_account(const struct job *job, const struct rank *rank,
                                      const struct scope *scope, const struct intervals *windows);
void breakdown_free_account(struct rank_account *account);

/* The parts of any stretch of the rank's time. */
struct parts breakdown_parts(const struct rank_account *account, struct interval within);

/* A call first waits for its partners, and then transfers. Either part may be empty. */
static inline struct interval breakdown_wait_of(const struct call *call)
{
    return (struct interval){call->start_ns, call->end_ns - call->transfer_ns};
}

static inline struct interval breakdown_transfer_of(const struct call *call)
{
    return (struct interval){call->end_ns - call->transfer_ns, call->end_ns};
}

#endif
