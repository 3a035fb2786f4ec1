/* A depthwise layer and the pointwise one after it, band by band, so that what passes between them
 * never leaves a core's cache. */
#ifndef IG_BACKEND_CPU_CHAIN_H
#define IG_BACKEND_CPU_CHAIN_H

#include "backend/cpu/kernel.h"

bool ig_may_chain(const ig_kernel *first, const ig_kernel *second);
void ig_run_chain(const void *first, const void *second);

/* `count` pixels of a conv's input, from number `first` on, which lie `stride` bytes apart. */
typedef struct {
    int64_t first, count;
    const char *pixels;
    int64_t stride;
    ig_bytes wanted_next; /* to prefetch */
} ig_band;

/* The conv family's part: the most pixels in a band, and all filters of a pointwise job on one. */
int64_t ig_conv_block_rows(const ig_job *job);
void ig_conv_of_band(const ig_job *job, ig_band band, const ig_worker *worker);

#endif
