/* Running sums and products. */
#include "graph/irregular.h"
#include "import/onnx/operators.h"

static ig_value *reversed(ig_builder *b, ig_value *lines)
{
    ig_dim length = lines->type.dims[1];
    return ig_slice(b, lines, 1, ig_dim_affine(b->dims, length, 1, -1), length, -1);
}

/* Each line one step later, after `first`. */
static ig_value *delayed(ig_builder *b, ig_value *lines, int first)
{
    ig_expr e = {.b = b};
    ig_reg at[3];
    for (int axis = 0; axis < 3; axis++) at[axis] = ig_expr_coord(&e, INGOT_INT64, axis);
    ig_reg starts = ig_expr_with(&e, IG_EQUAL, at[1], 0);
    at[1] = ig_expr_with(&e, IG_SUB, at[1], 1);
    ig_reg earlier = ig_expr_fetch(&e, lines, at);
    return ig_map(
        &e, ig_expr_select(&e, starts, ig_expr_integer(&e, lines->type.dtype, first), earlier),
        &lines->type);
}

static ig_value *lower_cumulative(ig_lowering *op)
{
    ig_builder *b = op->b;
    const ig_type *type = &op->inputs[0]->type;
    ig_reduce_kind kind = (ig_reduce_kind)op->variant;
    bool exclusive = ig_onnx_int(op, "exclusive", 0), reverse = ig_onnx_int(op, "reverse", 0);
    ig_onnx_list axes = ig_onnx_required_integers(op, "axis", op->inputs[1]);
    if (axes.count != 1)
        return IG_INVALID(op, "'axis' has %d entries, and must have one", axes.count);
    int axis = ig_onnx_axis(op, ig_onnx_fixed(op, axes.items[0], "'axis'"), type->rank);
    if (!ig_builder_ok(b)) return op->inputs[0];
    ig_dim dims[] = {ig_dim_product(b->dims, type->dims, axis), type->dims[axis],
                     ig_dim_product(b->dims, type->dims + axis + 1, type->rank - axis - 1)};
    ig_value *lines = ig_reshape(b, op->inputs[0], 3, dims);
    lines = ig_prefix(b, kind, reverse ? reversed(b, lines) : lines);
    if (exclusive) lines = delayed(b, lines, kind == IG_REDUCE_PRODUCT);
    return ig_reshape(b, reverse ? reversed(b, lines) : lines, type->rank, type->dims);
}

const ig_onnx_operator ig_onnx_cumulative[] = {
    {"CumProd", lower_cumulative, 2, 2, IG_TAKES_NUMBER, IG_REDUCE_PRODUCT},
    {"CumSum", lower_cumulative, 2, 2, IG_TAKES_NUMBER, IG_REDUCE_SUM},
    {0},
};
