/* What a path tells of a rank, where a file must know its own before a run is put together. */
#ifndef RANKLINE_FORMATS_PATH_NUMBERS_H
#define RANKLINE_FORMATS_PATH_NUMBERS_H

#include <stdint.h>

/* The part after the last slash. */
const char *path_base_name(const char *path);

/* In the base name, the number after "rank", "worker" or "r", else the last that is too short to be
 * a time stamp; else UNKNOWN. */
int32_t path_rank_number(const char *path);

#endif
