/* From the inputs' shapes to the size and offset of everything. None of it touches the device. */
#include "engine/arguments.h"
#include "engine/context.h"
#include "engine/step.h"
#include "graph/dump.h"
#include "graph/shapes.h"

#include <string.h>

ingot_status ig_context_find_lifetimes(ingot_context *context, ingot_error *error)
{
    const ig_plan *plan = context->plan;
    size_t buffers = plan->graph->buffer_count;
    context->blocks = IG_ARENA_NEW(&context->arena, ig_block, buffers);
    context->block_buffers = IG_ARENA_NEW(&context->arena, int, buffers);
    ig_block **block_of = IG_ARENA_NEW(&context->arena, ig_block *, buffers);
    if (!context->blocks || !context->block_buffers || !block_of) return IG_NO_MEMORY(error);
    for (int step = 0; step < (int)plan->step_count; step++) {
        for (int i = 0; i < ig_step_value_count(&plan->steps[step]); i++) {
            int buffer = ig_step_buffer(&plan->steps[step], i);
            if (buffer < 0 || plan->graph->buffers[buffer].kind != IG_BUFFER_SCRATCH) continue;
            if (!block_of[buffer]) {
                context->block_buffers[context->block_count] = buffer;
                block_of[buffer] = &context->blocks[context->block_count++];
                block_of[buffer]->first = step;
            }
            block_of[buffer]->last = step;
        }
    }
    return INGOT_OK;
}

static ingot_status check_shapes_are_set(const ingot_context *context, ingot_error *error)
{
    const ig_graph *graph = context->plan->graph;
    for (int input = 0; input < graph->input_count; input++) {
        const ingot_shape *shape = &context->shapes[input];
        for (int axis = 0; axis < shape->rank; axis++) {
            if (shape->dims[axis] != INGOT_DYNAMIC) continue;
            ig_text text = {0};
            ig_dump_shape(graph->dims, &graph->inputs[input].value->type, &text);
            ig_error_set(error, INGOT_INVALID_ARGUMENT,
                         "input '%s' has the dynamic shape %s, and no shape is set for it",
                         graph->inputs[input].name, ig_text_string(&text));
            ig_text_free(&text);
            return INGOT_INVALID_ARGUMENT;
        }
    }
    return INGOT_OK;
}

static ingot_status size_ports(ingot_context *context, ingot_error *error)
{
    const ig_graph *graph = context->plan->graph;
    for (int i = 0; i < (int)context->port_count; i++) {
        const ig_named *named =
            i < graph->input_count ? &graph->inputs[i] : &graph->outputs[i - graph->input_count];
        const ig_type *type = &named->value->type;
        int64_t factors[INGOT_MAX_RANK + 1], bytes;
        for (int axis = 0; axis < type->rank; axis++)
            factors[axis] = context->dim_values[type->dims[axis]];
        factors[type->rank] = (int64_t)ingot_dtype_size(type->dtype);
        if (!ig_checked_product(factors, type->rank + 1, &bytes))
            return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "at these shapes '%s' is too large",
                           named->name);
        context->ports[i].bytes = bytes;
    }
    return INGOT_OK;
}

static ingot_status size_activations(ingot_context *context, ingot_error *error)
{
    const ig_plan *plan = context->plan;
    for (size_t i = 0; i < context->block_count; i++)
        context->blocks[i].bytes =
            context->dim_values[plan->graph->buffers[context->block_buffers[i]].bytes];
    int64_t total;
    IG_TRY(ig_plan_memory(context->blocks, context->block_count, &total, error));
    size_t workspace = 0;
    for (size_t i = 0; i < plan->step_count; i++) {
        ig_launch *launch = &context->launches[i];
        launch->skip = ig_step_is_empty(launch->step, context->dim_values);
        if (launch->skip) continue;
        size_t bytes =
            context->device->kernels->workspace_bytes(launch->kernel, context->dim_values);
        if (bytes > workspace) workspace = bytes;
    }
    context->workspace_offset = total;
    if (__builtin_add_overflow(context->workspace_offset, workspace, &context->activation_bytes))
        return IG_NO_MEMORY(error);
    return INGOT_OK;
}

ingot_status ig_context_size(ingot_context *context, ingot_error *error)
{
    if (context->sized) return INGOT_OK;
    context->addressed = context->launches_sized = false;
    IG_TRY(check_shapes_are_set(context, error));
    IG_TRY(ig_bind_shapes(context->plan->graph, context->shapes, context->dim_values, error));
    IG_TRY(size_ports(context, error));
    IG_TRY(size_activations(context, error));
    context->sized = true;
    return INGOT_OK;
}

ingot_status ingot_context_set_shape(ingot_context *context, size_t input, const ingot_shape *shape,
                                     ingot_error *error)
{
    IG_REQUIRE(error, context);
    IG_REQUIRE(error, shape);
    IG_TRY(ig_check_index("input", input, context->engine->interface.input_count, error));
    IG_TRY(ig_check_input_shape(context->plan->graph, (int)input, shape, error));
    int64_t *dims = context->shapes[input].dims;
    size_t bytes = shape->rank * sizeof *dims;
    if (memcmp(dims, shape->dims, bytes) == 0) return INGOT_OK;
    memcpy(dims, shape->dims, bytes);
    context->sized = false;
    return INGOT_OK;
}

static ingot_shape shape_of(const ingot_context *context, const ig_value *value)
{
    ingot_shape shape = {.rank = value->type.rank};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = context->dim_values[value->type.dims[axis]];
    return shape;
}

ingot_status ingot_context_output_shape(ingot_context *context, size_t output, ingot_shape *shape,
                                        ingot_error *error)
{
    IG_REQUIRE(error, context);
    IG_REQUIRE(error, shape);
    IG_TRY(ig_check_index("output", output, context->engine->interface.output_count, error));
    IG_TRY(ig_context_size(context, error));
    *shape = shape_of(context, context->plan->graph->outputs[output].value);
    return INGOT_OK;
}

ingot_status ingot_context_activation_bytes(ingot_context *context, size_t *bytes,
                                            ingot_error *error)
{
    IG_REQUIRE(error, context);
    IG_REQUIRE(error, bytes);
    IG_TRY(ig_context_size(context, error));
    *bytes = context->activation_bytes;
    return INGOT_OK;
}

static ingot_status list_nodes(const ig_step *step, ig_text *text, ingot_error *error)
{
    ig_text_free(text);
    ig_origin origin = step->node->origin;
    for (int i = 0; i < origin.count; i++) {
        const ig_source *source = &step->graph->sources[origin.sources[i]];
        ig_text_printf(text, "%s%s", i ? ", " : "", *source->name ? source->name : source->op_type);
    }
    return text->failed ? IG_NO_MEMORY(error) : INGOT_OK;
}

size_t ingot_context_layer_count(const ingot_context *context)
{
    return context ? context->plan->step_count : 0;
}

ingot_status ingot_context_layer(ingot_context *context, size_t index,
                                 const ingot_layer_info **info, ingot_error *error)
{
    IG_REQUIRE(error, context);
    IG_REQUIRE(error, info);
    IG_TRY(ig_check_index("layer", index, context->plan->step_count, error));
    IG_TRY(ig_context_size(context, error));
    const ig_step *step = &context->plan->steps[index];
    IG_TRY(list_nodes(step, &context->layer_nodes, error));
    context->layer_tactic = context->device->kernels->describe(
        context->device, step, &context->plan->loaded[index].tactic);
    context->layer = (ingot_layer_info){
        .kind = ig_op_name(step->node->op),
        .nodes = ig_text_string(&context->layer_nodes),
        .tactic = context->layer_tactic.name,
        .precision = context->layer_tactic.precision,
        .dtype = step->node->outputs[0]->type.dtype,
        .shape = shape_of(context, step->node->outputs[0]),
        .flops = ig_step_flops(step, context->dim_values),
        .bytes = ig_step_bytes(step, context->dim_values),
    };
    *info = &context->layer;
    return INGOT_OK;
}
