/* Windows, busy time and bubble: the one place where they are worked out. Times are job time. */
#ifndef RANKLINE_ANALYSIS_MEASURE_MEASURE_H
#define RANKLINE_ANALYSIS_MEASURE_MEASURE_H

#include "analysis/analysis.h"

struct step_measure {
    int64_t number;
    struct interval window; /* first to last busy instant over all ranks, cut to the range */
    int64_t window_ns;      /* its length; with WINDOW_OWN, the mean of the ranks' own */
    int64_t between_ns;     /* the rest of the iteration, or UNKNOWN */
    int64_t iteration_ns;   /* from its start to the next one's, as far as that is known */
    double bubble;
    bool unusual; /* it takes far longer than most */
};

/* Sums over the chosen steps, where windows that overlap count once. Busy, fill, steady and drain
 * add up to the window. */
struct rank_measure {
    int64_t window_ns;
    int64_t busy_ns;
    int64_t fill_ns;
    int64_t steady_ns;
    int64_t drain_ns;
    int64_t unrecorded_ns; /* left out of its window: launched kernels are missing there */
    int64_t kind_ns[WORK_KIND_COUNT];
    int64_t exposed_ns;      /* in collectives that no compute hides */
    int64_t exposed_wait_ns; /* the part of that before their last member came */
    int64_t peak_in_flight;  /* or UNKNOWN */
    double bubble;           /* NAN without a window */
};

struct measure {
    VECTOR(struct step_measure) steps; /* the chosen ones that have busy time */
    VECTOR(struct rank_measure) ranks; /* one for each of the job's */
    struct interval extent;            /* covers every window; INTERVAL_NOTHING without any */
    int64_t window_ns;
    int64_t overlap_ns; /* what the steps' windows would count twice */
    int64_t between_ns; /* or UNKNOWN */
    int64_t exposed_ns; /* this and the next are means over the ranks that have a window */
    int64_t exposed_wait_ns;
    double bubble; /* the mean over ranks; NAN without a window */

    /* Of the steps that are not unusual. The times are means for one step. */
    size_t typical_steps;
    double typical_bubble;
    int64_t typical_window_ns;
};

/* Costs a pass over the chosen steps' items and busy time. */
struct measure measure_job(const struct job *job, const struct scope *scope);
void measure_free(struct measure *measure);

/* The mean time between windows, over the steps for which it is known; else UNKNOWN. */
int64_t measure_mean_between(const struct measure *measure);

/* The mean time from one step's start to the next one's, as far as it is known. */
int64_t measure_mean_iteration(const struct measure *measure);

/* Whether steps run at once, as an inference server's do, so that none can be judged alone. */
bool measure_steps_overlap(const struct measure *measure);

/* The index of the rank with the least bubble; 0 if none has a window. */
size_t measure_busiest_rank(const struct measure *measure);

/* Whether a rank holds several stages. Its place is then no "stage", but a "pipeline rank". */
bool measure_is_interleaved(const struct job *job);
const char *measure_stage_word(const struct job *job);

/* A step's first to last busy instant over all ranks, or INTERVAL_NOTHING. */
struct interval measure_step_window(const struct job *job, int64_t number);

/* The recording, or as much of it as the chosen steps and the range cover. */
struct interval measure_trace_window(const struct job *job, const struct scope *scope);

/* The time between chosen steps that went to steps which nobody recorded, as between a profiler's
 * cycles. It is merged, and the caller frees it. */
struct intervals measure_skipped_steps(const struct job *job, const struct scope *scope);

/* False, saying what the job does hold, if the scope names steps or times that it lacks. */
bool measure_check_scope(const struct job *job, const struct scope *scope, struct error *error);

#endif
