/* Reductions, global pools and softmax. */
#include "import/onnx/operators.h"

typedef enum { SUM, MEAN, MAX, MIN, PRODUCT, L1, L2, SUM_SQUARE } reduction;

static ig_value *stored_as(ig_builder *b, ig_value *x, ingot_dtype dtype)
{
    if (x->type.dtype == dtype) return x;
    return ig_register_type(dtype) == x->type.dtype ? ig_copy(b, x, dtype) : ig_cast(b, x, dtype);
}

static ig_value *square(ig_builder *b, ig_value *x)
{
    return ig_onnx_combine(b, IG_MUL, x, x, ig_register_type(x->type.dtype));
}

/* The result may be of a wider type than x. */
static ig_value *reduce(ig_builder *b, reduction kind, ig_value *x, unsigned axes, bool keep)
{
    ingot_dtype dtype = x->type.dtype;
    if (dtype == INGOT_BOOL) x = ig_cast(b, x, INGOT_UINT8);
    switch (kind) {
    case MEAN: return ig_onnx_mean(b, x, axes, keep, dtype);
    case MAX: return ig_reduce_axes(b, IG_REDUCE_MAX, x, axes, keep);
    case MIN: return ig_reduce_axes(b, IG_REDUCE_MIN, x, axes, keep);
    case PRODUCT: return ig_reduce_axes(b, IG_REDUCE_PRODUCT, x, axes, keep);
    case L1: return ig_reduce_axes(b, IG_REDUCE_SUM, ig_unary(b, IG_ABS, x), axes, keep);
    case SUM_SQUARE: return ig_reduce_axes(b, IG_REDUCE_SUM, square(b, x), axes, keep);
    case L2:
        if (!ig_dtype_is_float(dtype)) x = ig_cast(b, x, INGOT_FLOAT64);
        return ig_unary(b, IG_SQRT, ig_reduce_axes(b, IG_REDUCE_SUM, square(b, x), axes, keep));
    default: return ig_reduce_axes(b, IG_REDUCE_SUM, x, axes, keep);
    }
}

static ig_value *lower_reduce(ig_lowering *op)
{
    ig_value *x = op->inputs[0];
    bool keep = ig_onnx_int(op, "keepdims", 1) != 0;
    bool all_by_default = !ig_onnx_int(op, "noop_with_empty_axes", 0);
    ig_onnx_list list = ig_onnx_integers(op, "axes", op->inputs[1]);
    unsigned axes = list.count == 0 && all_by_default ? ig_onnx_axes_from(x, 0)
                                                      : ig_onnx_axis_mask(op, list, x->type.rank);
    return stored_as(op->b, reduce(op->b, (reduction)op->variant, x, axes, keep), x->type.dtype);
}

static ig_value *lower_global_pool(ig_lowering *op)
{
    ig_value *x = op->inputs[0];
    if (!ig_onnx_check_rank(op, x, 2, INGOT_MAX_RANK)) return x;
    ig_value *pooled = reduce(op->b, (reduction)op->variant, x, ig_onnx_axes_from(x, 2), true);
    return stored_as(op->b, pooled, x->type.dtype);
}

/* Before opset 13, the axes from `axis` on are taken as one. */
static unsigned softmax_axes(ig_lowering *op)
{
    const ig_value *x = op->inputs[0];
    if (op->opset >= 13) return 1U << ig_onnx_axis(op, ig_onnx_int(op, "axis", -1), x->type.rank);
    return ig_onnx_axes_from(x, ig_onnx_axis(op, ig_onnx_int(op, "axis", 1), x->type.rank));
}

static ig_value *lower_softmax(ig_lowering *op)
{
    return ig_softmax(op->b, op->inputs[0], softmax_axes(op));
}

static ig_value *lower_log_softmax(ig_lowering *op)
{
    ig_builder *b = op->b;
    ig_value *x = op->inputs[0];
    unsigned axes = softmax_axes(op);
    ig_value *largest = ig_reduce_axes(b, IG_REDUCE_MAX, x, axes, true);
    ig_value *shifted = ig_onnx_combine(b, IG_SUB, x, largest, ig_register_type(x->type.dtype));
    ig_value *sum = ig_reduce_axes(b, IG_REDUCE_SUM, ig_unary(b, IG_EXP, shifted), axes, true);
    return ig_onnx_combine(b, IG_SUB, shifted, ig_unary(b, IG_LOG, sum), x->type.dtype);
}

const ig_onnx_operator ig_onnx_reductions[] = {
    {"GlobalAveragePool", lower_global_pool, 1, 1, IG_TAKES_FLOAT, MEAN},
    {"GlobalMaxPool", lower_global_pool, 1, 1, IG_TAKES_FLOAT, MAX},
    {"LogSoftmax", lower_log_softmax, 1, 1, IG_TAKES_FLOAT, 0},
    {"ReduceL1", lower_reduce, 1, 2, IG_TAKES_NUMBER, L1},
    {"ReduceL2", lower_reduce, 1, 2, IG_TAKES_NUMBER, L2},
    {"ReduceMax", lower_reduce, 1, 2, IG_TAKES_ANY, MAX},
    {"ReduceMean", lower_reduce, 1, 2, IG_TAKES_NUMBER, MEAN},
    {"ReduceMin", lower_reduce, 1, 2, IG_TAKES_ANY, MIN},
    {"ReduceProd", lower_reduce, 1, 2, IG_TAKES_NUMBER, PRODUCT},
    {"ReduceSum", lower_reduce, 1, 2, IG_TAKES_NUMBER, SUM},
    {"ReduceSumSquare", lower_reduce, 1, 2, IG_TAKES_NUMBER, SUM_SQUARE},
    {"Softmax", lower_softmax, 1, 1, IG_TAKES_FLOAT, 0},
    {0},
};
