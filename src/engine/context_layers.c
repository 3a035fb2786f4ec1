/* Looking inside a context: its layers and its memory. */
#include "engine/arguments.h"
#include "engine/context.h"
#include "engine/step.h"

ingot_status ingot_context_activation_bytes(ingot_context *context, size_t *bytes,
                                            ingot_error *error)
{
    IG_REQUIRE(error, context);
    IG_REQUIRE(error, bytes);
    IG_TRY(ig_context_size(context, error));
    ig_runner *runner = context->runner;
    *bytes = 0;
    for (size_t i = 0; i < runner->variant->schedule.segment_count; i++)
        if (ig_segment_is_sized(runner, i) && runner->segments[i].scratch_bytes > *bytes)
            *bytes = runner->segments[i].scratch_bytes;
    for (int i = 0; i < runner->variant->graph->buffer_count; i++) *bytes += runner->held[i].size;
    for (const ig_port *port = context->ports; port < context->ports + context->port_count; port++)
        if (port->kept && !ig_lies_in_scratch(runner, port->value->place.buffer))
            *bytes += port->bytes;
    return INGOT_OK;
}

static bool sizes_are_known(const ingot_context *context, size_t step)
{
    const ig_schedule *schedule = &context->runner->variant->schedule;
    size_t index = schedule->segment_count - 1;
    while (schedule->segments[index].first_step > step || schedule->segments[index].step_count == 0)
        index--;
    return schedule->segments[index].stage == IG_ZERO ||
           (context->has_run && ig_segment_is_sized(context->runner, index));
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

static bool reads_from(const ig_step *reader, const ig_step *writer)
{
    for (int i = 0; i < reader->node->input_count; i++)
        for (int k = 0; k < writer->node->output_count; k++)
            if (ig_step_buffer(reader, i) == writer->node->outputs[k]->place.buffer) return true;
    return false;
}

static ingot_status list_sources(ingot_context *context, size_t index, ingot_error *error)
{
    if (!context->layer_sources) {
        size_t most = 0;
        for (size_t i = 0; i < context->plan->variant_count; i++)
            if (context->plan->variants[i].step_count > most)
                most = context->plan->variants[i].step_count;
        context->layer_sources = IG_ARENA_NEW(&context->arena, size_t, most);
        if (!context->layer_sources) return IG_NO_MEMORY(error);
    }
    const ig_step *steps = context->runner->variant->steps;
    context->layer.sources = context->layer_sources;
    for (size_t i = 0; i < index; i++)
        if (reads_from(&steps[index], &steps[i]))
            context->layer_sources[context->layer.source_count++] = i;
    return INGOT_OK;
}

size_t ingot_context_layer_count(ingot_context *context)
{
    if (!context) return 0;
    ig_context_size(context, NULL); /* the shapes choose the variant */
    return context->runner->variant->step_count;
}

ingot_status ingot_context_layer(ingot_context *context, size_t index,
                                 const ingot_layer_info **info, ingot_error *error)
{
    IG_REQUIRE(error, context);
    IG_REQUIRE(error, info);
    IG_TRY(ig_context_size(context, error));
    const ig_variant *variant = context->runner->variant;
    IG_TRY(ig_check_index("layer", index, variant->step_count, error));
    const ig_step *step = &variant->steps[index];
    bool known = sizes_are_known(context, index);
    IG_TRY(list_nodes(step, &context->layer_nodes, error));
    context->layer_tactic = ig_step_calls(context->device, step)
                                ->describe(context->device, step, &variant->loaded[index].tactic);
    context->layer = (ingot_layer_info){
        .kind = ig_op_name(step->node->op),
        .nodes = ig_text_string(&context->layer_nodes),
        .tactic = context->layer_tactic.name,
        .precision = context->layer_tactic.precision,
        .dtype = step->node->outputs[0]->type.dtype,
        .shape = ig_context_shape_of(context, step->node->outputs[0], known),
        .flops = known ? ig_step_flops(step, context->runner->dim_values) : 0,
        .bytes = known ? ig_step_bytes(step, context->runner->dim_values) : 0,
    };
    *info = &context->layer;
    return list_sources(context, index, error);
}
