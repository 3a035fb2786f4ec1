/* Reductions, global pools and softmax. */
#include "import/onnx/operators.h"

#include <math.h>

typedef enum { SUM, MEAN, MAX, MIN, PRODUCT, L1, L2, SUM_SQUARE, LOG_SUM, LOG_SUM_EXP } reduction;

static ig_value *square(ig_builder *b, ig_value *x)
{
    return ig_onnx_combine(b, IG_MUL, x, x, ig_register_type(x->type.dtype));
}

static ig_value *log_sum(ig_builder *b, ig_value *x, unsigned axes, bool keep)
{
    return ig_unary(b, IG_LOG, ig_reduce_axes(b, IG_REDUCE_SUM, x, axes, keep));
}

/* Shifted by the largest element, where that is finite, so that no power overflows. */
static ig_value *log_sum_exp(ig_builder *b, ig_value *x, unsigned axes, bool keep)
{
    ig_value *largest = ig_reduce_axes(b, IG_REDUCE_MAX, x, axes, true);
    ingot_dtype dtype = largest->type.dtype;
    ig_expr e = {.b = b};
    ig_reg top = ig_expr_load(&e, largest);
    ig_reg finite = ig_expr_with(&e, IG_LESS, ig_expr_unary(&e, IG_ABS, top), INFINITY);
    ig_value *shift =
        ig_map(&e, ig_expr_select(&e, finite, top, ig_expr_real(&e, dtype, 0)), &largest->type);
    ig_value *powers = ig_unary(b, IG_EXP, ig_onnx_combine(b, IG_SUB, x, shift, dtype));
    ig_value *rest = log_sum(b, powers, axes, keep);
    return ig_binary(b, IG_ADD, rest, ig_reshape(b, shift, rest->type.rank, rest->type.dims));
}

/* The result may be of a wider type than x. */
static ig_value *reduce(ig_builder *b, reduction kind, ig_value *x, unsigned axes, bool keep)
{
    ingot_dtype dtype = x->type.dtype;
    if (dtype == INGOT_BOOL) x = ig_cast(b, x, INGOT_UINT8);
    bool needs_reals = kind == L2 || kind == LOG_SUM || kind == LOG_SUM_EXP;
    if (needs_reals && !ig_dtype_is_float(dtype)) x = ig_cast(b, x, INGOT_FLOAT64);
    switch (kind) {
    case LOG_SUM: return log_sum(b, x, axes, keep);
    case LOG_SUM_EXP: return log_sum_exp(b, x, axes, keep);
    case MEAN: return ig_onnx_mean(b, x, axes, keep, dtype);
    case MAX: return ig_reduce_axes(b, IG_REDUCE_MAX, x, axes, keep);
    case MIN: return ig_reduce_axes(b, IG_REDUCE_MIN, x, axes, keep);
    case PRODUCT: return ig_reduce_axes(b, IG_REDUCE_PRODUCT, x, axes, keep);
    case L1: return ig_reduce_axes(b, IG_REDUCE_SUM, ig_unary(b, IG_ABS, x), axes, keep);
    case SUM_SQUARE: return ig_reduce_axes(b, IG_REDUCE_SUM, square(b, x), axes, keep);
    case L2:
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
    return ig_onnx_stored_as(op->b, reduce(op->b, (reduction)op->variant, x, axes, keep),
                             x->type.dtype);
}

static ig_value *lower_global_pool(ig_lowering *op)
{
    ig_value *x = op->inputs[0];
    if (!ig_onnx_check_rank(op, x, 2, INGOT_MAX_RANK)) return x;
    ig_value *pooled = reduce(op->b, (reduction)op->variant, x, ig_onnx_axes_from(x, 2), true);
    return ig_onnx_stored_as(op->b, pooled, x->type.dtype);
}

static ig_value *lp_norm(ig_lowering *op, unsigned axes)
{
    double p = ig_onnx_norm_order(op);
    ig_value *powers = ig_onnx_power(op->b, op->inputs[0], p);
    return ig_onnx_power(op->b, ig_reduce_axes(op->b, IG_REDUCE_SUM, powers, axes, true), 1 / p);
}

static ig_value *lower_global_lp_pool(ig_lowering *op)
{
    ig_value *x = op->inputs[0];
    if (!ig_onnx_check_rank(op, x, 2, INGOT_MAX_RANK)) return x;
    return ig_onnx_stored_as(op->b, lp_norm(op, ig_onnx_axes_from(x, 2)), x->type.dtype);
}

/* Where the norm is 0, so is the result. */
static ig_value *lower_lp_normalization(ig_lowering *op)
{
    ig_value *x = op->inputs[0];
    ig_value *norm = lp_norm(op, 1U << ig_onnx_axis(op, ig_onnx_int(op, "axis", -1), x->type.rank));
    ig_expr e = {.b = op->b};
    ig_reg args[2];
    ig_type type = ig_onnx_load(&e, (ig_value *[]){x, norm}, 2, args);
    ig_reg share = ig_expr_binary(&e, IG_DIV, args[0], args[1]);
    return ig_map(&e, ig_expr_select(&e, ig_expr_with(&e, IG_EQUAL, args[1], 0), args[1], share),
                  &type);
}

/* The row-major position of each element of x among `axes`. */
static ig_value *positions(ig_builder *b, const ig_value *x, unsigned axes)
{
    ig_type type = x->type;
    for (int axis = 0; axis < type.rank; axis++)
        if (!(axes >> axis & 1)) type.dims[axis] = IG_ONE;
    ig_dim count = ig_dim_product(b->dims, type.dims, type.rank);
    type.dtype = ig_dim_high(b->dims, count) <= INT32_MAX ? INGOT_INT32 : INGOT_INT64;
    ig_expr e = {.b = b};
    ig_reg position = ig_expr_integer(&e, type.dtype, 0);
    for (int axis = 0; axis < type.rank; axis++) {
        if (type.dims[axis] == IG_ONE) continue;
        position =
            ig_expr_binary(&e, IG_MUL, position, ig_expr_dim(&e, type.dtype, type.dims[axis]));
        position = ig_expr_binary(&e, IG_ADD, position, ig_expr_coord(&e, type.dtype, axis));
    }
    return ig_map(&e, position, &type);
}

/* The position of the first or last extreme element. A NaN counts as one, as in NumPy. */
static ig_value *locate(ig_builder *b, ig_reduce_kind kind, ig_value *x, unsigned axes, bool keep,
                        bool last)
{
    ig_value *extreme = ig_reduce_axes(b, kind, x, axes, true), *places = positions(b, x, axes);
    ig_expr e = {.b = b};
    ig_reg args[3];
    ig_type type = ig_onnx_load(&e, (ig_value *[]){places, x, extreme}, 3, args);
    ig_reg is_nan = ig_expr_unary(&e, IG_NOT, ig_expr_binary(&e, IG_EQUAL, args[1], args[1]));
    ig_reg found =
        ig_expr_binary(&e, IG_OR, ig_expr_binary(&e, IG_EQUAL, args[1], args[2]), is_nan);
    ig_reg never = ig_expr_real(&e, type.dtype, last ? 0 : INFINITY);
    ig_value *candidates = ig_map(&e, ig_expr_select(&e, found, args[0], never), &type);
    return ig_reduce_axes(b, last ? IG_REDUCE_MAX : IG_REDUCE_MIN, candidates, axes, keep);
}

static ig_value *lower_arg_extreme(ig_lowering *op)
{
    ig_value *x = op->inputs[0];
    int axis = ig_onnx_axis(op, ig_onnx_int(op, "axis", 0), x->type.rank);
    bool keep = ig_onnx_int(op, "keepdims", 1) != 0;
    bool last = ig_onnx_int(op, "select_last_index", 0) != 0;
    ig_add_guard(op->b, IG_GUARD_AT_MOST, IG_ONE, x->type.dims[axis], "the searched axis is empty",
                 &x->type, NULL);
    ig_value *found = locate(op->b, (ig_reduce_kind)op->variant, x, 1U << axis, keep, last);
    return ig_cast(op->b, found, INGOT_INT64);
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

static ig_value *lower_hardmax(ig_lowering *op)
{
    ig_value *x = op->inputs[0];
    unsigned axes = softmax_axes(op);
    ig_value *first = locate(op->b, IG_REDUCE_MAX, x, axes, true, false);
    ig_value *chosen = ig_binary(op->b, IG_EQUAL, positions(op->b, x, axes), first);
    return ig_cast(op->b, chosen, x->type.dtype);
}

ig_value *ig_onnx_log_softmax(ig_builder *b, ig_value *x, unsigned axes)
{
    ig_value *largest = ig_reduce_axes(b, IG_REDUCE_MAX, x, axes, true);
    ig_value *shifted = ig_onnx_combine(b, IG_SUB, x, largest, ig_register_type(x->type.dtype));
    ig_value *sum = ig_reduce_axes(b, IG_REDUCE_SUM, ig_unary(b, IG_EXP, shifted), axes, true);
    return ig_onnx_combine(b, IG_SUB, shifted, ig_unary(b, IG_LOG, sum), x->type.dtype);
}

static ig_value *lower_log_softmax(ig_lowering *op)
{
    return ig_onnx_log_softmax(op->b, op->inputs[0], softmax_axes(op));
}

const ig_onnx_operator ig_onnx_reductions[] = {
    {"ArgMax", lower_arg_extreme, 1, 1, IG_TAKES_NUMBER, IG_REDUCE_MAX},
    {"ArgMin", lower_arg_extreme, 1, 1, IG_TAKES_NUMBER, IG_REDUCE_MIN},
    {"GlobalAveragePool", lower_global_pool, 1, 1, IG_TAKES_FLOAT, MEAN},
    {"GlobalLpPool", lower_global_lp_pool, 1, 1, IG_TAKES_FLOAT, 0},
    {"GlobalMaxPool", lower_global_pool, 1, 1, IG_TAKES_FLOAT, MAX},
    {"Hardmax", lower_hardmax, 1, 1, IG_TAKES_FLOAT, 0},
    {"LogSoftmax", lower_log_softmax, 1, 1, IG_TAKES_FLOAT, 0},
    {"LpNormalization", lower_lp_normalization, 1, 1, IG_TAKES_FLOAT, 0},
    {"ReduceL1", lower_reduce, 1, 2, IG_TAKES_NUMBER, L1},
    {"ReduceL2", lower_reduce, 1, 2, IG_TAKES_NUMBER, L2},
    {"ReduceLogSum", lower_reduce, 1, 2, IG_TAKES_NUMBER, LOG_SUM},
    {"ReduceLogSumExp", lower_reduce, 1, 2, IG_TAKES_NUMBER, LOG_SUM_EXP},
    {"ReduceMax", lower_reduce, 1, 2, IG_TAKES_ANY, MAX},
    {"ReduceMean", lower_reduce, 1, 2, IG_TAKES_NUMBER, MEAN},
    {"ReduceMin", lower_reduce, 1, 2, IG_TAKES_ANY, MIN},
    {"ReduceProd", lower_reduce, 1, 2, IG_TAKES_NUMBER, PRODUCT},
    {"ReduceSum", lower_reduce, 1, 2, IG_TAKES_NUMBER, SUM},
    {"ReduceSumSquare", lower_reduce, 1, 2, IG_TAKES_NUMBER, SUM_SQUARE},
    {"Softmax", lower_softmax, 1, 1, IG_TAKES_FLOAT, 0},
    {0},
};
