#include "base/map.h"

#include "base/memory.h"

#include <stdbool.h>
#include <stdlib.h>

struct map_slot {
    uint64_t key;
    size_t value_after; /* one more than the value, so that a zeroed slot is empty */
};

static struct map_slot *find_slot(const struct map *map, uint64_t key)
{
    const size_t mask = map->slot_count - 1;
    const uint64_t hash = (key ^ key >> 31) * UINT64_C(0x9e3779b97f4a7c15);
    size_t slot = (size_t)(hash ^ hash >> 32) & mask;
    while (map->slots[slot].value_after != 0 && map->slots[slot].key != key) {
        slot = (slot + 1) & mask;
    }
    return &map->slots[slot];
}

static bool has_room(const struct map *map, size_t count)
{
    return 3 * count <= 2 * map->slot_count;
}

void map_reserve(struct map *map, size_t count)
{
    if (has_room(map, count)) {
        return;
    }
    const struct map old = *map;
    while (!has_room(map, count)) {
        map->slot_count = map->slot_count > 0 ? 2 * map->slot_count : 16;
    }
    map->slots = memory_alloc(map->slot_count, sizeof *map->slots);
    for (size_t i = 0; i < old.slot_count; i++) {
        if (old.slots[i].value_after != 0) {
            *find_slot(map, old.slots[i].key) = old.slots[i];
        }
    }
    free(old.slots);
}

size_t map_get(const struct map *map, uint64_t key)
{
    return map->count > 0 ? find_slot(map, key)->value_after - 1 : MAP_ABSENT;
}

void map_put(struct map *map, uint64_t key, size_t value)
{
    if (!has_room(map, map->count + 1)) {
        map_reserve(map, map->count + 1);
    }
    struct map_slot *slot = find_slot(map, key);
    map->count += slot->value_after == 0;
    *slot = (struct map_slot){key, value + 1};
}

size_t map_number(struct map *map, uint64_t key)
{
    size_t value = map_get(map, key);
    if (value == MAP_ABSENT) {
        value = map->count;
        map_put(map, key, value);
    }
    return value;
}

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}
