/* What a path tells of a rank. */
#ifndef RANKLINE_FORMATS_PATH_NUMBERS_H
#define RANKLINE_FORMATS_PATH_NUMBERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The part after the last slash. */
const char *path_base_name(const char *path);

struct path_rank {
    int32_t number; /* or UNKNOWN */
    bool named;     /* what stands around it says that it is a rank */
    const char *digits;
    size_t length;
};

/* In a file's name, the number that is most surely called a rank, else the last that is too short
 * to be a time stamp. */
struct path_rank path_find_rank(const char *name);

static inline int32_t path_rank_number(const char *path)
{
    return path_find_rank(path_base_name(path)).number;
}

#endif
