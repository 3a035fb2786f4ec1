#include "import/onnx/numbers.h"

#include <math.h>

/* Larger constants stay out of formulas, where they could overflow the pool. */
#define LARGEST_TERM (INT64_C(1) << 36)

enum { SHORT_FRACTION = 1024, FLOAT32_DIGITS = 24, SIZE_BITS = 20 };

static const ig_number UNKNOWN = {.kind = IG_NUMBER_UNKNOWN};

static ig_dim positive_part(ig_dims *pool, ig_dim a)
{
    return ig_dim_max(pool, a, IG_ZERO);
}

static ig_dim negated(ig_dims *pool, ig_dim a)
{
    return ig_dim_sub(pool, IG_ZERO, a);
}

ig_dim ig_dim_less(ig_dims *pool, ig_dim a, ig_dim b)
{
    return ig_dim_min(pool, positive_part(pool, ig_dim_sub(pool, b, a)), IG_ONE);
}

ig_dim ig_dim_equal(ig_dims *pool, ig_dim a, ig_dim b)
{
    ig_dim differ = ig_dim_add(pool, ig_dim_less(pool, a, b), ig_dim_less(pool, b, a));
    return ig_dim_sub(pool, IG_ONE, differ);
}

ig_number ig_number_of_scalar(ig_scalar constant)
{
    return (ig_number){.kind = IG_NUMBER_CONSTANT, .constant = constant};
}

static bool holds_sizes(ingot_dtype type)
{
    return ig_dtype_is_float(type) || type == INGOT_INT32 || type == INGOT_INT64;
}

ig_number ig_number_of_dim(ig_dims *pool, ingot_dtype type, ig_dim dim)
{
    ig_scalar value;
    if (ig_dim_is_const(pool, dim, &value.integer))
        return ig_number_of_scalar(ig_scalar_apply(IG_CAST, type, INGOT_INT64, &value));
    if (!holds_sizes(type) && type != INGOT_BOOL) return UNKNOWN;
    return (ig_number){.kind = IG_NUMBER_RATIO, .over = dim, .under = IG_ONE};
}

static ig_number as_ratio(ig_dims *pool, ig_number x, ingot_dtype type)
{
    if (x.kind != IG_NUMBER_CONSTANT) return x;
    double over = ig_dtype_is_float(type) ? x.constant.real : (double)x.constant.integer;
    int64_t under = 1;
    for (; over != floor(over) && under <= LARGEST_TERM; under *= 2) over *= 2;
    if (under > LARGEST_TERM || !(fabs(over) <= LARGEST_TERM)) return UNKNOWN;
    return (ig_number){.kind = IG_NUMBER_RATIO,
                       .over = ig_dim_const(pool, (int64_t)over),
                       .under = ig_dim_const(pool, under)};
}

/* The result of one operation on floats, whose exact value is over / under. */
static ig_number ratio(ig_dims *pool, ingot_dtype type, ig_dim over, ig_dim under)
{
    int64_t divisor = ig_dim_const_or(pool, under, 0);
    if (divisor == 1 || (divisor > 1 && ig_dim_is_multiple(pool, over, divisor)))
        return ig_number_of_dim(pool, type, ig_dim_div(pool, over, under));
    if (under == IG_ZERO || ig_dim_high(pool, under) < 0 || divisor > LARGEST_TERM) return UNKNOWN;
    bool exact = divisor > 0 && divisor <= SHORT_FRACTION && (divisor & (divisor - 1)) == 0;
    return (ig_number){.kind = IG_NUMBER_RATIO,
                       .over = over,
                       .under = under,
                       .rounded_to = exact ? INGOT_NO_DTYPE : type};
}

/* How near a ratio must be to an integer, in units of 1 / under, to be rounded to it: in FP32,
 * 10 * 0.7f is 7 although 0.7f is less than 0.7. That is half of the last digit's worth. */
static ig_dim rounding_slack(ig_dims *pool, ig_number x)
{
    int64_t under = ig_dim_const_or(pool, x.under, 0);
    if (x.rounded_to != INGOT_FLOAT32 || under <= SHORT_FRACTION) return IG_ZERO;
    ig_dim size = ig_dim_max(pool, x.over, negated(pool, x.over));
    ig_dim doubled = ig_dim_div(pool, ig_dim_affine(pool, size, 2, 0), x.under);
    ig_dim slack = IG_ZERO;
    for (int bit = 0; bit <= SIZE_BITS; bit++) {
        ig_dim reached = ig_dim_less(pool, ig_dim_const(pool, (INT64_C(1) << bit) - 1), doubled);
        int64_t here = (under << bit) >> (FLOAT32_DIGITS + 1);
        slack = ig_dim_max(pool, slack, ig_dim_affine(pool, reached, here, 0));
    }
    return slack;
}

static ig_dim floor_of(ig_dims *pool, ig_number x)
{
    return ig_dim_div(pool, ig_dim_add(pool, x.over, rounding_slack(pool, x)), x.under);
}

static ig_dim ceil_of(ig_dims *pool, ig_number x)
{
    ig_dim over = ig_dim_sub(pool, x.over, rounding_slack(pool, x));
    return ig_dim_div(pool, ig_dim_add(pool, over, ig_dim_affine(pool, x.under, 1, -1)), x.under);
}

static ig_dim truncated(ig_dims *pool, ig_number x)
{
    if (x.under == IG_ONE) return x.over;
    ig_number above = x, below = x;
    above.over = positive_part(pool, x.over);
    below.over = positive_part(pool, negated(pool, x.over));
    return ig_dim_sub(pool, floor_of(pool, above), floor_of(pool, below));
}

static ig_dim integer_quotient(ig_dims *pool, ig_dim a, ig_dim b)
{
    ig_dim size = ig_dim_max(pool, b, negated(pool, b));
    ig_dim sign = ig_dim_affine(pool, ig_dim_less(pool, b, IG_ZERO), -2, 1);
    return ig_dim_mul(pool, sign, truncated(pool, (ig_number){.over = a, .under = size}));
}

static ig_number cast(ig_dims *pool, ingot_dtype type, ig_number x)
{
    if (type == INGOT_BOOL)
        return ig_number_of_dim(pool, type,
                                ig_dim_sub(pool, IG_ONE, ig_dim_equal(pool, x.over, IG_ZERO)));
    if (!ig_dtype_is_float(type)) return ig_number_of_dim(pool, type, truncated(pool, x));
    if (x.rounded_to == INGOT_FLOAT64) x.rounded_to = type;
    return x;
}

static ig_number apply_unary(ig_dims *pool, ig_scalar_op op, ingot_dtype type, ig_number x)
{
    switch (op) {
    case IG_CAST: return cast(pool, type, x);
    case IG_FLOOR: return ig_number_of_dim(pool, type, floor_of(pool, x));
    case IG_CEIL: return ig_number_of_dim(pool, type, ceil_of(pool, x));
    default: break;
    }
    if (x.rounded_to) return UNKNOWN;
    switch (op) {
    case IG_ROUND_F16:
    case IG_ROUND_BF16: return x;
    case IG_ROUND: return x.under == IG_ONE ? x : UNKNOWN;
    case IG_NEG: return ratio(pool, type, negated(pool, x.over), x.under);
    case IG_ABS: return ratio(pool, type, ig_dim_max(pool, x.over, negated(pool, x.over)), x.under);
    case IG_NOT:
        if (type != INGOT_BOOL) return UNKNOWN;
        return ig_number_of_dim(pool, type, ig_dim_sub(pool, IG_ONE, x.over));
    default: return UNKNOWN;
    }
}

static ig_number divide(ig_dims *pool, ingot_dtype type, ig_dim a, ig_dim b)
{
    if (!ig_dtype_is_float(type)) return ig_number_of_dim(pool, type, integer_quotient(pool, a, b));
    if (ig_dim_high(pool, b) < 0) return ratio(pool, type, negated(pool, a), negated(pool, b));
    return ig_dim_low(pool, b) >= 0 ? ratio(pool, type, a, b) : UNKNOWN;
}

static ig_number integer_remainder(ig_dims *pool, ingot_dtype type, ig_dim a, ig_dim b)
{
    if (ig_dim_low(pool, a) >= 0 && ig_dim_low(pool, b) >= 0)
        return ig_number_of_dim(pool, type, ig_dim_mod(pool, a, b));
    ig_dim whole = ig_dim_mul(pool, integer_quotient(pool, a, b), b);
    return ig_number_of_dim(pool, type, ig_dim_sub(pool, a, whole));
}

static ig_number apply_binary(ig_dims *pool, ig_scalar_op op, ingot_dtype type, ig_number x,
                              ig_number y)
{
    if (x.rounded_to || y.rounded_to) return UNKNOWN;
    ig_dim under = ig_dim_mul(pool, x.under, y.under);
    if (op == IG_MUL) return ratio(pool, type, ig_dim_mul(pool, x.over, y.over), under);
    ig_dim a = ig_dim_mul(pool, x.over, y.under), b = ig_dim_mul(pool, y.over, x.under);
    switch (op) {
    case IG_ADD: return ratio(pool, type, ig_dim_add(pool, a, b), under);
    case IG_SUB: return ratio(pool, type, ig_dim_sub(pool, a, b), under);
    case IG_MIN: return ratio(pool, type, ig_dim_min(pool, a, b), under);
    case IG_MAX: return ratio(pool, type, ig_dim_max(pool, a, b), under);
    case IG_DIV: return divide(pool, type, a, b);
    case IG_REM: return under == IG_ONE ? integer_remainder(pool, type, a, b) : UNKNOWN;
    default: break;
    }
    if (type != INGOT_BOOL) return UNKNOWN;
    switch (op) {
    case IG_EQUAL: return ig_number_of_dim(pool, type, ig_dim_equal(pool, a, b));
    case IG_LESS: return ig_number_of_dim(pool, type, ig_dim_less(pool, a, b));
    case IG_LESS_EQUAL:
        return ig_number_of_dim(pool, type, ig_dim_less(pool, a, ig_dim_add(pool, b, IG_ONE)));
    case IG_AND: return ig_number_of_dim(pool, type, ig_dim_min(pool, a, b));
    case IG_OR: return ig_number_of_dim(pool, type, ig_dim_max(pool, a, b));
    case IG_XOR:
        return ig_number_of_dim(pool, type, ig_dim_sub(pool, IG_ONE, ig_dim_equal(pool, a, b)));
    default: return UNKNOWN;
    }
}

static ig_number choose(ig_dims *pool, ingot_dtype type, const ig_number *args)
{
    if (args[0].kind == IG_NUMBER_CONSTANT) return args[args[0].constant.integer ? 1 : 2];
    ig_number yes = as_ratio(pool, args[1], type), no = as_ratio(pool, args[2], type);
    if (args[0].kind == IG_NUMBER_UNKNOWN || yes.under != IG_ONE || no.under != IG_ONE)
        return UNKNOWN;
    ig_dim change = ig_dim_mul(pool, args[0].over, ig_dim_sub(pool, yes.over, no.over));
    return ig_number_of_dim(pool, type, ig_dim_add(pool, no.over, change));
}

/* Exporters write "no limit" as the largest integer. */
static bool is_endless(ig_number x, ingot_dtype type)
{
    return type == INGOT_INT64 && x.kind == IG_NUMBER_CONSTANT && x.constant.integer == INT64_MAX;
}

ig_number ig_number_apply(ig_dims *pool, ig_scalar_op op, ingot_dtype type, ingot_dtype arg_type,
                          const ig_number *args, int count)
{
    if (op == IG_SELECT) return choose(pool, type, args);
    ig_number x = args[0], y = args[count - 1];
    if (x.kind == IG_NUMBER_CONSTANT && y.kind == IG_NUMBER_CONSTANT)
        return ig_number_of_scalar(
            ig_scalar_apply(op, type, arg_type, (ig_scalar[]){x.constant, y.constant}));
    if (op == IG_MIN && (is_endless(x, type) || is_endless(y, type)))
        return is_endless(x, type) ? y : x;
    if (x.kind == IG_NUMBER_UNKNOWN || y.kind == IG_NUMBER_UNKNOWN) return UNKNOWN;
    x = as_ratio(pool, x, arg_type);
    y = as_ratio(pool, y, arg_type);
    if (x.kind == IG_NUMBER_UNKNOWN || y.kind == IG_NUMBER_UNKNOWN) return UNKNOWN;
    return count == 1 ? apply_unary(pool, op, type, x) : apply_binary(pool, op, type, x, y);
}
