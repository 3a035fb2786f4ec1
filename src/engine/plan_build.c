#include "engine/interface.h"
#include "engine/network.h"
#include "engine/plan.h"
#include "engine/step.h"
#include "graph/builder.h"
#include "graph/shapes.h"
#include "passes/passes.h"

#include <stdlib.h>

static ingot_status fix_shapes(const ig_graph *graph, const ig_recipe *recipe, ig_graph **out,
                               ingot_error *error)
{
    const ingot_shape **shapes = calloc((size_t)graph->input_count + 1, sizeof *shapes);
    if (!shapes) return IG_NO_MEMORY(error);
    ingot_status status = INGOT_OK;
    for (size_t i = 0, input; i < recipe->shape_count && status == INGOT_OK; i++) {
        const ig_fixed_shape *fixed = &recipe->shapes[i];
        status =
            ig_find_name(graph->inputs, graph->input_count, "input", fixed->input, &input, error);
        if (status == INGOT_OK) shapes[input] = &fixed->shape;
    }
    if (status == INGOT_OK) status = ig_specialize(graph, shapes, out, error);
    free(shapes);
    return status;
}

static ig_value *value_named(const ig_named *list, int count, const char *name)
{
    int index = ig_index_of_name(list, count, name);
    return index < 0 ? NULL : list[index].value;
}

static ingot_status choose_outputs(ig_graph *graph, const ig_recipe *recipe, ingot_error *error)
{
    if (recipe->output_count == 0) return INGOT_OK;
    const ig_named *own = graph->outputs;
    int own_count = graph->output_count;
    graph->outputs = NULL;
    graph->output_count = 0;
    ig_builder b;
    ig_builder_init(&b, graph);
    for (size_t i = 0; i < recipe->output_count; i++) {
        const char *name = recipe->outputs[i];
        ig_value *value = value_named(own, own_count, name);
        if (!value) value = value_named(graph->names, graph->name_count, name);
        if (!value) value = value_named(graph->inputs, graph->input_count, name);
        if (!value) {
            ig_error_set(
                error, INGOT_INVALID_ARGUMENT,
                "the model has no tensor named '%s' to make an output; its own are: ", name);
            ig_append_names(error, own, own_count);
            return INGOT_INVALID_ARGUMENT;
        }
        ig_add_output(&b, name, value);
    }
    return ig_builder_status(&b, error);
}

static ingot_status refuse_control_flow(const ig_graph *graph, ingot_error *error)
{
    for (int i = 0; i < graph->body.node_count; i++) {
        const ig_node *node = graph->body.nodes[i];
        if (node->op != IG_OP_IF && node->op != IG_OP_LOOP) continue;
        ig_error_set(error, INGOT_UNSUPPORTED, "control flow (%s) is not supported in an engine",
                     ig_op_name(node->op));
        ig_blame_step(&(ig_step){.graph = graph, .node = node}, error);
        return INGOT_UNSUPPORTED;
    }
    return INGOT_OK;
}

static ingot_status optimize(const ig_graph *graph, const ig_recipe *recipe,
                             const ig_device *device, const ingot_options *options, ig_graph **out,
                             ingot_error *error)
{
    static const char stage[] = "optimizing the graph";
    ig_pass_options passes = {
        .target = device->target,
        .precision = recipe->precision,
        .io_type = recipe->io_type,
        .logger = options->logger.write ? &options->logger : NULL,
    };
    ig_graph *copy = NULL;
    IG_TRY(ig_report_progress(options, stage, 0, 1, error));
    IG_TRY(fix_shapes(graph, recipe, &copy, error));
    ingot_status status = choose_outputs(copy, recipe, error);
    if (status == INGOT_OK) status = refuse_control_flow(copy, error);
    if (status == INGOT_OK) status = ig_optimize(copy, &passes, out, error);
    ig_graph_release(copy);
    ig_evict_constants(graph);
    return status == INGOT_OK ? ig_report_progress(options, stage, 1, 1, error) : status;
}

static ingot_status plan_placed(const ig_graph *placed, ingot_precision precision,
                                ig_device *device, const ingot_options *options, ig_range *out,
                                ingot_error *error)
{
    ig_arena arena = {0};
    size_t count;
    const ig_step *steps = ig_list_steps(placed, precision, &arena, &count);
    ig_choice *choices = IG_ARENA_NEW(&arena, ig_choice, count);
    ingot_status status = steps && choices
                              ? ig_choose_tactics(device, steps, count, options, choices, error)
                              : IG_NO_MEMORY(error);
    if (status == INGOT_OK)
        status = ig_plan_write(placed, steps, choices, count, device, options, out, error);
    for (size_t i = 0; choices && i < count; i++) ig_blob_release(choices[i].code);
    ig_arena_free(&arena);
    return status;
}

ingot_status ig_plan_build(const ig_graph *graph, const ig_recipe *recipe, ig_device *device,
                           const ingot_options *options, ig_range *out, ingot_error *error)
{
    ig_graph *placed = NULL;
    ingot_status status = optimize(graph, recipe, device, options, &placed, error);
    if (status == INGOT_OK)
        status = plan_placed(placed, recipe->precision, device, options, out, error);
    if (placed) ig_graph_release(placed);
    ig_evict_constants(graph);
    return status;
}
