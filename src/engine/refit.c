/* An engine with new weights: the passes run again, and each step keeps its tactic and its code. */
#include "engine/arguments.h"
#include "engine/engine.h"
#include "engine/network.h"
#include "engine/refit_weights.h"
#include "engine/step.h"
#include "graph/attributes.h"
#include "graph/phrase.h"
#include "graph/shapes.h"

#include <string.h>

#define OTHER_MODEL(error, format, ...)                                                            \
    IG_FAIL(error, INGOT_INVALID_ARGUMENT,                                                         \
            "the model is not the engine's, so build it anew: " format, __VA_ARGS__)

static ingot_status refit(ingot_engine *engine, const ingot_engine *old, ig_graph *graph,
                          ig_recipe *recipe, const ingot_options *options, ingot_error *error)
{
    IG_TRY(ig_engine_recipe(old, recipe, error));
    if (recipe->range_count)
        return IG_FAIL(error, INGOT_UNSUPPORTED,
                       "the engine was calibrated, and its ranges hold only for its own weights: "
                       "calibrate and build the new model");
    ig_recipe_encode(recipe, &engine->encoded_recipe);
    if (engine->encoded_recipe.failed) return IG_NO_MEMORY(error);
    if (!recipe->strip) IG_TRY(ig_specialize(graph, NULL, &engine->imported, error));
    engine->device = ig_device_retain(old->device);
    IG_TRY(ig_engine_make_plan(engine, graph, recipe, old->plan, options, error));
    return ig_engine_describe(engine, recipe, &options->logger, error);
}

/* Releases the graph. */
static ingot_status refit_to(const ingot_engine *old, ig_graph *graph, const ingot_options *options,
                             ingot_engine **out, ingot_error *error)
{
    ig_recipe recipe = {0};
    ingot_engine *engine = ig_engine_create();
    ingot_status status =
        engine ? refit(engine, old, graph, &recipe, ig_options_or_defaults(options), error)
               : IG_NO_MEMORY(error);
    ig_recipe_free(&recipe);
    ig_graph_release(graph);
    if (status == INGOT_OK)
        *out = engine;
    else
        ingot_engine_free(engine);
    return status;
}

ingot_status ingot_engine_refit(const ingot_engine *engine, const ingot_weights *weights,
                                const ingot_options *options, ingot_engine **out,
                                ingot_error *error)
{
    IG_REQUIRE(error, out);
    *out = NULL;
    IG_REQUIRE(error, engine);
    IG_REQUIRE(error, weights);
    ig_graph *graph;
    IG_TRY(ig_engine_graph(engine, &graph, error));
    ingot_status status = ig_swap_weights(graph, weights, error);
    if (status == INGOT_OK) return refit_to(engine, graph, options, out, error);
    ig_graph_release(graph);
    return status;
}

static bool same_sizes(const ig_graph *old, const ig_value *x, const ig_graph *new,
                       const ig_value *y)
{
    bool same = x->type.rank == y->type.rank;
    for (int axis = 0; same && axis < x->type.rank; axis++)
        same = ig_dim_const_or(old->dims, x->type.dims[axis], INGOT_DYNAMIC) ==
               ig_dim_const_or(new->dims, y->type.dims[axis], INGOT_DYNAMIC);
    return same;
}

static ingot_status compare_ports(const ig_graph *old, const ig_graph *new, bool inputs,
                                  ingot_error *error)
{
    const char *role = inputs ? "input" : "output";
    int count = inputs ? new->input_count : new->output_count;
    int old_count = inputs ? old->input_count : old->output_count;
    if (count != old_count)
        return OTHER_MODEL(error, "it has %d %ss, not %d", count, role, old_count);
    for (int i = 0; i < count; i++) {
        const ig_named *x = inputs ? &old->inputs[i] : &old->outputs[i];
        const ig_named *y = inputs ? &new->inputs[i] : &new->outputs[i];
        if (strcmp(x->name, y->name) != 0 || x->value->type.dtype != y->value->type.dtype ||
            !same_sizes(old, x->value, new, y->value))
            return OTHER_MODEL(error, "its %s %d is '%s' %s %s, not '%s' %s %s", role, i, y->name,
                               ingot_dtype_name(y->value->type.dtype),
                               ig_shape_phrase(new->dims, &y->value->type).text, x->name,
                               ingot_dtype_name(x->value->type.dtype),
                               ig_shape_phrase(old->dims, &x->value->type).text);
    }
    return INGOT_OK;
}

/* NULL after the last. */
static const ig_step *next_product(const ig_variant *variant, size_t *at)
{
    while (*at < variant->step_count) {
        const ig_step *step = &variant->steps[(*at)++];
        ig_op op = step->node->op;
        if (op == IG_OP_CONV || op == IG_OP_MATMUL || op == IG_OP_ATTENTION) return step;
    }
    return NULL;
}

/* The other steps may come and go with the weights' values, as a scale of 1 does. */
static ingot_status compare_variants(const ig_variant *old, const ig_variant *new,
                                     ingot_error *error)
{
    IG_TRY(compare_ports(old->graph, new->graph, true, error));
    IG_TRY(compare_ports(old->graph, new->graph, false, error));
    for (size_t i = 0, k = 0;;) {
        const ig_step *x = next_product(old, &i), *y = next_product(new, &k);
        if (!x && !y) return INGOT_OK;
        if (!y)
            return OTHER_MODEL(error, "it lacks %s",
                               ig_origin_phrase(x->graph, x->node->origin).text);
        if (!x || !same_sizes(x->graph, x->node->inputs[0], y->graph, y->node->inputs[0]) ||
            !same_sizes(x->graph, x->node->inputs[1], y->graph, y->node->inputs[1]))
            return OTHER_MODEL(error, "the engine has no layer like its %s",
                               ig_origin_phrase(y->graph, y->node->origin).text);
    }
}

ingot_status ingot_engine_refit_to_network(const ingot_engine *engine, const ingot_network *network,
                                           const ingot_options *options, ingot_engine **out,
                                           ingot_error *error)
{
    IG_REQUIRE(error, out);
    *out = NULL;
    IG_REQUIRE(error, engine);
    ig_graph *graph;
    IG_TRY(ig_network_graph(network, &graph, error));
    IG_TRY(refit_to(engine, graph, options, out, error));
    ingot_status status =
        compare_variants(&engine->plan->variants[0], &(*out)->plan->variants[0], error);
    if (status == INGOT_OK) return INGOT_OK;
    ingot_engine_free(*out);
    *out = NULL;
    return status;
}
