#ifndef RANKLINE_BENCH_CLOCK_H
#define RANKLINE_BENCH_CLOCK_H

#include "base/quantity.h"

#include <time.h>

static inline int64_t clock_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

#endif
