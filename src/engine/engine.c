#include "engine/engine.h"

#include "engine/accuracy/layer_rules.h"
#include "engine/arguments.h"
#include "engine/network.h"
#include "engine/plan_format.h"
#include "graph/serialize.h"
#include "graph/shapes.h"

#include <stdlib.h>
#include <string.h>

ingot_engine *ig_engine_create(void)
{
    ingot_engine *engine = calloc(1, sizeof *engine);
    if (engine) atomic_init(&engine->references, 1);
    return engine;
}

ingot_engine *ig_engine_retain(const ingot_engine *engine)
{
    ingot_engine *shared = (ingot_engine *)engine;
    atomic_fetch_add(&shared->references, 1);
    return shared;
}

void ingot_engine_free(ingot_engine *engine)
{
    if (!engine || atomic_fetch_sub(&engine->references, 1) > 1) return;
    ig_interface_free(&engine->interface);
    ig_plan_free(engine->plan);
    ig_device_release(engine->device);
    ig_container_close(&engine->file);
    ig_text_free(&engine->encoded_recipe);
    if (engine->imported) ig_graph_release(engine->imported);
    free(engine);
}

ingot_status ig_engine_make_plan(ingot_engine *engine, const ig_graph *imported,
                                 const ig_recipe *recipe, const ig_plan *earlier,
                                 const ingot_options *options, ingot_error *error)
{
    ig_range bytes;
    IG_TRY(ig_plan_build(imported, recipe, earlier, engine->device, options, &bytes, error));
    ingot_status status =
        ig_plan_load(bytes, engine->device, recipe->precision, &engine->plan, error);
    ig_blob_release(bytes.blob);
    return status;
}

static ingot_status list_profiles(ingot_engine *engine, const ig_recipe *recipe, ingot_error *error)
{
    const ig_plan *plan = engine->plan;
    size_t count = recipe->last_profile + 1, inputs = engine->interface.input_count;
    if (count > plan->variant_count)
        return IG_FAIL(error, INGOT_INVALID_FILE, "the engine is damaged: a profile has no plan");
    engine->profiles = IG_ARENA_NEW(&engine->interface.arena, ingot_shape_range, count * inputs);
    if (!engine->profiles) return IG_NO_MEMORY(error);
    engine->profile_count = count;
    for (size_t i = 0; i < count * inputs; i++) {
        const ig_graph *graph = plan->variants[plan->variant_count - count + i / inputs].graph;
        const ig_named *input = &graph->inputs[i % inputs];
        const ingot_shape_range *given = ig_recipe_range(recipe, i / inputs, input->name);
        ingot_shape_range *range = &engine->profiles[i];
        range->min.rank = range->opt.rank = range->max.rank = input->value->type.rank;
        for (int axis = 0; axis < range->opt.rank; axis++) {
            int64_t size =
                ig_dim_const_or(graph->dims, input->value->type.dims[axis], INGOT_DYNAMIC);
            bool free_here = given && size == INGOT_DYNAMIC;
            range->min.dims[axis] = free_here ? given->min.dims[axis] : size;
            range->opt.dims[axis] = free_here ? given->opt.dims[axis] : size;
            range->max.dims[axis] = free_here ? given->max.dims[axis] : size;
        }
    }
    return INGOT_OK;
}

ingot_status ig_engine_describe(ingot_engine *engine, const ig_recipe *recipe,
                                const ig_logger *logger, ingot_error *error)
{
    const ig_device *device = engine->device;
    engine->info.timing_only = recipe->timing_only;
    if (recipe->timing_only)
        ig_log(
            logger, INGOT_LOG_WARNING,
            "THIS ENGINE IS FIT FOR TIMING ONLY. Its INT8 ranges are made up, so its results mean "
            "nothing; for real ones, build it with `ingot build --precision int8 --calibrate "
            "PATH`");
    engine->info.device_kind = device->kind;
    engine->info.device_index = device->index;
    engine->info.device_name = device->name;
    engine->info.threads = device->threads;
    engine->info.why_no_gpu = *device->why_no_gpu.message ? device->why_no_gpu.message : NULL;
    engine->info.peak = device->peak;
    engine->info.driver_seconds = device->driver_seconds;
    engine->info.precision = recipe->precision;
    engine->info.weight_bytes = engine->plan->weight_bytes;
    const ig_plan *plan = engine->plan;
    IG_TRY(ig_interface_of(plan->variants[0].graph, &engine->interface, error));
    for (size_t i = 1; i < plan->variant_count; i++)
        IG_TRY(ig_interface_widen(&engine->interface, plan->variants[i].graph, error));
    size_t inputs = engine->interface.input_count;
    engine->input_scales = IG_ARENA_NEW(&engine->interface.arena, float, inputs);
    if (!engine->input_scales) return IG_NO_MEMORY(error);
    for (size_t i = 0; i < inputs; i++) engine->input_scales[i] = ig_recipe_input_scale(recipe, i);
    return list_profiles(engine, recipe, error);
}

ingot_status ig_engine_recipe(const ingot_engine *engine, ig_recipe *out, ingot_error *error)
{
    const ig_section *stored = ig_container_find(&engine->file, IG_SECTION_OPTIONS);
    ig_bytes own = {engine->encoded_recipe.data, engine->encoded_recipe.size};
    return ig_recipe_decode(stored ? ig_range_bytes(stored->bytes) : own, out, error);
}

ingot_status ig_engine_graph(const ingot_engine *engine, ig_graph **out, ingot_error *error)
{
    if (engine->imported) return ig_specialize(engine->imported, NULL, out, error);
    const ig_section *stored = ig_container_find(&engine->file, IG_SECTION_GRAPH);
    if (!stored)
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                       "the engine was stripped of its graph and of its weights' names; refit it "
                       "from a whole model");
    return ig_graph_deserialize(stored->bytes.blob, stored->bytes.offset, stored->bytes.size, out,
                                error);
}

bool ig_plan_fits(const ig_section *section, const ig_device *device)
{
    const ig_section_entry *entry = &section->entry;
    return entry->kind == IG_SECTION_PLAN && entry->plan_format == IG_PLAN_FORMAT &&
           strcmp(entry->plan_key, device->plan_key) == 0;
}

static ingot_status build(ingot_engine *engine, const ig_graph *imported,
                          const ingot_options *options, ig_arena *scratch, ingot_error *error)
{
    IG_TRY(ig_check_calibration(imported, options, error));
    ig_recipe settled = options->recipe;
    const ig_recipe *recipe = &settled;
    IG_TRY(ig_apply_float_rules(imported, options, &settled, scratch, error));
    ig_recipe_encode(recipe, &engine->encoded_recipe);
    if (engine->encoded_recipe.failed) return IG_NO_MEMORY(error);
    /* A copy, since the network may gain layers before the engine is saved. */
    if (!recipe->strip) IG_TRY(ig_specialize(imported, NULL, &engine->imported, error));
    IG_TRY(ig_choose_device(options, ig_can_build, NULL, &engine->device, error));
    IG_TRY(ig_engine_make_plan(engine, imported, recipe, NULL, options, error));
    return ig_engine_describe(engine, recipe, &options->logger, error);
}

ingot_status ingot_engine_build(const ingot_network *network, const ingot_options *options,
                                ingot_engine **out, ingot_error *error)
{
    IG_REQUIRE(error, out);
    *out = NULL;
    ig_graph *graph;
    IG_TRY(ig_network_graph(network, &graph, error));
    ingot_engine *engine = ig_engine_create();
    ig_arena scratch = {0};
    ingot_status status =
        engine ? build(engine, graph, ig_options_or_defaults(options), &scratch, error)
               : IG_NO_MEMORY(error);
    ig_arena_free(&scratch);
    ig_graph_release(graph);
    if (status == INGOT_OK)
        *out = engine;
    else
        ingot_engine_free(engine);
    return status;
}

const ingot_engine_info *ingot_engine_get_info(const ingot_engine *engine)
{
    return engine ? &engine->info : NULL;
}

size_t ingot_engine_input_count(const ingot_engine *engine)
{
    return engine ? engine->interface.input_count : 0;
}

size_t ingot_engine_output_count(const ingot_engine *engine)
{
    return engine ? engine->interface.output_count : 0;
}

const ingot_tensor_info *ingot_engine_input(const ingot_engine *engine, size_t index)
{
    return index < ingot_engine_input_count(engine) ? &engine->interface.inputs[index] : NULL;
}

float ingot_engine_input_scale(const ingot_engine *engine, size_t index)
{
    return index < ingot_engine_input_count(engine) ? engine->input_scales[index] : 0;
}

const ingot_tensor_info *ingot_engine_output(const ingot_engine *engine, size_t index)
{
    return index < ingot_engine_output_count(engine) ? &engine->interface.outputs[index] : NULL;
}

bool ingot_engine_output_is_sized_by_data(const ingot_engine *engine, size_t index)
{
    if (index >= ingot_engine_output_count(engine)) return false;
    for (size_t i = 0; i < engine->plan->variant_count; i++) {
        const ig_graph *graph = engine->plan->variants[i].graph;
        if (ig_is_held(graph, graph->outputs[index].value->place.buffer)) return true;
    }
    return false;
}

ingot_status ingot_engine_find_input(const ingot_engine *engine, const char *name, size_t *index,
                                     ingot_error *error)
{
    IG_REQUIRE(error, engine);
    IG_REQUIRE(error, name);
    IG_REQUIRE(error, index);
    const ig_graph *graph = engine->plan->variants[0].graph;
    return ig_find_name(graph->inputs, graph->input_count, "input", name, index, error);
}

ingot_status ingot_engine_find_output(const ingot_engine *engine, const char *name, size_t *index,
                                      ingot_error *error)
{
    IG_REQUIRE(error, engine);
    IG_REQUIRE(error, name);
    IG_REQUIRE(error, index);
    const ig_graph *graph = engine->plan->variants[0].graph;
    return ig_find_name(graph->outputs, graph->output_count, "output", name, index, error);
}

size_t ingot_engine_profile_count(const ingot_engine *engine)
{
    return engine ? engine->profile_count : 0;
}

const ingot_shape_range *ingot_engine_profile(const ingot_engine *engine, size_t profile,
                                              size_t input)
{
    size_t inputs = ingot_engine_input_count(engine);
    if (profile >= ingot_engine_profile_count(engine) || input >= inputs) return NULL;
    return &engine->profiles[profile * inputs + input];
}

bool ingot_engine_metadata(const ingot_engine *engine, size_t index, const char **key,
                           const char **value)
{
    if (!engine || index >= (size_t)engine->plan->variants[0].graph->metadata_count) return false;
    const ig_metadata *entry = &engine->plan->variants[0].graph->metadata[index];
    if (key) *key = entry->key;
    if (value) *value = entry->value;
    return true;
}
