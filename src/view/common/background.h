/* Slow work, off the drawing thread. A task has an owner, which is any address, and each owner has
 * one task at a time: a new one cancels the one before and begins once that has stopped, so a burst
 * of keys costs one piece of work. All of this is called from the drawing thread. */
#ifndef RANKLINE_VIEW_COMMON_BACKGROUND_H
#define RANKLINE_VIEW_COMMON_BACKGROUND_H

#include "view/common/shown.h"

/* What a task or the handler of a key returns. It changes only its own state and what that rests
 * on, and names here what the viewer must do again for the other parts. */
enum redo {
    REDO_NOTHING = 0,
    REDO_IGNORED = 1 << 0,   /* the action is another part's, or the task found nothing */
    REDO_FOCUS = 1 << 1,     /* something was found on the timeline, which takes the focus */
    REDO_FIGURES = 1 << 2,   /* other steps or another range are in view */
    REDO_RANKS = 1 << 3,     /* other ranks have rows */
    REDO_BY_RANK = 1 << 4,   /* tables are now for each rank, or no longer */
    REDO_SELECTION = 1 << 5, /* it has changed, or more is known about it */
    REDO_PROBLEMS = 1 << 6,
    REDO_VERDICT = 1 << 7,   /* on the whole run, or whether it is in view */
    REDO_WHOLE_RUN = 1 << 8, /* its answer has come, or Why is now about it or no longer */
    REDO_MEASURE = 1 << 9,   /* the ranks have been measured over what is now in view */
};

/* Of enum redo. */
typedef unsigned redo_set;

struct background_kind {
    /* On a thread of its own, where it may touch only `work` and read `job`. */
    bool (*run)(void *work, const struct job *job, struct progress *progress, struct error *error);
    /* On the drawing thread, unless it was cancelled. `failure` is NULL after success. */
    redo_set (*finish)(void *owner, void *work, const struct error *failure);
    /* On the drawing thread, always, while the job is still there: frees what `work` holds.
     * May be NULL. */
    void (*release)(void *work);
};

struct background {
    VECTOR(struct background_task *) list; /* oldest first */
    int wake[2];                           /* a pipe, with a byte for each task that ends */
};

bool background_open(struct background *background, struct error *error);

/* Cancels everything and waits up to `patience_ms` for it to stop. False if something has not: then
 * nothing that it might use can be freed. */
bool background_close(struct background *background, int patience_ms);

/* Queues a task, which owns `work`, a block from memory_alloc, and keeps `shown` alive. `shown` may
 * be NULL, and then so is the job. */
void background_start(struct background *background, void *owner,
                      const struct background_kind *kind, struct shown_job *shown, void *work);

/* Cancels the task of an owner, and every task that reads a job. */
void background_cancel(struct background *background, const void *owner);
void background_cancel_reading(struct background *background, const struct shown_job *shown);

/* Finishes one task that has ended and says what must be redone. False if none is left to. */
bool background_collect(struct background *background, redo_set *redo);

/* Begins the queued tasks whose owners have none running. */
void background_launch(struct background *background);

/* Blocks until some task has ended, or for `timeout_ms` if that is not -1. */
void background_wait(const struct background *background, int timeout_ms);

/* The progress of the task whose result an owner awaits, or NULL. */
const struct progress *background_progress(const struct background *background, const void *owner);

static inline bool background_busy(const struct background *background, const void *owner)
{
    return background_progress(background, owner) != NULL;
}

/* When the newest task with an awaited result was queued, or -1 if there is none. That of
 * `ignored`, an owner or NULL, does not count. */
int64_t background_newest_ms(const struct background *background, const void *ignored);

/* A clock that only goes forward. */
int64_t background_now_ms(void);

#endif
