/* Many small things that are freed together. A zeroed arena is empty; what it holds never moves. */
#ifndef RANKLINE_BASE_ARENA_H
#define RANKLINE_BASE_ARENA_H

#include <stddef.h>

struct arena {
    struct arena_block *newest;
};

/* Uninitialised room. It suits a 64-bit number as long as all the arena's sizes are multiples of
 * eight. */
void *arena_take(struct arena *arena, size_t bytes);

/* A terminated copy of `length` bytes, valid until arena_free. */
const char *arena_copy(struct arena *arena, const char *bytes, size_t length);

/* The memory it holds. */
size_t arena_bytes(const struct arena *arena);

void arena_free(struct arena *arena);

#endif
