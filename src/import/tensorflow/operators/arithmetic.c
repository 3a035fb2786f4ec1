/* Operators on elements, reductions, normalisations and matrix products. */
#include "graph/building.h"
#include "import/tensorflow/lowering.h"

static ig_value *constant_like(ig_tf_lowering *op, const ig_value *x, double value)
{
    return ig_const_real(op->b, x->type.dtype, value);
}

static ig_value *lower_cast(ig_tf_lowering *op)
{
    if (ig_tf_int(op->node, "Truncate", 0)) return IG_REFUSE(op, "'Truncate' is not supported");
    return ig_cast(op->b, op->inputs[0], ig_tf_dtype(op, "DstT", INGOT_NO_DTYPE));
}

static ig_value *lower_relu6(ig_tf_lowering *op)
{
    ig_value *x = op->inputs[0];
    return IG_TF_ONNX(op, "Clip", x, constant_like(op, x, 0), constant_like(op, x, 6));
}

static ig_value *lower_leaky_relu(ig_tf_lowering *op)
{
    ig_onnx_attribute alpha = {"alpha", .type = IG_ONNX_FLOAT,
                               .real = ig_tf_float(op->node, "alpha", 0.2F)};
    return ig_tf_as_onnx(op, "LeakyRelu", op->inputs, &alpha);
}

static ig_value *lower_rsqrt(ig_tf_lowering *op)
{
    return IG_TF_ONNX(op, "Reciprocal", IG_TF_ONNX(op, "Sqrt", op->inputs[0]));
}

static ig_value *lower_erfc(ig_tf_lowering *op)
{
    ig_value *x = op->inputs[0];
    return IG_TF_ONNX(op, "Sub", constant_like(op, x, 1), IG_TF_ONNX(op, "Erf", x));
}

static ig_value *lower_square(ig_tf_lowering *op)
{
    ig_value *x = op->alias ? ig_tf_lower_alias(op) : op->inputs[0];
    return IG_TF_ONNX(op, "Mul", x, x);
}

static ig_value *lower_not_equal(ig_tf_lowering *op)
{
    return IG_TF_ONNX(op, "Not", ig_tf_lower_alias(op));
}

static ig_value *lower_floor_div(ig_tf_lowering *op)
{
    ig_value *x = op->inputs[0], *y = op->inputs[1];
    if (ig_dtype_is_float(x->type.dtype))
        return IG_TF_ONNX(op, "Floor", IG_TF_ONNX(op, "Div", x, y));
    /* Truncation gives one too many where it leaves a remainder of the other sign. */
    ig_value *rest = ig_binary(op->b, IG_REM, x, y);
    ig_value *exact = IG_TF_ONNX(op, "Equal", rest, IG_TF_ONNX(op, "Mod", x, y));
    ig_value *excess = ig_select(op->b, exact, constant_like(op, x, 0), constant_like(op, x, 1));
    return IG_TF_ONNX(op, "Sub", IG_TF_ONNX(op, "Div", x, y), excess);
}

static ig_value *lower_div_no_nan(ig_tf_lowering *op)
{
    ig_value *y = op->inputs[1], *zero = constant_like(op, y, 0);
    return IG_TF_ONNX(op, "Where", IG_TF_ONNX(op, "Equal", y, zero), zero, ig_tf_lower_alias(op));
}

static ig_value *lower_clip(ig_tf_lowering *op)
{
    return IG_TF_ONNX(op, "Max", IG_TF_ONNX(op, "Min", op->inputs[0], op->inputs[2]),
                      op->inputs[1]);
}

/* The vector as a tensor of this rank that runs along one axis. */
static ig_value *along(ig_tf_lowering *op, ig_value *vector, int axis, int rank)
{
    if (!ig_onnx_check_rank(op->onnx, vector, 1, 1)) return vector;
    ig_dim dims[INGOT_MAX_RANK];
    for (int i = 0; i < rank; i++) dims[i] = i == axis ? vector->type.dims[0] : IG_ONE;
    return ig_reshape(op->b, vector, rank, dims);
}

/* In the first version, a vector chooses whole rows. */
static ig_value *lower_select(ig_tf_lowering *op)
{
    ig_value *condition = op->inputs[0];
    int rank = op->inputs[1]->type.rank;
    if (!ig_tf_is(op->node, "SelectV2") && condition->type.rank == 1 && rank > 1)
        condition = along(op, condition, 0, rank);
    return IG_TF_ONNX(op, "Where", condition, op->inputs[1], op->inputs[2]);
}

static int channel_axis(ig_tf_lowering *op)
{
    ig_onnx_check_rank(op->onnx, op->inputs[0], 2, INGOT_MAX_RANK);
    return ig_tf_has_channels_last(op) ? op->inputs[0]->type.rank - 1 : 1;
}

static ig_value *lower_bias_add(ig_tf_lowering *op)
{
    ig_value *x = op->inputs[0];
    return IG_TF_ONNX(op, "Add", x, along(op, op->inputs[1], channel_axis(op), x->type.rank));
}

static ig_value *lower_batch_norm(ig_tf_lowering *op)
{
    ig_value *x = op->inputs[0], *scale = op->inputs[1], *shift = op->inputs[2];
    int axis = channel_axis(op), rank = x->type.rank;
    float epsilon = ig_tf_float(op->node, "epsilon", 1e-4F);
    if (!ig_builder_ok(op->b)) return x;
    if (ig_tf_int(op->node, "is_training", 1)) {
        x = ig_norm(op->b, x, ig_onnx_axes_from(x, 0) & ~(1U << axis), epsilon);
    } else {
        ig_value *variance = op->inputs[4];
        variance = IG_TF_ONNX(op, "Add", variance, constant_like(op, variance, epsilon));
        scale = IG_TF_ONNX(op, "Div", scale, IG_TF_ONNX(op, "Sqrt", variance));
        shift = IG_TF_ONNX(op, "Sub", shift, IG_TF_ONNX(op, "Mul", op->inputs[3], scale));
    }
    x = ig_onnx_combine(op->b, IG_MUL, x, along(op, scale, axis, rank), x->type.dtype);
    return ig_onnx_combine(op->b, IG_ADD, x, along(op, shift, axis, rank), x->type.dtype);
}

/* x / (bias + alpha * the sum of the squares of nearby channels) ^ beta */
static ig_value *lower_local_response_norm(ig_tf_lowering *op)
{
    ig_builder *b = op->b;
    ig_value *x = op->inputs[0];
    int64_t radius = ig_tf_int(op->node, "depth_radius", 5);
    if (radius < 0 || radius > INT16_MAX) IG_INVALID(op, "'depth_radius' is out of range");
    if (!ig_onnx_check_rank(op->onnx, x, 4, 4)) return x;
    ig_dim padding = ig_dim_const(b->dims, radius);
    ig_pool pool = {
        IG_POOL_MEAN_WITH_PADDING,
        {2, {1, 2 * radius + 1}, {1, 1}, {1, 1}, {IG_ZERO, padding}, {IG_ZERO, padding}}};
    ig_value *mean = ig_pool_over(b, ig_onnx_power(b, x, 2), &pool, false);
    double alpha = ig_tf_float(op->node, "alpha", 1) * (double)(2 * radius + 1);
    ig_expr e = {.b = b};
    ig_reg sum = ig_expr_with(&e, IG_ADD, ig_expr_with(&e, IG_MUL, ig_expr_load(&e, mean), alpha),
                              ig_tf_float(op->node, "bias", 1));
    ig_reg factor = ig_expr_with(&e, IG_POW, sum, -ig_tf_float(op->node, "beta", 0.5F));
    return ig_map(&e, ig_expr_binary(&e, IG_MUL, ig_expr_load(&e, x), factor), &x->type);
}

static ig_value *lower_reduce(ig_tf_lowering *op)
{
    ig_value *x = op->inputs[0];
    ig_onnx_list list = ig_onnx_integers(op->onnx, "axes", op->inputs[1]);
    unsigned mask = ig_onnx_axis_mask(op->onnx, list, x->type.rank);
    ig_dim axes[INGOT_MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < x->type.rank; axis++)
        if (mask >> axis & 1) axes[count++] = ig_dim_const(op->b->dims, axis);
    if (!count) return x;
    return ig_tf_as_onnx(op, op->alias, (ig_value *[]){x, ig_tf_vector(op, axes, count), NULL},
                         &IG_TF_INT("keepdims", ig_tf_int(op->node, "keep_dims", 0)));
}

static ig_value *lower_arg_extreme(ig_tf_lowering *op)
{
    ig_value *x = op->inputs[0];
    int axis = ig_tf_axis(op, op->inputs[1], x->type.rank);
    x = ig_tf_as_onnx(op, op->alias, (ig_value *[]){x, NULL}, &IG_TF_INT("axis", axis));
    x = IG_TF_ONNX(op, "Squeeze", x,
                   ig_tf_vector(op, &(ig_dim){ig_dim_const(op->b->dims, axis)}, 1));
    return ig_cast(op->b, x, ig_tf_dtype(op, "output_type", INGOT_INT64));
}

static ig_value *matrix(ig_tf_lowering *op, int input, const char *flag, const char *batched_flag)
{
    ig_value *x = op->inputs[input];
    bool flipped = ig_tf_int(op->node, flag, 0) || ig_tf_int(op->node, batched_flag, 0);
    if (!ig_onnx_check_rank(op->onnx, x, 2, INGOT_MAX_RANK) || !flipped) return x;
    int order[INGOT_MAX_RANK], last = x->type.rank - 1;
    for (int axis = 0; axis <= last; axis++)
        order[axis] = axis == last ? last - 1 : axis == last - 1 ? last : axis;
    return ig_transpose(op->b, x, order);
}

static ig_value *lower_matmul(ig_tf_lowering *op)
{
    ig_value *x = matrix(op, 0, "transpose_a", "adj_x"), *y = matrix(op, 1, "transpose_b", "adj_y");
    if (ig_tf_dtype(op, "Tout", x->type.dtype) != x->type.dtype)
        return IG_REFUSE(op, "a result of another type than the inputs' is not supported");
    return IG_TF_ONNX(op, "MatMul", x, y);
}

static ig_value *lower_einsum(ig_tf_lowering *op)
{
    ig_onnx_attribute equation = {"equation", .type = IG_ONNX_STRING,
                                  .string = ig_tf_string(op, op->node, "equation", "")};
    return ig_tf_as_onnx(op, "Einsum", op->inputs, &equation);
}

#define SAME(name, inputs)                                                                         \
    {                                                                                              \
        name, ig_tf_lower_alias, inputs, name                                                      \
    }
#define AS(name, inputs, alias)                                                                    \
    {                                                                                              \
        name, ig_tf_lower_alias, inputs, alias                                                     \
    }

const ig_tf_operator ig_tf_arithmetic[] = {
    SAME("Abs", 1),
    SAME("Ceil", 1),
    SAME("Cos", 1),
    SAME("Elu", 1),
    SAME("Erf", 1),
    SAME("Exp", 1),
    SAME("Floor", 1),
    SAME("Log", 1),
    SAME("LogSoftmax", 1),
    SAME("Neg", 1),
    SAME("Reciprocal", 1),
    SAME("Relu", 1),
    SAME("Round", 1),
    SAME("Selu", 1),
    SAME("Sigmoid", 1),
    SAME("Sign", 1),
    SAME("Sin", 1),
    SAME("Softmax", 1),
    SAME("Softplus", 1),
    SAME("Softsign", 1),
    SAME("Sqrt", 1),
    SAME("Tanh", 1),
    SAME("Add", 2),
    SAME("Div", 2),
    SAME("Equal", 2),
    SAME("Greater", 2),
    SAME("Less", 2),
    SAME("Mul", 2),
    SAME("Pow", 2),
    SAME("Sub", 2),
    AS("AddN", 1, "Sum"),
    AS("FloorMod", 2, "Mod"),
    AS("GreaterEqual", 2, "GreaterOrEqual"),
    AS("LessEqual", 2, "LessOrEqual"),
    AS("LogicalAnd", 2, "And"),
    AS("LogicalNot", 1, "Not"),
    AS("LogicalOr", 2, "Or"),
    AS("Maximum", 2, "Max"),
    AS("Minimum", 2, "Min"),
    AS("RealDiv", 2, "Div"),
    AS("Rint", 1, "Round"),
    {"Cast", lower_cast, 1, NULL},
    {"Relu6", lower_relu6, 1, NULL},
    {"LeakyRelu", lower_leaky_relu, 1, NULL},
    {"Rsqrt", lower_rsqrt, 1, NULL},
    {"Erfc", lower_erfc, 1, NULL},
    {"Square", lower_square, 1, NULL},
    {"SquaredDifference", lower_square, 2, "Sub"},
    {"NotEqual", lower_not_equal, 2, "Equal"},
    {"FloorDiv", lower_floor_div, 2, NULL},
    {"DivNoNan", lower_div_no_nan, 2, "Div"},
    {"ClipByValue", lower_clip, 3, NULL},
    {"Select", lower_select, 3, NULL},
    {"BiasAdd", lower_bias_add, 2, NULL},
    {"FusedBatchNorm", lower_batch_norm, 5, NULL},
    {"LRN", lower_local_response_norm, 1, NULL},
    {"All", lower_reduce, 2, "ReduceMin"},
    {"Any", lower_reduce, 2, "ReduceMax"},
    {"Max", lower_reduce, 2, "ReduceMax"},
    {"Mean", lower_reduce, 2, "ReduceMean"},
    {"Min", lower_reduce, 2, "ReduceMin"},
    {"Prod", lower_reduce, 2, "ReduceProd"},
    {"Sum", lower_reduce, 2, "ReduceSum"},
    {"ArgMax", lower_arg_extreme, 2, "ArgMax"},
    {"ArgMin", lower_arg_extreme, 2, "ArgMin"},
    {"MatMul", lower_matmul, 2, NULL},
    {"BatchMatMul", lower_matmul, 2, NULL},
    {"Einsum", lower_einsum, 1, NULL},
    {0},
};
