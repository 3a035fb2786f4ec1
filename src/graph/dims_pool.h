/* The inside of a pool of dimensions, for this folder alone. */
#ifndef IG_GRAPH_DIMS_POOL_H
#define IG_GRAPH_DIMS_POOL_H

#include "base/arena.h"
#include "graph/dims.h"

#include <stdatomic.h>

/* Sums and products are chains, kept in one order so that equal polynomials are one handle. Every
 * other kind is a factor that the algebra does not look into. */
typedef enum {
    IG_DIM_CONST,    /* value */
    IG_DIM_SYMBOL,   /* value is its number */
    IG_DIM_SUM,      /* a + value * b, where a holds the lesser terms */
    IG_DIM_PRODUCT,  /* a * b, where a holds the earlier factors */
    IG_DIM_LONG_SUM, /* a + b and a * b, where the polynomial would be too large */
    IG_DIM_LONG_PRODUCT,
    IG_DIM_DIV,
    IG_DIM_MOD,
    IG_DIM_MIN,
    IG_DIM_MAX,
    IG_DIM_BROADCAST,
    IG_DIM_KIND_COUNT
} ig_dim_kind;

/* Fields that a kind does not use are 0. */
typedef struct {
    ig_dim_kind kind;
    ig_dim a, b;
    int64_t value;
} ig_dim_formula;

typedef struct {
    ig_dim_formula formula;
    int64_t low, high;
    uint64_t multiple; /* of which every value is one */
    uint64_t symbols;  /* a bit for each; the last bit stands for all the rest */
    uint64_t hash;     /* of the whole expression, whatever its handles */
    uint32_t length;   /* of the expression written out; saturates */
    ig_dim stage;
    ig_dim next_of_stage; /* IG_ZERO after the last */
} ig_dim_entry;

typedef struct {
    const char *name;
    ig_dim dim, last_of_stage;
} ig_symbol;

struct ig_dims {
    atomic_int references;
    ingot_status status;
    ig_dim_entry *entries;
    ig_dim *slots; /* a hash table of 2 * capacity handles, each plus 1 */
    uint32_t count, capacity;
    ig_arena arena;
    ig_symbol *symbols;
    int symbol_count;
};

/* Wide enough for the sum or product of two sizes. */
typedef __int128 ig_wide;

/* Records the pool's first error, and returns a handle of no meaning. */
ig_dim ig_dims_fail(ig_dims *pool, ingot_status status);
/* The handle of exactly this formula, which is not a symbol. It simplifies nothing. */
ig_dim ig_dims_intern(ig_dims *pool, ig_dim_formula formula);
/* A formula that is not a symbol, simplified, with these operands in place of its own. */
ig_dim ig_dim_rebuild(ig_dims *pool, const ig_dim_formula *formula, ig_dim a, ig_dim b);
/* The value of a formula with operands, from theirs. */
ig_wide ig_dim_formula_apply(const ig_dim_formula *formula, ig_wide a, ig_wide b);
/* As ig_dims_evaluate, where `values` already holds each symbol's at its handle. */
void ig_dims_evaluate_in_place(const ig_dims *pool, int64_t *values);
/* Fills in the entry's low, high and multiple from its formula and operands. */
void ig_dim_derive_bounds(const ig_dims *pool, ig_dim_entry *entry);
uint64_t ig_gcd(uint64_t a, uint64_t b);

static inline uint64_t ig_magnitude(int64_t value)
{
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

/* 0 for a divisor of 0. */
static inline ig_wide ig_floor_div(ig_wide a, ig_wide b)
{
    return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
}

#endif
