/* What `why` knows of a job, and the findings that it has made so far. */
#ifndef RANKLINE_ANALYSIS_DIAGNOSE_DIAGNOSIS_H
#define RANKLINE_ANALYSIS_DIAGNOSE_DIAGNOSIS_H

#include "analysis/measure/breakdown.h"
#include "analysis/measure/measure.h"
#include "analysis/replay/ladder.h"
#include "analysis/replay/replay.h"
#include "base/buffer.h"
#include "base/quantity.h"

/* What a rank does by itself, which is anything but waiting and transfers, falls into groups of
 * parts that each have one cause. A group goes by one of its parts. */
#define GROUP_WORK PART_COMPUTE
#define GROUP_HOST PART_OPERATORS
#define GROUP_NONE PART_COUNT

enum part diagnosis_group_of(enum part part);

/* With each group's time under its own part, and 0 under the others. */
struct parts diagnosis_groups(const struct parts *parts);

/* Any number may be UNKNOWN. */
struct finding {
    const char *cause;
    struct culprit culprit;
    int32_t suspect;       /* of a hang, by its number, since it may have left no file */
    int64_t step;          /* if it happens in only one */
    double time_ns;        /* its cost in all the steps, as a mean over ranks */
    char *name;            /* of the span at its root; owned, or NULL */
    struct interval place; /* job time, on `place_rank`; or INTERVAL_NOTHING */
    int32_t place_rank;
    struct buffer claim;    /* a sentence without its end, which is the cost */
    bool is_whole;          /* the claim has its end, and takes no cost */
    struct buffer evidence; /* sentences, each after a blank */
    const char *advice;
};

struct diagnosis {
    const struct job *job;
    struct scope scope;
    struct measure measure;
    struct rank_account *accounts; /* these two by rank index */
    struct parts *totals;
    size_t ranks;                  /* that have any time */
    double mean_ns[PART_COUNT];    /* over those */
    double time_ns;                /* of which costs are shares */
    double claimed_ns[PART_COUNT]; /* of the means, what findings explain already; by group */
    double caused_ns[PART_COUNT];  /* waiting, by the group that kept ranks late by turns */
    bool names_a_rank;
    VECTOR(struct finding) findings;
};

/* Costs a pass over every rank's summary. */
struct diagnosis diagnosis_make(const struct job *job, const struct scope *scope);
void diagnosis_free(struct diagnosis *diagnosis);

static inline bool diagnosis_matters(const struct diagnosis *diagnosis, double time_ns)
{
    return time_ns > 0 && time_ns >= CAUSE_LEAST_SHARE * diagnosis->time_ns;
}

/* Valid until the next is added. */
struct finding *diagnosis_add(struct diagnosis *diagnosis, const char *cause, double time_ns);

/* The same, with the cause and the advice of a group. */
struct finding *diagnosis_add_group(struct diagnosis *diagnosis, enum part group, double time_ns,
                                    size_t rank_index);

/* What a rank in this group is doing: "loading data". */
const char *diagnosis_doing(enum part group);
const char *diagnosis_advice(enum part group);

/* "148 ms a step" for a sum over the steps, or "600 ms" for what belongs to one. */
struct quantity_text diagnosis_time(const struct diagnosis *diagnosis,
                                    const struct finding *finding, double time_ns);
struct quantity_text diagnosis_share(const struct diagnosis *diagnosis, double time_ns);

/* For time in host code that no frame of the user's is known for. */
void diagnosis_suggest_stacks(struct finding *finding);

/* Appends "1.5 times as long as". */
void diagnosis_add_ratio(struct buffer *text, double ratio);

/* Appends "Rank 2, on node0," or, where ranks share their host, "Rank 2". */
void diagnosis_add_rank(struct buffer *text, const struct job *job, size_t rank_index);

#endif
