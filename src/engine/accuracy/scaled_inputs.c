#include "engine/accuracy/scaled_inputs.h"

#include "graph/edit.h"
#include "passes/levels.h"

static void scale_input(ig_builder *b, int index, float scale)
{
    ig_graph *graph = b->graph;
    ig_named old = graph->inputs[index];
    ig_type type = old.value->type;
    type.dtype = INGOT_INT8;
    ig_levels levels = {ig_input(b, old.name, &type), scale, 0};
    ig_value *floats = ig_dequantize(b, levels, old.value->type.dtype);
    if (!ig_builder_ok(b)) return;
    graph->inputs[index] = graph->inputs[--graph->input_count];
    ig_redirect(b, old.value, floats);
}

ingot_status ig_scale_inputs(ig_graph **graph, const ig_recipe *recipe, ingot_error *error)
{
    ig_builder b;
    ig_builder_init(&b, *graph);
    for (int i = 0; i < b.graph->input_count; i++) {
        const ig_named *input = &b.graph->inputs[i];
        if (ig_register_type(input->value->type.dtype) != INGOT_FLOAT32) continue;
        float scale = ig_recipe_input_scale(recipe, (size_t)i);
        if (scale == 0)
            return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                           "input '%s' cannot be INT8, as it has no calibrated scale: calibrate "
                           "on typical inputs, or use a cache that names it",
                           input->name);
        scale_input(&b, i, scale);
    }
    IG_TRY(ig_builder_status(&b, error));
    ig_graph *pruned;
    IG_TRY(ig_prune(*graph, &pruned, error));
    ig_graph_release(*graph);
    *graph = pruned;
    return INGOT_OK;
}
