/* Functions of one tensor that are a short scalar program. */
#include "import/onnx/operators/activations.h"

#include "import/onnx/operators.h"

#include <math.h>
#include <strings.h>

static ig_reg like(ig_expr *e, ig_reg x, double value)
{
    return ig_expr_real(e, ig_expr_type(e, x), value);
}

static ig_reg times(ig_expr *e, ig_reg x, ig_reg y)
{
    return ig_expr_binary(e, IG_MUL, x, y);
}

static ig_reg below_zero(ig_expr *e, ig_reg x, ig_reg then)
{
    return ig_expr_select(e, ig_expr_with(e, IG_LESS, x, 0), then, x);
}

static ig_reg exp_less_one(ig_expr *e, ig_reg x, double scale)
{
    return ig_expr_with(e, IG_MUL, ig_expr_with(e, IG_SUB, ig_expr_unary(e, IG_EXP, x), 1), scale);
}

static ig_reg ramp(ig_expr *e, ig_reg x, double slope, double offset)
{
    ig_reg line = ig_expr_with(e, IG_ADD, ig_expr_with(e, IG_MUL, x, slope), offset);
    return ig_expr_with(e, IG_MIN, ig_expr_with(e, IG_MAX, line, 0), 1);
}

static ig_reg relu(ig_expr *e, ig_reg x, const float *k)
{
    (void)k;
    return ig_expr_with(e, IG_MAX, x, 0);
}

static ig_reg leaky_relu(ig_expr *e, ig_reg x, const float *k)
{
    return below_zero(e, x, ig_expr_with(e, IG_MUL, x, k[0]));
}

static ig_reg thresholded_relu(ig_expr *e, ig_reg x, const float *k)
{
    ig_reg above = ig_expr_binary(e, IG_LESS, like(e, x, k[0]), x);
    return ig_expr_select(e, above, x, like(e, x, 0));
}

static ig_reg elu(ig_expr *e, ig_reg x, const float *k)
{
    return below_zero(e, x, exp_less_one(e, x, k[0]));
}

static ig_reg celu(ig_expr *e, ig_reg x, const float *k)
{
    float alpha = k[0];
    return below_zero(e, x, exp_less_one(e, ig_expr_with(e, IG_DIV, x, alpha), alpha));
}

static ig_reg selu(ig_expr *e, ig_reg x, const float *k)
{
    ig_reg y = below_zero(e, x, exp_less_one(e, x, k[0]));
    return ig_expr_with(e, IG_MUL, y, k[1]);
}

static ig_reg hard_sigmoid(ig_expr *e, ig_reg x, const float *k)
{
    return ramp(e, x, k[0], k[1]);
}

static ig_reg hard_swish(ig_expr *e, ig_reg x, const float *k)
{
    (void)k;
    return times(e, x, ramp(e, x, 1.0 / 6, 0.5));
}

static ig_reg swish(ig_expr *e, ig_reg x, const float *k)
{
    ig_reg scaled = ig_expr_with(e, IG_MUL, x, k[0]);
    return times(e, x, ig_expr_unary(e, IG_SIGMOID, scaled));
}

/* As max(x, 0) + log(1 + exp(-|x|)), which cannot overflow. */
static ig_reg softplus(ig_expr *e, ig_reg x, const float *k)
{
    ig_reg tail = ig_expr_unary(e, IG_EXP, ig_expr_unary(e, IG_NEG, ig_expr_unary(e, IG_ABS, x)));
    ig_reg bend = ig_expr_unary(e, IG_LOG, ig_expr_with(e, IG_ADD, tail, 1));
    return ig_expr_binary(e, IG_ADD, relu(e, x, k), bend);
}

/* tanh(softplus(x)) is n / (n + 2) with n = exp(x) * (exp(x) + 2), and is 1 long before x is 20. */
static ig_reg mish(ig_expr *e, ig_reg x, const float *k)
{
    (void)k;
    ig_reg power = ig_expr_unary(e, IG_EXP, ig_expr_with(e, IG_MIN, x, 20));
    ig_reg n = times(e, power, ig_expr_with(e, IG_ADD, power, 2));
    return times(e, x, ig_expr_binary(e, IG_DIV, n, ig_expr_with(e, IG_ADD, n, 2)));
}

static ig_reg softsign(ig_expr *e, ig_reg x, const float *k)
{
    (void)k;
    return ig_expr_binary(e, IG_DIV, x, ig_expr_with(e, IG_ADD, ig_expr_unary(e, IG_ABS, x), 1));
}

static ig_reg reciprocal(ig_expr *e, ig_reg x, const float *k)
{
    (void)k;
    return ig_expr_binary(e, IG_DIV, like(e, x, 1), x);
}

/* Zero and NaN stay as they are. */
static ig_reg sign(ig_expr *e, ig_reg x, const float *k)
{
    (void)k;
    ig_reg rest = below_zero(e, x, like(e, x, -1));
    ig_reg positive = ig_expr_binary(e, IG_LESS, like(e, x, 0), x);
    return ig_expr_select(e, positive, like(e, x, 1), rest);
}

/* Integers are shrunk as reals, since neither attribute need be whole. */
static ig_reg shrink(ig_expr *e, ig_reg x, const float *k)
{
    float bias = k[0], limit = k[1];
    ingot_dtype own = ig_expr_type(e, x);
    if (!ig_dtype_is_float(own)) x = ig_expr_cast(e, INGOT_FLOAT64, x);
    ig_reg above = ig_expr_binary(e, IG_LESS, like(e, x, limit), x);
    ig_reg rest = ig_expr_select(e, above, ig_expr_with(e, IG_SUB, x, bias), like(e, x, 0));
    ig_reg below = ig_expr_with(e, IG_LESS, x, -limit);
    return ig_expr_cast(e, own, ig_expr_select(e, below, ig_expr_with(e, IG_ADD, x, bias), rest));
}

static ig_reg affine(ig_expr *e, ig_reg x, const float *k)
{
    return ig_expr_with(e, IG_ADD, ig_expr_with(e, IG_MUL, x, k[0]), k[1]);
}

static ig_reg scaled_tanh(ig_expr *e, ig_reg x, const float *k)
{
    return ig_expr_with(e, IG_MUL, ig_expr_unary(e, IG_TANH, ig_expr_with(e, IG_MUL, x, k[1])),
                        k[0]);
}

static ig_reg sigmoid(ig_expr *e, ig_reg x, const float *k)
{
    (void)k;
    return ig_expr_unary(e, IG_SIGMOID, x);
}

static const ig_onnx_activation ACTIVATIONS[] = {
    {"Affine", affine, true, {"alpha", "beta"}, {1, 0}},
    {"Celu", celu, false, {"alpha"}, {1}},
    {"Elu", elu, true, {"alpha"}, {1}},
    {"HardSigmoid", hard_sigmoid, true, {"alpha", "beta"}, {0.2F, 0.5F}},
    {"HardSwish", hard_swish, false, {0}, {0}},
    {"LeakyRelu", leaky_relu, true, {"alpha"}, {0.01F}},
    {"Mish", mish, false, {0}, {0}},
    {"Reciprocal", reciprocal, false, {0}, {0}},
    {"Relu", relu, true, {0}, {0}},
    {"ScaledTanh", scaled_tanh, true, {"alpha", "beta"}, {1, 1}},
    {"Selu", selu, false, {"alpha", "gamma"}, {1.67326319F, 1.05070102F}},
    {"Shrink", shrink, false, {"bias", "lambd"}, {0, 0.5F}},
    {"Sigmoid", sigmoid, true, {0}, {0}},
    {"Sign", sign, false, {0}, {0}},
    {"Softplus", softplus, true, {0}, {0}},
    {"Softsign", softsign, true, {0}, {0}},
    {"Swish", swish, false, {"alpha"}, {1}},
    {"Tanh", scaled_tanh, true, {0}, {1, 1}},
    {"ThresholdedRelu", thresholded_relu, true, {"alpha"}, {1}},
};

const ig_onnx_activation *ig_onnx_activation_named(const char *name)
{
    for (size_t i = 0; i < IG_COUNT(ACTIVATIONS); i++)
        if (strcasecmp(ACTIVATIONS[i].name, name) == 0) return &ACTIVATIONS[i];
    return NULL;
}

static ig_value *lower_activation(ig_lowering *op)
{
    ig_onnx_activation f = *ig_onnx_activation_named(op->node->op_type);
    for (int i = 0; i < 2 && f.attributes[i]; i++)
        f.factors[i] = ig_onnx_float(op, f.attributes[i], f.factors[i]);
    ig_expr e = {.b = op->b};
    ig_reg result = f.formula(&e, ig_expr_load(&e, op->inputs[0]), f.factors);
    return ig_map(&e, result, &op->inputs[0]->type);
}

static ig_value *lower_gelu(ig_lowering *op)
{
    static const char *const FORMS[] = {"none", "tanh", NULL};
    ig_expr *e = &(ig_expr){.b = op->b};
    ig_reg x = ig_expr_load(e, op->inputs[0]), gate;
    if (ig_onnx_choice(op, "approximate", FORMS)) {
        ig_reg cube = ig_expr_with(e, IG_MUL, times(e, times(e, x, x), x), 0.044715);
        ig_reg inner = ig_expr_with(e, IG_MUL, ig_expr_binary(e, IG_ADD, x, cube), sqrt(M_2_PI));
        gate = ig_expr_unary(e, IG_TANH, inner);
    } else {
        gate = ig_expr_unary(e, IG_ERF, ig_expr_with(e, IG_MUL, x, M_SQRT1_2));
    }
    ig_reg half = ig_expr_with(e, IG_MUL, x, 0.5);
    return ig_map(e, times(e, half, ig_expr_with(e, IG_ADD, gate, 1)), &op->inputs[0]->type);
}

static ig_value *lower_prelu(ig_lowering *op)
{
    ig_onnx_check_same_type(op, op->inputs[0], op->inputs[1]);
    ig_expr e = {.b = op->b};
    ig_reg args[2];
    ig_type type = ig_onnx_load(&e, op->inputs, 2, args);
    return ig_map(&e, below_zero(&e, args[0], times(&e, args[0], args[1])), &type);
}

/* One of Clip's bounds: an attribute before opset 11, and then an input. */
static ig_reg clip_side(ig_lowering *op, ig_expr *e, ig_reg x, ig_scalar_op keep, const char *name,
                        ig_value *bound)
{
    const ig_onnx_attribute *attribute = ig_onnx_find(op, name, IG_ONNX_FLOAT);
    if (!bound) return attribute ? ig_expr_with(e, keep, x, attribute->real) : x;
    ig_onnx_check_same_type(op, op->inputs[0], bound);
    ig_reg args[2];
    ig_onnx_load(e, (ig_value *[]){op->inputs[0], ig_reshape(op->b, bound, 0, NULL)}, 2, args);
    return ig_expr_binary(e, keep, x, args[1]);
}

static ig_value *lower_clip(ig_lowering *op)
{
    ig_expr e = {.b = op->b};
    ig_reg x = ig_expr_load(&e, op->inputs[0]);
    x = clip_side(op, &e, x, IG_MAX, "min", op->inputs[1]);
    x = clip_side(op, &e, x, IG_MIN, "max", op->inputs[2]);
    return ig_map(&e, x, &op->inputs[0]->type);
}

static ig_value *lower_swiglu(ig_lowering *op)
{
    float alpha = ig_onnx_float(op, "alpha", 1);
    ig_onnx_check_same_type(op, op->inputs[0], op->inputs[1]);
    ig_expr e = {.b = op->b};
    ig_reg args[2];
    ig_type type = ig_onnx_load(&e, op->inputs, 2, args);
    return ig_map(&e, times(&e, swish(&e, args[0], &alpha), args[1]), &type);
}

const ig_onnx_operator ig_onnx_activations[] = {
    {"Clip", lower_clip, 1, 3, IG_TAKES_NUMBER, 0},
    {"PRelu", lower_prelu, 2, 2, IG_TAKES_NUMBER, 0},
    {"Gelu", lower_gelu, 1, 1, IG_TAKES_FLOAT, 0},
    {"Celu", lower_activation, 1, 1, IG_TAKES_FLOAT, 0},
    {"Elu", lower_activation, 1, 1, IG_TAKES_FLOAT, 0},
    {"HardSigmoid", lower_activation, 1, 1, IG_TAKES_FLOAT, 0},
    {"HardSwish", lower_activation, 1, 1, IG_TAKES_FLOAT, 0},
    {"LeakyRelu", lower_activation, 1, 1, IG_TAKES_FLOAT, 0},
    {"Mish", lower_activation, 1, 1, IG_TAKES_FLOAT, 0},
    {"Reciprocal", lower_activation, 1, 1, IG_TAKES_FLOAT, 0},
    {"Relu", lower_activation, 1, 1, IG_TAKES_NUMBER, 0},
    {"Selu", lower_activation, 1, 1, IG_TAKES_FLOAT, 0},
    {"Shrink", lower_activation, 1, 1, IG_TAKES_NUMBER, 0},
    {"Sign", lower_activation, 1, 1, IG_TAKES_NUMBER, 0},
    {"Softplus", lower_activation, 1, 1, IG_TAKES_FLOAT, 0},
    {"Softsign", lower_activation, 1, 1, IG_TAKES_FLOAT, 0},
    {"SwiGLU", lower_swiglu, 2, 2, IG_TAKES_FLOAT, 0},
    {"Swish", lower_activation, 1, 1, IG_TAKES_FLOAT, 0},
    {"ThresholdedRelu", lower_activation, 1, 1, IG_TAKES_FLOAT, 0},
    {0},
};
