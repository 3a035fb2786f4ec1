/* The negative log likelihood of labels, from log probabilities or from scores. */
#include "import/onnx/operators.h"

typedef enum { MEAN, SUM, NONE } reduction;

static bool check_operands(ig_lowering *op)
{
    const ig_value *x = op->inputs[0], *labels = op->inputs[1], *weights = op->inputs[2];
    if (labels->type.dtype != INGOT_INT64 && labels->type.dtype != INGOT_INT32)
        IG_INVALID(op, "the labels must be int32 or int64, not %s",
                   ingot_dtype_name(labels->type.dtype));
    if (!ig_onnx_check_rank(op, x, 2, INGOT_MAX_RANK) ||
        !ig_onnx_check_rank(op, labels, x->type.rank - 1, x->type.rank - 1))
        return false;
    for (int axis = 0; axis < labels->type.rank; axis++)
        ig_add_guard(op->b, IG_GUARD_EQUAL, x->type.dims[axis + (axis > 0)],
                     labels->type.dims[axis], "the labels do not fit the input", &x->type,
                     &labels->type);
    ig_add_guard(op->b, IG_GUARD_AT_MOST, IG_ONE, x->type.dims[1], "there are no classes", &x->type,
                 NULL);
    if (weights && ig_onnx_check_same_type(op, x, weights) && ig_onnx_check_rank(op, weights, 1, 1))
        ig_add_guard(op->b, IG_GUARD_EQUAL, x->type.dims[1], weights->type.dims[0],
                     "the weights do not fit the classes", &x->type, &weights->type);
    return ig_builder_ok(op->b);
}

/* Each label's weight, times minus its log probability unless that is NULL. */
static ig_value *weighted(ig_lowering *op, ig_value *log_probabilities)
{
    ig_value *labels = op->inputs[1], *weights = op->inputs[2];
    ig_type type = labels->type;
    type.dtype = ig_register_type(op->inputs[0]->type.dtype);
    ig_expr e = {.b = op->b};
    ig_reg label = ig_expr_cast(&e, INGOT_INT64, ig_expr_load(&e, labels));
    ig_reg result = weights ? ig_expr_fetch(&e, weights, &label) : ig_expr_real(&e, type.dtype, 1);
    if (log_probabilities) {
        ig_reg at[INGOT_MAX_RANK] = {0, label};
        for (int axis = 0; axis < type.rank; axis++)
            at[axis + (axis > 0)] = ig_expr_coord(&e, INGOT_INT64, axis);
        ig_reg surprise = ig_expr_unary(&e, IG_NEG, ig_expr_fetch(&e, log_probabilities, at));
        result = ig_expr_binary(&e, IG_MUL, result, surprise);
    }
    const ig_onnx_attribute *ignored = ig_onnx_find(op, "ignore_index", IG_ONNX_INT);
    if (!ignored) return ig_map(&e, result, &type);
    ig_reg skip =
        ig_expr_binary(&e, IG_EQUAL, label, ig_expr_integer(&e, INGOT_INT64, ignored->integer));
    return ig_map(&e, ig_expr_select(&e, skip, ig_expr_real(&e, type.dtype, 0), result), &type);
}

static ig_value *total(ig_builder *b, ig_value *x)
{
    return ig_reduce_axes(b, IG_REDUCE_SUM, x, ig_onnx_axes_from(x, 0), false);
}

static ig_value *lower_loss(ig_lowering *op)
{
    static const char *const REDUCTIONS[] = {[MEAN] = "mean", [SUM] = "sum", [NONE] = "none", NULL};
    ig_builder *b = op->b;
    ig_value *x = op->inputs[0];
    ingot_dtype dtype = x->type.dtype;
    reduction kind = (reduction)ig_onnx_choice(op, "reduction", REDUCTIONS);
    if (!check_operands(op)) return x;
    bool takes_scores = op->variant;
    if (takes_scores) x = ig_onnx_log_softmax(b, x, 1U << 1);
    if (takes_scores && ig_onnx_wants(op, 1)) op->outputs[1] = x;
    ig_value *loss = weighted(op, x);
    if (kind != NONE) loss = total(b, loss);
    if (kind == MEAN) loss = ig_binary(b, IG_DIV, loss, total(b, weighted(op, NULL)));
    return ig_onnx_stored_as(b, loss, dtype);
}

const ig_onnx_operator ig_onnx_losses[] = {
    {"NegativeLogLikelihoodLoss", lower_loss, 2, 3, IG_TAKES_FLOAT, false},
    {"SoftmaxCrossEntropyLoss", lower_loss, 2, 3, IG_TAKES_FLOAT, true},
    {0},
};
