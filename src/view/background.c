#include "view/background.h"

#include "base/memory.h"
#include "base/quantity.h"

#include <fcntl.h>
#include <poll.h>
#include <time.h>
#include <unistd.h>

struct chore {
    const struct chore_kind *kind;
    struct subject *subject;
    const struct job *job;
    void *work;
    int64_t queued_ms;
    int wake;
    bool threaded;
    pthread_t thread;
    struct progress progress;

    /* The chore's own thread writes these, the flag last. */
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

static void chore_free(struct chore *chore)
{
    if (chore != NULL) {
        if (chore->kind->release != NULL) {
            chore->kind->release(chore->work, chore->job);
        }
        free(chore->work);
        subject_drop(chore->subject);
        free(chore);
    }
}

static void *chore_run(void *argument)
{
    struct chore *chore = argument;
    chore->succeeded = chore->kind->run(chore->work, chore->job, &chore->progress, &chore->error);
    atomic_store(&chore->ended, true);
    /* This fails only if the pipe is full, and then the reader is woken anyway. */
    const ssize_t written = write(chore->wake, "", 1);
    (void)written;
    return NULL;
}

void background_cancel(struct background *background, enum slot slot)
{
    chore_free(background->waiting[slot]);
    background->waiting[slot] = NULL;
    if (background->running[slot] != NULL) {
        atomic_store(&background->running[slot]->progress.cancelled, true);
    }
}

void background_start(struct background *background, enum slot slot, const struct chore_kind *kind,
                      struct subject *subject, void *work)
{
    struct chore *chore = memory_alloc(1, sizeof *chore);
    chore->kind = kind;
    chore->subject = subject_keep(subject);
    chore->job = subject != NULL ? subject->job : NULL;
    chore->work = work;
    chore->queued_ms = background_now_ms();
    chore->wake = background->wake[1];
    background_cancel(background, slot);
    background->waiting[slot] = chore;
}

void background_launch(struct background *background)
{
    for (enum slot slot = 0; slot < SLOT_COUNT; slot++) {
        struct chore *chore = background->waiting[slot];
        if (chore == NULL || background->running[slot] != NULL) {
            continue;
        }
        background->waiting[slot] = NULL;
        background->running[slot] = chore;
        chore->threaded = pool_start_thread(&chore->thread, chore_run, chore);
        if (!chore->threaded) {
            chore_run(chore);
        }
    }
}

bool background_collect(struct background *background, struct viewer *viewer)
{
    char bytes[64];
    while (read(background->wake[0], bytes, sizeof bytes) > 0) {
    }
    bool any = false;
    for (enum slot slot = 0; slot < SLOT_COUNT; slot++) {
        struct chore *chore = background->running[slot];
        if (chore == NULL || !atomic_load(&chore->ended)) {
            continue;
        }
        if (chore->threaded) {
            pthread_join(chore->thread, NULL);
        }
        background->running[slot] = NULL;
        if (!progress_cancelled(&chore->progress)) {
            chore->kind->finish(viewer, chore->work, chore->succeeded ? NULL : &chore->error);
            any = true;
        }
        chore_free(chore);
    }
    return any;
}

void background_wait(const struct background *background, int timeout_ms)
{
    struct pollfd wake = {.fd = background->wake[0], .events = POLLIN};
    poll(&wake, 1, timeout_ms);
}

static const struct chore *awaited_chore(const struct background *background, enum slot slot)
{
    const struct chore *running = background->running[slot];
    return running != NULL && !progress_cancelled(&running->progress) ? running
                                                                      : background->waiting[slot];
}

const struct progress *background_progress(const struct background *background, enum slot slot)
{
    const struct chore *chore = awaited_chore(background, slot);
    return chore != NULL ? &chore->progress : NULL;
}

int64_t background_newest_ms(const struct background *background)
{
    int64_t newest_ms = -1;
    for (enum slot slot = 0; slot < SLOT_COUNT; slot++) {
        const struct chore *chore = awaited_chore(background, slot);
        newest_ms = chore != NULL ? quantity_max(newest_ms, chore->queued_ms) : newest_ms;
    }
    return newest_ms;
}

bool background_idle(const struct background *background)
{
    for (enum slot slot = 0; slot < SLOT_COUNT; slot++) {
        if (background->running[slot] != NULL || background->waiting[slot] != NULL) {
            return false;
        }
    }
    return true;
}

bool background_close(struct background *background, int patience_ms)
{
    for (enum slot slot = 0; slot < SLOT_COUNT; slot++) {
        background_cancel(background, slot);
    }
    const int64_t deadline_ms = background_now_ms() + patience_ms;
    while (!background_idle(background)) {
        const int64_t left_ms = deadline_ms - background_now_ms();
        if (left_ms <= 0) {
            return false;
        }
        background_wait(background, (int)left_ms);
        background_collect(background, NULL);
    }
    close(background->wake[0]);
    close(background->wake[1]);
    return true;
}
