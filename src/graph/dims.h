/* Symbolic dimensions: handles to interned integer expressions over symbols.
 *
 * Equal handles prove equality; different handles prove nothing. Handles are dense, and an
 * expression uses only earlier ones, so a pool is also the program that evaluates it.
 * After an overflow or a failed allocation, calls return valid handles of no meaning and
 * ig_dims_status reports it. */
#ifndef IG_GRAPH_DIMS_H
#define IG_GRAPH_DIMS_H

#include "base/text.h"

typedef uint32_t ig_dim;
typedef struct ig_dims ig_dims;

enum { IG_ZERO = 0, IG_ONE = 1 };

/* A symbol is a size, and stays under this. */
#define IG_SYMBOL_MAX (INT64_C(1) << 40)

ig_dims *ig_dims_create(void);
ig_dims *ig_dims_retain(ig_dims *pool);
void ig_dims_release(ig_dims *pool);
ingot_status ig_dims_status(const ig_dims *pool, ingot_error *error);

ig_dim ig_dim_const(ig_dims *pool, int64_t value);
/* A new symbol in [low, high], whatever its name. */
ig_dim ig_dim_symbol(ig_dims *pool, const char *name, int64_t low, int64_t high);
/* One whose value comes during a run, from the data or the way taken, and not from an input's
 * shape. Make them in the order in which a run reaches them. */
ig_dim ig_dim_local_symbol(ig_dims *pool, const char *name, int64_t low, int64_t high);
ig_dim ig_dim_add(ig_dims *pool, ig_dim a, ig_dim b);
ig_dim ig_dim_sub(ig_dims *pool, ig_dim a, ig_dim b);
ig_dim ig_dim_mul(ig_dims *pool, ig_dim a, ig_dim b);
/* Both round towards minus infinity, and give 0 for a divisor of 0. But division cancels a symbolic
 * divisor even if it can be 0: (N * C) / N is C for every N. */
ig_dim ig_dim_div(ig_dims *pool, ig_dim a, ig_dim b);
ig_dim ig_dim_mod(ig_dims *pool, ig_dim a, ig_dim b);
ig_dim ig_dim_min(ig_dims *pool, ig_dim a, ig_dim b);
ig_dim ig_dim_max(ig_dims *pool, ig_dim a, ig_dim b);
/* The one that is not 1; if neither is, the larger. */
ig_dim ig_dim_broadcast(ig_dims *pool, ig_dim a, ig_dim b);
/* a * scale + offset */
ig_dim ig_dim_affine(ig_dims *pool, ig_dim a, int64_t scale, int64_t offset);
/* For a divisor > 0. */
ig_dim ig_dim_ceil_div(ig_dims *pool, ig_dim a, int64_t divisor);
ig_dim ig_dim_product(ig_dims *pool, const ig_dim *factors, int count);

/* `value` may be NULL. */
bool ig_dim_is_const(const ig_dims *pool, ig_dim dim, int64_t *value);
int64_t ig_dim_const_or(const ig_dims *pool, ig_dim dim, int64_t otherwise);
/* The symbol's number, or -1 if the dimension is anything but a plain symbol. */
int ig_dim_symbol_index(const ig_dims *pool, ig_dim dim);
bool ig_dim_uses_symbol(const ig_dims *pool, ig_dim dim, int symbol);
/* The latest local symbol that it uses; IG_ZERO if the inputs' shapes decide it. */
ig_dim ig_dim_stage(const ig_dims *pool, ig_dim dim);
/* Bounds that always hold; they saturate at the ends of int64_t. */
int64_t ig_dim_low(const ig_dims *pool, ig_dim dim);
int64_t ig_dim_high(const ig_dims *pool, ig_dim dim);
/* True only where it is certain. */
bool ig_dim_at_most(const ig_dims *pool, ig_dim a, ig_dim b);
bool ig_dim_differs(const ig_dims *pool, ig_dim a, ig_dim b);
bool ig_dim_is_multiple(const ig_dims *pool, ig_dim dim, int64_t divisor);
/* Such as "2*height + 1". A formula too long to read is shown as its hash. */
void ig_dim_print(const ig_dims *pool, ig_dim dim, ig_text *out);
/* With each symbol as its number and range, so that equal texts mean equal expressions. */
void ig_dim_print_nameless(const ig_dims *pool, ig_dim dim, ig_text *out);

size_t ig_dims_count(const ig_dims *pool);
int ig_dims_symbol_count(const ig_dims *pool);
/* Fills values[handle] for every handle. One that overflows becomes IG_DIM_OVERFLOW, as do those
 * that use it: a pool also holds expressions that nothing needs any more. */
#define IG_DIM_OVERFLOW INT64_MIN
void ig_dims_evaluate(const ig_dims *pool, const int64_t *symbol_values, int64_t *values);
/* Sets a local symbol, and evaluates the expressions whose stage it is. */
void ig_dims_evaluate_stage(const ig_dims *pool, ig_dim symbol, int64_t value, int64_t *values);

#endif
