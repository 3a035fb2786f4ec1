/* Inputs that stand for what a network will meet, for calibrating and verifying. */
#ifndef INGOT_SAMPLES_H
#define INGOT_SAMPLES_H

#include "ingot/types.h"

/* Dense and row-major. */
typedef struct {
    ingot_dtype dtype;
    ingot_shape shape;
    const void *data;
} ingot_host_tensor;

typedef struct {
    size_t count;
    /* Fills one tensor for each of the model's inputs, in their order. The data must last until the
     * next call. Any float type will do for a float input. `error` is never NULL. */
    ingot_status (*read)(void *user, size_t index, ingot_host_tensor *inputs, ingot_error *error);
    void *user;
} ingot_samples;

#endif
