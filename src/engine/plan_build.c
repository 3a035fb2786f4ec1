#include "engine/accuracy/scaled_inputs.h"
#include "engine/cautions.h"
#include "engine/interface.h"
#include "engine/network.h"
#include "engine/plan.h"
#include "engine/step.h"
#include "engine/typical.h"
#include "graph/builder.h"
#include "graph/shapes.h"
#include "passes/passes.h"

typedef struct {
    ig_arena arena;
    const ig_graph *graph;
    const ig_recipe *recipe;
    const ig_plan *earlier;
    ig_device *device;
    const ingot_options *options;
    ig_draft *drafts;
    size_t draft_count;
} planner;

/* A pointer for each input, which is NULL if the profile does not name it. */
typedef struct {
    const ingot_shape **min, **opt, **max;
    bool has_range;
} profile;

static ingot_status read_profile(planner *p, size_t index, profile *out, ingot_error *error)
{
    const ig_graph *graph = p->graph;
    size_t count = graph->input_count;
    const ingot_shape **shapes = IG_ARENA_NEW(&p->arena, const ingot_shape *, 3 * count);
    if (!shapes) return IG_NO_MEMORY(error);
    *out = (profile){shapes, shapes + count, shapes + 2 * count, false};
    for (size_t i = 0, input; i < p->recipe->shape_count; i++) {
        const ig_input_range *given = &p->recipe->shapes[i];
        if (given->profile != index) continue;
        IG_TRY(
            ig_find_name(graph->inputs, graph->input_count, "input", given->input, &input, error));
        out->min[input] = &given->range.min;
        out->opt[input] = &given->range.opt;
        out->max[input] = &given->range.max;
        out->has_range |= !ig_shapes_equal(&given->range.min, &given->range.max);
    }
    return INGOT_OK;
}

static ingot_status check_profile(const planner *p, size_t index, const profile *limits,
                                  ingot_error *error)
{
    static const char *const names[] = {"opt", "min", "max"};
    const ingot_shape *const *const shapes[] = {limits->opt, limits->min, limits->max};
    for (size_t i = 0; i < (limits->has_range ? IG_COUNT(names) : 1); i++) {
        ig_graph *copy = NULL;
        ingot_status status = ig_specialize(p->graph, shapes[i], &copy, error);
        ig_graph_release(copy);
        if (status == INGOT_OK) continue;
        ig_error_prefix(error, "at the %s shapes of profile %zu", names[i], index);
        return status;
    }
    return INGOT_OK;
}

/* Passes drop dead nodes, but a run would still go through every control node. */
static void drop_nodes_after_outputs(ig_graph *graph)
{
    uint32_t last = 0;
    for (int i = 0; i < graph->output_count; i++)
        last = (uint32_t)ig_max(last, graph->outputs[i].value->id);
    int kept = 0;
    for (int i = 0; i < graph->body.node_count; i++) {
        ig_node *node = graph->body.nodes[i];
        if (node->op == IG_OP_INPUT || (node->output_count > 0 && node->outputs[0]->id <= last))
            graph->body.nodes[kept++] = node;
    }
    graph->body.node_count = kept;
}

static ingot_status choose_outputs(ig_graph *graph, const ig_recipe *recipe, ingot_error *error)
{
    if (recipe->output_count == 0) return INGOT_OK;
    const ig_graph own = *graph;
    graph->outputs = NULL;
    graph->output_count = 0;
    ig_builder b;
    ig_builder_init(&b, graph);
    for (size_t i = 0; i < recipe->output_count; i++) {
        const char *name = recipe->outputs[i];
        ig_value *value = ig_value_named(&own, name);
        if (!value) {
            ig_error_set(
                error, INGOT_INVALID_ARGUMENT,
                "the model has no tensor named '%s' to make an output; its own are: ", name);
            ig_append_names(error, own.outputs, own.output_count);
            return INGOT_INVALID_ARGUMENT;
        }
        ig_add_output(&b, name, value);
    }
    drop_nodes_after_outputs(graph);
    return ig_builder_status(&b, error);
}

/* Over free sizes a stored graph can contradict itself in a way that only the passes bring out. */
static ingot_status blame_stored_graph(ingot_error *error)
{
    ig_error_prefix(error, "the stored graph is damaged");
    if (error) error->status = INGOT_INVALID_FILE;
    return INGOT_INVALID_FILE;
}

static ingot_status optimize(const planner *p, const profile *limits, ig_graph **out,
                             ingot_error *error)
{
    static const char stage[] = "optimizing the graph";
    bool scales_inputs = p->recipe->io_type == INGOT_INT8;
    ig_pass_options passes = {
        .target = p->device->target,
        .precision = p->recipe->precision,
        .io_type = scales_inputs ? INGOT_NO_DTYPE : p->recipe->io_type,
        .logger = p->options->logger.write ? &p->options->logger : NULL,
        .ranges = p->recipe->ranges,
        .range_count = p->recipe->range_count,
        .wide = p->recipe->wide,
        .wide_count = p->recipe->wide_count,
    };
    ig_graph *copy = NULL;
    IG_TRY(ig_report_progress(p->options, stage, 0, 1, error));
    IG_TRY(ig_narrow(p->graph, limits->min, limits->max, &copy, error));
    ingot_status status = choose_outputs(copy, p->recipe, error);
    if (status == INGOT_OK && p->draft_count == 1)
        status = ig_add_cautions(copy, passes.logger, error);
    if (status == INGOT_OK && scales_inputs) status = ig_scale_inputs(&copy, p->recipe, error);
    if (status == INGOT_OK) status = ig_optimize(copy, &passes, out, error);
    if (status == INGOT_INTERNAL && copy->is_stored) status = blame_stored_graph(error);
    ig_graph_release(copy);
    ig_evict_constants(p->graph);
    return status == INGOT_OK ? ig_report_progress(p->options, stage, 1, 1, error) : status;
}

static ingot_status add_draft(planner *p, const profile *limits, ingot_error *error)
{
    ig_draft *draft = &p->drafts[p->draft_count++];
    IG_TRY(optimize(p, limits, &draft->graph, error));
    draft->steps = ig_list_steps(draft->graph, p->recipe->precision, &p->arena, &draft->step_count);
    draft->choices = IG_ARENA_NEW(&p->arena, ig_choice, draft->step_count);
    const int64_t *typical = ig_typical_dim_values(draft->graph, limits->opt, &p->arena);
    if (!draft->steps || !draft->choices || !typical) return IG_NO_MEMORY(error);
    ig_precedent precedent = {0};
    if (p->earlier && p->draft_count <= p->earlier->variant_count) {
        const ig_variant *old = &p->earlier->variants[p->draft_count - 1];
        precedent = (ig_precedent){old->steps, old->loaded, old->step_count};
    }
    return ig_choose_tactics(p->device, draft->steps, draft->step_count, typical,
                             p->earlier ? &precedent : NULL, p->options, draft->choices, error);
}

static ingot_status add_drafts(planner *p, ingot_error *error)
{
    size_t count = p->recipe->last_profile + 1;
    profile *profiles = IG_ARENA_NEW(&p->arena, profile, count);
    p->drafts = IG_ARENA_NEW(&p->arena, ig_draft, 2 * count);
    if (!profiles || !p->drafts) return IG_NO_MEMORY(error);
    for (size_t i = 0; i < count; i++) {
        IG_TRY(read_profile(p, i, &profiles[i], error));
        if (count > 1 || profiles[i].has_range) IG_TRY(check_profile(p, i, &profiles[i], error));
    }
    for (size_t i = 0; i < count; i++) {
        const ingot_shape **opt = profiles[i].opt;
        if (profiles[i].has_range) IG_TRY(add_draft(p, &(profile){opt, opt, opt, false}, error));
    }
    for (size_t i = 0; i < count; i++) IG_TRY(add_draft(p, &profiles[i], error));
    return INGOT_OK;
}

ingot_status ig_plan_build(const ig_graph *graph, const ig_recipe *recipe, const ig_plan *earlier,
                           ig_device *device, const ingot_options *options, ig_range *out,
                           ingot_error *error)
{
    planner p = {
        .graph = graph, .recipe = recipe, .earlier = earlier, .device = device, .options = options};
    ingot_status status = add_drafts(&p, error);
    if (status == INGOT_OK)
        status = ig_plan_write(p.drafts, p.draft_count, device, options, out, error);
    for (size_t d = 0; d < p.draft_count; d++) {
        const ig_draft *draft = &p.drafts[d];
        for (size_t i = 0; draft->choices && i < draft->step_count; i++)
            ig_blob_release(draft->choices[i].code);
        ig_graph_release(draft->graph);
    }
    ig_arena_free(&p.arena);
    ig_evict_constants(graph);
    return status;
}
