#include "graph/graph.h"

#include "graph/attributes.h"

#include <stdlib.h>
#include <string.h>

ig_graph *ig_graph_create(ig_dims *dims)
{
    ig_graph *graph = calloc(1, sizeof *graph);
    if (!graph) return NULL;
    graph->dims = dims ? ig_dims_retain(dims) : ig_dims_create();
    if (!graph->dims) {
        free(graph);
        return NULL;
    }
    graph->value_count = 1; /* the builder's placeholder */
    atomic_init(&graph->references, 1);
    return graph;
}

ig_graph *ig_graph_retain(ig_graph *graph)
{
    if (graph) atomic_fetch_add(&graph->references, 1);
    return graph;
}

void ig_graph_release(ig_graph *graph)
{
    if (!graph || atomic_fetch_sub(&graph->references, 1) > 1) return;
    for (int i = 0; i < graph->blob_count; i++) ig_blob_release(graph->blobs[i]);
    ig_dims_release(graph->dims);
    ig_arena_free(&graph->arena);
    free(graph);
}

const char *ig_op_name(ig_op op)
{
    return ig_enum_name(&ig_op_names, (int)op);
}

int ig_operand_count(const ig_node *node)
{
    switch (node->op) {
    case IG_OP_INPUT:
    case IG_OP_CONST:
    case IG_OP_DIMS:
    case IG_OP_MAP:
    case IG_OP_REDUCE: return 0;
    case IG_OP_MASKED_MAX:
    case IG_OP_MATMUL: return 2;
    case IG_OP_NMS: return 6;
    case IG_OP_ATTENTION:
    case IG_OP_SCATTER: return 3;
    case IG_OP_CONV: return node->conv.quantized ? 4 : 3;
    case IG_OP_CONCAT:
    case IG_OP_PLUGIN:
    case IG_OP_LOOP: return node->input_count;
    default: return 1;
    }
}

bool ig_is_control(const ig_node *node)
{
    return node->op == IG_OP_SIZES || node->op == IG_OP_IF || node->op == IG_OP_LOOP;
}

bool ig_is_kernel(const ig_node *node)
{
    return node->op != IG_OP_INPUT && node->op != IG_OP_CONST && node->op != IG_OP_DIMS &&
           node->op != IG_OP_RESHAPE && node->op != IG_OP_VIEW && node->op != IG_OP_CONCAT &&
           !ig_is_control(node);
}

bool ig_is_normalize(const ig_node *node)
{
    return node->op == IG_OP_SOFTMAX || node->op == IG_OP_NORM;
}

ig_node *ig_made_by(const ig_value *value, ig_op op)
{
    return value->node && value->node->op == op ? value->node : NULL;
}

bool ig_same_shape(const ig_type *a, const ig_type *b)
{
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

bool ig_static_shape(const ig_dims *pool, const ig_type *type, ingot_shape *shape)
{
    ingot_shape found = {.rank = type->rank};
    for (int axis = 0; axis < type->rank; axis++)
        if (!ig_dim_is_const(pool, type->dims[axis], &found.dims[axis])) return false;
    if (shape) *shape = found;
    return true;
}

bool ig_static_bytes(const ig_dims *pool, const ig_type *type, size_t *bytes)
{
    ingot_shape shape;
    return ig_static_shape(pool, type, &shape) && ig_shape_bytes(&shape, type->dtype, bytes);
}

ig_type ig_scores_domain(const ig_node *node)
{
    ig_type domain = node->inputs[0]->type;
    domain.dtype = ig_register_type(domain.dtype);
    domain.dims[domain.rank - 1] = node->inputs[1]->type.dims[domain.rank - 2];
    return domain;
}

ig_type ig_reduce_domain(const ig_node *node)
{
    ig_type domain = node->outputs[0]->type;
    if (node->prologue.count) domain.dtype = node->prologue.instrs[node->prologue.count - 1].type;
    for (int i = 0; i < node->reduce.rank && domain.rank < INGOT_MAX_RANK; i++)
        domain.dims[domain.rank++] = node->reduce.extents[i];
    return domain;
}
