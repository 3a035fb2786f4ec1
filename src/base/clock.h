#ifndef IG_BASE_CLOCK_H
#define IG_BASE_CLOCK_H

#include <time.h>

/* From an arbitrary start, and never backwards. */
static inline double ig_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

#endif
