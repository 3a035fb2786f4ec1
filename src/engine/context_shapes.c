/* From the inputs' shapes to a variant of the plan, and the sizes of its inputs and outputs. */
#include "engine/arguments.h"
#include "engine/context.h"
#include "graph/binding.h"
#include "graph/phrase.h"
#include "graph/shapes.h"

#include <inttypes.h>
#include <string.h>

static bool is_definite(const ingot_shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] == INGOT_DYNAMIC) return false;
    return true;
}

static const ig_graph *widest_graph(const ingot_context *context)
{
    return context->plan->variants[context->plan->variant_count - 1].graph;
}

static ingot_status check_shapes_are_set(const ingot_context *context, ingot_error *error)
{
    const ig_graph *graph = widest_graph(context);
    for (int input = 0; input < graph->input_count; input++)
        if (!is_definite(&context->shapes[input]))
            return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                           "input '%s' has the dynamic shape %s, and no shape is set for it",
                           graph->inputs[input].name,
                           ig_shape_phrase(graph->dims, &graph->inputs[input].value->type).text);
    return INGOT_OK;
}

static void append_range(ingot_error *error, const ingot_shape_range *range)
{
    ig_error_append(error, "[");
    for (int axis = 0; axis < range->opt.rank; axis++) {
        int64_t min = range->min.dims[axis], max = range->max.dims[axis];
        ig_error_append(error, "%s", axis ? ", " : "");
        if (min == INGOT_DYNAMIC)
            ig_error_append(error, "any");
        else if (min == max)
            ig_error_append(error, "%" PRId64, min);
        else
            ig_error_append(error, "%" PRId64 " to %" PRId64, min, max);
    }
    ig_error_append(error, "]");
}

/* For the inputs from `first` on, whose shapes are given. */
static ingot_status refuse_outside_profiles(const ingot_engine *engine, size_t first, size_t count,
                                            const ingot_shape *shapes, ingot_error *error)
{
    ig_error_set(error, INGOT_INVALID_ARGUMENT, "outside every profile of the engine: ");
    for (size_t i = 0; i < count; i++)
        ig_error_append(error, "%sinput '%s' has shape %s", i ? " and " : "",
                        engine->interface.inputs[first + i].name,
                        ig_sizes_phrase(shapes[i].dims, shapes[i].rank).text);
    for (size_t profile = 0; profile < engine->profile_count; profile++) {
        ig_error_append(error, "; profile %zu takes ", profile);
        for (size_t i = 0; i < count; i++) {
            ig_error_append(error, "%s", i ? " and " : "");
            append_range(error, ingot_engine_profile(engine, profile, first + i));
        }
    }
    return INGOT_INVALID_ARGUMENT;
}

/* NULL if none takes them. */
static ig_runner *runner_for(const ingot_context *context, size_t first, size_t count,
                             const ingot_shape *shapes)
{
    for (size_t v = 0; v < context->plan->variant_count; v++) {
        size_t fitting = 0;
        while (fitting < count &&
               ig_check_input_shape(context->plan->variants[v].graph, (int)(first + fitting),
                                    &shapes[fitting], NULL) == INGOT_OK)
            fitting++;
        if (fitting == count) return &context->runners[v];
    }
    return NULL;
}

static ingot_status size_ports(ingot_context *context, ingot_error *error)
{
    const ig_graph *graph = context->runner->variant->graph;
    for (int i = 0; i < (int)context->port_count; i++) {
        ig_port *port = &context->ports[i];
        port->value = i < graph->input_count ? graph->inputs[i].value
                                             : graph->outputs[i - graph->input_count].value;
        port->bytes = 0;
        if (ig_is_held(graph, port->value->place.buffer)) continue;
        IG_TRY(ig_check_value_size(graph, port->value, context->runner->dim_values, error));
        port->bytes = context->runner->dim_values[graph->buffers[port->value->place.buffer].bytes];
    }
    return INGOT_OK;
}

static ingot_status size_for(ingot_context *context, ig_runner *runner, const ingot_shape *shapes,
                             ingot_error *error)
{
    context->runner = runner;
    IG_TRY(ig_bind_shapes(runner->variant->graph, shapes, runner->dim_values, error));
    IG_TRY(size_ports(context, error));
    return ig_size_segment(runner, runner->variant->schedule.start->segment, error);
}

ingot_status ig_context_size(ingot_context *context, ingot_error *error)
{
    if (context->sized) return INGOT_OK;
    IG_TRY(check_shapes_are_set(context, error));
    size_t inputs = context->engine->interface.input_count;
    ig_runner *runner = runner_for(context, 0, inputs, context->shapes);
    if (!runner) return refuse_outside_profiles(context->engine, 0, inputs, context->shapes, error);
    IG_TRY(size_for(context, runner, context->shapes, error));
    context->sized = true;
    return INGOT_OK;
}

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

void ig_context_measure_profiles(ingot_context *context)
{
    const ingot_engine *engine = context->engine;
    size_t inputs = engine->interface.input_count, variants = context->plan->variant_count;
    ingot_shape *shapes = context->max_shapes;
    for (size_t profile = 0; variants > 1 && profile < engine->profile_count; profile++) {
        for (size_t i = 0; i < inputs; i++)
            shapes[i] = ingot_engine_profile(engine, profile, i)->max;
        ig_runner *runner = runner_for(context, 0, inputs, shapes);
        if (!runner || size_for(context, runner, shapes, NULL) != INGOT_OK) continue;
        context->most_scratch_bytes =
            larger(context->most_scratch_bytes, runner->segments[0].scratch_bytes);
        for (ig_port *port = context->ports; port < context->ports + context->port_count; port++)
            port->most_bytes = larger(port->most_bytes, port->bytes);
    }
    context->runner = context->runners;
    context->sized = context->has_run = false;
}

static ingot_status check_input_shape(const ingot_context *context, size_t input,
                                      const ingot_shape *shape, ingot_error *error)
{
    if (runner_for(context, input, 1, shape)) return INGOT_OK;
    if (context->plan->variant_count > 1 && shape->rank == context->shapes[input].rank)
        return refuse_outside_profiles(context->engine, input, 1, shape, error);
    return ig_check_input_shape(widest_graph(context), (int)input, shape, error);
}

ingot_status ingot_context_set_shape(ingot_context *context, size_t input, const ingot_shape *shape,
                                     ingot_error *error)
{
    IG_REQUIRE(error, context);
    IG_REQUIRE(error, shape);
    IG_TRY(ig_check_index("input", input, context->engine->interface.input_count, error));
    IG_TRY(check_input_shape(context, input, shape, error));
    if (ig_shapes_equal(&context->shapes[input], shape)) return INGOT_OK;
    memcpy(context->shapes[input].dims, shape->dims, shape->rank * sizeof *shape->dims);
    context->sized = context->has_run = false;
    return INGOT_OK;
}

ingot_shape ig_context_shape_of(const ingot_context *context, const ig_value *value, bool known)
{
    ingot_shape shape = ig_shape_at(&value->type, context->runner->dim_values);
    for (int axis = 0; !known && axis < shape.rank; axis++)
        if (ig_dim_stage(context->runner->variant->graph->dims, value->type.dims[axis]) != IG_ZERO)
            shape.dims[axis] = INGOT_DYNAMIC;
    return shape;
}

ingot_status ingot_context_output_shape(ingot_context *context, size_t output, ingot_shape *shape,
                                        ingot_error *error)
{
    IG_REQUIRE(error, context);
    IG_REQUIRE(error, shape);
    const ig_interface *interface = &context->engine->interface;
    IG_TRY(ig_check_index("output", output, interface->output_count, error));
    IG_TRY(ig_context_size(context, error));
    const ig_port *port = &context->ports[interface->input_count + output];
    *shape = ig_context_shape_of(context, port->value, context->has_run);
    return INGOT_OK;
}
