/* Circular and hyperbolic functions, from the few that scalar programs have. Each formula keeps its
 * relative accuracy near the function's zero, and overflows only where the function does. */
#include "import/onnx/operators.h"

#include <math.h>

/* From here on x * x + 1 is x * x, even in FP64. */
#define LARGE 0x1p28

static ig_reg one_less(ig_expr *e, ig_reg x)
{
    return ig_expr_with(e, IG_ADD, ig_expr_unary(e, IG_NEG, x), 1);
}

static ig_reg with_sign_of(ig_expr *e, ig_reg x, ig_reg size)
{
    return ig_expr_select(e, ig_expr_with(e, IG_LESS, x, 0), ig_expr_unary(e, IG_NEG, size), size);
}

/* log(1 + x), corrected for what the sum rounds away. */
static ig_reg log_one_plus(ig_expr *e, ig_reg x)
{
    ig_reg sum = ig_expr_with(e, IG_ADD, x, 1), rough = ig_expr_unary(e, IG_LOG, sum);
    ig_reg lost = ig_expr_binary(e, IG_SUB, x, ig_expr_with(e, IG_SUB, sum, 1));
    ig_reg fine = ig_expr_binary(e, IG_ADD, rough, ig_expr_binary(e, IG_DIV, lost, sum));
    return ig_expr_select(e, ig_expr_with(e, IG_LESS, x, 1), fine, rough);
}

/* log(1 + excess), which for a large x is log(2 * x). */
static ig_reg hyperbolic_angle(ig_expr *e, ig_reg x, ig_reg excess)
{
    ig_reg far = ig_expr_with(e, IG_ADD, ig_expr_unary(e, IG_LOG, x), M_LN2);
    return ig_expr_select(e, ig_expr_with(e, IG_LESS, x, LARGE), log_one_plus(e, excess), far);
}

static ig_reg tangent(ig_expr *e, ig_reg x)
{
    return ig_expr_binary(e, IG_DIV, ig_expr_unary(e, IG_SIN, x), ig_expr_unary(e, IG_COS, x));
}

static ig_reg arc_sine(ig_expr *e, ig_reg x)
{
    ig_reg square = ig_expr_binary(e, IG_MUL, one_less(e, x), ig_expr_with(e, IG_ADD, x, 1));
    ig_reg slope = ig_expr_binary(e, IG_DIV, x, ig_expr_unary(e, IG_SQRT, square));
    return ig_expr_unary(e, IG_ATAN, slope);
}

static ig_reg arc_cosine(ig_expr *e, ig_reg x)
{
    ig_reg square = ig_expr_binary(e, IG_DIV, one_less(e, x), ig_expr_with(e, IG_ADD, x, 1));
    return ig_expr_with(e, IG_MUL, ig_expr_unary(e, IG_ATAN, ig_expr_unary(e, IG_SQRT, square)), 2);
}

static ig_reg hyperbolic_cosine(ig_expr *e, ig_reg x)
{
    ig_reg root =
        ig_expr_unary(e, IG_EXP, ig_expr_with(e, IG_MUL, ig_expr_unary(e, IG_ABS, x), 0.5));
    ig_reg rising = ig_expr_binary(e, IG_MUL, ig_expr_with(e, IG_MUL, root, 0.5), root);
    ig_reg falling = ig_expr_binary(e, IG_DIV, ig_expr_real(e, ig_expr_type(e, x), 0.25), rising);
    return ig_expr_binary(e, IG_ADD, rising, falling);
}

static ig_reg hyperbolic_sine(ig_expr *e, ig_reg x)
{
    ig_reg cosine = hyperbolic_cosine(e, x);
    return ig_expr_binary(e, IG_MUL, ig_expr_unary(e, IG_TANH, x), cosine);
}

static ig_reg area_sine(ig_expr *e, ig_reg x)
{
    ig_reg size = ig_expr_unary(e, IG_ABS, x), square = ig_expr_binary(e, IG_MUL, x, x);
    ig_reg root = ig_expr_unary(e, IG_SQRT, ig_expr_with(e, IG_ADD, square, 1));
    ig_reg root_less_one = ig_expr_binary(e, IG_DIV, square, ig_expr_with(e, IG_ADD, root, 1));
    ig_reg excess = ig_expr_binary(e, IG_ADD, size, root_less_one);
    return with_sign_of(e, x, hyperbolic_angle(e, size, excess));
}

static ig_reg area_cosine(ig_expr *e, ig_reg x)
{
    ig_reg less = ig_expr_with(e, IG_SUB, x, 1);
    ig_reg upper = ig_expr_unary(e, IG_SQRT, ig_expr_with(e, IG_ADD, x, 1));
    ig_reg root = ig_expr_binary(e, IG_MUL, ig_expr_unary(e, IG_SQRT, less), upper);
    return hyperbolic_angle(e, x, ig_expr_binary(e, IG_ADD, less, root));
}

static ig_reg area_tangent(ig_expr *e, ig_reg x)
{
    ig_reg size = ig_expr_unary(e, IG_ABS, x);
    ig_reg excess = ig_expr_with(e, IG_MUL, ig_expr_binary(e, IG_DIV, size, one_less(e, size)), 2);
    return with_sign_of(e, x, ig_expr_with(e, IG_MUL, log_one_plus(e, excess), 0.5));
}

enum { ACOS, ACOSH, ASIN, ASINH, ATANH, COSH, SINH, TAN };

static ig_value *lower_formula(ig_lowering *op)
{
    static ig_reg (*const FORMULAS[])(ig_expr *, ig_reg) = {
        [ACOS] = arc_cosine,      [ACOSH] = area_cosine,  [ASIN] = arc_sine,
        [ASINH] = area_sine,      [ATANH] = area_tangent, [COSH] = hyperbolic_cosine,
        [SINH] = hyperbolic_sine, [TAN] = tangent};
    ig_value *x = op->inputs[0];
    ig_expr e = {.b = op->b};
    return ig_map(&e, FORMULAS[op->variant](&e, ig_expr_load(&e, x)), &x->type);
}

const ig_onnx_operator ig_onnx_trigonometry[] = {
    {"Acos", lower_formula, 1, 1, IG_TAKES_FLOAT, ACOS},
    {"Acosh", lower_formula, 1, 1, IG_TAKES_FLOAT, ACOSH},
    {"Asin", lower_formula, 1, 1, IG_TAKES_FLOAT, ASIN},
    {"Asinh", lower_formula, 1, 1, IG_TAKES_FLOAT, ASINH},
    {"Atanh", lower_formula, 1, 1, IG_TAKES_FLOAT, ATANH},
    {"Cosh", lower_formula, 1, 1, IG_TAKES_FLOAT, COSH},
    {"Sinh", lower_formula, 1, 1, IG_TAKES_FLOAT, SINH},
    {"Tan", lower_formula, 1, 1, IG_TAKES_FLOAT, TAN},
    {0},
};
