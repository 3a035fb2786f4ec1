/* Operators that make tensors out of attributes and shapes, or pass them on. */
#include "graph/building.h"
#include "import/tensorflow/lowering.h"

#include <string.h>

/* Before this version, an input with no shape was written as a scalar. */
enum { FIRST_VERSION_WITH_SCALAR_INPUTS = 22, PICTURE_RANK = 4 };

static ig_value *lower_const(ig_tf_lowering *op)
{
    return ig_tf_tensor(op, op->node);
}

static ig_value *lower_placeholder(ig_tf_lowering *op)
{
    ingot_shape shape;
    int64_t version = op->graph->version;
    if (!ig_tf_shape(op, "shape", &shape) ||
        (shape.rank == 0 && version > 0 && version < FIRST_VERSION_WITH_SCALAR_INPUTS))
        shape = (ingot_shape){PICTURE_RANK, {-1, -1, -1, -1}};
    ig_type type = {.dtype = ig_tf_dtype(op, "dtype", INGOT_NO_DTYPE), .rank = shape.rank};
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] >= 0) {
            type.dims[axis] = ig_dim_const(op->b->dims, shape.dims[axis]);
            continue;
        }
        ig_text name = {0};
        ig_text_printf(&name, "%s_dim%d", op->node->name, axis);
        if (name.failed) ig_builder_fail(op->b, INGOT_OUT_OF_MEMORY, "out of memory");
        type.dims[axis] = ig_dim_symbol(op->b->dims, ig_text_string(&name), 0, IG_SYMBOL_MAX);
        ig_text_free(&name);
    }
    return ig_input(op->b, op->node->name, &type);
}

static ig_value *refuse_variable(ig_tf_lowering *op)
{
    return IG_REFUSE(op, "it is a variable, so the graph is not frozen; freeze it first, as with "
                         "convert_variables_to_constants_v2");
}

static ig_value *lower_identity(ig_tf_lowering *op)
{
    return op->inputs[0];
}

static ig_value *lower_identities(ig_tf_lowering *op)
{
    ig_value **results = ig_tf_results(op, op->input_count);
    if (results) memcpy(results, op->inputs, (size_t)op->input_count * sizeof *results);
    return op->inputs[0];
}

static ig_value *sizes_as(ig_tf_lowering *op, const ig_dim *sizes, int count, int rank)
{
    ig_type type = {
        ig_tf_dtype(op, "out_type", INGOT_INT32), rank, {ig_dim_const(op->b->dims, count)}};
    if (type.dtype != INGOT_INT32 && type.dtype != INGOT_INT64)
        return IG_INVALID(op, "'out_type' must be int32 or int64");
    if (!rank) type.dims[0] = IG_ZERO;
    return ig_dims_tensor(op->b, &type, sizes);
}

static ig_value *lower_shapes(ig_tf_lowering *op)
{
    ig_value **results = ig_tf_results(op, op->input_count);
    for (int i = 0; results && i < op->input_count; i++)
        results[i] = sizes_as(op, op->inputs[i]->type.dims, op->inputs[i]->type.rank, 1);
    return results ? results[0] : op->inputs[0];
}

static ig_value *lower_size(ig_tf_lowering *op)
{
    const ig_type *of = &op->inputs[0]->type;
    return sizes_as(op, &(ig_dim){ig_dim_product(op->b->dims, of->dims, of->rank)}, 1, 0);
}

static ig_value *lower_rank(ig_tf_lowering *op)
{
    return ig_const_integer(op->b, INGOT_INT32, op->inputs[0]->type.rank);
}

static ig_value *lower_fill(ig_tf_lowering *op)
{
    return IG_TF_ONNX(op, "Expand", ig_reshape(op->b, op->inputs[1], 0, NULL), op->inputs[0]);
}

static ig_value *lower_like(ig_tf_lowering *op)
{
    const ig_type *type = &op->inputs[0]->type;
    ig_value *element = ig_const_integer(op->b, type->dtype, ig_tf_is(op->node, "OnesLike"));
    return ig_broadcast(op->b, element, type->rank, type->dims);
}

const ig_tf_operator ig_tf_leaves[] = {
    {"Const", lower_const, 0, NULL},
    {"Identity", lower_identity, 1, NULL},
    {"Placeholder", lower_placeholder, 0, NULL},
    {"CheckNumerics", lower_identity, 1, NULL},
    {"EnsureShape", lower_identity, 1, NULL},
    {"Enter", lower_identity, 1, NULL},
    {"PlaceholderWithDefault", lower_identity, 1, NULL},
    {"PreventGradient", lower_identity, 1, NULL},
    {"Snapshot", lower_identity, 1, NULL},
    {"StopGradient", lower_identity, 1, NULL},
    {"IdentityN", lower_identities, 1, NULL},
    {"Variable", refuse_variable, 0, NULL},
    {"VarHandleOp", refuse_variable, 0, NULL},
    {"Shape", lower_shapes, 1, NULL},
    {"ShapeN", lower_shapes, 1, NULL},
    {"Size", lower_size, 1, NULL},
    {"Rank", lower_rank, 1, NULL},
    {"Fill", lower_fill, 2, NULL},
    {"OnesLike", lower_like, 1, NULL},
    {"ZerosLike", lower_like, 1, NULL},
    {"Range", ig_tf_lower_alias, 3, "Range"},
    {0},
};
