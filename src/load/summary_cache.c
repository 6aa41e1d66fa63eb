#include "load/summary_cache.h"

#include "base/hash.h"
#include "base/memory.h"

#include <string.h>

struct cached_summary {
    uint64_t place; /* the same for all versions of a file */
    uint64_t version;
    const struct format *format;
    struct file_outcome outcome;
    uint64_t bytes;
    bool used;
};

struct summary_cache {
    pthread_mutex_t lock; /* guards all below */
    VECTOR(struct cached_summary) entries;
    struct map places;
    struct member_lists *member_lists;
    uint64_t bytes;
    uint64_t most_bytes;
};

struct summary_cache *summary_cache_new(uint64_t most_bytes)
{
    struct summary_cache *cache = memory_alloc(1, sizeof *cache);
    pthread_mutex_init(&cache->lock, NULL);
    cache->member_lists = member_lists_new();
    cache->most_bytes = most_bytes;
    return cache;
}

void summary_cache_free(struct summary_cache *cache)
{
    for (size_t i = 0; i < cache->entries.count; i++) {
        file_outcome_free(&cache->entries.at[i].outcome);
    }
    VECTOR_FREE(&cache->entries);
    map_free(&cache->places);
    member_lists_free(cache->member_lists);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

static uint64_t place_of(const struct trace_file *file)
{
    const struct locator *locator = &file->locator;
    return hash_text(hash_mix(locator->start, locator->member_offset), locator->path);
}

static struct file_outcome copy_outcome(const struct file_outcome *outcome, bool with_details)
{
    const struct recording *from = &outcome->recording;
    struct file_outcome copy = {
        {.simulated = from->simulated, .predicted = from->predicted, .synthetic = from->synthetic},
        outcome->result,
        memory_copy_text(outcome->failure)};
    problems_merge(&copy.recording.problems, &from->problems);
    for (size_t i = 0; i < from->ranks.count; i++) {
        struct rank *rank = rank_copy(from->ranks.at[i]);
        rank->detail = with_details && from->ranks.at[i]->detail != NULL
                           ? detail_copy(from->ranks.at[i]->detail)
                           : NULL;
        VECTOR_PUSH(&copy.recording.ranks, rank);
    }
    return copy;
}

/* The parts of a summary that are not counted here grow as these do, and are seldom larger. */
static uint64_t estimate_bytes(const struct rank *rank)
{
    uint64_t bytes = sizeof *rank + rank->items.count * sizeof(struct work_item) +
                     rank->calls.count * sizeof(struct call) +
                     rank->device[CLASS_COMPUTE].count * sizeof(struct interval);
    for (size_t i = 0; i < rank->steps.count; i++) {
        bytes += sizeof(struct rank_step) +
                 rank->steps.at[i].totals.count * sizeof(struct name_total) +
                 rank->steps.at[i].busy.count * sizeof(struct interval);
    }
    return 2 * bytes + (rank->detail != NULL ? detail_bytes(rank->detail) : 0);
}

void summary_cache_put(struct summary_cache *cache, const struct trace_file *file,
                       const struct file_outcome *outcome)
{
    /* A graph is simulated anew with the others of its run; ranks not wanted have no summaries. */
    if (outcome->recording.graph.tasks.count > 0 || outcome->result == READ_UNWANTED) {
        return;
    }
    struct cached_summary entry = {place_of(file),
                                   trace_file_reading_version(file),
                                   file->format,
                                   copy_outcome(outcome, trace_file_is_log(file)),
                                   0,
                                   true};
    for (size_t i = 0; i < entry.outcome.recording.ranks.count; i++) {
        member_lists_share(cache->member_lists, entry.outcome.recording.ranks.at[i]);
        entry.bytes += estimate_bytes(entry.outcome.recording.ranks.at[i]);
    }
    pthread_mutex_lock(&cache->lock);
    if (map_get(&cache->places, entry.place) == MAP_ABSENT) {
        map_put(&cache->places, entry.place, cache->entries.count);
        VECTOR_PUSH(&cache->entries, (struct cached_summary){.place = entry.place});
    }
    struct cached_summary *kept = &cache->entries.at[map_get(&cache->places, entry.place)];
    if (cache->bytes - kept->bytes + entry.bytes <= cache->most_bytes) {
        const struct cached_summary earlier = *kept;
        cache->bytes += entry.bytes - earlier.bytes;
        *kept = entry;
        entry = earlier;
    }
    pthread_mutex_unlock(&cache->lock);
    file_outcome_free(&entry.outcome);
}

bool summary_cache_get(struct summary_cache *cache, struct trace_file *file,
                       struct file_outcome *outcome)
{
    pthread_mutex_lock(&cache->lock);
    const size_t index = map_get(&cache->places, place_of(file));
    const bool found =
        index != MAP_ABSENT && cache->entries.at[index].version == trace_file_reading_version(file);
    if (found) {
        cache->entries.at[index].used = true;
        file->format = cache->entries.at[index].format;
        *outcome = copy_outcome(&cache->entries.at[index].outcome, true);
    }
    pthread_mutex_unlock(&cache->lock);
    return found;
}

void summary_cache_sweep(struct summary_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    map_free(&cache->places);
    size_t kept = 0;
    for (size_t i = 0; i < cache->entries.count; i++) {
        struct cached_summary entry = cache->entries.at[i];
        if (entry.used) {
            entry.used = false;
            map_put(&cache->places, entry.place, kept);
            cache->entries.at[kept++] = entry;
        } else {
            cache->bytes -= entry.bytes;
            file_outcome_free(&entry.outcome);
        }
    }
    cache->entries.count = kept;
    pthread_mutex_unlock(&cache->lock);
}
