/* The steps of a placed graph, and facts about each. */
#ifndef IG_ENGINE_STEP_H
#define IG_ENGINE_STEP_H

#include "backend/backend.h"

/* In running order, with a region's where its node stands. NULL when memory runs out. */
ig_step *ig_list_steps(const ig_graph *graph, ingot_precision precision, ig_arena *arena,
                       size_t *count);

/* The device's, unless the step is a plugin's, which has one tactic and so is never tuned. */
const ig_kernel_calls *ig_step_calls(const ig_device *device, const ig_step *step);

/* A step's values are its node's inputs, then its outputs. */
int ig_step_value_count(const ig_step *step);
const ig_value *ig_step_value(const ig_step *step, int index);
/* The buffer that the kernel finds the value in, or -1 if it only comes packed. */
int ig_step_buffer(const ig_step *step, int index);
/* A tensor for each value, from an address for each buffer of the graph. */
void ig_step_tensors(const ig_step *step, const int64_t *dim_values, void *const *buffers,
                     ig_tensor *tensors);

/* Whether all its sizes and places are constants. */
bool ig_step_is_static(const ig_step *step);
bool ig_step_is_empty(const ig_step *step, const int64_t *dim_values);
/* As in ingot_layer_info. */
double ig_step_flops(const ig_step *step, const int64_t *dim_values);
double ig_step_bytes(const ig_step *step, const int64_t *dim_values);
/* One value's share of those. */
double ig_step_value_bytes(const ig_step *step, int index, const int64_t *dim_values);

/* Puts the step's node in front of the error. */
void ig_blame_step(const ig_step *step, ingot_error *error);

#endif
