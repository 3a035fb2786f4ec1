#ifndef IG_ENGINE_ENGINE_H
#define IG_ENGINE_ENGINE_H

#include "engine/container.h"
#include "engine/interface.h"
#include "engine/plan.h"

struct ingot_engine {
    atomic_int references;
    ig_device *device;
    ig_plan *plan;
    ig_interface interface;
    ingot_shape_range *profiles; /* for each profile, one for each input */
    size_t profile_count;
    float *input_scales;
    ingot_engine_info info;
    /* The portable part. A loaded engine has a file; a built one the other two. */
    ig_container file;
    bool distrusts_plans; /* those of the file */
    ig_text encoded_recipe;
    ig_graph *imported; /* NULL if stripped */
};

/* With nothing in it yet. NULL when memory runs out. */
ingot_engine *ig_engine_create(void);
ingot_engine *ig_engine_retain(const ingot_engine *engine);
/* Builds a plan for the engine's device, and loads it. `earlier` is as for ig_plan_build. */
ingot_status ig_engine_make_plan(ingot_engine *engine, const ig_graph *imported,
                                 const ig_recipe *recipe, const ig_plan *earlier,
                                 const ingot_options *options, ingot_error *error);
/* Fills in the interface and the info, once there is a plan. */
ingot_status ig_engine_describe(ingot_engine *engine, const ig_recipe *recipe,
                                const ig_logger *logger, ingot_error *error);
/* Into a zeroed recipe, which the caller frees whatever the result. */
ingot_status ig_engine_recipe(const ingot_engine *engine, ig_recipe *out, ingot_error *error);
/* A copy of the graph as imported. It fails for a stripped engine. */
ingot_status ig_engine_graph(const ingot_engine *engine, ig_graph **out, ingot_error *error);
/* Whether the section is a plan that this version can run on the device. */
bool ig_plan_fits(const ig_section *section, const ig_device *device);

#endif
