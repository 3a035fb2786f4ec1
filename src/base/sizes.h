/* Arithmetic on sizes. */
#ifndef IG_BASE_SIZES_H
#define IG_BASE_SIZES_H

#include <stdbool.h>
#include <stdint.h>

static inline int64_t ig_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t ig_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* For a >= 0 and b > 0. */
static inline int64_t ig_ceil_div(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

static inline int64_t ig_round_up(int64_t a, int64_t multiple)
{
    return ig_ceil_div(a, multiple) * multiple;
}

/* False if a factor is negative or the product overflows. */
static inline bool ig_checked_product(const int64_t *factors, int count, int64_t *product)
{
    *product = 1;
    for (int i = 0; i < count; i++)
        if (factors[i] < 0 || __builtin_mul_overflow(*product, factors[i], product)) return false;
    return true;
}

#endif
