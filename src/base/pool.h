/* Threads, and the progress that they share with whoever waits for them. */
#ifndef RANKLINE_BASE_POOL_H
#define RANKLINE_BASE_POOL_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Login nodes are shared, so more threads than this are used only when asked for. */
#define POOL_DEFAULT_MOST_THREADS 16

/* Zeroed to begin with. Any thread may read or write any field. */
struct progress {
    atomic_bool cancelled;
    _Atomic uint64_t bytes_done; /* as stored, so compressed bytes for gzip */
    _Atomic uint64_t bytes_total;
    _Atomic uint64_t files_done;
    _Atomic uint64_t files_total;
    _Atomic uint64_t plans_tried;
};

/* Both accept NULL, for work that nobody watches. */
bool progress_cancelled(const struct progress *progress);
void progress_add_bytes(struct progress *progress, uint64_t bytes);

/* Calls `task` once for each index below `count`, starting them in order on up to `threads` threads
 * (the caller's among them), and returns when all are done. `worker` is below `threads`, and no two
 * tasks run at once with the same. If no thread can be started, the caller's does everything. */
void pool_run(size_t threads, size_t count,
              void (*task)(void *context, size_t index, size_t worker), void *context);

/* Starts a joinable thread that takes no signals. False if the system refuses. */
bool pool_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);

#endif
