/* A whole run. Once finished it never changes, unless its owner reopens it, so any thread may read
 * it. */
#ifndef RANKLINE_MODEL_JOB_H
#define RANKLINE_MODEL_JOB_H

#include "base/buffer.h"
#include "base/error.h"
#include "base/pool.h"
#include "model/member_lists.h"
#include "model/recording.h"

/* What a file says of a span beyond its name and times. Unsanitised; zeroed but for an empty
 * category if it says nothing. */
struct record {
    const char *category;
    const char *arguments; /* a JSON object of `length` bytes */
    size_t length;
    bool is_event; /* of a Chrome trace, so reading these arguments again gives the same facts */
};

/* Records to fetch from one file of one rank. */
struct record_request {
    size_t rank_index;
    uint32_t file;        /* as in a track */
    const record_id *ids; /* rising, and never RECORD_NONE */
    size_t count;
    /* Gets each in turn, valid during the call. False ends the fetch, which is no failure. */
    bool (*take)(void *context, size_t index, const struct record *record);
    void *context;
    struct progress *progress; /* may be NULL */
};

/* Whoever can read a rank's files again. Any thread may call it, and it may take seconds. */
struct detail_source {
    void *context;
    const struct detail *(*acquire)(void *context, size_t rank_index, struct error *error);
    void (*release)(void *context, const struct detail *detail);
    bool (*fetch)(void *context, const struct record_request *request, struct error *error);
    void (*destroy)(void *context);
};

enum job_nature { JOB_MEASURED, JOB_SIMULATED, JOB_PREDICTED };

struct job {
    char *title; /* the path or schedule it came from */
    enum job_nature nature;
    bool synthetic;
    struct ranks ranks;                /* by rank number, each number once */
    struct member_lists *member_lists; /* which the groups of its ranks borrow */
    struct problems problems;
    struct detail_source details; /* zeroed if ranks hold their own */
    size_t threads;               /* that work on it may use; 0 means one */

    /* Set by the pass over the job. */
    struct ranks unchosen; /* read but not asked for; kept because the loader points to them */
    bool is_choice;        /* the user asked for some ranks only */
    int32_t world_size;    /* or UNKNOWN */
    int32_t pp_size;       /* 1 without a pipeline; UNKNOWN if it cannot be told */
    bool complete;         /* no stage is known to be missing */
    VECTOR(int32_t) missing_stages; /* pipeline ranks; may be empty when only their lack is known */

    /* Set by job_finish. */
    enum busy_source busy_from; /* the weakest among the ranks that have any busy time */
    int64_t origin_ns;          /* with offsets applied */
    int64_t length_ns;          /* from the origin to the end of the last span */
    int64_t span_count;
    VECTOR(int64_t) steps; /* every rank's step numbers, rising, each once */
};

struct job *job_new(const char *title);
void job_free(struct job *job);

/* Work out the last group of fields from the ranks, or only the last of them. */
void job_finish(struct job *job);
void job_list_steps(struct job *job);

/* Calls `task` with each rank's index, as pool_run does, on the job's threads. */
static inline void job_each_rank(const struct job *job,
                                 void (*task)(void *context, size_t index, size_t worker),
                                 void *context)
{
    pool_run(job->threads > 0 ? job->threads : 1, job->ranks.count, task, context);
}

/* An item, by its indices in the job's ranks and that rank's items. */
struct item_ref {
    int32_t rank;
    int32_t item;
};

#define ITEM_NONE ((struct item_ref){UNKNOWN, UNKNOWN})

struct item_refs {
    VECTOR_FIELDS(struct item_ref);
};

static inline const struct work_item *job_item(const struct job *job, struct item_ref item)
{
    return &job->ranks.at[item.rank]->items.at[item.item];
}

/* Index of the rank with this number, or SIZE_MAX. */
size_t job_find_rank(const struct job *job, int32_t number);

/* Whether busy time is pipeline work, so that the rest is "bubble" and not "idle". */
bool job_has_pipeline(const struct job *job);

/* Whether a measured rank comes from an export that left its kernels and operators out. A report
 * that needs them then says JOB_SPANS_LEFT_OUT, and not that there were none. */
bool job_lacks_spans(const struct job *job);

#define JOB_SPANS_LEFT_OUT                                                                    \
    "this export holds only work items and calls, and no kernels, operators or memory; open " \
    "the traces, or their summaries from rankline reduce"

/* Appends "0-2, 5" for numbers of ranks or stages, which are sorted and may repeat. */
void job_describe_numbers(struct buffer *text, const int32_t *numbers, size_t count);

/* Appends "stages 0-2, 5 of 8 are missing", for a job that is not complete. */
void job_describe_missing_stages(struct buffer *text, const struct job *job);

/* What must follow any figure that was not simply measured: " (inferred)", " (simulated)",
 * " (predicted)" or "". */
const char *job_caveat(const struct job *job);

/* A rank's spans, read again if need be, or NULL with the cause. Give it back with the release. */
const struct detail *job_acquire_detail(const struct job *job, size_t rank_index,
                                        struct error *error);
void job_release_detail(const struct job *job, size_t rank_index, const struct detail *detail);

/* Hands over none if the format keeps no records. False if the file is gone or has changed. */
static inline bool job_fetch_records(const struct job *job, const struct record_request *request,
                                     struct error *error)
{
    return job->details.fetch == NULL || job->details.fetch(job->details.context, request, error);
}

/* A stored time as *job time*: nanoseconds from the origin, with the rank's clock corrected. */
static inline int64_t job_time(const struct job *job, const struct rank *rank, int64_t stored_ns)
{
    return stored_ns - job->origin_ns + rank->clock_offset_ns;
}

/* A stored interval in job time, and the reverse. INT64_MIN and INT64_MAX stay as they are. */
struct interval job_interval(const struct job *job, const struct rank *rank,
                             struct interval stored);
struct interval job_stored_interval(const struct job *job, const struct rank *rank,
                                    struct interval interval);

#endif
