#include "view/common/background.h"

#include "base/memory.h"
#include "base/quantity.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct background_task {
    const struct background_kind *kind;
    void *owner;
    struct shown_job *shown;
    const struct job *job;
    void *work;
    int64_t queued_ms;
    int wake;
    bool launched;
    bool threaded;
    pthread_t thread;
    struct progress progress;

    /* The task's own thread writes these, the flag last. */
    bool succeeded;
    struct error error;
    atomic_bool ended;
};

int64_t background_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / NS_PER_MS;
}

bool background_open(struct background *background, struct error *error)
{
    *background = (struct background){0};
    if (pipe(background->wake) != 0) {
        return error_from_errno(error, "cannot make a pipe");
    }
    for (size_t i = 0; i < COUNT_OF(background->wake); i++) {
        fcntl(background->wake[i], F_SETFL, O_NONBLOCK);
        fcntl(background->wake[i], F_SETFD, FD_CLOEXEC);
    }
    return true;
}

static void *task_run(void *argument)
{
    struct background_task *task = argument;
    task->succeeded = task->kind->run(task->work, task->job, &task->progress, &task->error);
    atomic_store(&task->ended, true);
    /* This fails only if the pipe is full, and then the reader is woken anyway. */
    const ssize_t written = write(task->wake, "", 1);
    (void)written;
    return NULL;
}

static struct background_task *take_out(struct background *background, size_t index)
{
    struct background_task *task = background->list.at[index];
    memmove(background->list.at + index, background->list.at + index + 1,
            (--background->list.count - index) * sizeof(struct background_task *));
    return task;
}

static void task_free(struct background_task *task)
{
    if (task->kind->release != NULL) {
        task->kind->release(task->work);
    }
    free(task->work);
    shown_drop(task->shown);
    free(task);
}

static void cancel_at(struct background *background, size_t index)
{
    if (background->list.at[index]->launched) {
        atomic_store(&background->list.at[index]->progress.cancelled, true);
    } else {
        task_free(take_out(background, index));
    }
}

void background_cancel(struct background *background, const void *owner)
{
    for (size_t i = background->list.count; i-- > 0;) {
        if (background->list.at[i]->owner == owner) {
            cancel_at(background, i);
        }
    }
}

void background_cancel_reading(struct background *background, const struct shown_job *shown)
{
    for (size_t i = background->list.count; shown != NULL && i-- > 0;) {
        if (background->list.at[i]->shown == shown) {
            cancel_at(background, i);
        }
    }
}

void background_start(struct background *background, void *owner,
                      const struct background_kind *kind, struct shown_job *shown, void *work)
{
    struct background_task *task = memory_alloc(1, sizeof *task);
    task->kind = kind;
    task->owner = owner;
    task->shown = shown_keep(shown);
    task->job = shown != NULL ? shown->job : NULL;
    task->work = work;
    task->queued_ms = background_now_ms();
    task->wake = background->wake[1];
    background_cancel(background, owner);
    VECTOR_PUSH(&background->list, task);
}

void background_launch(struct background *background)
{
    for (size_t i = 0; i < background->list.count; i++) {
        struct background_task *task = background->list.at[i];
        size_t first = 0;
        while (background->list.at[first]->owner != task->owner) {
            first++;
        }
        if (first == i && !task->launched) {
            task->launched = true;
            task->threaded = pool_start_thread(&task->thread, task_run, task);
            if (!task->threaded) {
                task_run(task);
            }
        }
    }
}

bool background_collect(struct background *background, redo_set *redo)
{
    char bytes[64];
    while (read(background->wake[0], bytes, sizeof bytes) > 0) {
    }
    for (size_t i = background->list.count; i-- > 0;) {
        if (!atomic_load(&background->list.at[i]->ended)) {
            continue;
        }
        struct background_task *task = take_out(background, i);
        if (task->threaded) {
            pthread_join(task->thread, NULL);
        }
        const bool awaited = !progress_cancelled(&task->progress);
        if (awaited) {
            *redo =
                task->kind->finish(task->owner, task->work, task->succeeded ? NULL : &task->error);
        }
        task_free(task);
        if (awaited) {
            return true;
        }
    }
    return false;
}

void background_wait(const struct background *background, int timeout_ms)
{
    struct pollfd wake = {.fd = background->wake[0], .events = POLLIN};
    poll(&wake, 1, timeout_ms);
}

const struct progress *background_progress(const struct background *background, const void *owner)
{
    for (size_t i = 0; i < background->list.count; i++) {
        const struct background_task *task = background->list.at[i];
        if (task->owner == owner && !progress_cancelled(&task->progress)) {
            return &task->progress;
        }
    }
    return NULL;
}

int64_t background_newest_ms(const struct background *background, const void *ignored)
{
    for (size_t i = background->list.count; i-- > 0;) {
        if (background->list.at[i]->owner != ignored &&
            !progress_cancelled(&background->list.at[i]->progress)) {
            return background->list.at[i]->queued_ms;
        }
    }
    return -1;
}

bool background_close(struct background *background, int patience_ms)
{
    for (size_t i = background->list.count; i-- > 0;) {
        cancel_at(background, i);
    }
    const int64_t deadline_ms = background_now_ms() + patience_ms;
    for (redo_set none; background->list.count > 0; background_collect(background, &none)) {
        const int64_t left_ms = deadline_ms - background_now_ms();
        if (left_ms <= 0) {
            return false;
        }
        background_wait(background, (int)left_ms);
    }
    VECTOR_FREE(&background->list);
    close(background->wake[0]);
    close(background->wake[1]);
    return true;
}
