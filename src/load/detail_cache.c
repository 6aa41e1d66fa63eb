#include "load/detail_cache.h"

#include "base/memory.h"
#include "load/reading.h"

#define NO_ENTRY SIZE_MAX

/* One rank. */
struct entry {
    size_t first_piece;
    size_t piece_count;
    struct detail *detail;
    size_t bytes;
    size_t users;
    size_t older; /* neighbours in the list of details that are held but not in use */
    size_t newer;
};

struct shelf {
    VECTOR(size_t) ranks; /* that have a piece in this file */
    bool being_read;
};

struct detail_cache {
    struct load_request request;
    struct trace_files files;
    struct pieces pieces; /* only their files and positions are used */

    pthread_mutex_t lock; /* guards all below, but for the lists of ranks */
    pthread_cond_t file_done;
    VECTOR(struct entry) entries;
    struct shelf *shelves; /* one for each file */
    struct map owners;     /* from a detail's address to its entry */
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

/* Adds `later`, which it frees, to `detail`, which may be NULL. */
static struct detail *append_detail(struct detail *detail, struct detail *later)
{
    if (detail == NULL) {
        return later;
    }
    for (size_t i = 0; i < later->tracks.count; i++) {
        detail_take_track(detail, later, i);
    }
    detail_free(later);
    return detail;
}

static const struct piece *piece_of(const struct detail_cache *cache, size_t index, size_t piece)
{
    return &cache->pieces.at[cache->entries.at[index].first_piece + piece];
}

/* The files of one rank, read again. */
struct rereading {
    VECTOR(struct recording) recordings;
    struct map slots; /* from a file's index to its recording */
};

static bool reread(const struct detail_cache *cache, size_t index, struct rereading *rereading,
                   struct error *error)
{
    const struct reading reading = {
        .request = &cache->request, .threads = cache->request.threads, .annotate = true};
    for (size_t i = 0; i < cache->entries.at[index].piece_count; i++) {
        const struct piece *piece = piece_of(cache, index, i);
        const struct trace_file *file = &cache->files.at[piece->file];
        map_put(&rereading->slots, piece->file, i);
        VECTOR_PUSH(&rereading->recordings, (struct recording){0});
        struct recording *recording = &VECTOR_LAST(&rereading->recordings);
        if (!trace_file_check(file, error) || !reading_read(file, &reading, recording, error) ||
            !trace_file_check(file, error)) {
            return false;
        }
        reading_recognise(file, &reading, recording);
    }
    return true;
}

/* The detail of a rank, or NULL unless all its pieces were read. */
static struct detail *assemble(const struct detail_cache *cache, size_t index,
                               struct rereading *rereading)
{
    struct detail *detail = NULL;
    for (size_t i = 0; i < cache->entries.at[index].piece_count; i++) {
        const struct piece *piece = piece_of(cache, index, i);
        size_t slot = map_get(&rereading->slots, piece->file);
        const struct ranks *ranks =
            slot != MAP_ABSENT ? &rereading->recordings.at[slot].ranks : NULL;
        if (ranks == NULL || piece->position >= ranks->count ||
            ranks->at[piece->position]->detail == NULL) {
            detail_free(detail);
            return NULL;
        }
        detail = append_detail(detail, ranks->at[piece->position]->detail);
        ranks->at[piece->position]->detail = NULL;
    }
    return detail;
}

/* Keeps the other ranks that came with the one asked for, so that their file is not read again for
 * each. If not all fit, those after it do: ranks are mostly asked for in order. */
static void store_siblings(struct detail_cache *cache, size_t index, struct rereading *rereading)
{
    const struct shelf *shelf = &cache->shelves[piece_of(cache, index, 0)->file];
    size_t start = 0;
    while (shelf->ranks.at[start] != index) {
        start++;
    }
    uint64_t stored_bytes = cache->entries.at[index].bytes;
    for (size_t i = 1; i < shelf->ranks.count; i++) {
        size_t sibling = shelf->ranks.at[(start + i) % shelf->ranks.count];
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
static const struct detail *fetch(struct detail_cache *cache, size_t index, struct shelf *shelf,
                                  struct error *error)
{
    shelf->being_read = true;
    make_room(cache, cache->entries.at[index].bytes);
    pthread_mutex_unlock(&cache->lock);
    struct rereading rereading = {0};
    struct detail *detail = NULL;
    if (reread(cache, index, &rereading, error)) {
        detail = assemble(cache, index, &rereading);
        if (detail == NULL) {
            error_format(error, "%s: has changed since it was read; open the run again",
                         trace_file_name(&cache->files.at[piece_of(cache, index, 0)->file]));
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
    shelf->being_read = false;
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
    struct shelf *shelf = &cache->shelves[piece_of(cache, index, 0)->file];
    while (cache->entries.at[index].detail == NULL && shelf->being_read) {
        pthread_cond_wait(&cache->file_done, &cache->lock);
    }
    const struct detail *detail = cache->entries.at[index].detail != NULL
                                      ? use(cache, index)
                                      : fetch(cache, index, shelf, error);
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

static void destroy(void *context)
{
    struct detail_cache *cache = context;
    for (size_t i = 0; i < cache->entries.count; i++) {
        detail_free(cache->entries.at[i].detail);
    }
    for (size_t i = 0; i < cache->files.count; i++) {
        VECTOR_FREE(&cache->shelves[i].ranks);
    }
    free(cache->shelves);
    VECTOR_FREE(&cache->entries);
    VECTOR_FREE(&cache->pieces);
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
    struct piece *pieces = &cache->pieces.at[entry->first_piece];
    struct detail *detail = NULL;
    for (size_t i = 0; i < entry->piece_count; i++) {
        if (pieces[i].detail == NULL) {
            detail_free(detail);
            return;
        }
        detail = append_detail(detail, pieces[i].detail);
        pieces[i].detail = NULL;
    }
    store(cache, index, detail);
}

void detail_cache_attach(struct job *job, const struct load_request *request,
                         struct trace_files *files, struct pieces *pieces)
{
    struct detail_cache *cache = memory_alloc(1, sizeof *cache);
    *cache = (struct detail_cache){.request = *request,
                                   .files = *files,
                                   .pieces = *pieces,
                                   .shelves = memory_alloc(files->count, sizeof *cache->shelves),
                                   .oldest = NO_ENTRY,
                                   .newest = NO_ENTRY};
    *files = (struct trace_files){0};
    *pieces = (struct pieces){0};
    pthread_mutex_init(&cache->lock, NULL);
    pthread_cond_init(&cache->file_done, NULL);

    struct map first_pieces = {0};
    for (size_t i = cache->pieces.count; i-- > 0;) {
        map_put(&first_pieces, (uintptr_t)cache->pieces.at[i].rank, i);
    }
    for (size_t index = 0; index < job->ranks.count; index++) {
        const struct rank *rank = job->ranks.at[index];
        struct entry entry = {.first_piece = map_get(&first_pieces, (uintptr_t)rank)};
        for (size_t i = entry.first_piece;
             i < cache->pieces.count && cache->pieces.at[i].rank == rank; i++) {
            VECTOR_PUSH(&cache->shelves[cache->pieces.at[i].file].ranks, index);
            entry.piece_count++;
        }
        VECTOR_PUSH(&cache->entries, entry);
        adopt_details(cache, index);
    }
    for (size_t i = 0; i < cache->pieces.count; i++) {
        detail_free(cache->pieces.at[i].detail);
        cache->pieces.at[i].detail = NULL;
        cache->pieces.at[i].rank = NULL;
    }
    map_free(&first_pieces);
    job->details = (struct detail_source){cache, acquire, release, destroy};
}

bool load_check_unchanged(const struct job *job, size_t rank_index, struct error *error)
{
    if (job->details.acquire != acquire) {
        return true;
    }
    const struct detail_cache *cache = job->details.context;
    for (size_t i = 0; i < cache->entries.at[rank_index].piece_count; i++) {
        if (!trace_file_check(&cache->files.at[piece_of(cache, rank_index, i)->file], error)) {
            return false;
        }
    }
    return true;
}
