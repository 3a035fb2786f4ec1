/* A run of a blob's bytes that starts at a multiple of IG_DEVICE_ALIGNMENT in memory. */
#ifndef IG_ENGINE_RANGE_H
#define IG_ENGINE_RANGE_H

#include "backend/backend.h"
#include "base/sizes.h"

typedef struct {
    ig_blob *blob;
    size_t offset, size;
} ig_range;

static inline size_t ig_aligned(size_t bytes)
{
    return (bytes + IG_DEVICE_ALIGNMENT - 1) / IG_DEVICE_ALIGNMENT * IG_DEVICE_ALIGNMENT;
}

/* Zeroed, in a new blob, which is NULL when memory runs out. */
static inline ig_range ig_range_create(size_t size)
{
    ig_blob *blob = size > SIZE_MAX / 4 ? NULL : ig_blob_create(size + IG_DEVICE_ALIGNMENT);
    return (ig_range){blob, blob ? -(uintptr_t)blob->data % IG_DEVICE_ALIGNMENT : 0, size};
}

static inline uint8_t *ig_range_data(ig_range range)
{
    return range.blob->data + range.offset;
}

static inline ig_bytes ig_range_bytes(ig_range range)
{
    return (ig_bytes){ig_range_data(range), range.size};
}

#endif
