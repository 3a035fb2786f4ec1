/* Arithmetic on dimensions, and the rules that simplify it. */
#include "graph/polynomial.h"

static bool both_const(const ig_dims *pool, ig_dim a, ig_dim b)
{
    return ig_dim_is_const(pool, a, NULL) && ig_dim_is_const(pool, b, NULL);
}

/* `a kind b` as it stands, or its value if that is known. */
static ig_dim combine(ig_dims *pool, ig_dim_kind kind, ig_dim a, ig_dim b)
{
    bool in_order = ig_dim_is_const(pool, b, NULL) || (!ig_dim_is_const(pool, a, NULL) && a < b);
    bool swap = kind != IG_DIM_DIV && kind != IG_DIM_MOD && !in_order;
    ig_dim_entry entry = {.formula = {kind, swap ? b : a, swap ? a : b, 0}};
    if (both_const(pool, a, b)) {
        ig_wide value =
            ig_dim_formula_apply(&entry.formula, ig_dim_low(pool, a), ig_dim_low(pool, b));
        if (value != (int64_t)value) return ig_dims_fail(pool, INGOT_INVALID_ARGUMENT);
        return ig_dim_const(pool, (int64_t)value);
    }
    ig_dim_derive_bounds(pool, &entry);
    bool saturated = entry.low == INT64_MAX || entry.high == INT64_MIN;
    if (entry.low == entry.high && !saturated) return ig_dim_const(pool, entry.low);
    return ig_dims_intern(pool, entry.formula);
}

static ig_polynomial unpack(const ig_dims *pool, ig_dim dim)
{
    ig_polynomial p = {0};
    ig_polynomial_add_dim(&p, pool, dim, 1);
    return p;
}

ig_dim ig_dim_add(ig_dims *pool, ig_dim a, ig_dim b)
{
    if (a == IG_ZERO || b == IG_ZERO) return a == IG_ZERO ? b : a;
    if (!both_const(pool, a, b)) {
        ig_polynomial sum = unpack(pool, a);
        ig_polynomial_add_dim(&sum, pool, b, 1);
        if (!sum.too_large) return ig_polynomial_intern(&sum, pool);
    }
    return combine(pool, IG_DIM_LONG_SUM, a, b);
}

ig_dim ig_dim_mul(ig_dims *pool, ig_dim a, ig_dim b)
{
    if (a == IG_ZERO || b == IG_ZERO) return IG_ZERO;
    if (a == IG_ONE || b == IG_ONE) return a == IG_ONE ? b : a;
    if (!both_const(pool, a, b)) {
        ig_polynomial x = unpack(pool, a), y = unpack(pool, b), product = {0};
        ig_polynomial_add_product(&product, &x, &y);
        if (!product.too_large) return ig_polynomial_intern(&product, pool);
    }
    return combine(pool, IG_DIM_LONG_PRODUCT, a, b);
}

ig_dim ig_dim_affine(ig_dims *pool, ig_dim a, int64_t scale, int64_t offset)
{
    ig_dim scaled = ig_dim_mul(pool, a, ig_dim_const(pool, scale));
    return ig_dim_add(pool, scaled, ig_dim_const(pool, offset));
}

ig_dim ig_dim_sub(ig_dims *pool, ig_dim a, ig_dim b)
{
    if (a == b) return IG_ZERO;
    if (!both_const(pool, a, b)) {
        ig_polynomial difference = unpack(pool, a);
        ig_polynomial_add_dim(&difference, pool, b, -1);
        if (!difference.too_large) return ig_polynomial_intern(&difference, pool);
    }
    return ig_dim_add(pool, a, ig_dim_affine(pool, b, -1, 0));
}

ig_dim ig_dim_product(ig_dims *pool, const ig_dim *factors, int count)
{
    ig_dim product = IG_ONE;
    for (int i = 0; i < count; i++) product = ig_dim_mul(pool, product, factors[i]);
    return product;
}

/* Whether a + gap <= b is certain. */
static bool is_below(const ig_dims *pool, ig_dim a, ig_dim b, int gap)
{
    if ((ig_wide)ig_dim_high(pool, a) + gap <= ig_dim_low(pool, b)) return true;
    if ((ig_wide)ig_dim_low(pool, a) + gap > ig_dim_high(pool, b)) return false;
    ig_polynomial difference = unpack(pool, b);
    ig_polynomial_add_dim(&difference, pool, a, -1);
    ig_polynomial_add_const(&difference, -gap);
    return ig_polynomial_is_nonnegative(&difference, pool);
}

bool ig_dim_at_most(const ig_dims *pool, ig_dim a, ig_dim b)
{
    return a == b || is_below(pool, a, b, 0);
}

bool ig_dim_differs(const ig_dims *pool, ig_dim a, ig_dim b)
{
    return a != b && (is_below(pool, a, b, 1) || is_below(pool, b, a, 1));
}

ig_dim ig_dim_min(ig_dims *pool, ig_dim a, ig_dim b)
{
    if (ig_dim_at_most(pool, a, b)) return a;
    return ig_dim_at_most(pool, b, a) ? b : combine(pool, IG_DIM_MIN, a, b);
}

ig_dim ig_dim_max(ig_dims *pool, ig_dim a, ig_dim b)
{
    if (ig_dim_at_most(pool, b, a)) return a;
    return ig_dim_at_most(pool, a, b) ? b : combine(pool, IG_DIM_MAX, a, b);
}

static bool absorbs(const ig_dims *pool, ig_dim whole, ig_dim part)
{
    const ig_dim_formula *formula = &pool->entries[whole].formula;
    return part == whole || part == IG_ONE ||
           (formula->kind == IG_DIM_BROADCAST && (formula->a == part || formula->b == part));
}

ig_dim ig_dim_broadcast(ig_dims *pool, ig_dim a, ig_dim b)
{
    if (absorbs(pool, a, b)) return a;
    if (absorbs(pool, b, a)) return b;
    if (ig_dim_low(pool, a) >= 1 && ig_dim_low(pool, b) >= 1) return ig_dim_max(pool, a, b);
    return combine(pool, IG_DIM_BROADCAST, a, b);
}

/* p = k * whole + rest, where rest has no multiple of k, and a constant in [0, k). */
typedef struct {
    ig_polynomial whole, rest;
} split;

static split split_multiples(const ig_polynomial *p, int64_t k)
{
    split parts = {0};
    for (int i = 0; i < p->count; i++) {
        ig_term term = p->terms[i];
        int64_t all = term.coefficient;
        int64_t times = term.degree == 0 || all % k == 0 ? (int64_t)ig_floor_div(all, k) : 0;
        term.coefficient = 1;
        ig_polynomial_add_term(&parts.whole, &term, times);
        ig_polynomial_add_term(&parts.rest, &term, (int64_t)(all - (ig_wide)times * k));
    }
    return parts;
}

/* (g * x + c) / (g * k) is (x + c / g) / k. Returns the new divisor. */
static int64_t reduce_fraction(ig_polynomial *rest, int64_t k)
{
    uint64_t common = (uint64_t)k;
    for (int i = 0; i < rest->count; i++)
        if (rest->terms[i].degree > 0)
            common = ig_gcd(common, ig_magnitude(rest->terms[i].coefficient));
    ig_polynomial reduced = {0};
    for (int i = 0; i < rest->count; i++) {
        ig_term term = rest->terms[i];
        term.coefficient /= (int64_t)common;
        ig_polynomial_add_term(&reduced, &term, 1);
    }
    *rest = reduced;
    return k / (int64_t)common;
}

/* (x / j + c) / k is (x + c * j) / (j * k). False where `rest` has another form. */
static bool merge_divisions(const ig_dims *pool, ig_polynomial *rest, int64_t *k)
{
    int constants = rest->count > 0 && rest->terms[0].degree == 0;
    const ig_term *last = &rest->terms[constants];
    if (rest->count != constants + 1 || last->degree != 1 || last->coefficient != 1) return false;
    const ig_dim_formula *inner = &pool->entries[last->factors[0]].formula;
    int64_t j = inner->kind == IG_DIM_DIV ? ig_dim_const_or(pool, inner->b, 0) : 0, merged_k;
    if (j <= 1 || __builtin_mul_overflow(j, *k, &merged_k)) return false;
    ig_polynomial merged = unpack(pool, inner->a);
    if (constants) ig_polynomial_add_term(&merged, &rest->terms[0], j);
    if (merged.too_large) return false;
    *rest = merged;
    *k = merged_k;
    return true;
}

/* For k > 0. Each turn moves on to an operand of the last, so it ends. */
static ig_dim divide_by_const(ig_dims *pool, ig_polynomial p, int64_t k)
{
    ig_dim whole = IG_ZERO;
    do {
        split parts = split_multiples(&p, k);
        whole = ig_dim_add(pool, whole, ig_polynomial_intern(&parts.whole, pool));
        p = parts.rest;
        k = reduce_fraction(&p, k);
    } while (merge_divisions(pool, &p, &k));
    ig_dim rest = ig_polynomial_intern(&p, pool);
    return ig_dim_add(pool, whole, combine(pool, IG_DIM_DIV, rest, ig_dim_const(pool, k)));
}

/* a = quotient * (b / content) + remainder, where `content` divides b's coefficients. */
typedef struct {
    ig_polynomial quotient, remainder;
    int64_t content;
} division;

static bool long_divide(const ig_dims *pool, ig_dim a, ig_dim b, division *out)
{
    ig_polynomial divisor = unpack(pool, b);
    if (divisor.too_large || divisor.count == 0) return false;
    uint64_t content = 0;
    for (int i = 0; i < divisor.count; i++)
        content = ig_gcd(content, ig_magnitude(divisor.terms[i].coefficient));
    *out = (division){.remainder = unpack(pool, a), .content = (int64_t)content};
    for (int i = 0; i < divisor.count; i++) divisor.terms[i].coefficient /= out->content;
    ig_polynomial_divide(&out->remainder, &divisor, &out->quotient);
    bool plain_product = divisor.count == 1 && content == 1;
    return !out->remainder.too_large && (out->remainder.count == 0 || plain_product);
}

static bool is_remainder_of(const ig_dims *pool, ig_dim a, ig_dim b)
{
    return ig_dim_low(pool, a) >= 0 && is_below(pool, a, b, 1);
}

ig_dim ig_dim_div(ig_dims *pool, ig_dim a, ig_dim b)
{
    if (b == IG_ONE) return a;
    if (both_const(pool, a, b)) return combine(pool, IG_DIM_DIV, a, b);
    if (is_remainder_of(pool, a, b)) return IG_ZERO;
    division d;
    if (!long_divide(pool, a, b, &d)) return combine(pool, IG_DIM_DIV, a, b);
    ig_dim whole = divide_by_const(pool, d.quotient, d.content);
    if (d.remainder.count == 0) return whole;
    return ig_dim_add(pool, whole,
                      combine(pool, IG_DIM_DIV, ig_polynomial_intern(&d.remainder, pool), b));
}

ig_dim ig_dim_mod(ig_dims *pool, ig_dim a, ig_dim b)
{
    if (both_const(pool, a, b)) return combine(pool, IG_DIM_MOD, a, b);
    int64_t k = ig_dim_const_or(pool, b, 0);
    if (ig_dim_is_multiple(pool, a, k)) return IG_ZERO;
    if (is_remainder_of(pool, a, b)) return a;
    division d;
    if (!long_divide(pool, a, b, &d)) return combine(pool, IG_DIM_MOD, a, b);
    split parts = split_multiples(&d.quotient, d.content);
    if (k > 0)
        a = ig_polynomial_intern(&parts.rest, pool);
    else if (parts.rest.count == 0)
        a = ig_polynomial_intern(&d.remainder, pool);
    if (a == IG_ZERO || is_remainder_of(pool, a, b)) return a;
    return combine(pool, IG_DIM_MOD, a, b);
}

ig_dim ig_dim_ceil_div(ig_dims *pool, ig_dim a, int64_t divisor)
{
    /* Not (a + divisor - 1) / divisor, which overflows for a huge divisor. */
    ig_dim below = ig_dim_div(pool, ig_dim_sub(pool, a, IG_ONE), ig_dim_const(pool, divisor));
    return ig_dim_add(pool, below, IG_ONE);
}

ig_dim ig_dim_rebuild(ig_dims *pool, const ig_dim_formula *formula, ig_dim a, ig_dim b)
{
    switch (formula->kind) {
    case IG_DIM_SUM: return ig_dim_add(pool, a, ig_dim_affine(pool, b, formula->value, 0));
    case IG_DIM_LONG_SUM: return ig_dim_add(pool, a, b);
    case IG_DIM_PRODUCT:
    case IG_DIM_LONG_PRODUCT: return ig_dim_mul(pool, a, b);
    case IG_DIM_DIV: return ig_dim_div(pool, a, b);
    case IG_DIM_MOD: return ig_dim_mod(pool, a, b);
    case IG_DIM_MIN: return ig_dim_min(pool, a, b);
    case IG_DIM_MAX: return ig_dim_max(pool, a, b);
    case IG_DIM_BROADCAST: return ig_dim_broadcast(pool, a, b);
    default: return ig_dim_const(pool, formula->value);
    }
}
