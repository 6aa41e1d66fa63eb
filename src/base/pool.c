#include "base/pool.h"

#include "base/memory.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>

/* Nothing recurses on its input, and the usual 8 MiB each would count against `ulimit -v`. */
enum { STACK_BYTES = 2 << 20 };

struct pool {
    void (*task)(void *context, size_t index, size_t worker);
    void *context;
    size_t count;
    atomic_size_t next;
};

struct pool_worker {
    struct pool *pool;
    size_t number;
    pthread_t thread;
};

bool progress_cancelled(const struct progress *progress)
{
    return progress != NULL && progress->cancelled;
}

void progress_add_bytes(struct progress *progress, uint64_t bytes)
{
    if (progress != NULL) {
        progress->bytes_done += bytes;
    }
}

bool pool_start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool started = pthread_create(thread, &attributes, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

/* On a host with other work, Linux may queue a new thread behind the one that started it, and leave
 * it there for a tenth of a second. This moves it once, and leaves it free to move again. */
static void move_to_another_core(pthread_t thread)
{
    cpu_set_t allowed;
    const int here = sched_getcpu();
    if (here >= 0 && sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
        cpu_set_t others = allowed;
        CPU_CLR((size_t)here, &others);
        pthread_setaffinity_np(thread, sizeof others, &others);
        pthread_setaffinity_np(thread, sizeof allowed, &allowed);
    }
}

static void *work(void *argument)
{
    const struct pool_worker *worker = argument;
    struct pool *pool = worker->pool;
    for (size_t index = pool->next++; index < pool->count; index = pool->next++) {
        pool->task(pool->context, index, worker->number);
    }
    return NULL;
}

void pool_run(size_t threads, size_t count,
              void (*task)(void *context, size_t index, size_t worker), void *context)
{
    threads = threads < count ? threads : count;
    if (threads <= 1) {
        for (size_t index = 0; index < count; index++) {
            task(context, index, 0);
        }
        return;
    }
    struct pool pool = {.task = task, .context = context, .count = count};
    struct pool_worker *workers = memory_alloc(threads, sizeof *workers);
    size_t started = 1;
    for (; started < threads; started++) {
        workers[started] = (struct pool_worker){.pool = &pool, .number = started};
        if (!pool_start_thread(&workers[started].thread, work, &workers[started])) {
            break;
        }
        move_to_another_core(workers[started].thread);
    }
    workers[0].pool = &pool;
    work(&workers[0]);
    for (size_t i = 1; i < started; i++) {
        pthread_join(workers[i].thread, NULL);
    }
    free(workers);
}
