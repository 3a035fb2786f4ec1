/* Det, by Gaussian elimination with row exchanges, in FP64. A trip clears one column of each of the
 * matrices [count, size, size]; the rows and columns before it are never read again. */
#include "import/onnx/fetching.h"
#include "import/onnx/operators.h"
#include "import/onnx/scalars.h"

#include <math.h>

enum { MATRICES, PRODUCT, STATES };

static ig_reg entry(ig_expr *e, const ig_counted_loop *loop, ig_reg row, ig_reg column)
{
    ig_reg at[] = {ig_expr_coord(e, INGOT_INT64, 0), row, column};
    return ig_expr_fetch(e, loop->states[MATRICES], at);
}

/* For each matrix, the first of the remaining rows whose entry is the largest, or a NaN. */
static ig_value *pivot_rows(ig_builder *b, const ig_counted_loop *loop)
{
    ig_type domain = loop->states[MATRICES]->type;
    domain.rank = 2;
    ig_expr e = {.b = b};
    ig_reg column = ig_onnx_everywhere(&e, loop->trip, &domain, INGOT_INT64);
    ig_reg row = ig_expr_coord(&e, INGOT_INT64, 1);
    ig_reg size = ig_expr_unary(&e, IG_ABS, entry(&e, loop, row, column));
    size = ig_expr_select(&e, ig_expr_binary(&e, IG_EQUAL, size, size), size,
                          ig_expr_real(&e, INGOT_FLOAT64, INFINITY));
    size = ig_expr_select(&e, ig_expr_binary(&e, IG_LESS, row, column),
                          ig_expr_real(&e, INGOT_FLOAT64, -1), size);
    ig_value *largest = ig_onnx_fold_last(&e, IG_REDUCE_MAX, size, &domain, 1);
    ig_reg found =
        ig_expr_binary(&e, IG_EQUAL, size, ig_onnx_load_along(&e, largest, (int[]){0}, &domain));
    ig_reg candidate = ig_expr_select(&e, found, row, ig_expr_integer(&e, INGOT_INT64, INT64_MAX));
    domain.dtype = INGOT_INT64;
    return ig_onnx_fold_last(&e, IG_REDUCE_MIN, candidate, &domain, 1);
}

static ig_value *next_product(ig_builder *b, const ig_counted_loop *loop, ig_value *pivots)
{
    ig_value *product = loop->states[PRODUCT];
    ig_expr e = {.b = b};
    ig_reg column = ig_onnx_everywhere(&e, loop->trip, &product->type, INGOT_INT64);
    ig_reg row = ig_expr_load(&e, pivots), pivot = entry(&e, loop, row, column);
    ig_reg in_place = ig_expr_binary(&e, IG_EQUAL, row, column);
    pivot = ig_expr_select(&e, in_place, pivot, ig_expr_unary(&e, IG_NEG, pivot));
    return ig_map(&e, ig_expr_binary(&e, IG_MUL, ig_expr_load(&e, product), pivot), &product->type);
}

static ig_value *eliminated(ig_builder *b, const ig_counted_loop *loop, ig_value *pivots)
{
    const ig_type *type = &loop->states[MATRICES]->type;
    ig_expr e = {.b = b};
    ig_reg cleared = ig_onnx_everywhere(&e, loop->trip, type, INGOT_INT64);
    ig_reg pivot_row = ig_onnx_load_along(&e, pivots, (int[]){0}, type);
    ig_reg row = ig_expr_coord(&e, INGOT_INT64, 1), column = ig_expr_coord(&e, INGOT_INT64, 2);
    row = ig_expr_select(&e, ig_expr_binary(&e, IG_EQUAL, row, pivot_row), cleared, row);
    ig_reg pivot = entry(&e, loop, pivot_row, cleared);
    ig_reg factor = ig_expr_binary(&e, IG_DIV, entry(&e, loop, row, cleared), pivot);
    factor = ig_expr_select(&e, ig_expr_with(&e, IG_EQUAL, pivot, 0), pivot, factor);
    ig_reg taken = ig_expr_binary(&e, IG_MUL, factor, entry(&e, loop, pivot_row, column));
    return ig_map(&e, ig_expr_binary(&e, IG_SUB, entry(&e, loop, row, column), taken), type);
}

static ig_value *lower_determinant(ig_lowering *op)
{
    ig_builder *b = op->b;
    ig_value *x = op->inputs[0];
    if (!ig_onnx_check_rank(op, x, 2, INGOT_MAX_RANK)) return x;
    int rank = x->type.rank - 2;
    ig_dim size = x->type.dims[rank];
    ig_add_guard(b, IG_GUARD_EQUAL, size, x->type.dims[rank + 1], "the matrices are not square",
                 &x->type, NULL);
    ig_dim dims[] = {ig_dim_product(b->dims, x->type.dims, rank), size, size};
    ig_counted_loop loop = {.count = STATES};
    loop.states[MATRICES] = ig_cast(b, ig_reshape(b, x, 3, dims), INGOT_FLOAT64);
    loop.states[PRODUCT] = ig_broadcast(b, ig_const_real(b, INGOT_FLOAT64, 1), 1, dims);
    ig_begin_counted_loop(b, &loop, size);
    ig_value *pivots = pivot_rows(b, &loop);
    loop.states[PRODUCT] = next_product(b, &loop, pivots);
    loop.states[MATRICES] = eliminated(b, &loop, pivots);
    ig_end_counted_loop(b, &loop, NULL);
    return ig_reshape(b, ig_cast(b, loop.states[PRODUCT], x->type.dtype), rank, x->type.dims);
}

const ig_onnx_operator ig_onnx_determinant[] = {
    {"Det", lower_determinant, 1, 1, IG_TAKES_FLOAT, 0},
    {0},
};
