#include "io/json_chunks.h"

#include "base/memory.h"
#include "io/json_shapes.h"
#include "io/json_syntax.h"

#include <stdlib.h>
#include <string.h>

/* A chunk stays in the processor's own cache from being read to being scanned. */
#define DEFAULT_CHUNK_BYTES (256 << 10)

/* A thread has its own, so that they stay in its core's cache. A spare one lets it go on while a
 * slower thread holds up the merge. */
#define SLOTS_PER_THREAD 2

/* Merging is serial, and takes a thirteenth of the time that reading and scanning do. So more
 * threads than this would only wait, each with buffers of its own. */
#define MOST_THREADS 16

struct slot {
    char *bytes;
    size_t length;
    void *batch;
    const char *scanned_from; /* what the batch holds; NULL for nothing */
    const char *scanned_to;
    bool taken; /* from being claimed until it is merged */
};

struct chunk_run {
    struct source *source;
    const struct json_chunk_reader *reader;
    size_t chunk_bytes;
    bool seekable;
    struct slot *slots;
    size_t slot_count;

    pthread_mutex_t input; /* held from claiming a chunk of a stream until it is read */

    pthread_mutex_t lock; /* guards these, and each slot's `taken` */
    pthread_cond_t changed;
    struct slot **ready; /* chunk n waits to be merged at n modulo the count of slots */
    uint64_t claimed;
    uint64_t merged;
    bool exhausted;
    bool merging;
    bool stopped;
    bool failed;
    struct error error;

    /* These belong to whoever is merging. */
    struct json_stream *stream;
    uint64_t length;
};

/* The first brace past `at` that opens an object just after another has closed, or `end`. */
static const char *guess_record(const char *at, const char *end)
{
    while ((at = memchr(at, '}', (size_t)(end - at))) != NULL) {
        do {
            at++;
        } while (json_is_separator(*at));
        if (*at == '{' && *json_skip_space(at + 1, end) == '"') {
            return at;
        }
    }
    return end;
}

static void scan_from(const struct chunk_run *run, struct slot *slot, const char *at,
                      uint64_t chunk)
{
    uint64_t offset = chunk * run->chunk_bytes + (uint64_t)(at - slot->bytes);
    slot->scanned_from = at;
    slot->scanned_to = run->reader->scan(slot->batch, at, slot->bytes + slot->length, offset);
}

static bool drain(struct chunk_run *run, struct error *error)
{
    struct json_item item;
    while (json_stream_next(run->stream, &item)) {
        if (!run->reader->take_item(run->reader->context, &item, error)) {
            return false;
        }
    }
    return true;
}

static bool merge(struct chunk_run *run, struct slot *slot, uint64_t chunk, struct error *error)
{
    const char *end = slot->bytes + slot->length;
    size_t caution = 0; /* grows with each wrong guess, so that they cost little in all */
    for (const char *at = slot->bytes; at < end;) {
        const char *guess = caution < (size_t)(end - at) ? guess_record(at + caution, end) : end;
        json_stream_feed(run->stream, at, (size_t)(guess - at));
        if (!drain(run, error)) {
            return false;
        }
        at = guess;
        if (at == end || !json_stream_is_between_records(run->stream)) {
            caution = 2 * caution + 1;
            continue;
        }
        if (at != slot->scanned_from) {
            scan_from(run, slot, at, chunk);
        }
        if (!run->reader->take_batch(run->reader->context, slot->batch, error)) {
            return false;
        }
        json_stream_skip(run->stream, (size_t)(slot->scanned_to - at));
        at = slot->scanned_to;
        caution = 0;
    }
    run->length += slot->length;
    return true;
}

/* Called with the lock held. */
static void fail(struct chunk_run *run, const struct error *error)
{
    if (!run->failed) {
        run->error = *error;
    }
    run->failed = run->stopped = true;
    pthread_cond_broadcast(&run->changed);
}

/* Hands in a slot, and merges all that are ready unless another thread is at it. */
static void hand_in(struct chunk_run *run, struct slot *finished, uint64_t its_chunk,
                    struct error *error)
{
    pthread_mutex_lock(&run->lock);
    run->ready[its_chunk % run->slot_count] = finished;
    while (!run->merging && !run->stopped && run->ready[run->merged % run->slot_count] != NULL) {
        uint64_t chunk = run->merged;
        struct slot *slot = run->ready[chunk % run->slot_count];
        run->ready[chunk % run->slot_count] = NULL;
        run->merging = true;
        pthread_mutex_unlock(&run->lock);
        bool merged = merge(run, slot, chunk, error);
        pthread_mutex_lock(&run->lock);
        run->merging = slot->taken = false;
        run->merged++;
        run->stopped |= slot->length < run->chunk_bytes;
        if (!merged) {
            fail(run, error);
        }
        pthread_cond_broadcast(&run->changed);
    }
    pthread_mutex_unlock(&run->lock);
}

static struct slot *find_free(struct slot *own)
{
    for (size_t i = 0; i < SLOTS_PER_THREAD; i++) {
        if (!own[i].taken) {
            return &own[i];
        }
    }
    return NULL;
}

static struct slot *claim(struct chunk_run *run, struct slot *own, uint64_t *chunk)
{
    struct slot *slot = NULL;
    pthread_mutex_lock(&run->lock);
    while (!run->stopped && !run->exhausted && (slot = find_free(own)) == NULL) {
        pthread_cond_wait(&run->changed, &run->lock);
    }
    if (slot != NULL) {
        slot->taken = true;
        *chunk = run->claimed++;
    }
    pthread_mutex_unlock(&run->lock);
    return slot;
}

/* Claims the next chunk and reads it. NULL if there is no more to do. */
static struct slot *fill_next(struct chunk_run *run, struct slot *own, uint64_t *chunk,
                              struct error *error)
{
    struct slot *slot = claim(run, own, chunk);
    if (slot == NULL) {
        return NULL;
    }
    size_t size = run->chunk_bytes;
    if (slot->bytes == NULL) {
        slot->bytes = memory_resize(NULL, size + JSON_SHAPES_PADDING, 1);
        slot->batch = run->reader->new_batch(run->reader->context);
    }
    bool read = run->seekable ? source_read_at(run->source, *chunk * size, slot->bytes, size,
                                               &slot->length, error)
                              : source_read(run->source, slot->bytes, size, &slot->length, error);
    if (read && progress_cancelled(run->reader->progress)) {
        read = error_set(error, "%s: reading was cancelled", source_name(run->source));
    }
    memset(slot->bytes + slot->length, 0, JSON_SHAPES_PADDING);
    if (!read || slot->length < size) {
        pthread_mutex_lock(&run->lock);
        run->exhausted = true;
        if (!read) {
            fail(run, error);
        }
        pthread_mutex_unlock(&run->lock);
    }
    return read ? slot : NULL;
}

/* A stream is read by one thread at a time, so one inflates while the others scan. */
static void work(void *context, size_t index, size_t worker)
{
    (void)worker;
    struct chunk_run *run = context;
    struct error error;
    for (;;) {
        uint64_t chunk = 0;
        if (!run->seekable) {
            pthread_mutex_lock(&run->input);
        }
        struct slot *slot = fill_next(run, &run->slots[index * SLOTS_PER_THREAD], &chunk, &error);
        if (!run->seekable) {
            pthread_mutex_unlock(&run->input);
        }
        if (slot == NULL) {
            return;
        }
        scan_from(run, slot, guess_record(slot->bytes, slot->bytes + slot->length), chunk);
        hand_in(run, slot, chunk, &error);
    }
}

bool json_chunks_read(struct source *source, const struct json_chunk_reader *reader,
                      uint64_t *length, struct error *error)
{
    struct chunk_run run = {
        .source = source,
        .reader = reader,
        .chunk_bytes = reader->chunk_bytes > 0 ? reader->chunk_bytes : DEFAULT_CHUNK_BYTES,
        .input = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .stream = json_stream_new(reader->array_key),
    };
    uint64_t size = 0;
    run.seekable = source_is_seekable(source, &size);
    size_t threads = reader->threads > 0 ? reader->threads : 1;
    threads = threads < MOST_THREADS ? threads : MOST_THREADS;
    if (run.seekable && size / run.chunk_bytes < threads) {
        threads = (size_t)(size / run.chunk_bytes) + 1;
    }
    run.slot_count = threads * SLOTS_PER_THREAD;
    run.slots = memory_alloc(run.slot_count, sizeof *run.slots);
    run.ready = memory_alloc(run.slot_count, sizeof(struct slot *));
    pool_run(threads, threads, work, &run);

    json_stream_finish(run.stream);
    if (run.failed) {
        *error = run.error;
    }
    bool read = !run.failed && drain(&run, error);
    *length = run.length;
    for (size_t i = 0; i < run.slot_count; i++) {
        if (run.slots[i].bytes != NULL) {
            free(run.slots[i].bytes);
            reader->free_batch(run.slots[i].batch);
        }
    }
    free(run.slots);
    free(run.ready);
    json_stream_free(run.stream);
    pthread_cond_destroy(&run.changed);
    pthread_mutex_destroy(&run.lock);
    pthread_mutex_destroy(&run.input);
    return read;
}
