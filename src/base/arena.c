#include "base/arena.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

/* Blocks start small because a job has an arena for each of thousands of ranks. */
enum { FIRST_BLOCK_BYTES = 256, LARGEST_BLOCK_BYTES = 64 << 10 };

struct arena_block {
    struct arena_block *older;
    size_t used;
    size_t capacity;
    char bytes[];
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

const char *arena_copy(struct arena *arena, const char *bytes, size_t length)
{
    if (arena->newest == NULL || arena->newest->capacity - arena->newest->used <= length) {
        add_block(arena, length + 1);
    }
    char *copy = arena->newest->bytes + arena->newest->used;
    if (length > 0) {
        memcpy(copy, bytes, length);
    }
    copy[length] = '\0';
    arena->newest->used += length + 1;
    return copy;
}

void arena_free(struct arena *arena)
{
    while (arena->newest != NULL) {
        struct arena_block *older = arena->newest->older;
        free(arena->newest);
        arena->newest = older;
    }
}
