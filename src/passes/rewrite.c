#include "passes/rewrite.h"

#include <string.h>

void *ig_scratch(ig_rewriter *rw, size_t count, size_t size)
{
    void *memory = ig_arena_array(&rw->scratch, count, size);
    if (!memory) ig_builder_fail(&rw->b, INGOT_OUT_OF_MEMORY, "out of memory");
    return memory;
}

bool ig_is_live(const ig_rewriter *rw, const ig_node *old)
{
    for (int i = 0; i < old->output_count; i++)
        if (rw->users[old->outputs[i]->id]) return true;
    return old->op == IG_OP_INPUT;
}

bool ig_is_shared(const ig_rewriter *rw, const ig_value *value)
{
    return value->id < rw->shared_count && rw->shared[value->id];
}

static void mark_shared(ig_rewriter *rw, const ig_value *value)
{
    if (value->id >= rw->shared_count) {
        size_t count = 2 * (size_t)value->id + rw->old->value_count;
        bool *grown = ig_scratch(rw, count, sizeof *grown);
        if (!grown) return;
        if (rw->shared_count) memcpy(grown, rw->shared, rw->shared_count);
        rw->shared = grown;
        rw->shared_count = count;
    }
    rw->shared[value->id] = true;
}

void ig_replace(ig_rewriter *rw, const ig_value *old, ig_value *value)
{
    rw->mapped[old->id] = value;
    if (rw->users[old->id] < 2) return;
    mark_shared(rw, value);
    /* The builder composes views and reshapes, so later nodes may read the source directly. */
    if (ig_made_by(value, IG_OP_VIEW) || ig_made_by(value, IG_OP_RESHAPE))
        mark_shared(rw, value->node->inputs[0]);
}

ig_value *ig_replace_results(ig_rewriter *rw, const ig_node *node, ig_value *first)
{
    for (int i = 1; i < node->output_count && ig_builder_ok(&rw->b); i++)
        ig_replace(rw, node->outputs[i], first->node->outputs[i]);
    return first;
}

ig_value *ig_keep(ig_rewriter *rw, const ig_node *node, const ingot_dtype *dtypes)
{
    ig_type *types = ig_scratch(rw, node->output_count, sizeof *types);
    if (!types) return &rw->b.placeholder;
    for (int i = 0; i < node->output_count; i++) {
        types[i] = node->outputs[i]->type;
        if (dtypes) types[i].dtype = dtypes[i];
    }
    return ig_replace_results(rw, node, ig_emit(&rw->b, node, types));
}

void ig_absorb(ig_rewriter *rw, const ig_node *node)
{
    rw->b.origin = ig_merge_origins(&rw->b, rw->b.origin, node->origin);
}

static void count_users(ig_rewriter *rw)
{
    const ig_graph *old = rw->old;
    const ig_node **last_user = ig_scratch(rw, old->value_count, sizeof *last_user);
    if (!last_user) return;
    for (int i = 0; i < old->output_count; i++) rw->users[old->outputs[i].value->id]++;
    for (int n = old->body.node_count - 1; n >= 0; n--) {
        const ig_node *node = old->body.nodes[n];
        if (!ig_is_live(rw, node)) continue;
        for (int i = 0; i < node->input_count; i++) {
            uint32_t id = node->inputs[i]->id;
            rw->users[id] += last_user[id] != node;
            last_user[id] = node;
        }
    }
}

static void rewrite_node(ig_rewriter *rw, const ig_pass *pass, const ig_node *old)
{
    rw->b.origin = old->origin;
    ig_node node = *old;
    node.inputs = ig_scratch(rw, old->input_count, sizeof *node.inputs);
    if (!node.inputs) return;
    for (int i = 0; i < old->input_count; i++) node.inputs[i] = rw->mapped[old->inputs[i]->id];
    rw->visit = old;
    ig_value *result = pass->rule(rw, &node);
    ig_replace(rw, old->outputs[0], result ? result : ig_keep(rw, &node, NULL));
}

static void name_inputs_and_outputs(ig_rewriter *rw, const ig_pass *pass)
{
    const ig_graph *old = rw->old;
    ig_graph *graph = rw->b.graph;
    graph->inputs = ig_builder_alloc(&rw->b, old->input_count, sizeof *graph->inputs);
    for (int i = 0; i < old->input_count && ig_builder_ok(&rw->b); i++) {
        const char *name = old->inputs[i].name;
        char *copy = ig_builder_alloc(&rw->b, strlen(name) + 1, 1);
        if (!copy) return;
        memcpy(copy, name, strlen(name) + 1);
        graph->inputs[graph->input_count++] =
            (ig_named){copy, rw->mapped[old->inputs[i].value->id]};
    }
    for (int i = 0; i < old->output_count && ig_builder_ok(&rw->b); i++) {
        ig_value *value = rw->mapped[old->outputs[i].value->id];
        rw->b.origin = value->node->origin;
        ig_add_output(&rw->b, old->outputs[i].name,
                      pass->output ? pass->output(rw, i, value) : value);
    }
}

ingot_status ig_rewrite(const ig_graph *graph, const ig_pass *pass, const ig_pass_options *options,
                        ig_graph **out, bool *changed, ingot_error *error)
{
    ig_graph *result = ig_graph_create(graph->dims);
    if (!result) return IG_NO_MEMORY(error);
    result->is_segment = graph->is_segment;
    ig_rewriter rw = {.old = graph, .options = options};
    ig_builder_init(&rw.b, result);
    ig_inherit(&rw.b, graph);
    rw.mapped = ig_scratch(&rw, graph->value_count, sizeof *rw.mapped);
    rw.users = ig_scratch(&rw, graph->value_count, sizeof *rw.users);
    if (rw.mapped && rw.users) {
        count_users(&rw);
        if (pass->prepare && ig_builder_ok(&rw.b)) pass->prepare(&rw);
        for (int n = 0; n < graph->body.node_count && ig_builder_ok(&rw.b); n++)
            if (ig_is_live(&rw, graph->body.nodes[n]))
                rewrite_node(&rw, pass, graph->body.nodes[n]);
        name_inputs_and_outputs(&rw, pass);
    }
    ig_arena_free(&rw.scratch);
    ingot_status status = ig_builder_status(&rw.b, error);
    if (status != INGOT_OK) {
        ig_graph_release(result);
        return status;
    }
    *out = result;
    *changed = rw.changed;
    return INGOT_OK;
}
