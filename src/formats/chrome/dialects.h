/* Which tracks of a file make up a rank. Each writer has its own way of saying so. */
#ifndef RANKLINE_FORMATS_CHROME_DIALECTS_H
#define RANKLINE_FORMATS_CHROME_DIALECTS_H

#include "formats/chrome/trace.h"

/* Tracks with equal owners form one rank. */
struct chrome_owner {
    struct place place;
    /* The rank is this whole process, or NULL if its place alone tells it from the others. */
    const struct chrome_process *process;
    bool is_process; /* it has no place, and goes by the process's name */
    bool has_own_zero;
};

struct chrome_dialect {
    bool (*applies)(const struct chrome_trace *trace);
    /* Fills in an owner that knows nothing. False if the track names none, and joins another. */
    bool (*find_owner)(const struct chrome_trace *trace, size_t track, struct chrome_owner *owner);
    /* Corrects roles and the like, before the tracks are parted. May be NULL. */
    void (*adjust)(struct chrome_trace *trace);
};

/* There is always one. */
const struct chrome_dialect *chrome_dialect_of(const struct chrome_trace *trace);

static inline const struct chrome_process *chrome_process_of(const struct chrome_trace *trace,
                                                             size_t track)
{
    return &trace->processes.at[trace->threads.at[track].process];
}

#endif
