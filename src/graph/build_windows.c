/* Nodes that slide a window: convolution and pooling. */
#include "graph/building.h"

#include <inttypes.h>

/* With nothing left in the entries past its rank. */
static ig_window clean_window(const ig_window *window)
{
    ig_window clean = {.rank = window->rank};
    for (int i = 0; i < window->rank; i++) {
        clean.taps[i] = window->taps[i];
        clean.stride[i] = window->stride[i];
        clean.dilation[i] = window->dilation[i];
        clean.before[i] = window->before[i];
        clean.after[i] = window->after[i];
    }
    return clean;
}

/* Both paddings less the window's span, which ig_window_problem keeps from overflowing. */
static ig_dim padding_less_span(ig_dims *pool, const ig_window *window, int i)
{
    int64_t span = (window->taps[i] - 1) * window->dilation[i] + 1;
    return ig_dim_affine(pool, ig_dim_add(pool, window->before[i], window->after[i]), 1, -span);
}

static ig_dim window_count(ig_dims *pool, const ig_window *window, int i, ig_dim size,
                           bool ceil_mode)
{
    int64_t stride = window->stride[i];
    ig_dim room = ig_dim_add(pool, size, padding_less_span(pool, window, i));
    ig_dim whole = ig_dim_add(pool, ig_dim_div(pool, room, ig_dim_const(pool, stride)), IG_ONE);
    if (!ceil_mode) return whole;
    ig_dim with_partial = ig_dim_add(pool, ig_dim_ceil_div(pool, room, stride), IG_ONE);
    ig_dim starts = ig_dim_ceil_div(pool, ig_dim_add(pool, size, window->before[i]), stride);
    return ig_dim_max(pool, whole, ig_dim_min(pool, with_partial, starts));
}

static ig_dim transposed_size(ig_dims *pool, const ig_window *window, int i, ig_dim size)
{
    ig_dim last_start = ig_dim_affine(pool, size, window->stride[i], -window->stride[i]);
    return ig_dim_sub(pool, last_start, padding_less_span(pool, window, i));
}

static void guard_sizes(ig_builder *b, const ig_type *result, const char *problem, const ig_type *x,
                        const ig_type *kernel)
{
    for (int axis = 2; axis < result->rank; axis++)
        ig_add_guard(b, IG_GUARD_AT_MOST, IG_ZERO, result->dims[axis], problem, x, kernel);
}

static bool check_window(ig_builder *b, const ig_window *window, const ig_value *x,
                         const ig_type *weights)
{
    if (!ig_builder_ok(b)) return false;
    const char *problem = ig_window_problem(b->dims, window, &x->type);
    if (problem && window->rank > IG_MAX_SPATIAL)
        ig_builder_fail(b, INGOT_UNSUPPORTED, "%s, not %d", problem, window->rank);
    else if (problem)
        ig_fail_on_shapes(b, problem, &x->type, weights);
    return !problem;
}

ig_value *ig_pool_over(ig_builder *b, ig_value *x, const ig_pool *pool, bool ceil_mode)
{
    if (!check_window(b, &pool->window, x, NULL)) return &b->placeholder;
    if (pool->kind != IG_POOL_MAX && !ig_dtype_is_float(x->type.dtype))
        return ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "average pooling needs floats, not %s",
                               ingot_dtype_name(x->type.dtype));
    ig_node node = {.op = IG_OP_POOL, .pool = {pool->kind, clean_window(&pool->window)}};
    ig_type type = x->type, taps = {.dtype = type.dtype, .rank = pool->window.rank};
    for (int i = 0; i < taps.rank; i++) {
        taps.dims[i] = ig_dim_const(b->dims, pool->window.taps[i]);
        type.dims[i + 2] = window_count(b->dims, &pool->window, i, type.dims[i + 2], ceil_mode);
    }
    guard_sizes(b, &type, "the input is too small for the window", &x->type, &taps);
    return ig_emit_on(b, &node, x, &type);
}

/* The numbers of input channels and of filters that the weights stand for. */
static bool count_channels(ig_builder *b, const ig_conv *conv, const ig_type *x,
                           const ig_type *weights, ig_dim *channels, ig_dim *filters)
{
    if (weights->rank != x->rank) {
        ig_fail_on_shapes(b, "the input and the weights differ in rank", x, weights);
    } else if (!ig_dim_is_const(b->dims, weights->dims[0], NULL) ||
               !ig_dim_is_const(b->dims, weights->dims[1], NULL)) {
        ig_builder_fail(b, INGOT_UNSUPPORTED, "weights of shape %s need fixed numbers of channels",
                        ig_shape_phrase(b->dims, weights).text);
    } else if (conv->groups < 1 || !ig_dim_is_multiple(b->dims, weights->dims[0], conv->groups)) {
        ig_builder_fail(b, INGOT_INVALID_ARGUMENT,
                        "weights of shape %s do not divide into %" PRId64 " groups",
                        ig_shape_phrase(b->dims, weights).text, conv->groups);
    } else {
        ig_dim all_groups = ig_dim_affine(b->dims, weights->dims[1], conv->groups, 0);
        *channels = conv->transposed ? weights->dims[0] : all_groups;
        *filters = conv->transposed ? all_groups : weights->dims[0];
        return ig_builder_ok(b);
    }
    return false;
}

static ig_value *make_bias(ig_builder *b, ig_value *bias, const ig_value *x, const ig_type *weights,
                           ig_dim filters)
{
    ig_type type = {ig_register_type(x->type.dtype), 1, {filters}};
    void *zeroes;
    if (!bias) return ig_const_new(b, &type, &zeroes);
    ig_complaint complaint = {"the bias needs one value for each filter of the weights",
                              &bias->type, weights};
    if (bias->type.rank != 1) return ig_fail_on_shapes(b, complaint.problem, &bias->type, weights);
    bool both_float = ig_dtype_is_float(type.dtype) && ig_dtype_is_float(bias->type.dtype);
    if (!both_float && !ig_check_same_register(b, x, bias)) return &b->placeholder;
    bias = ig_coerce(b, bias, type.dims, complaint);
    return ig_cast(b, bias, type.dtype);
}

ig_value *ig_convolve(ig_builder *b, ig_value *x, ig_value *weights, ig_value *bias,
                      const ig_conv *conv)
{
    ig_dim channels, filters;
    if (!ig_check_same_register(b, x, weights) ||
        !check_window(b, &conv->window, x, &weights->type) ||
        !count_channels(b, conv, &x->type, &weights->type, &channels, &filters))
        return &b->placeholder;
    const ig_window *window = &conv->window;
    ig_type x_type = x->type, kernel = weights->type, type = x->type;
    x_type.dims[1] = channels;
    type.dims[1] = filters;
    for (int i = 0; i < window->rank; i++) {
        ig_dim size = x_type.dims[i + 2];
        kernel.dims[i + 2] = ig_dim_const(b->dims, window->taps[i]);
        type.dims[i + 2] = conv->transposed ? transposed_size(b->dims, window, i, size)
                                            : window_count(b->dims, window, i, size, false);
    }
    ig_value *operands[3];
    operands[0] =
        ig_coerce(b, x, x_type.dims,
                  (ig_complaint){"the input's channels do not match the weights and groups",
                                 &x->type, &weights->type});
    operands[1] = ig_coerce(
        b, weights, kernel.dims,
        (ig_complaint){"the weights do not have the kernel's size", &weights->type, &kernel});
    operands[2] = make_bias(b, bias, x, &weights->type, filters);
    guard_sizes(b, &type, "the input is too small for the kernel", &x->type, &weights->type);
    ig_node node = {.op = IG_OP_CONV,
                    .inputs = operands,
                    .input_count = 3,
                    .output_count = 1,
                    .conv = {clean_window(window), conv->groups, conv->transposed}};
    return ig_emit_accumulated(b, &node, &type, (ig_formula){0});
}
