/* A plan: all that one kind of device needs to run a network. It is built as bytes, which are then
 * loaded as those from a file are. */
#ifndef IG_ENGINE_PLAN_H
#define IG_ENGINE_PLAN_H

#include "engine/device.h"
#include "engine/range.h"
#include "engine/schedule.h"
#include "engine/tactics.h"

/* The network, for one profile or for that profile's opt shapes alone. */
typedef struct {
    ig_graph *graph;
    const ig_step *steps;
    ig_loaded_step *loaded;
    size_t step_count;
    void **constants; /* for each buffer: where it is on the device, if a kernel reads it there */
    ig_schedule schedule;
} ig_variant;

typedef struct {
    ig_arena arena;
    ig_device *device;
    ig_range bytes;
    /* Those for opt shapes, then one for each profile. The first that takes the shapes runs. */
    ig_variant *variants;
    size_t variant_count;
    size_t weight_bytes;
    ig_area uploaded; /* a CPU uses the weights where they are */
} ig_plan;

/* A placed graph whose tactics are chosen. */
typedef struct {
    ig_graph *graph;
    const ig_step *steps;
    ig_choice *choices;
    size_t step_count;
} ig_draft;

/* From a graph as imported. The caller releases the range's blob. With an `earlier` plan of the
 * same recipe and device, its tactics are kept and none is timed. */
ingot_status ig_plan_build(const ig_graph *graph, const ig_recipe *recipe, const ig_plan *earlier,
                           ig_device *device, const ingot_options *options, ig_range *out,
                           ingot_error *error);
/* The last part of building: packs the weights, and stores equal ones once. */
ingot_status ig_plan_write(const ig_draft *drafts, size_t count, ig_device *device,
                           const ingot_options *options, ig_range *out, ingot_error *error);

/* Keeps the bytes alive. The device must outlive the plan. */
ingot_status ig_plan_load(ig_range bytes, ig_device *device, ingot_precision precision,
                          ig_plan **out, ingot_error *error);
void ig_plan_free(ig_plan *plan);

#endif
