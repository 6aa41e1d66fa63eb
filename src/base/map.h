/* A hash map from 64-bit keys to indices. A zeroed map is empty. */
#ifndef RANKLINE_BASE_MAP_H
#define RANKLINE_BASE_MAP_H

#include <stddef.h>
#include <stdint.h>

#define MAP_ABSENT SIZE_MAX

struct map {
    struct map_slot *slots;
    size_t slot_count;
    size_t count;
};

/* The value of `key`, or MAP_ABSENT. */
size_t map_get(const struct map *map, uint64_t key);

/* Makes room for this many keys in all, which saves growing step by step. */
void map_reserve(struct map *map, size_t count);

/* Adds or replaces. `value` is not MAP_ABSENT. */
void map_put(struct map *map, uint64_t key, size_t value);

/* The value of `key`. A new key gets the count so far, which numbers keys by first sight. */
size_t map_number(struct map *map, uint64_t key);

void map_free(struct map *map);

static inline uint64_t map_key(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

#endif
