/* Finding what a graph's outputs need, and dropping the rest. */
#include "graph/attributes.h"
#include "graph/control.h"
#include "graph/dims_pool.h"
#include "graph/edit.h"
#include "graph/phrase.h"
#include "graph/shapes.h"

static ig_dim mark_dim(void *user, ig_dim dim)
{
    ((ig_needs *)user)->dims[dim] = true;
    return dim;
}

/* An expression uses only earlier handles. */
static void mark_operands(ig_needs *needs)
{
    const ig_dims *pool = needs->graph->dims;
    for (ig_dim dim = pool->count; dim-- > 0;)
        if (needs->dims[dim])
            needs->dims[pool->entries[dim].formula.a] = needs->dims[pool->entries[dim].formula.b] =
                true;
}

static void mark_inputs(ig_needs *needs, const ig_node *node)
{
    for (int i = 0; i < node->input_count; i++) needs->values[node->inputs[i]->id] = true;
    for (int k = 0; k < 2 && node->regions[k]; k++) {
        const ig_region *region = node->regions[k];
        for (int i = 0; i < region->node_count; i++) mark_inputs(needs, region->nodes[i]);
        for (int i = 0; i < region->result_count; i++) needs->values[region->results[i]->id] = true;
    }
}

/* A size that a run decides is used with no edge to the node that reads it. */
static bool defines_needed_size(ig_needs *needs, const ig_node *node)
{
    const ig_dims *pool = needs->graph->dims;
    mark_operands(needs);
    if (node->op == IG_OP_SIZES) {
        for (size_t i = ig_static_count(pool, &node->outputs[0]->type); i-- > 0;)
            if (needs->dims[node->contents[i]]) return true;
        return false;
    }
    for (int i = 0; i < node->output_count; i++) {
        const ig_type *type = &node->outputs[i]->type;
        for (int axis = 0; axis < type->rank; axis++)
            if (needs->dims[type->dims[axis]] && ig_defines_size(pool, node, type->dims[axis]))
                return true;
    }
    return false;
}

bool ig_find_needs(const ig_graph *graph, const ig_named *roots, int count, ig_needs *needs)
{
    *needs = (ig_needs){.graph = graph};
    needs->values = IG_ARENA_NEW(&needs->arena, bool, graph->value_count);
    needs->dims = IG_ARENA_NEW(&needs->arena, bool, ig_dims_count(graph->dims));
    needs->nodes = IG_ARENA_NEW(&needs->arena, bool, graph->body.node_count);
    if (!needs->values || !needs->dims || !needs->nodes) return false;
    for (int i = 0; i < count; i++) needs->values[roots[i].value->id] = true;
    for (int i = graph->body.node_count; i-- > 0;) {
        ig_node *node = graph->body.nodes[i];
        bool needed = false;
        for (int k = 0; k < node->output_count; k++) needed |= needs->values[node->outputs[k]->id];
        needs->nodes[i] = needed || (ig_is_control(node) && defines_needed_size(needs, node));
        if (!needs->nodes[i]) continue;
        mark_inputs(needs, node);
        ig_visit_dims(graph->dims, node, mark_dim, needs);
    }
    mark_operands(needs);
    return true;
}

static bool is_input(const ig_graph *graph, const ig_node *node)
{
    for (int i = 0; i < graph->input_count; i++)
        if (graph->inputs[i].value->node == node) return true;
    return false;
}

static ingot_status keep_nodes(ig_graph *kept, ig_needs *needs, ingot_error *error)
{
    const ig_graph *graph = needs->graph;
    for (int i = 0; i < graph->body.node_count; i++) {
        ig_node *node = graph->body.nodes[i];
        bool listed = node->op == IG_OP_INPUT && is_input(graph, node);
        if (node->op == IG_OP_INPUT && !listed && needs->nodes[i]) {
            const char *name = "";
            for (int k = 0; k < graph->name_count && !*name; k++)
                if (graph->names[k].value->node == node) name = graph->names[k].name;
            return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                           "an output needs the input '%s', which was removed", name);
        }
        if (listed || needs->nodes[i]) kept->body.nodes[kept->body.node_count++] = node;
    }
    return INGOT_OK;
}

/* Marks each dimension with a symbol that no input or kept node gives a value. */
static ingot_status find_unknown_sizes(const ig_needs *needs, bool *unknown, ingot_error *error)
{
    const ig_graph *graph = needs->graph;
    const ig_dims *pool = graph->dims;
    for (int i = 0; i < pool->symbol_count; i++) unknown[pool->symbols[i].dim] = true;
    for (int i = 0; i < graph->input_count; i++)
        for (int axis = 0; axis < graph->inputs[i].value->type.rank; axis++)
            unknown[graph->inputs[i].value->type.dims[axis]] = false;
    for (ig_dim dim = 0; dim < pool->count; dim++) {
        const ig_dim_entry *entry = &pool->entries[dim];
        if (entry->formula.kind != IG_DIM_SYMBOL)
            unknown[dim] = unknown[entry->formula.a] || unknown[entry->formula.b];
        else if (entry->stage != IG_ZERO)
            unknown[dim] = !needs->dims[dim];
        else if (unknown[dim] && needs->dims[dim])
            return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                           "an output needs the size '%s' of an input that was removed; fix it "
                           "first with ingot_network_fix_input",
                           ig_dim_phrase(pool, dim).text);
    }
    return INGOT_OK;
}

static void keep_guards(ig_graph *kept, const ig_graph *graph, const bool *unknown)
{
    for (int i = 0; i < graph->guard_count; i++) {
        ig_guard guard = graph->guards[i];
        if (unknown[guard.left] || unknown[guard.right]) continue;
        for (int k = 0; k < 2; k++)
            for (int axis = 0; axis < guard.shapes[k].rank; axis++)
                if (unknown[guard.shapes[k].dims[axis]]) guard.shapes[k] = (ig_type){0};
        kept->guards[kept->guard_count++] = guard;
    }
}

static ingot_status prune(ig_needs *needs, ig_graph **out, ingot_error *error)
{
    const ig_graph *graph = needs->graph;
    ig_graph kept = *graph; /* only read, by the copying */
    kept.body.nodes = IG_ARENA_NEW(&needs->arena, ig_node *, graph->body.node_count);
    kept.guards = IG_ARENA_NEW(&needs->arena, ig_guard, graph->guard_count);
    kept.body.node_count = kept.guard_count = 0;
    bool *unknown = IG_ARENA_NEW(&needs->arena, bool, ig_dims_count(graph->dims));
    if (!kept.body.nodes || !kept.guards || !unknown) return IG_NO_MEMORY(error);
    IG_TRY(keep_nodes(&kept, needs, error));
    IG_TRY(find_unknown_sizes(needs, unknown, error));
    keep_guards(&kept, graph, unknown);
    return ig_specialize(&kept, NULL, out, error);
}

ingot_status ig_prune(const ig_graph *graph, ig_graph **out, ingot_error *error)
{
    ig_needs needs;
    ingot_status status = ig_find_needs(graph, graph->outputs, graph->output_count, &needs)
                              ? prune(&needs, out, error)
                              : IG_NO_MEMORY(error);
    ig_arena_free(&needs.arena);
    return status;
}
