/* Elementwise arithmetic, comparison, logic and casts. */
#include "import/onnx/operators.h"
#include "import/onnx/tensors.h"

#include <math.h>

static ig_value *lower_unary(ig_lowering *op)
{
    return ig_unary(op->b, (ig_scalar_op)op->variant, op->inputs[0]);
}

static ig_value *fold_inputs(ig_lowering *op, ig_scalar_op scalar_op, ingot_dtype dtype)
{
    ig_value *result = op->inputs[0];
    for (int i = 1; i < op->node->input_count && op->inputs[i]; i++) {
        ig_onnx_check_same_type(op, op->inputs[0], op->inputs[i]);
        result = ig_onnx_combine(op->b, scalar_op, result, op->inputs[i], dtype);
    }
    return result;
}

static ig_value *lower_arithmetic(ig_lowering *op)
{
    return fold_inputs(op, (ig_scalar_op)op->variant, op->inputs[0]->type.dtype);
}

static ig_value *lower_mean(ig_lowering *op)
{
    ingot_dtype dtype = op->inputs[0]->type.dtype, wide = ig_register_type(dtype);
    ig_value *sum = fold_inputs(op, IG_ADD, wide);
    ig_value *count = ig_const_real(op->b, wide, op->node->input_count);
    return ig_onnx_combine(op->b, IG_DIV, sum, count, dtype);
}

static ig_value *lower_comparison(ig_lowering *op)
{
    return fold_inputs(op, (ig_scalar_op)op->variant, INGOT_BOOL);
}

static ig_value *lower_swapped_comparison(ig_lowering *op)
{
    ig_onnx_check_same_type(op, op->inputs[0], op->inputs[1]);
    return ig_onnx_combine(op->b, (ig_scalar_op)op->variant, op->inputs[1], op->inputs[0],
                           INGOT_BOOL);
}

static ig_value *lower_is_nan(ig_lowering *op)
{
    return ig_unary(op->b, IG_NOT, ig_binary(op->b, IG_EQUAL, op->inputs[0], op->inputs[0]));
}

static ig_value *lower_is_inf(ig_lowering *op)
{
    ig_expr e = {.b = op->b};
    ig_reg x = ig_expr_load(&e, op->inputs[0]), found = ig_expr_integer(&e, INGOT_BOOL, 0);
    if (ig_onnx_int(op, "detect_positive", 1)) found = ig_expr_with(&e, IG_EQUAL, x, INFINITY);
    if (ig_onnx_int(op, "detect_negative", 1))
        found = ig_expr_binary(&e, IG_OR, found, ig_expr_with(&e, IG_EQUAL, x, -INFINITY));
    ig_type type = op->inputs[0]->type;
    type.dtype = INGOT_BOOL;
    return ig_map(&e, found, &type);
}

static ig_reg lacks_bit(ig_expr *e, ig_reg x, int bit)
{
    return ig_expr_with(e, IG_EQUAL, ig_expr_with(e, IG_AND, x, bit), 0);
}

/* An integer to the power of the low six bits of another, by repeated squaring. */
static ig_reg whole_power(ig_expr *e, ig_reg base, ig_reg exponent)
{
    ig_reg result = ig_expr_integer(e, ig_expr_type(e, base), 1);
    for (int bit = 1; bit < 64; bit *= 2) {
        ig_reg more = ig_expr_binary(e, IG_MUL, result, base);
        result = ig_expr_select(e, lacks_bit(e, exponent, bit), result, more);
        base = ig_expr_binary(e, IG_MUL, base, base);
    }
    return result;
}

/* A product or a quotient with a power of two. That wraps to 0 for a shift by the whole width, and
 * then both give 0. */
static ig_reg inverted_if_negative(ig_expr *e, ig_reg x, ig_reg sign)
{
    ig_reg inverted = ig_expr_binary(e, IG_SUB, ig_expr_integer(e, ig_expr_type(e, x), -1), x);
    return ig_expr_select(e, ig_expr_with(e, IG_LESS, sign, 0), inverted, x);
}

static ig_value *lower_bit_shift(ig_lowering *op)
{
    static const char *const DIRECTIONS[] = {"LEFT", "RIGHT", NULL};
    if (!ig_onnx_find(op, "direction", IG_ONNX_STRING))
        return IG_INVALID(op, "attribute 'direction' is missing");
    ig_scalar_op shift = ig_onnx_choice(op, "direction", DIRECTIONS) ? IG_DIV : IG_MUL;
    ig_onnx_check_same_type(op, op->inputs[0], op->inputs[1]);
    ig_expr e = {.b = op->b};
    ig_reg args[2];
    ig_type type = ig_onnx_load(&e, op->inputs, 2, args);
    /* The factor is 0 for a shift that is negative or too long, and a division by it gives 0. */
    ig_reg by = ig_expr_cast(&e, INGOT_UINT64, args[1]);
    ig_reg factor = ig_expr_select(&e, ig_expr_with(&e, IG_LESS, by, 64),
                                   whole_power(&e, ig_expr_integer(&e, INGOT_UINT64, 2), by),
                                   ig_expr_integer(&e, INGOT_UINT64, 0));
    bool keeps_sign = shift == IG_DIV && ig_dtype_is_signed(type.dtype);
    ig_reg x = keeps_sign ? inverted_if_negative(&e, args[0], args[0]) : args[0];
    x = ig_expr_binary(&e, shift, ig_expr_cast(&e, INGOT_UINT64, x), factor);
    x = ig_expr_cast(&e, type.dtype, x);
    return ig_map(&e, keeps_sign ? inverted_if_negative(&e, x, args[0]) : x, &type);
}

/* Without `fmod` the result has the divisor's sign. */
static ig_value *lower_mod(ig_lowering *op)
{
    ingot_dtype dtype = op->inputs[0]->type.dtype;
    if (ig_onnx_int(op, "fmod", 0) || !(ig_dtype_is_signed(dtype) || ig_dtype_is_float(dtype)))
        return fold_inputs(op, IG_REM, dtype);
    ig_onnx_check_same_type(op, op->inputs[0], op->inputs[1]);
    ig_expr e = {.b = op->b};
    ig_reg args[2];
    ig_type type = ig_onnx_load(&e, op->inputs, 2, args);
    ig_reg rest = ig_expr_binary(&e, IG_REM, args[0], args[1]);
    ig_reg below = ig_expr_with(&e, IG_LESS, rest, 0);
    ig_reg above = ig_expr_binary(&e, IG_LESS, ig_expr_real(&e, dtype, 0), rest);
    ig_reg wrong_sign = ig_expr_select(&e, ig_expr_with(&e, IG_LESS, args[1], 0), above, below);
    ig_reg moved = ig_expr_binary(&e, IG_ADD, rest, args[1]);
    return ig_map(&e, ig_expr_select(&e, wrong_sign, moved, rest), &type);
}

/* The exponent if it is one constant from 1 to 4, which products give faster; else 0. */
static int small_exponent(const ig_lowering *op)
{
    const ig_value *exponent = op->inputs[1];
    const ig_node *constant = ig_made_by(exponent, IG_OP_CONST);
    if (!constant || ig_onnx_count(op->b->dims, &exponent->type) != 1) return 0;
    double value = ig_get_real(constant->constant.data, exponent->type.dtype, 0);
    return value >= 1 && value <= 4 && value == (int)value ? (int)value : 0;
}

/* Exact wherever the result fits. Past an exponent of 63 only the powers of 0, 1 and -1 do, and for
 * those its parity is enough. A negative exponent gives the truncated reciprocal. */
static ig_reg integer_power(ig_expr *e, ig_reg base, ig_reg exponent)
{
    ig_reg inverse = ig_expr_binary(e, IG_DIV, ig_expr_integer(e, ig_expr_type(e, base), 1), base);
    base = ig_expr_select(e, ig_expr_with(e, IG_LESS, exponent, 0), inverse, base);
    exponent = ig_expr_cast(e, INGOT_UINT64, exponent);
    ig_reg capped = ig_expr_with(e, IG_OR, exponent, 62);
    return whole_power(e, base,
                       ig_expr_select(e, ig_expr_with(e, IG_LESS, exponent, 64), exponent, capped));
}

static ig_value *lower_pow(ig_lowering *op)
{
    ig_expr e = {.b = op->b};
    ig_reg args[2];
    ig_type type = ig_onnx_load(&e, op->inputs, 2, args);
    int exponent = small_exponent(op);
    ig_reg result = args[0];
    for (int i = 1; i < exponent; i++) result = ig_expr_binary(&e, IG_MUL, result, args[0]);
    if (exponent) return ig_map(&e, result, &type);
    if (!ig_dtype_is_float(type.dtype) && !ig_dtype_is_float(op->inputs[1]->type.dtype))
        return ig_map(&e, integer_power(&e, args[0], args[1]), &type);

    ingot_dtype own = ig_register_type(type.dtype);
    ingot_dtype real = ig_dtype_is_float(own) ? own : INGOT_FLOAT64;
    ig_reg base = ig_expr_cast(&e, real, args[0]);
    result = ig_expr_binary(&e, IG_POW, base, ig_expr_cast(&e, real, args[1]));
    return ig_map(&e, ig_expr_cast(&e, own, result), &type);
}

static ig_value *lower_where(ig_lowering *op)
{
    ig_onnx_check_same_type(op, op->inputs[1], op->inputs[2]);
    ig_expr e = {.b = op->b};
    ig_reg args[3];
    ig_type type = ig_onnx_load(&e, op->inputs, 3, args);
    type.dtype = op->inputs[1]->type.dtype;
    return ig_map(&e, ig_expr_select(&e, args[0], args[1], args[2]), &type);
}

static ig_value *lower_cast(ig_lowering *op)
{
    /* Both are for 8-bit floats only. */
    ig_onnx_ignore(op, "saturate");
    ig_onnx_ignore(op, "round_mode");
    ingot_dtype dtype =
        op->inputs[1] ? op->inputs[1]->type.dtype
                      : ig_onnx_dtype(op->b, ig_onnx_required_int(op, "to"), op->node->outputs[0]);
    return dtype == op->inputs[0]->type.dtype ? op->inputs[0]
                                              : ig_cast(op->b, op->inputs[0], dtype);
}

const ig_onnx_operator ig_onnx_arithmetic[] = {
    {"Abs", lower_unary, 1, 1, IG_TAKES_NUMBER, IG_ABS},
    {"Atan", lower_unary, 1, 1, IG_TAKES_FLOAT, IG_ATAN},
    {"BitwiseNot", lower_unary, 1, 1, IG_TAKES_INTEGER, IG_NOT},
    {"Ceil", lower_unary, 1, 1, IG_TAKES_FLOAT, IG_CEIL},
    {"Cos", lower_unary, 1, 1, IG_TAKES_FLOAT, IG_COS},
    {"Erf", lower_unary, 1, 1, IG_TAKES_FLOAT, IG_ERF},
    {"Exp", lower_unary, 1, 1, IG_TAKES_FLOAT, IG_EXP},
    {"Floor", lower_unary, 1, 1, IG_TAKES_FLOAT, IG_FLOOR},
    {"Log", lower_unary, 1, 1, IG_TAKES_FLOAT, IG_LOG},
    {"Neg", lower_unary, 1, 1, IG_TAKES_NUMBER, IG_NEG},
    {"Not", lower_unary, 1, 1, IG_TAKES_BOOL, IG_NOT},
    {"Round", lower_unary, 1, 1, IG_TAKES_FLOAT, IG_ROUND},
    {"Sigmoid", lower_unary, 1, 1, IG_TAKES_FLOAT, IG_SIGMOID},
    {"Sin", lower_unary, 1, 1, IG_TAKES_FLOAT, IG_SIN},
    {"Sqrt", lower_unary, 1, 1, IG_TAKES_FLOAT, IG_SQRT},
    {"Tanh", lower_unary, 1, 1, IG_TAKES_FLOAT, IG_TANH},
    {"Add", lower_arithmetic, 2, 2, IG_TAKES_NUMBER, IG_ADD},
    {"Sub", lower_arithmetic, 2, 2, IG_TAKES_NUMBER, IG_SUB},
    {"Mul", lower_arithmetic, 2, 2, IG_TAKES_NUMBER, IG_MUL},
    {"Div", lower_arithmetic, 2, 2, IG_TAKES_NUMBER, IG_DIV},
    {"And", lower_arithmetic, 2, 2, IG_TAKES_BOOL, IG_AND},
    {"Or", lower_arithmetic, 2, 2, IG_TAKES_BOOL, IG_OR},
    {"Xor", lower_arithmetic, 2, 2, IG_TAKES_BOOL, IG_XOR},
    {"BitwiseAnd", lower_arithmetic, 2, 2, IG_TAKES_INTEGER, IG_AND},
    {"BitwiseOr", lower_arithmetic, 2, 2, IG_TAKES_INTEGER, IG_OR},
    {"BitwiseXor", lower_arithmetic, 2, 2, IG_TAKES_INTEGER, IG_XOR},
    {"BitShift", lower_bit_shift, 2, 2, IG_TAKES_INTEGER, 0},
    {"Max", lower_arithmetic, 1, IG_VARIADIC, IG_TAKES_NUMBER, IG_MAX},
    {"Min", lower_arithmetic, 1, IG_VARIADIC, IG_TAKES_NUMBER, IG_MIN},
    {"Sum", lower_arithmetic, 1, IG_VARIADIC, IG_TAKES_NUMBER, IG_ADD},
    {"Mean", lower_mean, 1, IG_VARIADIC, IG_TAKES_FLOAT, 0},
    {"Mod", lower_mod, 2, 2, IG_TAKES_NUMBER, 0},
    {"Pow", lower_pow, 2, 2, IG_TAKES_NUMBER, 0},
    {"Equal", lower_comparison, 2, 2, IG_TAKES_ANY, IG_EQUAL},
    {"Less", lower_comparison, 2, 2, IG_TAKES_NUMBER, IG_LESS},
    {"LessOrEqual", lower_comparison, 2, 2, IG_TAKES_NUMBER, IG_LESS_EQUAL},
    {"Greater", lower_swapped_comparison, 2, 2, IG_TAKES_NUMBER, IG_LESS},
    {"GreaterOrEqual", lower_swapped_comparison, 2, 2, IG_TAKES_NUMBER, IG_LESS_EQUAL},
    {"IsInf", lower_is_inf, 1, 1, IG_TAKES_FLOAT, 0},
    {"IsNaN", lower_is_nan, 1, 1, IG_TAKES_FLOAT, 0},
    {"Where", lower_where, 3, 3, IG_TAKES_BOOL, 0},
    {"Cast", lower_cast, 1, 1, IG_TAKES_ANY, 0},
    {"CastLike", lower_cast, 2, 2, IG_TAKES_ANY, 0},
    {0},
};
