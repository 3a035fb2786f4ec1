/* The interval and the known divisor of a new expression. Both hold wherever it does not overflow.
 */
#include "base/sizes.h"
#include "graph/dims_pool.h"

uint64_t ig_gcd(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static void include(ig_dim_entry *entry, ig_wide value)
{
    int64_t saturated = value < INT64_MIN   ? INT64_MIN
                        : value > INT64_MAX ? INT64_MAX
                                            : (int64_t)value;
    entry->low = ig_min(entry->low, saturated);
    entry->high = ig_max(entry->high, saturated);
}

/* Enough for a formula that is monotonic in each operand. */
static void include_corners(ig_dim_entry *entry, const ig_dim_entry *a, int64_t b_low,
                            int64_t b_high)
{
    for (int corner = 0; corner < 4; corner++)
        include(entry, ig_dim_formula_apply(&entry->formula, corner & 1 ? a->high : a->low,
                                            corner & 2 ? b_high : b_low));
}

static void derive_interval(ig_dim_entry *entry, const ig_dim_entry *a, const ig_dim_entry *b)
{
    entry->low = INT64_MAX;
    entry->high = INT64_MIN;
    switch (entry->formula.kind) {
    case IG_DIM_DIV:
        if (b->high > 0) include_corners(entry, a, ig_max(b->low, 1), b->high);
        if (b->low < 0) include_corners(entry, a, b->low, ig_min(b->high, -1));
        if (b->low <= 0 && b->high >= 0) include(entry, 0);
        break;
    case IG_DIM_MOD:
        include(entry, 0);
        if (b->high > 0) include(entry, a->low >= 0 ? ig_min(a->high, b->high - 1) : b->high - 1);
        if (b->low < 0) include(entry, b->low + 1);
        break;
    case IG_DIM_BROADCAST:
        entry->low = ig_min(a->low, b->low);
        entry->high = ig_max(a->high, b->high);
        break;
    default: include_corners(entry, a, b->low, b->high);
    }
}

static uint64_t product_or_factor(uint64_t a, uint64_t b)
{
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? a : product;
}

static uint64_t known_divisor(const ig_dim_formula *formula, uint64_t a, uint64_t b)
{
    switch (formula->kind) {
    case IG_DIM_SUM: return ig_gcd(a, product_or_factor(ig_magnitude(formula->value), b));
    case IG_DIM_PRODUCT:
    case IG_DIM_LONG_PRODUCT: return product_or_factor(a, b);
    case IG_DIM_DIV: return 1;
    default: return ig_gcd(a, b);
    }
}

void ig_dim_derive_bounds(const ig_dims *pool, ig_dim_entry *entry)
{
    const ig_dim_formula *formula = &entry->formula;
    if (formula->kind == IG_DIM_CONST) {
        entry->low = entry->high = formula->value;
        entry->multiple = ig_magnitude(formula->value);
        return;
    }
    const ig_dim_entry *a = &pool->entries[formula->a], *b = &pool->entries[formula->b];
    derive_interval(entry, a, b);
    entry->multiple = known_divisor(formula, a->multiple, b->multiple);
}
