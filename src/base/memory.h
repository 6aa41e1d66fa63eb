/* Allocation that cannot fail: running out of memory ends in one handler. Release with free(). */
#ifndef RANKLINE_BASE_MEMORY_H
#define RANKLINE_BASE_MEMORY_H

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Zeroed room for `count` objects. Never NULL, even for none. */
void *memory_alloc(size_t count, size_t size) __attribute__((returns_nonnull));

/* Like realloc: added room is not zeroed. */
void *memory_resize(void *block, size_t count, size_t size) __attribute__((returns_nonnull));

/* Advice that all of a block is about to be written. */
void memory_prepare(void *block, size_t bytes);

/* A copy of `text`; NULL for NULL. */
char *memory_copy_text(const char *text);

/* A terminated copy of `length` bytes. */
char *memory_copy_bytes(const char *bytes, size_t length) __attribute__((returns_nonnull));

/* Sets what runs first when memory runs out, to restore the terminal. NULL clears it. */
void memory_on_exhaustion(void (*cleanup)(void));

/* Runs the cleanup, prints one line and exits with 1. For libraries that report a failed malloc. */
_Noreturn void memory_exhausted(void);

/* Which blocks the allocator gives back to the system when they are freed. Where the next file
 * needs as much again at once, that only holds the threads up. */
enum memory_policy {
    MEMORY_GIVE_BACK_MOST,  /* even the buffers that files are read into */
    MEMORY_GIVE_BACK_LARGE, /* the arrays of a large file's spans */
    MEMORY_HOLD_ON
};
void memory_tune(enum memory_policy policy);

#endif
