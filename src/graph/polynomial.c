#include "graph/polynomial.h"

#include <string.h>

/* How many factors a proof may replace by their bounds. */
enum { PROOF_STEPS = 4 };

/* An order that multiplication keeps, as long division needs. */
static int compare_factors(const ig_term *x, const ig_term *y)
{
    if (x->degree != y->degree) return x->degree - y->degree;
    for (int i = 0; i < x->degree; i++)
        if (x->factors[i] != y->factors[i]) return x->factors[i] < y->factors[i] ? 1 : -1;
    return 0;
}

static bool multiply_term(ig_term *term, ig_dim factor)
{
    if (term->degree == IG_MAX_DEGREE) return false;
    int at = term->degree++;
    for (; at > 0 && term->factors[at - 1] > factor; at--)
        term->factors[at] = term->factors[at - 1];
    term->factors[at] = factor;
    return true;
}

void ig_polynomial_add_term(ig_polynomial *p, const ig_term *term, int64_t scale)
{
    int at = 0;
    while (at < p->count && compare_factors(&p->terms[at], term) < 0) at++;
    ig_term *slot = p->terms + at;
    bool known = at < p->count && compare_factors(slot, term) == 0;
    ig_wide sum = (ig_wide)term->coefficient * scale + (known ? slot->coefficient : 0);
    if (sum > INT64_MAX || sum <= INT64_MIN || (!known && sum != 0 && p->count == IG_MAX_TERMS)) {
        p->too_large = true;
    } else if (known && sum == 0) {
        memmove(slot, slot + 1, (size_t)(--p->count - at) * sizeof *slot);
    } else if (sum != 0) {
        if (!known) memmove(slot + 1, slot, (size_t)(p->count++ - at) * sizeof *slot);
        *slot = *term;
        slot->coefficient = (int64_t)sum;
    }
}

void ig_polynomial_add_const(ig_polynomial *p, int64_t value)
{
    ig_polynomial_add_term(p, &(ig_term){.coefficient = value}, 1);
}

static void add_monomial(ig_polynomial *p, const ig_dims *pool, ig_dim dim, int64_t coefficient,
                         int64_t scale)
{
    ig_term term = {.coefficient = coefficient};
    for (; pool->entries[dim].formula.kind == IG_DIM_PRODUCT; dim = pool->entries[dim].formula.a)
        if (!multiply_term(&term, pool->entries[dim].formula.b)) break;
    if (multiply_term(&term, dim))
        ig_polynomial_add_term(p, &term, scale);
    else
        p->too_large = true;
}

void ig_polynomial_add_dim(ig_polynomial *p, const ig_dims *pool, ig_dim dim, int64_t scale)
{
    const ig_dim_formula *formula = &pool->entries[dim].formula;
    while (formula->kind == IG_DIM_SUM && !p->too_large) {
        add_monomial(p, pool, formula->b, formula->value, scale);
        dim = formula->a;
        formula = &pool->entries[dim].formula;
    }
    if (formula->kind == IG_DIM_CONST)
        ig_polynomial_add_term(p, &(ig_term){.coefficient = formula->value}, scale);
    else
        add_monomial(p, pool, dim, 1, scale);
}

static void add_multiple(ig_polynomial *p, const ig_polynomial *x, const ig_term *by)
{
    p->too_large |= x->too_large;
    for (int i = 0; i < x->count; i++) {
        ig_term term = x->terms[i];
        for (int k = 0; k < by->degree; k++) p->too_large |= !multiply_term(&term, by->factors[k]);
        ig_polynomial_add_term(p, &term, by->coefficient);
    }
}

void ig_polynomial_add_product(ig_polynomial *p, const ig_polynomial *x, const ig_polynomial *y)
{
    p->too_large |= x->too_large || y->too_large;
    for (int i = 0; i < y->count && !p->too_large; i++) add_multiple(p, x, &y->terms[i]);
}

static bool divide_term(const ig_term *dividend, const ig_term *divisor, ig_term *quotient)
{
    *quotient = (ig_term){.coefficient = dividend->coefficient / divisor->coefficient};
    int matched = 0;
    for (int i = 0; i < dividend->degree; i++) {
        if (matched < divisor->degree && dividend->factors[i] == divisor->factors[matched])
            matched++;
        else
            quotient->factors[quotient->degree++] = dividend->factors[i];
    }
    return matched == divisor->degree && dividend->coefficient % divisor->coefficient == 0;
}

void ig_polynomial_divide(ig_polynomial *dividend, const ig_polynomial *divisor,
                          ig_polynomial *quotient)
{
    /* Each step changes only lesser terms, so those already passed over stay at the top. */
    for (int passed = 0; passed < dividend->count && !dividend->too_large;) {
        ig_term step;
        if (!divide_term(&dividend->terms[dividend->count - 1 - passed],
                         &divisor->terms[divisor->count - 1], &step)) {
            passed++;
            continue;
        }
        ig_polynomial_add_term(quotient, &step, 1);
        step.coefficient = -step.coefficient;
        add_multiple(dividend, divisor, &step);
        dividend->too_large |= quotient->too_large;
    }
}

/* The least value of a term, or false if that is too far down to add up. */
static bool term_low(const ig_term *term, const ig_dims *pool, ig_wide *low)
{
    int64_t bounds[2] = {1, 1};
    for (int i = 0; i < term->degree; i++) {
        const ig_dim_entry *factor = &pool->entries[term->factors[i]];
        ig_wide least = INT64_MAX, most = INT64_MIN;
        for (int corner = 0; corner < 4; corner++) {
            ig_wide value = (ig_wide)bounds[corner & 1] * (corner & 2 ? factor->high : factor->low);
            least = value < least ? value : least;
            most = value > most ? value : most;
        }
        bounds[0] = least < INT64_MIN ? INT64_MIN : (int64_t)least;
        bounds[1] = most > INT64_MAX ? INT64_MAX : (int64_t)most;
    }
    int64_t bound = bounds[term->coefficient < 0];
    *low = (ig_wide)term->coefficient * bound;
    if (*low > INT64_MAX) *low = INT64_MAX;
    return *low >= INT64_MIN;
}

static bool interval_is_nonnegative(const ig_polynomial *p, const ig_dims *pool)
{
    ig_wide sum = 0, low;
    for (int i = 0; i < p->count; i++) {
        if (!term_low(&p->terms[i], pool, &low)) return false;
        sum += low;
    }
    return sum >= 0;
}

/* The newest term that is a lone min, max or division by a positive constant; or NULL. */
static const ig_term *replaceable_term(const ig_polynomial *p, const ig_dims *pool)
{
    for (int i = 0; i < p->count; i++) {
        if (p->terms[i].degree != 1) continue;
        const ig_dim_formula *factor = &pool->entries[p->terms[i].factors[0]].formula;
        if (factor->kind == IG_DIM_MIN || factor->kind == IG_DIM_MAX ||
            (factor->kind == IG_DIM_DIV && ig_dim_const_or(pool, factor->b, 0) > 0))
            return &p->terms[i];
    }
    return NULL;
}

/* Intervals alone forget that H / 2 and min(H, 3) depend on H. */
static bool prove_nonnegative(const ig_polynomial *p, const ig_dims *pool, int steps)
{
    if (p->too_large) return false;
    if (interval_is_nonnegative(p, pool)) return true;
    const ig_term *term = steps > 0 ? replaceable_term(p, pool) : NULL;
    if (!term) return false;
    const ig_dim_formula *factor = &pool->entries[term->factors[0]].formula;
    ig_polynomial rest = *p;
    ig_polynomial_add_term(&rest, term, -1);
    if (factor->kind == IG_DIM_DIV) {
        /* An integer p is >= 0 if k * p + k - 1 is, and k * (x / k) is in [x - (k - 1), x]. */
        int64_t k = pool->entries[factor->b].formula.value;
        ig_polynomial scaled = {0};
        add_multiple(&scaled, &rest, &(ig_term){.coefficient = k});
        ig_polynomial_add_dim(&scaled, pool, factor->a, term->coefficient);
        ig_polynomial_add_term(&scaled, &(ig_term){.coefficient = k - 1},
                               term->coefficient > 0 ? 1 - term->coefficient : 1);
        return prove_nonnegative(&scaled, pool, steps - 1);
    }
    bool one_suffices = (factor->kind == IG_DIM_MAX) == (term->coefficient > 0);
    for (int side = 0; side < 2; side++) {
        ig_polynomial replaced = rest;
        ig_polynomial_add_dim(&replaced, pool, side ? factor->b : factor->a, term->coefficient);
        if (prove_nonnegative(&replaced, pool, steps - 1) == one_suffices) return one_suffices;
    }
    return !one_suffices;
}

bool ig_polynomial_is_nonnegative(const ig_polynomial *p, const ig_dims *pool)
{
    return prove_nonnegative(p, pool, PROOF_STEPS);
}

ig_dim ig_polynomial_intern(const ig_polynomial *p, ig_dims *pool)
{
    ig_dim sum = IG_ZERO;
    for (int i = 0; i < p->count; i++) {
        const ig_term *term = &p->terms[i];
        if (term->degree == 0) {
            sum = ig_dim_const(pool, term->coefficient);
            continue;
        }
        ig_dim product = term->factors[0];
        for (int k = 1; k < term->degree; k++)
            product = ig_dims_intern(
                pool, (ig_dim_formula){IG_DIM_PRODUCT, product, term->factors[k], 0});
        sum = i == 0 && term->coefficient == 1
                  ? product
                  : ig_dims_intern(pool,
                                   (ig_dim_formula){IG_DIM_SUM, sum, product, term->coefficient});
    }
    return sum;
}
