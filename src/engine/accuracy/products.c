#include "engine/accuracy/products.h"

#include "base/hash.h"
#include "graph/phrase.h"
#include "graph/target.h"
#include "passes/indexing.h"
#include "passes/views.h"
#include "passes/weights.h"

#include <stdio.h>
#include <string.h>

typedef enum { UNUSED, THROUGH_PRODUCTS, DIRECTLY } reach;

static bool is_product(const ig_node *node)
{
    return node->op == IG_OP_CONV || node->op == IG_OP_MATMUL;
}

static void raise_reach(reach *reaches, const ig_value *value, reach to)
{
    if (to > reaches[value->id]) reaches[value->id] = to;
}

/* How each value reaches the outputs. */
static void trace_region(const ig_region *region, reach *reaches)
{
    for (int i = 0; i < region->result_count; i++)
        raise_reach(reaches, region->results[i], DIRECTLY);
    for (int n = region->node_count - 1; n >= 0; n--) {
        const ig_node *node = region->nodes[n];
        reach found = UNUSED;
        for (int i = 0; i < node->output_count; i++)
            if (reaches[node->outputs[i]->id] > found) found = reaches[node->outputs[i]->id];
        if (found && is_product(node)) found = THROUGH_PRODUCTS;
        for (int i = 0; i < node->input_count; i++) raise_reach(reaches, node->inputs[i], found);
        for (int k = 0; found && k < 2 && node->regions[k]; k++)
            trace_region(node->regions[k], reaches);
    }
}

static void count_products(const ig_region *region, int *of_source)
{
    for (int n = 0; n < region->node_count; n++) {
        const ig_node *node = region->nodes[n];
        for (int i = 0; is_product(node) && i < node->origin.count; i++)
            of_source[node->origin.sources[i]]++;
        for (int k = 0; k < 2 && node->regions[k]; k++) count_products(node->regions[k], of_source);
    }
}

/* These two tell whether the passes will make it a convolution that integers suit. */
static bool has_constant_filters(const ig_dims *pool, const ig_node *conv)
{
    int64_t groups = conv->conv.groups;
    int64_t channels = ig_dim_const_or(pool, conv->inputs[0]->type.dims[1], 0) / groups;
    return !conv->inputs[1]->varies && !conv->inputs[2]->varies &&
           ig_suits_integers(groups, channels, ig_tap_count(&conv->conv.window));
}

static bool has_constant_matrix(const ig_dims *pool, const ig_node *matmul)
{
    const ig_value *matrix = matmul->inputs[1];
    int rank = matrix->type.rank;
    for (int axis = 0; axis < rank - 2; axis++)
        if (!ig_is_uniform_along(matrix, axis)) return false;
    const ig_node *spread = ig_made_by(matrix, IG_OP_VIEW);
    return rank <= 2 + IG_MAX_SPATIAL && !(spread ? spread->inputs[0] : matrix)->varies &&
           ig_suits_integers(1, ig_dim_const_or(pool, matrix->type.dims[rank - 2], INT64_MAX), 1);
}

static const char *copy_of(ig_arena *arena, const char *text)
{
    return ig_arena_string(arena, text, strlen(text));
}

const char *ig_origin_name(const ig_graph *graph, ig_origin origin, ig_arena *arena)
{
    if (origin.count == 0) return "";
    const ig_source *source = &graph->sources[origin.sources[0]];
    if (*source->name) return copy_of(arena, source->name);
    ig_phrase made_up;
    snprintf(made_up.text, sizeof made_up.text, "%s #%u", source->op_type, origin.sources[0]);
    return copy_of(arena, made_up.text);
}

const char **ig_value_names(const ig_graph *graph, ig_arena *arena)
{
    const char **names = IG_ARENA_NEW(arena, const char *, graph->value_count);
    if (!names) return NULL;
    for (int i = 0; i < graph->name_count; i++)
        names[graph->names[i].value->id] = graph->names[i].name;
    for (int i = 0; i < graph->input_count; i++)
        names[graph->inputs[i].value->id] = graph->inputs[i].name;
    return names;
}

/* An importer may have turned the model's own tensor on its way. */
static const char *tensor_name(const ig_model_product *product, const char *const *names,
                               ig_arena *arena)
{
    const ig_value *x = product->node->inputs[0];
    while (!names[x->id] && (ig_made_by(x, IG_OP_VIEW) || ig_made_by(x, IG_OP_RESHAPE)))
        x = x->node->inputs[0];
    if (names[x->id]) return copy_of(arena, names[x->id]);
    ig_phrase made_up;
    snprintf(made_up.text, sizeof made_up.text, "(input of %s)", product->name);
    return copy_of(arena, made_up.text);
}

ig_model_product *ig_list_products(const ig_graph *graph, ig_arena *arena, size_t *count)
{
    ig_model_product *list = IG_ARENA_NEW(arena, ig_model_product, graph->body.node_count);
    reach *reaches = IG_ARENA_NEW(arena, reach, graph->value_count);
    const char **names = ig_value_names(graph, arena);
    int *of_source = IG_ARENA_NEW(arena, int, graph->source_count);
    if (!list || !reaches || !names || !of_source) return NULL;
    for (int i = 0; i < graph->output_count; i++) reaches[graph->outputs[i].value->id] = DIRECTLY;
    trace_region(&graph->body, reaches);
    count_products(&graph->body, of_source);
    *count = 0;
    for (int n = 0; n < graph->body.node_count; n++) {
        const ig_node *node = graph->body.nodes[n];
        if (!is_product(node) || !reaches[node->outputs[0]->id] || !node->inputs[0]->varies ||
            node->origin.count == 0 || !ig_is_product_dtype(node->inputs[0]->type.dtype))
            continue;
        ig_model_product *product = &list[(*count)++];
        bool is_conv = node->op == IG_OP_CONV;
        *product = (ig_model_product){node, node->origin.sources[0],
                                      ig_origin_name(graph, node->origin, arena),
                                      .channel_axis = is_conv ? 1 : node->inputs[0]->type.rank - 1,
                                      .is_last = reaches[node->outputs[0]->id] == DIRECTLY};
        /* The passes know a layer by its node of the model, so that may have no other product. */
        product->may_be_int8 =
            of_source[product->source] == 1 &&
            (is_conv ? has_constant_filters : has_constant_matrix)(graph->dims, node);
        if (!product->name || !(product->tensor = tensor_name(product, names, arena))) return NULL;
    }
    return list;
}

uint64_t ig_sources_hash(const ig_graph *graph)
{
    uint64_t hash = 0;
    for (const ig_source *s = graph->sources; s < graph->sources + graph->source_count; s++)
        hash = ig_hash(s->op_type, strlen(s->op_type), ig_hash(s->name, strlen(s->name), hash));
    return hash;
}
