/* The rules of a graph as a whole: scopes, names, guards and places. */
#include "graph/verify.h"

#include "graph/attributes.h"
#include "graph/phrase.h"
#include "graph/verify_node.h"

#include <stdlib.h>

typedef struct {
    const ig_value *value; /* NULL until it is defined */
    bool in_scope, is_named_input;
} definition;

typedef struct {
    const ig_graph *graph;
    definition *definitions; /* by id */
    int input_nodes;
    const ig_node *node; /* the one being checked */
} verifier;

static bool knows_dims(const ig_graph *graph, const ig_dim *dims, int count)
{
    for (int i = 0; i < count; i++)
        if (dims[i] >= ig_dims_count(graph->dims)) return false;
    return true;
}

static bool may_fit_buffer(const ig_graph *graph, const ig_value *value)
{
    const ig_dims *pool = graph->dims;
    int64_t offset, stride;
    if (!ig_dim_is_const(pool, value->place.offset, &offset)) return true;
    ig_reach reach = ig_reach_from(offset);
    for (int axis = 0; axis < value->type.rank; axis++) {
        int64_t size = ig_dim_low(pool, value->type.dims[axis]);
        if (size < 1) return true;
        if (ig_dim_is_const(pool, value->place.strides[axis], &stride))
            ig_extend_reach(&reach, size, stride);
    }
    int64_t bytes = ig_dim_high(pool, graph->buffers[value->place.buffer].bytes);
    return ig_reach_is_within(reach, bytes / (int64_t)ingot_dtype_size(value->type.dtype));
}

static const char *place_problem(const ig_graph *graph, const ig_value *value)
{
    const ig_place *place = &value->place;
    IG_REQUIRE(knows_dims(graph, &place->offset, 1) &&
                   knows_dims(graph, place->strides, value->type.rank),
               "a place has a dimension that is not in the pool");
    if (graph->buffer_count == 0) return NULL;
    IG_REQUIRE(place->buffer >= 0 && place->buffer < graph->buffer_count,
               "a value is in no buffer");
    for (int axis = 0; axis < value->type.rank; axis++)
        IG_REQUIRE(value->type.dims[axis] != IG_ONE || place->strides[axis] == IG_ZERO,
                   "an axis of size 1 has a stride other than 0");
    IG_REQUIRE(may_fit_buffer(graph, value), "a value reaches outside its buffer");
    return NULL;
}

static const char *define(verifier *v, ig_value *const *values, int count, const ig_node *maker)
{
    for (int i = 0; i < count; i++) {
        const ig_value *value = values[i];
        IG_REQUIRE(value && value->id > 0 && value->id < v->graph->value_count,
                   "a value's id is out of range");
        IG_REQUIRE(!v->definitions[value->id].value, "a value is defined twice");
        IG_REQUIRE(value->node == maker, "a value does not point at the node that makes it");
        IG_REQUIRE(!ig_type_problem(v->graph->dims, &value->type),
                   "a value has an impossible type");
        IG_PASS_ON(place_problem(v->graph, value));
        v->definitions[value->id] = (definition){.value = value, .in_scope = true};
    }
    return NULL;
}

static bool is_defined(const verifier *v, const ig_value *value)
{
    return value && value->id < v->graph->value_count && v->definitions[value->id].value == value;
}

static bool are_in_scope(const verifier *v, ig_value *const *values, int count)
{
    for (int i = 0; i < count; i++)
        if (!is_defined(v, values[i]) || !v->definitions[values[i]->id].in_scope) return false;
    return true;
}

static void hide(verifier *v, ig_value *const *values, int count)
{
    for (int i = 0; i < count; i++) v->definitions[values[i]->id].in_scope = false;
}

static const char *origin_problem(const ig_graph *graph, ig_origin origin)
{
    IG_REQUIRE(origin.count >= 0 && origin.count <= IG_MAX_ORIGINS,
               "an origin has too many sources");
    for (int i = 0; i < origin.count; i++)
        IG_REQUIRE(origin.sources[i] < (uint32_t)graph->source_count &&
                       (i == 0 || origin.sources[i - 1] < origin.sources[i]),
                   "an origin's sources are out of range or out of order");
    return NULL;
}

static const char *nodes_problem(verifier *v, const ig_region *region, int depth);

static const char *region_problem(verifier *v, const ig_region *region, const ig_region *parent,
                                  int depth)
{
    const ig_node *owner = v->node;
    IG_REQUIRE(region->parent == parent, "a region does not point at the one around it");
    IG_REQUIRE(depth <= IG_MAX_NESTING, "regions are nested too deeply");
    IG_PASS_ON(define(v, region->arguments, region->argument_count, NULL));
    IG_PASS_ON(nodes_problem(v, region, depth));
    v->node = owner;
    IG_REQUIRE(are_in_scope(v, region->results, region->result_count),
               "a region's result is not in scope");
    hide(v, region->arguments, region->argument_count);
    for (int i = 0; i < region->node_count; i++)
        hide(v, region->nodes[i]->outputs, region->nodes[i]->output_count);
    return NULL;
}

static const char *nodes_problem(verifier *v, const ig_region *region, int depth)
{
    for (int i = 0; i < region->node_count; i++) {
        ig_node *node = region->nodes[i];
        v->node = node;
        IG_PASS_ON(origin_problem(v->graph, node->origin));
        IG_REQUIRE(are_in_scope(v, node->inputs, node->input_count),
                   "an input is not defined before it, in scope");
        for (int k = 0; k < 2; k++)
            if (node->regions[k])
                IG_PASS_ON(region_problem(v, node->regions[k], region, depth + 1));
        IG_PASS_ON(define(v, node->outputs, node->output_count, node));
        IG_PASS_ON(ig_node_problem(v->graph->dims, node));
        v->input_nodes += node->op == IG_OP_INPUT;
    }
    v->node = NULL;
    return NULL;
}

static const char *input_problem(verifier *v, const ig_named *input)
{
    IG_REQUIRE(input->name && are_in_scope(v, &input->value, 1) &&
                   ig_made_by(input->value, IG_OP_INPUT),
               "an input has no name, or is not an input node's result");
    definition *defined = &v->definitions[input->value->id];
    IG_REQUIRE(!defined->is_named_input, "an input is listed twice");
    defined->is_named_input = true;
    IG_REQUIRE(v->graph->is_segment || ig_suits_input(v->graph->dims, &input->value->type),
               "an input's size is neither a constant nor a plain symbol");
    return NULL;
}

static const char *names_problem(verifier *v)
{
    const ig_graph *graph = v->graph;
    for (int i = 0; i < graph->input_count; i++) IG_PASS_ON(input_problem(v, &graph->inputs[i]));
    IG_REQUIRE(v->input_nodes == graph->input_count, "an input node is not among the inputs");
    for (int i = 0; i < graph->output_count; i++)
        IG_REQUIRE(graph->outputs[i].name && are_in_scope(v, &graph->outputs[i].value, 1),
                   "an output has no name, or is not in scope");
    for (int i = 0; i < graph->name_count; i++)
        IG_REQUIRE(graph->names[i].name && is_defined(v, graph->names[i].value),
                   "a name belongs to no value");
    return NULL;
}

static const char *guard_problem(const ig_graph *graph, const ig_guard *guard)
{
    IG_REQUIRE(ig_enum_has(&ig_guard_kind_names, (int)guard->kind) && guard->problem,
               "a guard has no kind or no message");
    IG_REQUIRE(knows_dims(graph, (ig_dim[]){guard->left, guard->right, guard->stage}, 3),
               "a guard has a dimension that is not in the pool");
    for (int i = 0; i < 2; i++) {
        const ig_type *shape = &guard->shapes[i];
        IG_REQUIRE(shape->rank >= 0 && shape->rank <= INGOT_MAX_RANK &&
                       knows_dims(graph, shape->dims, shape->rank),
                   "a guard shows an impossible shape");
    }
    return origin_problem(graph, guard->origin);
}

static const char *buffer_problem(const ig_graph *graph, const ig_buffer *buffer)
{
    IG_REQUIRE(ig_enum_has(&ig_buffer_kind_names, (int)buffer->kind) &&
                   knows_dims(graph, &buffer->bytes, 1) &&
                   ig_dim_high(graph->dims, buffer->bytes) >= 0,
               "a buffer has no kind or no size");
    if (buffer->kind != IG_BUFFER_INPUT && buffer->kind != IG_BUFFER_OUTPUT) return NULL;
    int count = buffer->kind == IG_BUFFER_INPUT ? graph->input_count : graph->output_count;
    IG_REQUIRE(buffer->index >= 0 && buffer->index < count,
               "a buffer belongs to no input or output");
    return NULL;
}

static const char *graph_problem(verifier *v)
{
    const ig_graph *graph = v->graph;
    IG_REQUIRE(ig_dims_status(graph->dims, NULL) == INGOT_OK, "its pool of dimensions has failed");
    IG_REQUIRE(!graph->body.parent && !graph->body.argument_count && !graph->body.result_count,
               "its body has a parent, arguments or results");
    for (int i = 0; i < graph->guard_count; i++)
        IG_PASS_ON(guard_problem(graph, &graph->guards[i]));
    for (int i = 0; i < graph->buffer_count; i++)
        IG_PASS_ON(buffer_problem(graph, &graph->buffers[i]));
    IG_PASS_ON(nodes_problem(v, &graph->body, 0));
    return names_problem(v);
}

ingot_status ig_verify(const ig_graph *graph, ingot_error *error)
{
    verifier v = {.graph = graph, .definitions = calloc(graph->value_count, sizeof *v.definitions)};
    if (!v.definitions) return IG_NO_MEMORY(error);
    const char *problem = graph_problem(&v);
    free(v.definitions);
    if (!problem && !ig_find_symbols_problem(graph, &problem)) return IG_NO_MEMORY(error);
    if (!problem) return INGOT_OK;
    ig_error_set(error, INGOT_INTERNAL, "%s", problem);
    if (v.node) {
        unsigned id = v.node->output_count > 0 && v.node->outputs[0] ? v.node->outputs[0]->id : 0;
        ig_error_prefix(error, "%s %%%u", ig_op_name(v.node->op), id);
        ig_blame_origin(error, graph, v.node->origin);
    }
    ig_error_prefix(error, "the graph is malformed");
    return INGOT_INTERNAL;
}
