#include "load/detail_cache.h"

#include "base/memory.h"
#include "load/reading.h"

#define NO_ENTRY SIZE_MAX

/* One rank. */
struct entry {
    size_t first_segment;
    size_t segment_count;
    struct detail *detail;
    size_t bytes;
    size_t users;
    size_t older; /* neighbours in the list of details that are held but not in use */
    size_t newer;
};

struct cached_file {
    VECTOR(size_t) ranks; /* that have a segment in this file */
    bool being_read;
};

struct detail_cache {
    struct load_request request;
    struct trace_files files;
    struct segments segments; /* only their files and positions are used */

    pthread_mutex_t lock; /* guards all below, but for the lists of ranks */
    pthread_cond_t file_done;
    VECTOR(struct entry) entries;
    struct cached_file *cached_files; /* one for each file */
    struct map owners;                /* from a detail's address to its entry */
    size_t oldest;
    size_t newest;
    uint64_t bytes;
};

static void list_as_unused(struct detail_cache *cache, size_t index)
{
    struct entry *entry = &cache->entries.at[index];
    entry->older = cache->newest;
    entry->newer = NO_ENTRY;
    *(cache->newest != NO_ENTRY ? &cache->entries.at[cache->newest].newer : &cache->oldest) = index;
    cache->newest = index;
}

static void unlist(struct detail_cache *cache, size_t index)
{
    const struct entry *entry = &cache->entries.at[index];
    *(entry->older != NO_ENTRY ? &cache->entries.at[entry->older].newer : &cache->oldest) =
        entry->newer;
    *(entry->newer != NO_ENTRY ? &cache->entries.at[entry->newer].older : &cache->newest) =
        entry->older;
}

static void evict(struct detail_cache *cache, size_t index)
{
    struct entry *entry = &cache->entries.at[index];
    unlist(cache, index);
    cache->bytes -= entry->bytes;
    detail_free(entry->detail);
    entry->detail = NULL;
}

/* Drops unused details, oldest first, until `room_bytes` more would fit. */
static void make_room(struct detail_cache *cache, uint64_t room_bytes)
{
    while (cache->oldest != NO_ENTRY && cache->bytes + room_bytes > cache->request.memory_bytes) {
        evict(cache, cache->oldest);
    }
}

static void store(struct detail_cache *cache, size_t index, struct detail *detail)
{
    struct entry *entry = &cache->entries.at[index];
    entry->detail = detail;
    entry->bytes = detail_bytes(detail);
    cache->bytes += entry->bytes;
    map_put(&cache->owners, (uintptr_t)detail, index);
    list_as_unused(cache, index);
}

/* Adds `later`, which it frees, to `detail`, which may be NULL, as the rank's file of this index.
 */
static struct detail *append_detail(struct detail *detail, struct detail *later, size_t file)
{
    if (detail == NULL) {
        return later;
    }
    for (size_t i = 0; i < later->tracks.count; i++) {
        detail_take_track(detail, later, i);
        VECTOR_LAST(&detail->tracks).file = (uint32_t)file;
    }
    detail_free(later);
    return detail;
}

static const struct segment *segment_of(const struct detail_cache *cache, size_t index,
                                        size_t segment)
{
    return &cache->segments.at[cache->entries.at[index].first_segment + segment];
}

/* The files of one rank, read again. */
struct rereading {
    VECTOR(struct recording) recordings;
    struct map slots; /* from a file's index to its recording */
};

static bool reread(const struct detail_cache *cache, size_t index, struct rereading *rereading,
                   struct error *error)
{
    struct reading reading = {
        .request = &cache->request, .threads = cache->request.threads, .annotate = true};
    for (size_t i = 0; i < cache->entries.at[index].segment_count; i++) {
        const struct segment *segment = segment_of(cache, index, i);
        struct trace_file file = trace_file_original(&cache->files.at[segment->file]);
        reading.only_position = &segment->position;
        map_put(&rereading->slots, segment->file, i);
        VECTOR_PUSH(&rereading->recordings, (struct recording){0});
        struct recording *recording = &VECTOR_LAST(&rereading->recordings);
        const bool read = trace_file_check(&file, error) &&
                          locator_reopen_archive(&file.locator, error) &&
                          reading_read(&file, &reading, recording, error) < READ_FAILED &&
                          trace_file_check(&file, error);
        trace_file_free(&file);
        if (!read) {
            return cache->files.at[segment->file].summary != NULL &&
                   error_set(error, "summaries hold no spans, so this needs the original trace: %s",
                             error->message);
        }
    }
    return true;
}

/* The detail of a rank, or NULL unless all its segments were read. */
static struct detail *assemble(const struct detail_cache *cache, size_t index,
                               struct rereading *rereading)
{
    struct detail *detail = NULL;
    for (size_t i = 0; i < cache->entries.at[index].segment_count; i++) {
        const struct segment *segment = segment_of(cache, index, i);
        size_t slot = map_get(&rereading->slots, segment->file);
        const struct ranks *ranks =
            slot != MAP_ABSENT ? &rereading->recordings.at[slot].ranks : NULL;
        if (ranks == NULL || segment->position >= ranks->count ||
            ranks->at[segment->position]->detail == NULL) {
            detail_free(detail);
            return NULL;
        }
        detail = append_detail(detail, ranks->at[segment->position]->detail, i);
        ranks->at[segment->position]->detail = NULL;
    }
    return detail;
}

/* Keeps the other ranks that came with the one asked for, so that their file is not read again for
 * each. If not all fit, those after it do: ranks are mostly asked for in order. */
static void store_siblings(struct detail_cache *cache, size_t index, struct rereading *rereading)
{
    const struct cached_file *cached = &cache->cached_files[segment_of(cache, index, 0)->file];
    size_t start = 0;
    while (cached->ranks.at[start] != index) {
        start++;
    }
    uint64_t stored_bytes = cache->entries.at[index].bytes;
    for (size_t i = 1; i < cached->ranks.count; i++) {
        size_t sibling = cached->ranks.at[(start + i) % cached->ranks.count];
        struct detail *detail =
            cache->entries.at[sibling].detail == NULL ? assemble(cache, sibling, rereading) : NULL;
        if (detail == NULL) {
            continue;
        }
        stored_bytes += detail_bytes(detail);
        if (stored_bytes > cache->request.memory_bytes) {
            detail_free(detail);
            return;
        }
        store(cache, sibling, detail);
    }
}

static const struct detail *use(struct detail_cache *cache, size_t index)
{
    struct entry *entry = &cache->entries.at[index];
    if (entry->users++ == 0) {
        unlist(cache, index);
    }
    return entry->detail;
}

/* Called with the lock held, which it gives up while it reads. */
static const struct detail *read_again(struct detail_cache *cache, size_t index,
                                       struct cached_file *cached, struct error *error)
{
    cached->being_read = true;
    make_room(cache, cache->entries.at[index].bytes);
    pthread_mutex_unlock(&cache->lock);
    struct rereading rereading = {0};
    struct detail *detail = NULL;
    if (reread(cache, index, &rereading, error)) {
        detail = assemble(cache, index, &rereading);
        if (detail == NULL) {
            error_format(error, "%s: has changed since it was read; open the run again",
                         trace_file_name(&cache->files.at[segment_of(cache, index, 0)->file]));
        }
    }
    pthread_mutex_lock(&cache->lock);
    const struct detail *used = NULL;
    if (detail != NULL) {
        /* It may have arrived meanwhile, with a rank whose first file is another. */
        if (cache->entries.at[index].detail == NULL) {
            store(cache, index, detail);
        } else {
            detail_free(detail);
        }
        used = use(cache, index);
        store_siblings(cache, index, &rereading);
        make_room(cache, 0);
    }
    cached->being_read = false;
    pthread_cond_broadcast(&cache->file_done);
    for (size_t i = 0; i < rereading.recordings.count; i++) {
        recording_free(&rereading.recordings.at[i]);
    }
    VECTOR_FREE(&rereading.recordings);
    map_free(&rereading.slots);
    return used;
}

static const struct detail *acquire(void *context, size_t index, struct error *error)
{
    struct detail_cache *cache = context;
    pthread_mutex_lock(&cache->lock);
    struct cached_file *cached = &cache->cached_files[segment_of(cache, index, 0)->file];
    while (cache->entries.at[index].detail == NULL && cached->being_read) {
        pthread_cond_wait(&cache->file_done, &cache->lock);
    }
    const struct detail *detail = cache->entries.at[index].detail != NULL
                                      ? use(cache, index)
                                      : read_again(cache, index, cached, error);
    pthread_mutex_unlock(&cache->lock);
    return detail;
}

static void release(void *context, const struct detail *detail)
{
    struct detail_cache *cache = context;
    pthread_mutex_lock(&cache->lock);
    size_t index = map_get(&cache->owners, (uintptr_t)detail);
    struct entry *entry = &cache->entries.at[index];
    if (--entry->users == 0) {
        list_as_unused(cache, index);
        /* A report passes over each rank once, so it would fill the budget to no purpose. */
        if (!cache->request.keep_details) {
            evict(cache, index);
        }
        make_room(cache, 0);
    }
    pthread_mutex_unlock(&cache->lock);
}

static bool fetch(void *context, const struct record_request *request, struct error *error)
{
    const struct detail_cache *cache = context;
    const struct trace_file *held =
        &cache->files.at[segment_of(cache, request->rank_index, request->file)->file];
    if (held->format->fetch == NULL) {
        return true;
    }
    struct trace_file file = trace_file_original(held);
    struct source *source =
        trace_file_check(&file, error) && locator_reopen_archive(&file.locator, error)
            ? source_open_locator(&file.locator, request->progress, error)
            : NULL;
    const bool fetched = source != NULL && file.format->fetch(source, request, error);
    source_close(source);
    trace_file_free(&file);
    return fetched;
}

static void destroy(void *context)
{
    struct detail_cache *cache = context;
    for (size_t i = 0; i < cache->entries.count; i++) {
        detail_free(cache->entries.at[i].detail);
    }
    for (size_t i = 0; i < cache->files.count; i++) {
        VECTOR_FREE(&cache->cached_files[i].ranks);
    }
    free(cache->cached_files);
    VECTOR_FREE(&cache->entries);
    VECTOR_FREE(&cache->segments);
    map_free(&cache->owners);
    trace_files_free(&cache->files);
    pthread_cond_destroy(&cache->file_done);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

/* Takes over what was kept of a rank from the first reading, if all of it was. */
static void adopt_details(struct detail_cache *cache, size_t index)
{
    const struct entry *entry = &cache->entries.at[index];
    struct segment *segments = &cache->segments.at[entry->first_segment];
    struct detail *detail = NULL;
    for (size_t i = 0; i < entry->segment_count; i++) {
        if (segments[i].detail == NULL) {
            detail_free(detail);
            return;
        }
        detail = append_detail(detail, segments[i].detail, i);
        segments[i].detail = NULL;
    }
    store(cache, index, detail);
}

void detail_cache_attach(struct job *job, const struct load_request *request,
                         struct trace_files *files, struct segments *segments)
{
    struct detail_cache *cache = memory_alloc(1, sizeof *cache);
    *cache = (struct detail_cache){.request = *request,
                                   .files = *files,
                                   .segments = *segments,
                                   .cached_files =
                                       memory_alloc(files->count, sizeof *cache->cached_files),
                                   .oldest = NO_ENTRY,
                                   .newest = NO_ENTRY};
    *files = (struct trace_files){0};
    *segments = (struct segments){0};
    pthread_mutex_init(&cache->lock, NULL);
    pthread_cond_init(&cache->file_done, NULL);

    struct map first_segments = {0};
    for (size_t i = cache->segments.count; i-- > 0;) {
        map_put(&first_segments, (uintptr_t)cache->segments.at[i].rank, i);
    }
    for (size_t index = 0; index < job->ranks.count; index++) {
        const struct rank *rank = job->ranks.at[index];
        struct entry entry = {.first_segment = map_get(&first_segments, (uintptr_t)rank)};
        for (size_t i = entry.first_segment;
             i < cache->segments.count && cache->segments.at[i].rank == rank; i++) {
            VECTOR_PUSH(&cache->cached_files[cache->segments.at[i].file].ranks, index);
            entry.segment_count++;
        }
        VECTOR_PUSH(&cache->entries, entry);
        adopt_details(cache, index);
    }
    for (size_t i = 0; i < cache->segments.count; i++) {
        detail_free(cache->segments.at[i].detail);
        cache->segments.at[i].detail = NULL;
        cache->segments.at[i].rank = NULL;
    }
    map_free(&first_segments);
    job->details = (struct detail_source){cache, acquire, release, fetch, destroy};
}
