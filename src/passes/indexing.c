#include "passes/indexing.h"

static void guard_index(ig_builder *b, ig_dim dim)
{
    ig_add_guard(b, IG_GUARD_AT_MOST, dim, ig_dim_const(b->dims, 1 << 30),
                 "an axis is longer than the 2^30 elements that this operator takes", NULL, NULL);
}

ig_reg ig_index_of(ig_expr *e, ig_dim dim)
{
    guard_index(e->b, dim);
    return ig_expr_dim(e, INGOT_INT32, dim);
}

void ig_index_point(ig_expr *e, const ig_type *type, ig_reg *coords)
{
    for (int axis = 0; axis < type->rank; axis++) {
        guard_index(e->b, type->dims[axis]);
        coords[axis] = ig_expr_coord(e, INGOT_INT32, axis);
    }
}

ig_reg ig_index_digit(ig_expr *e, ig_reg *number, int64_t base)
{
    if (base == 1) return ig_expr_integer(e, INGOT_INT32, 0);
    ig_reg digit = ig_expr_with(e, IG_REM, *number, (double)base);
    *number = ig_expr_with(e, IG_DIV, *number, (double)base);
    return digit;
}

ig_reg ig_index_inside(ig_expr *e, ig_reg inside, ig_reg index, ig_dim size)
{
    ig_reg from = ig_expr_binary(e, IG_LESS_EQUAL, ig_expr_integer(e, INGOT_INT32, 0), index);
    ig_reg to = ig_expr_binary(e, IG_LESS, index, ig_index_of(e, size));
    return ig_expr_binary(e, IG_AND, inside, ig_expr_binary(e, IG_AND, from, to));
}

ig_reg ig_index_tap(ig_expr *e, const ig_window *window, int spatial, ig_reg output, ig_reg tap)
{
    ig_reg first =
        ig_expr_binary(e, IG_SUB, ig_expr_with(e, IG_MUL, output, (double)window->stride[spatial]),
                       ig_index_of(e, window->before[spatial]));
    return ig_expr_binary(e, IG_ADD, first,
                          ig_expr_with(e, IG_MUL, tap, (double)window->dilation[spatial]));
}

ig_reg ig_true(ig_expr *e)
{
    return ig_expr_integer(e, INGOT_BOOL, 1);
}

ig_reg ig_fetch_or_zero(ig_expr *e, ig_value *x, const ig_reg *indices, ig_reg inside)
{
    return ig_expr_select(e, inside, ig_expr_fetch(e, x, indices),
                          ig_expr_real(e, x->type.dtype, 0));
}

int64_t ig_tap_count(const ig_window *window)
{
    int64_t taps = 1;
    for (int s = 0; s < window->rank; s++)
        if (__builtin_mul_overflow(taps, window->taps[s], &taps)) return INT64_MAX;
    return taps;
}
