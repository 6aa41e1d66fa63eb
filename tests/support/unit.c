#include "support/unit.h"

#include "base/buffer.h"

#include <stdlib.h>

uint64_t unit_random(uint64_t *seed)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    const uint64_t mixed = (*seed ^ *seed >> 31) * UINT64_C(0x9e3779b97f4a7c15);
    return mixed ^ mixed >> 29;
}

int64_t unit_random_below(uint64_t *seed, int64_t bound)
{
    return (int64_t)(unit_random(seed) % (uint64_t)bound);
}

char *unit_source_path(const char *relative)
{
    const char *source = getenv("RANKLINE_SOURCE");
    struct buffer path = {0};
    buffer_format(&path, "%s/%s", source != NULL ? source : ".", relative);
    return buffer_take(&path);
}
