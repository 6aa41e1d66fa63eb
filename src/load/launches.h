/* A job that is launched again writes among its old files, or appends to its old logs. This tells
 * the launches apart by what was recorded: times, step numbers, world sizes and process ids. */
#ifndef RANKLINE_LOAD_LAUNCHES_H
#define RANKLINE_LOAD_LAUNCHES_H

#include "load/discover/discover.h"
#include "load/segments.h"

/* Where the steps of a log's rank start again, makes what follows another rank in the same place.
 * The ranks are not yet summarised. */
void launches_part_log(struct recording *recording);

struct launch_choice {
    const struct discovery *discovery; /* says which launch is wanted */
    /* Ranks that only lie far apart in time may have wrong clocks. If this is set they stay
     * together, and it stays set only then: ask launches_agree once the clocks are corrected. */
    bool try_clocks;
};

/* Drops the segments of all launches but one, with a note in the job, and adds to the job the
 * `problems` of the files that remain. False if there is no such launch. */
bool launches_choose(struct launch_choice *choice, struct segments *segments,
                     const struct trace_files *files, const struct problems *problems,
                     struct job *job, struct error *error);

/* Whether the ranks of a finished job ran at the same time. */
bool launches_agree(const struct job *job);

#endif
