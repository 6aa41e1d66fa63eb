/* Slow work, off the drawing thread. Each slot runs one chore at a time: a new one cancels the one
 * before and begins once that has stopped, so a burst of keys costs one piece of work. All of this
 * is called from the drawing thread. */
#ifndef RANKLINE_VIEW_BACKGROUND_H
#define RANKLINE_VIEW_BACKGROUND_H

#include "view/panes.h"
#include "view/subject.h"

enum slot {
    SLOT_LOAD,
    SLOT_LANES,
    SLOT_SEARCH,
    SLOT_CRITICAL_PATH,
    SLOT_FORECAST,
    SLOT_CAUSE,
    SLOT_EXPLANATION,
    SLOT_PANES, /* one for each pane, from here on */
    SLOT_COUNT = SLOT_PANES + PANE_COUNT
};

struct chore_kind {
    /* On a thread of its own, where it may touch only `work` and read `job`. */
    bool (*run)(void *work, const struct job *job, struct progress *progress, struct error *error);
    /* On the drawing thread, unless it was cancelled. `failure` is NULL after success. */
    void (*finish)(struct viewer *viewer, void *work, const struct error *failure);
    /* On the drawing thread, always, while the job is still there: frees what `work` holds.
     * May be NULL. */
    void (*release)(void *work, const struct job *job);
};

struct background {
    struct chore *running[SLOT_COUNT];
    struct chore *waiting[SLOT_COUNT];
    int wake[2]; /* a pipe, with a byte for each chore that ends */
};

bool background_open(struct background *background, struct error *error);

/* Cancels everything and waits up to `patience_ms` for it to stop. False if something has not: then
 * nothing that it might use can be freed. */
bool background_close(struct background *background, int patience_ms);

/* Queues a chore, which owns `work`, a block from memory_alloc, and keeps `subject` alive.
 * `subject` may be NULL, and then so is the job. */
void background_start(struct background *background, enum slot slot, const struct chore_kind *kind,
                      struct subject *subject, void *work);

void background_cancel(struct background *background, enum slot slot);

/* Finishes the chores that have ended; true if there were any. */
bool background_collect(struct background *background, struct viewer *viewer);

/* Begins the queued chores whose slots are free. */
void background_launch(struct background *background);

/* Blocks until some chore has ended, or for `timeout_ms` if that is not -1. */
void background_wait(const struct background *background, int timeout_ms);

/* The progress of the chore whose result a slot awaits, or NULL. */
const struct progress *background_progress(const struct background *background, enum slot slot);

static inline bool background_busy(const struct background *background, enum slot slot)
{
    return background_progress(background, slot) != NULL;
}

/* When the newest chore with an awaited result was queued, or -1 if there is none. */
int64_t background_newest_ms(const struct background *background);

/* Whether no chore is left, not even a cancelled one. */
bool background_idle(const struct background *background);

/* A clock that only goes forward. */
int64_t background_now_ms(void);

#endif
