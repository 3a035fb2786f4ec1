/* Device memory in which any one of a graph's steps can be timed. */
#ifndef IG_ENGINE_RIG_H
#define IG_ENGINE_RIG_H

#include "engine/device.h"

/* Start from zeroes but for the first two. */
typedef struct {
    ig_device *device;
    const int64_t *dim_values;
    size_t read_bytes, written_bytes;
    ig_area read, written;
} ig_rig;

/* First each step that will be timed, then one ig_rig_allocate. */
void ig_rig_expect(ig_rig *rig, const ig_step *step);
ingot_status ig_rig_allocate(ig_rig *rig, ingot_error *error);
/* A tensor for each of the step's values, laid out as placed. Inputs hold seeded numbers. */
void ig_rig_tensors(const ig_rig *rig, const ig_step *step, ig_tensor *tensors);
void ig_rig_free(ig_rig *rig);

#endif
