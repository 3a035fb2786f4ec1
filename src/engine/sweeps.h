/* A sweep is a run of steps that a batch passes through a slice of its images at a time, so that
 * the tensors between them stay in the cache, and need room for one slice alone. */
#ifndef IG_ENGINE_SWEEPS_H
#define IG_ENGINE_SWEEPS_H

#include "backend/backend.h"

typedef struct {
    int first, last;       /* steps, both included */
    int64_t images, slice; /* both 0 for one step that takes its tensors whole */
} ig_sweep;

/* Gives each step the sweep that it is part of. With `cache_bytes` of 0, each is left alone. */
void ig_plan_sweeps(const ig_step *steps, int count, const int64_t *dim_values, int64_t cache_bytes,
                    ig_sweep *sweep_of);
/* Cuts a step's tensors down to the slice that starts at this image. A buffer for which
 * `holds_a_slice` is true has each slice at its start. */
void ig_slice_tensors(const ig_step *step, const ig_sweep *sweep, int64_t image,
                      const bool *holds_a_slice, ig_tensor *tensors);

#endif
