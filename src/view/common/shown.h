/* A job as the viewer holds it, with what is worked out once. It may be made on any thread; from
 * then on it is the drawing thread's, and background work only reads its job. */
#ifndef RANKLINE_VIEW_COMMON_SHOWN_H
#define RANKLINE_VIEW_COMMON_SHOWN_H

#include "analysis/diagnose/hang.h"
#include "analysis/replay/schedule_match.h"
#include "view/timeline/timeline.h"

/* The spans of one rank, while they are in memory. */
struct held_lanes {
    struct lanes *lanes; /* with an acquired detail; NULL if none are held */
    size_t bytes;
    size_t readers; /* tasks that use the detail, which must stay until they end */
    uint64_t last_used;
    char *failure; /* why they could not be read, or NULL */
};

struct shown_job {
    struct job *job;
    size_t holders;
    const struct shown_job *measured; /* itself, or the job that it is a prediction for */
    struct scope scope;               /* what the options chose of it */
    /* The answer about all of that, which begins with the verdict: that of `why` once it has been
     * asked, or of `whatif` for a prediction. */
    struct answer whole_run;
    struct timeline *timeline;
    struct measure steps;   /* of every chosen step that has busy time */
    struct interval bounds; /* all that there is to look at */
    struct schedule_match schedule;
    struct hang hang;
    bool clocks_shifted;
    bool has_memory;         /* some rank has a curve of it */
    struct rank_view *views; /* these two have one entry for each rank */
    struct held_lanes *held;
    size_t held_bytes;
    struct problems late_problems; /* met after loading, such as a file that has changed */
};

/* Takes the job. The result has one holder. Costs a pass over the job's summary. */
struct shown_job *shown_new(struct job *job, const struct scope *scope);

/* Both accept NULL. The last drop frees it and its job. */
struct shown_job *shown_keep(struct shown_job *shown);
void shown_drop(struct shown_job *shown);

/* About what a rank's detail and lanes take when they are held. */
size_t shown_estimate_bytes(const struct shown_job *shown, size_t rank_index);

/* Frees a rank's lanes, which no task reads, and gives its detail back. */
void shown_release_lanes(struct shown_job *shown, size_t rank_index);

/* Index in `steps` of the first step with at least this number, or their count. */
size_t shown_find_step(const struct shown_job *shown, int64_t number);

/* The window of a step, or of the nearest that there is; the bounds if there is none. */
struct interval shown_step_window(const struct shown_job *shown, int64_t number);

/* The step whose window holds most of `time`, or else lies nearest to it. NULL if there is none. */
const struct step_measure *shown_step_near(const struct shown_job *shown, struct interval time);

/* Whether its files are dumps or logs that can tell only of a hang, or that there is none. */
bool shown_is_of_hang(const struct shown_job *shown);

/* NULL unless the job hung. */
static inline const struct hang *shown_hang(const struct shown_job *shown)
{
    return hang_is_found(&shown->hang) ? &shown->hang : NULL;
}

/* Whether its ranks are open at first. */
bool shown_starts_open(const struct shown_job *shown);

/* Losses and repairs, while loading and since. */
size_t shown_problem_count(const struct shown_job *shown);

#endif
