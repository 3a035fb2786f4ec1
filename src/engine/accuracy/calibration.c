/* A calibration's layers, and its way into a build. */
#include "engine/accuracy/calibration.h"

#include "engine/accuracy/layer_rules.h"
#include "engine/arguments.h"
#include "engine/network.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool has_own_scales(const ig_graph *graph)
{
    static const char *const kinds[] = {"DequantizeLinear", "QLinearConv",
                                        "QLinearMatMul",    "QGemm",
                                        "ConvInteger",      "MatMulInteger"};
    for (int i = 0; i < graph->source_count; i++)
        for (size_t k = 0; k < IG_COUNT(kinds); k++)
            if (strcmp(graph->sources[i].op_type, kinds[k]) == 0) return true;
    return false;
}

static ingot_status list_layers(ingot_calibration *c, const ig_graph *graph,
                                const ingot_options *options, ingot_error *error)
{
    c->products = ig_list_products(graph, &c->arena, &c->product_count);
    c->layers = IG_ARENA_NEW(&c->arena, ig_calibrated_layer, c->product_count);
    if (!c->products || !c->layers) return IG_NO_MEMORY(error);
    for (const ig_model_product *p = c->products; p < c->products + c->product_count; p++)
        if (p->may_be_int8)
            c->layers[c->info.layer_count++] =
                (ig_calibrated_layer){{p->name, p->tensor, .error = NAN}, p->source, .product = p};
    if (c->info.layer_count == 0)
        return IG_FAIL(error, INGOT_UNSUPPORTED,
                       "the model has nothing to run in INT8: no convolution or product with "
                       "constant weights, other than depthwise ones");
    return ig_apply_int8_rules(c, options, error);
}

static ingot_status list_inputs(ingot_calibration *c, const ig_graph *graph, ingot_error *error)
{
    c->inputs = IG_ARENA_NEW(&c->arena, ig_calibrated_input, graph->input_count);
    if (!c->inputs) return IG_NO_MEMORY(error);
    c->input_count = (size_t)graph->input_count;
    for (size_t i = 0; i < c->input_count; i++) {
        const ig_named *input = &graph->inputs[i];
        if (ig_register_type(input->value->type.dtype) != INGOT_FLOAT32) continue;
        c->inputs[i].name = ig_arena_string(&c->arena, input->name, strlen(input->name));
        if (!c->inputs[i].name) return IG_NO_MEMORY(error);
    }
    return INGOT_OK;
}

ingot_status ig_calibration_create(const ig_graph *graph, ingot_precision precision,
                                   ingot_calibration **out, ingot_error *error)
{
    if (!(*out = calloc(1, sizeof **out))) return IG_NO_MEMORY(error);
    (*out)->info = (ingot_calibration_info){
        .unguarded_error = NAN, .error = NAN, .budget = NAN, .precision = precision};
    (*out)->model = ig_sources_hash(graph);
    return INGOT_OK;
}

ingot_status ig_calibration_begin(const ig_graph *graph, const ingot_options *options,
                                  ingot_calibration **out, ingot_error *error)
{
    if (has_own_scales(graph))
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                       "the model is quantized already and has its own scales: build it without a "
                       "calibration");
    IG_TRY(ig_calibration_create(graph, INGOT_PRECISION_INT8, out, error));
    (*out)->info.budget =
        options->has_error_budget ? options->error_budget : INGOT_DEFAULT_ERROR_BUDGET;
    IG_TRY(list_inputs(*out, graph, error));
    return list_layers(*out, graph, options, error);
}

bool ingot_network_has_scales(const ingot_network *network)
{
    ig_graph *graph;
    if (ig_network_graph(network, &graph, NULL) != INGOT_OK) return false;
    bool has_scales = has_own_scales(graph);
    ig_graph_release(graph);
    return has_scales;
}

ingot_status ingot_calibration_invent(const ingot_network *network, const ingot_options *options,
                                      ingot_calibration **out, ingot_error *error)
{
    const float any_size = 4;
    IG_REQUIRE(error, out);
    *out = NULL;
    ig_graph *graph;
    IG_TRY(ig_network_graph(network, &graph, error));
    ingot_calibration *c = NULL;
    ingot_status status = ig_calibration_begin(graph, ig_options_or_defaults(options), &c, error);
    ig_graph_release(graph);
    if (status != INGOT_OK) {
        ingot_calibration_free(c);
        return status;
    }
    for (size_t i = 0; i < c->info.layer_count; i++) {
        c->layers[i].info.low = -any_size;
        c->layers[i].info.high = any_size;
    }
    for (size_t i = 0; i < c->input_count; i++)
        if (c->inputs[i].name) c->inputs[i].scale = ig_symmetric_scale(-any_size, any_size);
    c->is_invented = true;
    *out = c;
    return INGOT_OK;
}

void ingot_calibration_free(ingot_calibration *calibration)
{
    if (calibration) ig_arena_free(&calibration->arena);
    free(calibration);
}

const ingot_calibration_info *ingot_calibration_get_info(const ingot_calibration *calibration)
{
    return calibration ? &calibration->info : NULL;
}

const ingot_calibrated_layer *ingot_calibration_layer(const ingot_calibration *calibration,
                                                      size_t index)
{
    if (!calibration || index >= calibration->info.layer_count) return NULL;
    return &calibration->layers[index].info;
}

ig_layer_range ig_range_of_layer(const ig_calibrated_layer *layer)
{
    return (ig_layer_range){layer->source, layer->info.low, layer->info.high, layer->means,
                            layer->mean_count};
}

float ig_symmetric_scale(float low, float high)
{
    return fmaxf(low / INT8_MIN, high / INT8_MAX);
}

ingot_status ingot_options_set_calibration(ingot_options *options,
                                           const ingot_calibration *calibration, ingot_error *error)
{
    IG_REQUIRE(error, options);
    IG_REQUIRE(error, calibration);
    ig_recipe *recipe = &options->recipe;
    options->calibrated_for = INGOT_PRECISION_DEFAULT;
    recipe->ranges = NULL;
    recipe->input_scales = NULL;
    recipe->wide = NULL;
    recipe->range_count = recipe->input_scale_count = recipe->wide_count = 0;
    for (size_t i = 0; i < calibration->input_count; i++)
        IG_TRY(ig_recipe_add_input_scale(recipe, calibration->inputs[i].scale, error));
    for (size_t i = 0; i < calibration->info.layer_count; i++) {
        const ig_calibrated_layer *layer = &calibration->layers[i];
        if (layer->info.choice == INGOT_LAYER_INT8)
            IG_TRY(ig_recipe_add_range(recipe, ig_range_of_layer(layer), error));
        if (layer->info.choice == INGOT_LAYER_OVERFLOWS)
            IG_TRY(ig_recipe_add_wide(recipe, layer->source, error));
    }
    options->calibrated_for = calibration->info.precision;
    recipe->timing_only = calibration->is_invented;
    options->calibrated_model = calibration->model;
    return INGOT_OK;
}

ingot_status ig_check_calibration(const ig_graph *graph, const ingot_options *options,
                                  ingot_error *error)
{
    bool int8 = options->recipe.precision == INGOT_PRECISION_INT8;
    if (options->calibrated_for && options->calibrated_for != options->recipe.precision)
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                       "a calibration is given, but the precision is %s and not %s",
                       ig_precision_name(options->recipe.precision),
                       ig_precision_name(options->calibrated_for));
    if (options->calibrated_for && options->calibrated_model != ig_sources_hash(graph))
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "the calibration is of another network");
    if (options->recipe.io_type == INGOT_INT8 && options->calibrated_for != INGOT_PRECISION_INT8)
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                       "INT8 inputs take their scales from a calibration, and there is none "
                       "(--precision int8 --calibrate, or ingot_calibrate)");
    if (int8 && !options->calibrated_for && !has_own_scales(graph))
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                       "INT8 needs the ranges of the tensors, and the model has no scales of its "
                       "own: calibrate it on typical inputs (--calibrate, or ingot_calibrate)");
    return INGOT_OK;
}

ingot_status ingot_options_set_calibration_method(ingot_options *options,
                                                  ingot_calibration_method method,
                                                  ingot_error *error)
{
    IG_REQUIRE(error, options);
    if ((unsigned)method > INGOT_CALIBRATE_MIN_MAX)
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "%d is not a calibration method",
                       (int)method);
    options->method = method;
    return INGOT_OK;
}

ingot_status ingot_options_set_error_budget(ingot_options *options, double budget,
                                            ingot_error *error)
{
    IG_REQUIRE(error, options);
    if (!(budget >= 0))
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "an error budget is 0 or more, not %g",
                       budget);
    options->error_budget = budget;
    options->has_error_budget = true;
    return INGOT_OK;
}
