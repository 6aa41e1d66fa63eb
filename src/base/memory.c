#include "base/memory.h"

#include <malloc.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_PAGES_FROM_BYTES = 3 << 20, PREPARED_FROM_BYTES = 256 << 10 };

static void (*_Atomic exhaustion_cleanup)(void);
static atomic_flag exhaustion_begun = ATOMIC_FLAG_INIT;

void memory_on_exhaustion(void (*cleanup)(void))
{
    exhaustion_cleanup = cleanup;
}

_Noreturn void memory_exhausted(void)
{
    static const char message[] =
        "rankline: out of memory; try fewer --jobs, or read less with --ranks or --step\n";
    /* Threads tend to run out together. The first speaks, and ends the others. */
    while (atomic_flag_test_and_set(&exhaustion_begun)) {
        pause();
    }
    void (*const cleanup)(void) = exhaustion_cleanup;
    if (cleanup != NULL) {
        cleanup();
    }
    const ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
    (void)written;
    _exit(EXIT_FAILURE);
}

/* Faulting a large array in page by page costs about as much as filling it. The advice covers the
 * allocator's whole mapping, because realloc would have to copy one that it had split. */
static void prefer_huge_pages(void *block)
{
    const size_t into_page = (uintptr_t)block % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)block - into_page, into_page + malloc_usable_size(block), MADV_HUGEPAGE);
}

static void *checked(void *block, size_t bytes)
{
    if (block == NULL) {
        memory_exhausted();
    }
    if (bytes >= HUGE_PAGES_FROM_BYTES) {
        prefer_huge_pages(block);
    }
    return block;
}

/* At least one, since asking the allocator for nothing may give NULL. */
static size_t bytes_for(size_t count, size_t size)
{
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX) {
        memory_exhausted();
    }
    return bytes > 0 ? bytes : 1;
}

void *memory_alloc(size_t count, size_t size)
{
    const size_t bytes = bytes_for(count, size);
    return checked(calloc(bytes, 1), bytes);
}

void *memory_resize(void *block, size_t count, size_t size)
{
    const size_t bytes = bytes_for(count, size);
    return checked(realloc(block, bytes), bytes);
}

/* Once it has freed a large block, glibc takes the next ones from the heap, where summaries pin
 * them: memory then grows with the number of files. Fixed thresholds turn that off. */
void memory_tune(enum memory_policy policy)
{
#ifdef __GLIBC__
    static const struct {
        int own_mapping_bytes;
        int slack_bytes;
        int pad_bytes;
    } thresholds[] = {
        [MEMORY_GIVE_BACK_MOST] = {64 << 10, 256 << 10, 64 << 10},
        [MEMORY_GIVE_BACK_LARGE] = {512 << 10, 2 << 20, 128 << 10},
        [MEMORY_HOLD_ON] = {32 << 20, 64 << 20, 32 << 20},
    };
    mallopt(M_MMAP_THRESHOLD, thresholds[policy].own_mapping_bytes);
    mallopt(M_TRIM_THRESHOLD, thresholds[policy].slack_bytes);
    mallopt(M_TOP_PAD, thresholds[policy].pad_bytes);
#else
    (void)policy;
#endif
}

void memory_prepare(void *block, size_t bytes)
{
#ifdef MADV_POPULATE_WRITE
    if (bytes >= PREPARED_FROM_BYTES) {
        const size_t into_page = (uintptr_t)block % (size_t)sysconf(_SC_PAGESIZE);
        madvise((char *)block - into_page, into_page + bytes, MADV_POPULATE_WRITE);
    }
#else
    (void)block;
    (void)bytes;
#endif
}

char *memory_copy_bytes(const char *bytes, size_t length)
{
    char *copy = memory_resize(NULL, length + 1, 1);
    if (length > 0) {
        memcpy(copy, bytes, length);
    }
    copy[length] = '\0';
    return copy;
}

char *memory_copy_text(const char *text)
{
    return text != NULL ? memory_copy_bytes(text, strlen(text)) : NULL;
}
