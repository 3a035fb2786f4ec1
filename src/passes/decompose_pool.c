#include "passes/decompose.h"
#include "passes/indexing.h"

#include <math.h>

/* A small window is written out in a map: its loads are in flight together, and it can fuse. */
enum { MAX_UNROLLED_TAPS = 27 };

/* FETCH clamps. For a maximum that is enough wherever the clamped tap is in the window too. */
static bool clamping_suffices(ig_dims *pool, const ig_node *node, int s)
{
    const ig_window *window = &node->pool.window;
    return node->pool.kind == IG_POOL_MAX && window->dilation[s] == 1 &&
           ig_dim_high(pool, window->before[s]) < window->taps[s] &&
           ig_dim_high(pool, window->after[s]) < window->taps[s];
}

/* What the tap with this number adds to the window. */
static ig_reg tap_term(ig_expr *e, const ig_node *node, ig_reg tap)
{
    ig_value *x = node->inputs[0];
    const ig_window *window = &node->pool.window;
    ig_reg at[INGOT_MAX_RANK] = {0}, inside = ig_true(e);
    ig_index_point(e, &node->outputs[0]->type, at);
    for (int s = window->rank - 1; s >= 0; s--) {
        at[2 + s] = ig_index_tap(e, window, s, at[2 + s], ig_index_digit(e, &tap, window->taps[s]));
        if (!clamping_suffices(e->b->dims, node, s))
            inside = ig_index_inside(e, inside, at[2 + s], x->type.dims[2 + s]);
    }
    ig_reg nothing = ig_expr_real(e, INGOT_FLOAT64, node->pool.kind == IG_POOL_MAX ? -INFINITY : 0);
    return ig_expr_select(e, inside, ig_expr_fetch(e, x, at),
                          ig_expr_cast(e, x->type.dtype, nothing));
}

/* How many taps of the window that starts at `first` lie before `bound`. */
static ig_reg taps_before(ig_expr *e, const ig_window *window, int s, ig_reg first, ig_dim bound)
{
    ig_reg room =
        ig_expr_with(e, IG_MAX, ig_expr_binary(e, IG_SUB, ig_index_of(e, bound), first), 0);
    ig_reg rounded_up = ig_expr_with(e, IG_ADD, room, (double)window->dilation[s] - 1);
    return ig_expr_with(e, IG_MIN, ig_expr_with(e, IG_DIV, rounded_up, (double)window->dilation[s]),
                        (double)window->taps[s]);
}

static ig_reg finish(ig_expr *e, const ig_node *node, ig_reg folded)
{
    if (node->pool.kind == IG_POOL_MAX) return folded;
    const ig_window *window = &node->pool.window;
    ig_reg zero = ig_expr_integer(e, INGOT_INT32, 0), count = ig_expr_integer(e, INGOT_INT32, 1);
    for (int s = 0; s < window->rank; s++) {
        ig_reg first = ig_index_tap(e, window, s, ig_expr_coord(e, INGOT_INT32, 2 + s), zero);
        ig_dim size = node->inputs[0]->type.dims[2 + s];
        ig_reg counted =
            node->pool.kind == IG_POOL_MEAN_WITH_PADDING
                ? taps_before(e, window, s, first, ig_dim_add(e->b->dims, size, window->after[s]))
                : ig_expr_binary(e, IG_SUB, taps_before(e, window, s, first, size),
                                 taps_before(e, window, s, first, IG_ZERO));
        count = ig_expr_binary(e, IG_MUL, count, counted);
    }
    count = ig_expr_with(e, IG_MAX, count, 1);
    return ig_expr_binary(e, IG_DIV, folded, ig_expr_cast(e, ig_expr_type(e, folded), count));
}

bool ig_is_global_pool(const ig_dims *pool, const ig_node *node)
{
    const ig_window *window = &node->pool.window;
    for (int s = 0; s < window->rank; s++)
        if (ig_dim_const_or(pool, node->inputs[0]->type.dims[2 + s], 0) != window->taps[s] ||
            window->dilation[s] != 1 || window->before[s] != IG_ZERO ||
            node->outputs[0]->type.dims[2 + s] != IG_ONE)
            return false;
    return window->rank > 0;
}

static ig_value *global_pool(ig_builder *b, const ig_node *node)
{
    const ig_type *type = &node->outputs[0]->type;
    bool largest = node->pool.kind == IG_POOL_MAX;
    ig_expr e = {.b = b};
    ig_reg folded = ig_expr_load(&e, ig_reduce_axes(b, largest ? IG_REDUCE_MAX : IG_REDUCE_SUM,
                                                    node->inputs[0], (1u << type->rank) - 4, true));
    return ig_map(&e,
                  largest
                      ? folded
                      : ig_expr_with(&e, IG_DIV, folded, (double)ig_tap_count(&node->pool.window)),
                  type);
}

ig_value *ig_decompose_pool(ig_builder *b, const ig_node *node)
{
    if (ig_is_global_pool(b->dims, node)) return global_pool(b, node);
    const ig_type *type = &node->outputs[0]->type;
    bool largest = node->pool.kind == IG_POOL_MAX;
    int64_t taps = ig_tap_count(&node->pool.window);
    ig_expr e = {.b = b};
    if (taps <= MAX_UNROLLED_TAPS) {
        ig_reg folded = tap_term(&e, node, ig_expr_integer(&e, INGOT_INT32, 0));
        for (int tap = 1; tap < taps; tap++)
            folded = ig_expr_binary(&e, largest ? IG_MAX : IG_ADD, folded,
                                    tap_term(&e, node, ig_expr_integer(&e, INGOT_INT32, tap)));
        return ig_map(&e, finish(&e, node, folded), type);
    }
    ig_node reduce = {
        .op = IG_OP_REDUCE,
        .output_count = 1,
        .reduce = {largest ? IG_REDUCE_MAX : IG_REDUCE_SUM, 1, {ig_dim_const(b->dims, taps)}}};
    ig_index_of(&e, reduce.reduce.extents[0]);
    ig_expr epilogue = {.b = b};
    ig_reg term = tap_term(&e, node, ig_expr_coord(&e, INGOT_INT32, type->rank));
    ig_reg result = finish(&epilogue, node, ig_expr_acc(&epilogue, type->dtype));
    return ig_emit_with(b, &reduce, type, (ig_formula){&e, term}, (ig_formula){&epilogue, result});
}
