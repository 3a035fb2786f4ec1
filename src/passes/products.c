/* Leaves two kinds of product for the tuned kernels: convolutions with constant weights, which
 * products with a constant matrix join, and matrix products of two run-time operands. Whatever else
 * there is (integers, FP64, weights that are inputs) becomes a reduction. */
#include "graph/evaluate.h"
#include "passes/indexing.h"
#include "passes/pass_list.h"
#include "passes/views.h"
#include "passes/weights.h"

static ig_value *emit_sum(ig_builder *b, ig_dim extent, const ig_type *type, ig_formula term,
                          ig_formula epilogue)
{
    ig_node sum = {.op = IG_OP_REDUCE, .output_count = 1, .reduce = {IG_REDUCE_SUM, 1, {extent}}};
    return ig_emit_with(b, &sum, type, term, epilogue);
}

static ig_value *matmul_as_reduce(ig_builder *b, const ig_node *node)
{
    ig_value *x = node->inputs[0], *y = node->inputs[1];
    const ig_type *type = &node->outputs[0]->type;
    int rank = type->rank;
    ig_expr term = {.b = b}, epilogue = {.b = b};
    if (rank == INGOT_MAX_RANK)
        return ig_builder_fail(b, INGOT_UNSUPPORTED, "a product of %s takes a rank of %d at most",
                               ingot_dtype_name(type->dtype), INGOT_MAX_RANK - 1);
    ig_shaped_view left = ig_whole_view(type);
    left.type.dims[left.type.rank++] = x->type.dims[rank - 1];
    left.view.step[rank] = IG_ONE;
    ig_shaped_view right = left;
    left.view.source[rank] = rank - 1;
    right.view.source[rank] = rank - 2;
    left.view.source[rank - 1] = right.view.source[rank - 2] = -1;
    left.view.step[rank - 1] = right.view.step[rank - 2] = IG_ZERO;
    ig_reg product = ig_expr_binary(&term, IG_MUL, ig_expr_load(&term, ig_apply_view(b, x, &left)),
                                    ig_expr_load(&term, ig_apply_view(b, y, &right)));
    return emit_sum(b, x->type.dims[rank - 1], type, (ig_formula){&term, product},
                    (ig_formula){&epilogue, ig_expr_acc(&epilogue, type->dtype)});
}

/* The input coordinate that reaches `output` through a tap of a transposed convolution. */
static ig_reg transposed_tap(ig_expr *e, const ig_window *window, int s, ig_reg output, ig_reg tap,
                             ig_reg *inside)
{
    ig_reg at = ig_expr_binary(e, IG_SUB,
                               ig_expr_binary(e, IG_ADD, output, ig_index_of(e, window->before[s])),
                               ig_expr_with(e, IG_MUL, tap, (double)window->dilation[s]));
    ig_reg off_grid = ig_index_digit(e, &at, window->stride[s]);
    *inside = ig_expr_binary(e, IG_AND, *inside, ig_expr_with(e, IG_EQUAL, off_grid, 0));
    return at;
}

static ig_value *conv_as_reduce(ig_builder *b, const ig_node *node)
{
    ig_value *x = node->inputs[0];
    const ig_conv *conv = &node->conv;
    const ig_type *type = &node->outputs[0]->type;
    ig_dim groups = ig_dim_const(b->dims, conv->groups);
    ig_dim channels = ig_dim_div(b->dims, x->type.dims[1], groups);
    ig_expr e = {.b = b};
    ig_reg point[INGOT_MAX_RANK] = {0}, at[INGOT_MAX_RANK], tap[INGOT_MAX_RANK],
           inside = ig_true(&e);
    ig_index_point(&e, type, point);
    ig_reg depth = ig_expr_coord(&e, INGOT_INT32, type->rank);
    for (int s = conv->window.rank - 1; s >= 0; s--) {
        tap[2 + s] = ig_index_digit(&e, &depth, conv->window.taps[s]);
        at[2 + s] = conv->transposed
                        ? transposed_tap(&e, &conv->window, s, point[2 + s], tap[2 + s], &inside)
                        : ig_index_tap(&e, &conv->window, s, point[2 + s], tap[2 + s]);
        inside = ig_index_inside(&e, inside, at[2 + s], x->type.dims[2 + s]);
    }
    ig_reg group_filters = ig_index_of(&e, ig_dim_div(b->dims, type->dims[1], groups));
    ig_reg group = ig_expr_binary(&e, IG_DIV, point[1], group_filters);
    at[0] = point[0];
    at[1] = ig_expr_binary(&e, IG_ADD, ig_expr_binary(&e, IG_MUL, group, ig_index_of(&e, channels)),
                           depth);
    tap[0] = conv->transposed ? at[1] : point[1];
    tap[1] = conv->transposed ? ig_expr_binary(&e, IG_REM, point[1], group_filters) : depth;
    ig_reg product = ig_expr_binary(&e, IG_MUL, ig_fetch_or_zero(&e, x, at, inside),
                                    ig_expr_fetch(&e, node->inputs[1], tap));

    ig_expr epilogue = {.b = b};
    ig_reg filter = ig_expr_coord(&epilogue, INGOT_INT32, 1);
    ig_reg biased = ig_expr_binary(&epilogue, IG_ADD, ig_expr_acc(&epilogue, type->dtype),
                                   ig_expr_fetch(&epilogue, node->inputs[2], &filter));
    ig_dim extent = ig_dim_affine(b->dims, channels, ig_tap_count(&conv->window), 0);
    ig_index_of(&e, extent);
    return emit_sum(b, extent, type, (ig_formula){&e, product}, (ig_formula){&epilogue, biased});
}

/* NULL unless the value is a constant with elements, or a view of one. */
static ig_value *as_constant(ig_builder *b, ig_value *value)
{
    bool empty = ig_dim_product(b->dims, value->type.dims, value->type.rank) == IG_ZERO;
    return ig_const_behind(value) && !empty ? ig_fold(b, value) : NULL;
}

static ig_value *lower_conv(ig_rewriter *rw, const ig_node *node)
{
    ig_value *weights = as_constant(&rw->b, node->inputs[1]),
             *bias = as_constant(&rw->b, node->inputs[2]);
    if (weights && bias && ig_is_product_dtype(node->inputs[0]->type.dtype))
        return ig_emit_conv(rw, node, node->inputs[0], weights, bias, &node->outputs[0]->type);
    return conv_as_reduce(&rw->b, node);
}

/* [first, others..., K] by a constant [K, N] is a pointwise convolution of [first, K, others...].
 */
static ig_value *matmul_as_conv(ig_builder *b, const ig_node *node)
{
    ig_value *x = node->inputs[0], *matrix = node->inputs[1];
    int rank = x->type.rank;
    if (rank > 2 + IG_MAX_SPATIAL) return NULL;
    for (int axis = 0; axis < rank - 2; axis++)
        if (!ig_is_uniform_along(matrix, axis)) return NULL;
    ig_shaped_view filters = {
        .view = {.source = {rank - 1, rank - 2}, .step = {IG_ONE, IG_ONE}},
        .type = {.rank = rank, .dims = {matrix->type.dims[rank - 1], matrix->type.dims[rank - 2]}}};
    ig_conv conv = {.window.rank = rank - 2, .groups = 1};
    int channels_second[INGOT_MAX_RANK] = {0, rank - 1}, channels_last[INGOT_MAX_RANK] = {0};
    channels_last[rank - 1] = 1;
    for (int s = 0; s < rank - 2; s++) {
        filters.view.source[2 + s] = -1;
        filters.type.dims[2 + s] = IG_ONE;
        conv.window.taps[s] = conv.window.stride[s] = conv.window.dilation[s] = 1;
        channels_second[2 + s] = 1 + s;
        channels_last[1 + s] = 2 + s;
    }
    ig_value *weights = as_constant(b, ig_apply_view(b, matrix, &filters));
    if (!weights) return NULL;
    return ig_transpose(b,
                        ig_convolve(b, ig_transpose(b, x, channels_second), weights, NULL, &conv),
                        channels_last);
}

static ig_value *lower_products(ig_rewriter *rw, const ig_node *node)
{
    if (node->op == IG_OP_CONV) return lower_conv(rw, node);
    if (node->op != IG_OP_MATMUL) return NULL;
    if (!ig_is_product_dtype(node->inputs[0]->type.dtype)) return matmul_as_reduce(&rw->b, node);
    return matmul_as_conv(&rw->b, node);
}

const ig_pass ig_pass_products = {"products", .rule = lower_products};
