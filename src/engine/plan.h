/* A plan: all that one kind of device needs to run a network. It is built as bytes, which are then
 * loaded as those from a file are. */
#ifndef IG_ENGINE_PLAN_H
#define IG_ENGINE_PLAN_H

#include "engine/device.h"
#include "engine/range.h"
#include "engine/tactics.h"

typedef struct {
    ig_tactic tactic;
    ig_kernel *kernel;
    const void *packed;
} ig_loaded_step;

typedef struct {
    ig_arena arena;
    ig_device *device;
    ig_range bytes;
    ig_graph *graph;
    const ig_step *steps;
    ig_loaded_step *loaded;
    size_t step_count;
    void **constants; /* for each buffer: where it is on the device, if a kernel reads it there */
    size_t weight_bytes;
    ig_area uploaded; /* a CPU uses the weights where they are */
} ig_plan;

/* From a graph as imported. The caller releases the range's blob. */
ingot_status ig_plan_build(const ig_graph *graph, const ig_recipe *recipe, ig_device *device,
                           const ingot_options *options, ig_range *out, ingot_error *error);
/* The last part of building: packs the weights of a placed graph whose tactics are chosen. */
ingot_status ig_plan_write(const ig_graph *graph, const ig_step *steps, const ig_choice *choices,
                           size_t count, ig_device *device, const ingot_options *options,
                           ig_range *out, ingot_error *error);

/* Keeps the bytes alive. The device must outlive the plan. */
ingot_status ig_plan_load(ig_range bytes, ig_device *device, ingot_precision precision,
                          ig_plan **out, ingot_error *error);
void ig_plan_free(ig_plan *plan);

#endif
