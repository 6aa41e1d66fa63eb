/* The account of one rank: every instant that was recorded, in exactly one part. It belongs to the
 * rank's summary, and takes about four bytes for each change of part. Times are as stored. */
#ifndef RANKLINE_MODEL_ACCOUNT_H
#define RANKLINE_MODEL_ACCOUNT_H

#include "base/intervals.h"
#include "base/names.h"

/* X(constant, name in reports, what it means). An instant goes to the first that fits. */
#define PARTS(X)                                         \
    X(COMPUTE, "compute", "useful work")                 \
    X(TRANSFER, "transfer", "communication moves data")  \
    X(WAIT, "wait", "waiting for another rank")          \
    X(COPY, "copy", "copies and fills")                  \
    X(LAUNCH, "launch", "launched, but not yet begun")   \
    X(DATA, "data", "loading data")                      \
    X(COMPILE, "compile", "compiling")                   \
    X(GC, "gc", "collecting garbage")                    \
    X(CHECKPOINT, "checkpoint", "saving a checkpoint")   \
    X(ALLOCATOR, "allocator", "allocating or freeing")   \
    X(SYNC, "sync", "the host synchronises")             \
    X(OPERATORS, "operators", "the host runs operators") \
    X(PYTHON, "python", "between operators")             \
    X(UNKNOWN, "unknown", "the trace does not say")

enum part {
#define X(constant, name, meaning) PART_##constant,
    PARTS(X)
#undef X
        PART_COUNT
};

const char *part_name(enum part part);
const char *part_meaning(enum part part);

/* Whether a rule gives this part to the spans that it names. */
static inline bool part_is_named(enum part part)
{
    return part >= PART_DATA && part <= PART_SYNC;
}

/* What tells that a rank computes. */
enum account_basis {
    ACCOUNT_OF_BUSY_TIME, /* nothing finer was recorded */
    ACCOUNT_OF_OPERATORS,
    ACCOUNT_OF_KERNELS,
};

/* The time that one place in the program adds to one part, in one step. Any name may be empty. */
struct site {
    enum part part;
    name_id name;   /* the span that a rule named, or the outermost operator, or else a label */
    name_id inside; /* the operator around a named span */
    name_id frame;  /* the innermost Python frame of the user's own code */
    int64_t time_ns;
    struct interval longest;
};

/* Turns its names from ids in one table to ids in another. */
void site_carry(struct site *site, struct names *to, const struct names *from);

/* A run is a length and a part in 32 bits. With this many, a block takes 256 bytes. */
enum { PART_BITS = 4, LONGEST_RUN_NS = UINT32_MAX >> PART_BITS, RUNS_IN_A_BLOCK = 59 };

_Static_assert(PART_COUNT <= 1 << PART_BITS, "a run must hold any part");

/* Runs that follow each other without a gap. The last one lasts to the block's end, so a stretch
 * too long for a run ends its block. */
struct account_block {
    struct interval time;
    uint32_t count;
    uint32_t runs[RUNS_IN_A_BLOCK];
};

static inline enum part account_run_part(uint32_t run)
{
    return (enum part)(run & ((1U << PART_BITS) - 1));
}

/* Zeroed to begin with. Who waits in a call is known only once calls are matched, so all their time
 * is PART_TRANSFER here: see analysis/measure/breakdown.h. */
struct account {
    VECTOR_FIELDS(struct account_block); /* by start */
    enum account_basis basis;
};

/* Appends a stretch that starts no earlier than the last one ended. */
void account_add(struct account *account, struct interval time, enum part part);

/* Adds the account of another file of the same rank. Where they overlap, `account` counts. */
void account_absorb(struct account *account, const struct account *other);

/* Walks over the stretches in a range, in order and cut to it. Neighbours may have one part, and
 * time that was not recorded has no stretch. */
struct account_walk {
    struct interval time; /* these two describe the stretch in hand */
    enum part part;

    const struct account *account;
    struct interval rest;
    size_t block;
    size_t run;
    int64_t run_start_ns;
};

/* Costs a search; each stretch after that costs a few instructions. */
struct account_walk account_walk(const struct account *account, struct interval within);

/* Takes the next stretch in hand. False after the last. */
bool account_next(struct account_walk *walk);

/* Adds each part's time inside a range to `times_ns`. */
void account_sum(const struct account *account, struct interval within,
                 int64_t times_ns[PART_COUNT]);

/* When the rank was in one part. Merged; the caller frees it with VECTOR_FREE. */
struct intervals account_times_of(const struct account *account, enum part part);

void account_free(struct account *account);

#endif
