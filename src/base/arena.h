/* Many small texts that are freed together. A zeroed arena is empty; its texts never move. */
#ifndef RANKLINE_BASE_ARENA_H
#define RANKLINE_BASE_ARENA_H

#include <stddef.h>

struct arena {
    struct arena_block *newest;
};

/* A terminated copy of `length` bytes, valid until arena_free. */
const char *arena_copy(struct arena *arena, const char *bytes, size_t length);

void arena_free(struct arena *arena);

#endif
