/* Functions of one tensor that are a short scalar program. */
#include "import/onnx/operators.h"

#include <math.h>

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

static ig_reg relu(ig_lowering *op, ig_expr *e, ig_reg x)
{
    (void)op;
    return ig_expr_with(e, IG_MAX, x, 0);
}

static ig_reg leaky_relu(ig_lowering *op, ig_expr *e, ig_reg x)
{
    return below_zero(e, x, ig_expr_with(e, IG_MUL, x, ig_onnx_float(op, "alpha", 0.01F)));
}

static ig_reg thresholded_relu(ig_lowering *op, ig_expr *e, ig_reg x)
{
    ig_reg above = ig_expr_binary(e, IG_LESS, like(e, x, ig_onnx_float(op, "alpha", 1)), x);
    return ig_expr_select(e, above, x, like(e, x, 0));
}

static ig_reg elu(ig_lowering *op, ig_expr *e, ig_reg x)
{
    return below_zero(e, x, exp_less_one(e, x, ig_onnx_float(op, "alpha", 1)));
}

static ig_reg celu(ig_lowering *op, ig_expr *e, ig_reg x)
{
    float alpha = ig_onnx_float(op, "alpha", 1);
    return below_zero(e, x, exp_less_one(e, ig_expr_with(e, IG_DIV, x, alpha), alpha));
}

static ig_reg selu(ig_lowering *op, ig_expr *e, ig_reg x)
{
    ig_reg y = below_zero(e, x, exp_less_one(e, x, ig_onnx_float(op, "alpha", 1.67326319F)));
    return ig_expr_with(e, IG_MUL, y, ig_onnx_float(op, "gamma", 1.05070102F));
}

static ig_reg hard_sigmoid(ig_lowering *op, ig_expr *e, ig_reg x)
{
    return ramp(e, x, ig_onnx_float(op, "alpha", 0.2F), ig_onnx_float(op, "beta", 0.5F));
}

static ig_reg hard_swish(ig_lowering *op, ig_expr *e, ig_reg x)
{
    (void)op;
    return times(e, x, ramp(e, x, 1.0 / 6, 0.5));
}

static ig_reg swish(ig_lowering *op, ig_expr *e, ig_reg x)
{
    ig_reg scaled = ig_expr_with(e, IG_MUL, x, ig_onnx_float(op, "alpha", 1));
    return times(e, x, ig_expr_unary(e, IG_SIGMOID, scaled));
}

/* As max(x, 0) + log(1 + exp(-|x|)), which cannot overflow. */
static ig_reg softplus(ig_lowering *op, ig_expr *e, ig_reg x)
{
    ig_reg tail = ig_expr_unary(e, IG_EXP, ig_expr_unary(e, IG_NEG, ig_expr_unary(e, IG_ABS, x)));
    ig_reg bend = ig_expr_unary(e, IG_LOG, ig_expr_with(e, IG_ADD, tail, 1));
    return ig_expr_binary(e, IG_ADD, relu(op, e, x), bend);
}

/* tanh(softplus(x)) is n / (n + 2) with n = exp(x) * (exp(x) + 2), and is 1 long before x is 20. */
static ig_reg mish(ig_lowering *op, ig_expr *e, ig_reg x)
{
    (void)op;
    ig_reg power = ig_expr_unary(e, IG_EXP, ig_expr_with(e, IG_MIN, x, 20));
    ig_reg n = times(e, power, ig_expr_with(e, IG_ADD, power, 2));
    return times(e, x, ig_expr_binary(e, IG_DIV, n, ig_expr_with(e, IG_ADD, n, 2)));
}

static ig_reg softsign(ig_lowering *op, ig_expr *e, ig_reg x)
{
    (void)op;
    return ig_expr_binary(e, IG_DIV, x, ig_expr_with(e, IG_ADD, ig_expr_unary(e, IG_ABS, x), 1));
}

static ig_reg gelu(ig_lowering *op, ig_expr *e, ig_reg x)
{
    static const char *const FORMS[] = {"none", "tanh", NULL};
    ig_reg gate;
    if (ig_onnx_choice(op, "approximate", FORMS)) {
        ig_reg cube = ig_expr_with(e, IG_MUL, times(e, times(e, x, x), x), 0.044715);
        ig_reg inner = ig_expr_with(e, IG_MUL, ig_expr_binary(e, IG_ADD, x, cube), sqrt(M_2_PI));
        gate = ig_expr_unary(e, IG_TANH, inner);
    } else {
        gate = ig_expr_unary(e, IG_ERF, ig_expr_with(e, IG_MUL, x, M_SQRT1_2));
    }
    ig_reg half = ig_expr_with(e, IG_MUL, x, 0.5);
    return times(e, half, ig_expr_with(e, IG_ADD, gate, 1));
}

static ig_reg reciprocal(ig_lowering *op, ig_expr *e, ig_reg x)
{
    (void)op;
    return ig_expr_binary(e, IG_DIV, like(e, x, 1), x);
}

/* Zero and NaN stay as they are. */
static ig_reg sign(ig_lowering *op, ig_expr *e, ig_reg x)
{
    (void)op;
    ig_reg rest = below_zero(e, x, like(e, x, -1));
    ig_reg positive = ig_expr_binary(e, IG_LESS, like(e, x, 0), x);
    return ig_expr_select(e, positive, like(e, x, 1), rest);
}

/* Integers are shrunk as reals, since neither attribute need be whole. */
static ig_reg shrink(ig_lowering *op, ig_expr *e, ig_reg x)
{
    float bias = ig_onnx_float(op, "bias", 0), limit = ig_onnx_float(op, "lambd", 0.5F);
    ingot_dtype own = ig_expr_type(e, x);
    if (!ig_dtype_is_float(own)) x = ig_expr_cast(e, INGOT_FLOAT64, x);
    ig_reg above = ig_expr_binary(e, IG_LESS, like(e, x, limit), x);
    ig_reg rest = ig_expr_select(e, above, ig_expr_with(e, IG_SUB, x, bias), like(e, x, 0));
    ig_reg below = ig_expr_with(e, IG_LESS, x, -limit);
    return ig_expr_cast(e, own, ig_expr_select(e, below, ig_expr_with(e, IG_ADD, x, bias), rest));
}

#define FUNCTIONS(X)                                                                               \
    X(Celu, celu, FLOAT)                                                                           \
    X(Elu, elu, FLOAT)                                                                             \
    X(Gelu, gelu, FLOAT)                                                                           \
    X(HardSigmoid, hard_sigmoid, FLOAT)                                                            \
    X(HardSwish, hard_swish, FLOAT)                                                                \
    X(LeakyRelu, leaky_relu, FLOAT)                                                                \
    X(Mish, mish, FLOAT)                                                                           \
    X(Reciprocal, reciprocal, FLOAT)                                                               \
    X(Relu, relu, NUMBER)                                                                          \
    X(Selu, selu, FLOAT)                                                                           \
    X(Shrink, shrink, NUMBER)                                                                      \
    X(Sign, sign, NUMBER)                                                                          \
    X(Softplus, softplus, FLOAT)                                                                   \
    X(Softsign, softsign, FLOAT)                                                                   \
    X(Swish, swish, FLOAT)                                                                         \
    X(ThresholdedRelu, thresholded_relu, FLOAT)

#define X(Name, function, takes) FUNCTION_##Name,
enum { FUNCTIONS(X) };
#undef X

static ig_value *lower_function(ig_lowering *op)
{
#define X(Name, function, takes) function,
    static ig_reg (*const BODIES[])(ig_lowering *, ig_expr *, ig_reg) = {FUNCTIONS(X)};
#undef X
    ig_expr e = {.b = op->b};
    ig_reg result = BODIES[op->variant](op, &e, ig_expr_load(&e, op->inputs[0]));
    return ig_map(&e, result, &op->inputs[0]->type);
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

const ig_onnx_operator ig_onnx_activations[] = {
    {"Clip", lower_clip, 1, 3, IG_TAKES_NUMBER, 0},
    {"PRelu", lower_prelu, 2, 2, IG_TAKES_NUMBER, 0},
#define X(Name, function, takes) {#Name, lower_function, 1, 1, IG_TAKES_##takes, FUNCTION_##Name},
    FUNCTIONS(X)
#undef X
        {0},
};
