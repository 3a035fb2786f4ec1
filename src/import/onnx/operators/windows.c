/* Convolutions and pools. */
#include "import/onnx/fetching.h"
#include "import/onnx/operators.h"

#include <inttypes.h>
#include <math.h>

typedef enum { EXPLICIT, SAME_UPPER, SAME_LOWER, VALID } padding;

/* All but the padding that follows from auto_pad. `weights` is NULL for a pool. */
static padding read_window(ig_lowering *op, const ig_value *weights, ig_window *window)
{
    static const char *const PADDINGS[] = {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", NULL};
    const ig_value *x = op->inputs[0];
    if (!ig_onnx_check_rank(op, x, 3, 2 + IG_MAX_SPATIAL) ||
        (weights && !ig_onnx_check_rank(op, weights, x->type.rank, x->type.rank)))
        return VALID;
    int rank = window->rank = x->type.rank - 2;
    bool has_taps = ig_onnx_list_attribute(op, "kernel_shape", rank, 1, window->taps);
    if (!has_taps && !weights) IG_INVALID(op, "'kernel_shape' is missing");
    for (int i = 0; weights && i < rank; i++) {
        int64_t taps = ig_onnx_fixed(op, weights->type.dims[2 + i], "the kernel's shape");
        if (taps < 1 || taps > INT32_MAX)
            IG_INVALID(op, "the kernel is empty or too large");
        else if (has_taps && taps != window->taps[i])
            IG_INVALID(op, "'kernel_shape' differs from the shape of the weights");
        else
            window->taps[i] = taps;
    }
    ig_onnx_list_attribute(op, "strides", rank, 1, window->stride);
    ig_onnx_list_attribute(op, "dilations", rank, 1, window->dilation);
    int64_t pads[2 * IG_MAX_SPATIAL];
    ig_onnx_list_attribute(op, "pads", 2 * rank, 0, pads);
    padding mode = (padding)ig_onnx_choice(op, "auto_pad", PADDINGS);
    for (int i = 0; mode == EXPLICIT && i < rank; i++) {
        window->before[i] = ig_dim_const(op->b->dims, pads[i]);
        window->after[i] = ig_dim_const(op->b->dims, pads[rank + i]);
    }
    return mode;
}

static int64_t span_of(const ig_window *window, int axis)
{
    return (window->taps[axis] - 1) * window->dilation[axis] + 1;
}

/* The odd one goes last for SAME_UPPER, and else first. A negative total all goes last. */
static void share_padding(ig_dims *pool, ig_window *window, int axis, ig_dim total, padding mode)
{
    ig_dim shared = ig_dim_affine(pool, ig_dim_max(pool, total, IG_ZERO), 1, mode != SAME_UPPER);
    window->before[axis] = ig_dim_div(pool, shared, ig_dim_const(pool, 2));
    window->after[axis] = ig_dim_sub(pool, total, window->before[axis]);
}

ig_window ig_onnx_forward_window(ig_lowering *op, const ig_value *weights)
{
    ig_dims *pool = op->b->dims;
    ig_window window = {0};
    padding mode = read_window(op, weights, &window);
    for (int i = 0; (mode == SAME_UPPER || mode == SAME_LOWER) && i < window.rank; i++) {
        ig_dim size = op->inputs[0]->type.dims[2 + i];
        ig_dim outputs = ig_dim_ceil_div(pool, size, window.stride[i]);
        ig_dim covered =
            ig_dim_affine(pool, outputs, window.stride[i], span_of(&window, i) - window.stride[i]);
        /* Windows with gaps between them may leave the end uncovered. */
        ig_dim total = ig_dim_sub(pool, covered, size);
        if (span_of(&window, i) < window.stride[i]) total = ig_dim_max(pool, total, IG_ZERO);
        share_padding(pool, &window, i, total, mode);
    }
    return window;
}

static ig_window transposed_window(ig_lowering *op, const ig_value *weights)
{
    ig_dims *pool = op->b->dims;
    ig_window window = {0};
    padding mode = read_window(op, weights, &window);
    int64_t extra[IG_MAX_SPATIAL];
    ig_onnx_list_attribute(op, "output_padding", window.rank, 0, extra);
    /* Some exporters put the batch and the channels in front. */
    ig_onnx_list shape = ig_onnx_integers(op, "output_shape", NULL);
    if (shape.count && shape.count != window.rank && shape.count != window.rank + 2)
        IG_INVALID(op, "'output_shape' has %d entries for %d axes", shape.count, window.rank);
    for (int i = 0; i < window.rank && ig_builder_ok(op->b); i++) {
        if (shape.count || mode == SAME_UPPER || mode == SAME_LOWER) {
            int64_t stride = window.stride[i];
            ig_dim size = op->inputs[0]->type.dims[2 + i];
            ig_dim full =
                ig_dim_affine(pool, size, stride, span_of(&window, i) - stride + extra[i]);
            ig_dim wanted = shape.count ? shape.items[shape.count - window.rank + i]
                                        : ig_dim_affine(pool, size, stride, 0);
            share_padding(pool, &window, i, ig_dim_sub(pool, full, wanted), mode);
        }
        window.after[i] = ig_dim_affine(pool, window.after[i], 1, -extra[i]);
    }
    return window;
}

ig_value *ig_onnx_convolve(ig_lowering *op, ig_value *x, ig_value *weights, ig_value *bias,
                           bool transposed)
{
    ig_conv conv = {.groups = ig_onnx_int(op, "group", 1), .transposed = transposed};
    if (conv.groups < 1)
        return IG_INVALID(op, "'group' is %" PRId64 ", and must be positive", conv.groups);
    ig_onnx_check_same_type(op, x, weights);
    if (bias) ig_onnx_check_same_type(op, x, bias);
    conv.window =
        conv.transposed ? transposed_window(op, weights) : ig_onnx_forward_window(op, weights);
    return ig_convolve(op->b, x, weights, bias, &conv);
}

static ig_value *lower_conv(ig_lowering *op)
{
    return ig_onnx_convolve(op, op->inputs[0], op->inputs[1], op->inputs[2], op->variant);
}

/* A sum is the mean times the taps, once the padding covers a last partial window too. */
static ig_value *lower_lp_pool(ig_lowering *op)
{
    ig_builder *b = op->b;
    ig_value *x = op->inputs[0];
    double p = ig_onnx_norm_order(op), taps = 1;
    ig_pool pool = {.kind = IG_POOL_MEAN_WITH_PADDING, .window = ig_onnx_forward_window(op, NULL)};
    ig_window *window = &pool.window;
    ig_type type = ig_pool_over(b, x, &pool, ig_onnx_int(op, "ceil_mode", 0) != 0)->type;
    for (int i = 0; i < window->rank && ig_builder_ok(b); i++) {
        int64_t stride = window->stride[i];
        ig_dim reach =
            ig_dim_affine(b->dims, type.dims[2 + i], stride, span_of(window, i) - stride);
        ig_dim end = ig_dim_add(b->dims, window->before[i], x->type.dims[2 + i]);
        window->after[i] = ig_dim_max(b->dims, window->after[i], ig_dim_sub(b->dims, reach, end));
        taps *= (double)window->taps[i];
    }
    ig_value *mean = ig_pool_over(b, ig_onnx_power(b, x, p), &pool, false);
    ig_value *sum = ig_binary(b, IG_MUL, mean, ig_const_real(b, mean->type.dtype, taps));
    ig_value *norm = ig_onnx_stored_as(b, ig_onnx_power(b, sum, 1 / p), type.dtype);
    return ig_reshape(b, norm, type.rank, type.dims);
}

/* Over the result's axes and the taps: the element that a tap reads. `place` gets its row-major
 * number within a channel, and `inside` whether there is one. */
static ig_reg tap_element(ig_expr *e, ig_value *x, const ig_window *window, ig_reg *place,
                          ig_reg *inside)
{
    int rank = x->type.rank;
    ig_reg at[INGOT_MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++) at[axis] = ig_expr_coord(e, INGOT_INT64, axis);
    ig_reg zero = *place = ig_expr_integer(e, INGOT_INT64, 0);
    *inside = ig_expr_integer(e, INGOT_BOOL, 1);
    for (int i = 0; i < window->rank; i++) {
        ig_reg size = ig_expr_dim(e, INGOT_INT64, x->type.dims[2 + i]);
        ig_reg tap = ig_expr_coord(e, INGOT_INT64, rank + i);
        ig_reg point = ig_expr_with(e, IG_MUL, at[2 + i], (double)window->stride[i]);
        point = ig_expr_binary(e, IG_SUB, point, ig_expr_dim(e, INGOT_INT64, window->before[i]));
        at[2 + i] = ig_expr_binary(e, IG_ADD, point,
                                   ig_expr_with(e, IG_MUL, tap, (double)window->dilation[i]));
        ig_reg fits = ig_onnx_within(e, at[2 + i], zero, ig_expr_with(e, IG_SUB, size, 1));
        *inside = ig_expr_binary(e, IG_AND, *inside, fits);
        *place = ig_expr_binary(e, IG_ADD, ig_expr_binary(e, IG_MUL, *place, size), at[2 + i]);
    }
    return ig_expr_fetch(e, x, at);
}

/* Within its channel, the first place in each window that has the maximum or a NaN. The maximum is
 * found again, since FP16 mode may round the pool's own. */
static ig_value *first_maxima(ig_builder *b, ig_value *x, const ig_window *window, ig_type domain)
{
    static const int SAME_AXES[] = {0, 1, 2, 3, 4};
    domain.dtype = ig_register_type(domain.dtype);
    for (int i = 0; i < window->rank; i++)
        domain.dims[domain.rank++] = ig_dim_const(b->dims, window->taps[i]);
    ig_expr first = {.b = b}, e = {.b = b};
    ig_reg place, inside, element = tap_element(&first, x, window, &place, &inside);
    element =
        ig_expr_select(&first, inside, element, ig_expr_real(&first, domain.dtype, -INFINITY));
    ig_value *maxima = ig_onnx_fold_last(&first, IG_REDUCE_MAX, element, &domain, window->rank);
    element = tap_element(&e, x, window, &place, &inside);
    ig_reg wins = ig_expr_binary(&e, IG_LESS_EQUAL,
                                 ig_onnx_load_along(&e, maxima, SAME_AXES, &domain), element);
    wins = ig_expr_binary(
        &e, IG_OR, wins, ig_expr_unary(&e, IG_NOT, ig_expr_binary(&e, IG_EQUAL, element, element)));
    place = ig_expr_select(&e, ig_expr_binary(&e, IG_AND, wins, inside), place,
                           ig_expr_integer(&e, INGOT_INT64, INT64_MAX));
    domain.dtype = INGOT_INT64;
    return ig_onnx_fold_last(&e, IG_REDUCE_MIN, place, &domain, window->rank);
}

/* Counted through all of x; -1 for a window that holds only padding. */
static ig_value *flat_indices(ig_builder *b, const ig_type *x, ig_value *places, bool column_major)
{
    ig_expr e = {.b = b};
    ig_reg index = ig_expr_coord(&e, INGOT_INT64, 0), place = ig_expr_load(&e, places);
    ig_reg none = ig_expr_binary(&e, IG_EQUAL, place, ig_expr_integer(&e, INGOT_INT64, INT64_MAX));
    index = ig_expr_binary(&e, IG_MUL, index, ig_expr_dim(&e, INGOT_INT64, x->dims[1]));
    index = ig_expr_binary(&e, IG_ADD, index, ig_expr_coord(&e, INGOT_INT64, 1));
    for (int axis = x->rank - 1; axis >= 2; axis--) {
        ig_reg size = ig_expr_dim(&e, INGOT_INT64, x->dims[axis]);
        index = ig_expr_binary(&e, IG_MUL, index, size);
        if (!column_major) continue;
        index = ig_expr_binary(&e, IG_ADD, index, ig_expr_binary(&e, IG_REM, place, size));
        place = ig_expr_binary(&e, IG_DIV, place, size);
    }
    index = ig_expr_binary(&e, IG_ADD, index, place);
    return ig_map(&e, ig_expr_select(&e, none, ig_expr_integer(&e, INGOT_INT64, -1), index),
                  &places->type);
}

static ig_value *lower_pool(ig_lowering *op)
{
    ig_pool pool = {.kind = (ig_pool_kind)op->variant, .window = ig_onnx_forward_window(op, NULL)};
    bool largest = pool.kind == IG_POOL_MAX;
    bool column_major = largest && ig_onnx_int(op, "storage_order", 0);
    if (!largest && ig_onnx_int(op, "count_include_pad", 0)) pool.kind = IG_POOL_MEAN_WITH_PADDING;
    ig_value *x = op->inputs[0];
    ig_value *y = ig_pool_over(op->b, x, &pool, ig_onnx_int(op, "ceil_mode", 0) != 0);
    if (largest && ig_onnx_wants(op, 1) && ig_builder_ok(op->b))
        op->outputs[1] = flat_indices(op->b, &x->type,
                                      first_maxima(op->b, x, &pool.window, y->type), column_major);
    return y;
}

const ig_onnx_operator ig_onnx_windows[] = {
    {"AveragePool", lower_pool, 1, 1, IG_TAKES_FLOAT, IG_POOL_MEAN},
    {"Conv", lower_conv, 2, 3, IG_TAKES_FLOAT, false},
    {"ConvTranspose", lower_conv, 2, 3, IG_TAKES_FLOAT, true},
    {"LpPool", lower_lp_pool, 1, 1, IG_TAKES_FLOAT, 0},
    {"MaxPool", lower_pool, 1, 1, IG_TAKES_NUMBER, IG_POOL_MAX},
    {0},
};
