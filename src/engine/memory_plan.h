/* Places blocks in one stretch of memory, so that those alive at one time do not overlap. */
#ifndef IG_ENGINE_MEMORY_PLAN_H
#define IG_ENGINE_MEMORY_PLAN_H

#include "base/error.h"

typedef struct {
    int64_t bytes;
    int first, last; /* the steps from which and until which it is alive, both included */
    int64_t offset;  /* the result: a multiple of IG_DEVICE_ALIGNMENT */
} ig_block;

/* The blocks are in ascending order of `first`. */
ingot_status ig_plan_memory(ig_block *blocks, size_t count, int64_t *total, ingot_error *error);

#endif
