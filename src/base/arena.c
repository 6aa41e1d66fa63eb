#include "base/arena.h"

#include "base/memory.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Blocks start small because a job has an arena for each of thousands of ranks. */
enum { FIRST_BLOCK_BYTES = 256, LARGEST_BLOCK_BYTES = 64 << 10 };

struct arena_block {
    struct arena_block *older;
    size_t used;
    size_t capacity;
    _Alignas(uint64_t) char bytes[];
};

static void add_block(struct arena *arena, size_t wanted)
{
    size_t capacity = arena->newest != NULL ? 2 * arena->newest->capacity : FIRST_BLOCK_BYTES;
    capacity = capacity < LARGEST_BLOCK_BYTES ? capacity : LARGEST_BLOCK_BYTES;
    capacity = capacity > wanted ? capacity : wanted;
    struct arena_block *block = memory_resize(NULL, sizeof *block + capacity, 1);
    *block = (struct arena_block){.older = arena->newest, .capacity = capacity};
    arena->newest = block;
}

void *arena_take(struct arena *arena, size_t bytes)
{
    if (arena->newest == NULL || arena->newest->capacity - arena->newest->used < bytes) {
        add_block(arena, bytes);
    }
    void *room = arena->newest->bytes + arena->newest->used;
    arena->newest->used += bytes;
    return room;
}

const char *arena_copy(struct arena *arena, const char *bytes, size_t length)
{
    char *copy = arena_take(arena, length + 1);
    if (length > 0) {
        memcpy(copy, bytes, length);
    }
    copy[length] = '\0';
    return copy;
}

size_t arena_bytes(const struct arena *arena)
{
    size_t bytes = 0;
    for (const struct arena_block *block = arena->newest; block != NULL; block = block->older) {
        bytes += block->capacity;
    }
    return bytes;
}

void arena_free(struct arena *arena)
{
    while (arena->newest != NULL) {
        struct arena_block *older = arena->newest->older;
        free(arena->newest);
        arena->newest = older;
    }
}
