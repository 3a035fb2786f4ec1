/* Uploads pageable memory. One thread cannot fill the bus, so a few copy it to pinned memory in
 * chunks, and each queues a chunk's upload as soon as it has copied it. */
#ifndef IG_VISION_COPIER_H
#define IG_VISION_COPIER_H

#include "state.h"

/* Rows that arrive with no gap between them. */
typedef struct {
    const uint8_t *from;
    size_t stride, row_bytes, rows;
    uint8_t *staging, *to;
} plane_copy;

/* For up to `planes` at a time. Threads start when they are first needed. */
ingot_status ig_vision_create_copier(const ingot_engine *device, void *stream, size_t planes,
                                     frame_copier **out, ingot_error *error);
void ig_vision_free_copier(frame_copier *copier);

/* Room for the list of the next ig_vision_copy_planes. */
plane_copy *ig_vision_copier_planes(frame_copier *copier);
/* Returns when all uploads are queued. */
ingot_status ig_vision_copy_planes(frame_copier *copier, size_t count, ingot_error *error);

#endif
