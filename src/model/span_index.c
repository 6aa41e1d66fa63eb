#include "model/span_index.h"

#include "base/memory.h"

#include <assert.h>
#include <stdbool.h>

#define BLOCK_ENTRIES 16

void span_index_add(struct span_index *index, struct span_entry entry)
{
    assert(entry.start_ns <= entry.end_ns && entry.group < SPAN_INDEX_GROUPS);
    assert(index->entries.count == 0 || VECTOR_LAST(&index->entries).end_ns <= entry.start_ns);
    VECTOR_PUSH(&index->entries, entry);
}

static size_t totals_count(const struct span_index *index)
{
    const size_t blocks = index->entries.count / BLOCK_ENTRIES;
    return blocks == 0 ? 0 : (blocks + 1) * index->group_count;
}

static void add_lengths(const struct span_index *index, size_t first, size_t end,
                        int64_t group_ns[static SPAN_INDEX_GROUPS])
{
    for (size_t i = first; i < end; i++) {
        const struct span_entry *entry = &index->entries.at[i];
        group_ns[entry->group] += entry->end_ns - entry->start_ns;
    }
}

void span_index_finish(struct span_index *index)
{
    bool used[SPAN_INDEX_GROUPS] = {false};
    for (size_t i = 0; i < index->entries.count; i++) {
        used[index->entries.at[i].group] = true;
    }
    index->group_count = 0;
    for (uint8_t group = 0; group < SPAN_INDEX_GROUPS; group++) {
        if (used[group]) {
            index->groups[index->group_count++] = group;
        }
    }
    if (totals_count(index) == 0) {
        return;
    }
    index->totals = memory_alloc(totals_count(index), sizeof *index->totals);
    int64_t group_ns[SPAN_INDEX_GROUPS] = {0};
    for (size_t block = 1; block <= index->entries.count / BLOCK_ENTRIES; block++) {
        add_lengths(index, (block - 1) * BLOCK_ENTRIES, block * BLOCK_ENTRIES, group_ns);
        for (size_t i = 0; i < index->group_count; i++) {
            index->totals[block * index->group_count + i] = group_ns[index->groups[i]];
        }
    }
}

void span_index_free(struct span_index *index)
{
    VECTOR_FREE(&index->entries);
    free(index->totals);
    *index = (struct span_index){0};
}

size_t span_index_bytes(const struct span_index *index)
{
    return index->entries.capacity * sizeof *index->entries.at +
           totals_count(index) * sizeof *index->totals;
}

static bool is_over(const struct span_entry *entry, int64_t time_ns)
{
    return entry->end_ns <= time_ns && entry->start_ns < time_ns;
}

size_t span_index_find(const struct span_index *index, size_t from, int64_t time_ns)
{
    const struct span_entry *entries = index->entries.at;
    size_t low = from;
    size_t high = from;
    for (size_t stride = 1; high < index->entries.count && is_over(&entries[high], time_ns);
         stride *= 4) {
        low = high + 1;
        high += stride;
    }
    high = high < index->entries.count ? high : index->entries.count;
    BISECT(low, high, is_over(&entries[low], time_ns));
    return low;
}

/* Adds the whole lengths of the entries from `first` up to `end`. */
static void add_range(const struct span_index *index, size_t first, size_t end,
                      int64_t group_ns[static SPAN_INDEX_GROUPS])
{
    const size_t first_block = (first + BLOCK_ENTRIES - 1) / BLOCK_ENTRIES;
    const size_t end_block = end / BLOCK_ENTRIES;
    if (first_block >= end_block) {
        add_lengths(index, first, end, group_ns);
        return;
    }
    add_lengths(index, first, first_block * BLOCK_ENTRIES, group_ns);
    add_lengths(index, end_block * BLOCK_ENTRIES, end, group_ns);
    const int64_t *before = &index->totals[first_block * index->group_count];
    const int64_t *after = &index->totals[end_block * index->group_count];
    for (size_t i = 0; i < index->group_count; i++) {
        group_ns[index->groups[i]] += after[i] - before[i];
    }
}

void span_index_summarise(const struct span_index *index, size_t from, struct interval range,
                          struct span_summary *summary)
{
    const struct span_entry *entries = index->entries.at;
    const size_t first = span_index_find(index, from, range.start_ns);
    size_t end = span_index_find(index, first, range.end_ns);
    end += end < index->entries.count && entries[end].start_ns < range.end_ns;
    summary->first = first;
    summary->end = end;
    summary->busy_ns = 0;
    for (size_t i = 0; i < index->group_count; i++) {
        summary->group_ns[index->groups[i]] = 0;
    }
    if (first == end) {
        return;
    }
    add_range(index, first, end, summary->group_ns);

    /* Only the first and the last can stick out. */
    if (entries[first].start_ns < range.start_ns) {
        summary->group_ns[entries[first].group] -= range.start_ns - entries[first].start_ns;
    }
    if (entries[end - 1].end_ns > range.end_ns) {
        summary->group_ns[entries[end - 1].group] -= entries[end - 1].end_ns - range.end_ns;
    }
    for (size_t i = 0; i < index->group_count; i++) {
        summary->busy_ns += summary->group_ns[index->groups[i]];
    }
}
