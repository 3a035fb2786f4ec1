/* Activations, products with weights, pools and norms. */
#include "engine/layer.h"

#include "graph/neural.h"
#include "import/onnx/operators/activations.h"

#include <inttypes.h>
#include <math.h>

static ig_reg formula_of(ig_expr *e, ingot_activation kind, ig_reg x)
{
    static const struct {
        const char *onnx_name;
        float factors[2];
    } shared[] = {[INGOT_RELU] = {"Relu", {0}},
                  [INGOT_SILU] = {"Swish", {1}},
                  [INGOT_MISH] = {"Mish", {0}},
                  [INGOT_SOFTPLUS] = {"Softplus", {0}},
                  [INGOT_HARD_SIGMOID] = {"HardSigmoid", {1.0F / 6, 0.5F}},
                  [INGOT_HARD_SWISH] = {"HardSwish", {0}}};
    if (!ig_check_choice(e->b, (int)kind, IG_COUNT(shared))) return x;
    if (kind == INGOT_RELU6) return ig_expr_with(e, IG_MIN, ig_expr_with(e, IG_MAX, x, 0), 6);
    if (kind != INGOT_GELU)
        return ig_onnx_activation_named(shared[kind].onnx_name)
            ->formula(e, x, shared[kind].factors);
    ig_reg gate = ig_expr_unary(e, IG_ERF, ig_expr_with(e, IG_MUL, x, M_SQRT1_2));
    ig_reg half = ig_expr_with(e, IG_MUL, x, 0.5);
    return ig_expr_binary(e, IG_MUL, half, ig_expr_with(e, IG_ADD, gate, 1));
}

ingot_tensor *ingot_add_activation(ingot_network *network, ingot_activation kind, ingot_tensor *x)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "activation", x);
    if (!b || !ig_check_floats(b, ig_value_of(x))) return NULL;
    ig_expr e = {.b = b};
    ig_reg result = formula_of(&e, kind, ig_expr_load(&e, ig_value_of(x)));
    return ig_end_layer(b, ig_map(&e, result, &ig_value_of(x)->type));
}

static ingot_tensor *leak(ig_expr *e, ig_value *x, ig_reg slope)
{
    ig_reg value = ig_expr_load(e, x), below = ig_expr_with(e, IG_LESS, value, 0);
    ig_reg result = ig_expr_select(e, below, ig_expr_binary(e, IG_MUL, value, slope), value);
    return ig_end_layer(e->b, ig_map(e, result, &x->type));
}

ingot_tensor *ingot_add_leaky_relu(ingot_network *network, ingot_tensor *x, float slope)
{
    ig_expr e = {.b = IG_BEGIN_LAYER(network, "leaky_relu", x)};
    if (!e.b || !ig_check_floats(e.b, ig_value_of(x))) return NULL;
    return leak(&e, ig_value_of(x), ig_expr_real(&e, ingot_tensor_dtype(x), slope));
}

ingot_tensor *ingot_add_prelu(ingot_network *network, ingot_tensor *x, ingot_tensor *slopes)
{
    ig_expr e = {.b = IG_BEGIN_LAYER(network, "prelu", x, slopes)};
    if (!e.b || !ig_check_floats(e.b, ig_value_of(x))) return NULL;
    return leak(&e, ig_value_of(x),
                ig_expr_load(&e, ig_along_channels(e.b, ig_value_of(x), ig_value_of(slopes))));
}

ingot_window ingot_square_window(int64_t size, int64_t stride, int64_t padding)
{
    return (ingot_window){2,      {size, size},       {stride, stride},
                          {1, 1}, {padding, padding}, {padding, padding}};
}

static ig_window window_of(ig_builder *b, const ingot_window *given, bool may_crop)
{
    ig_window window = {.rank = given->rank};
    if (given->rank < 1 || given->rank > IG_MAX_SPATIAL)
        ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "a window has 1 to %d axes, not %d",
                        IG_MAX_SPATIAL, given->rank);
    for (int i = 0; ig_builder_ok(b) && i < given->rank; i++) {
        if (!may_crop && (given->pad_before[i] < 0 || given->pad_after[i] < 0))
            ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "the padding is negative");
        window.taps[i] = given->size[i];
        window.stride[i] = given->stride[i];
        window.dilation[i] = given->dilation[i];
        window.before[i] = ig_dim_const(b->dims, given->pad_before[i]);
        window.after[i] = ig_dim_const(b->dims, given->pad_after[i]);
    }
    return window;
}

static ingot_tensor *convolve(ig_builder *b, ingot_tensor *x, ingot_tensor *weights,
                              ingot_tensor *bias, const ingot_window *window, ig_conv conv)
{
    if (!b || !ig_check_floats(b, ig_value_of(x))) return NULL;
    ig_name_layer_after(b, ig_value_of(weights));
    conv.window = window_of(b, window, conv.transposed);
    return ig_end_layer(
        b, ig_convolve(b, ig_value_of(x), ig_value_of(weights), ig_value_of(bias), &conv));
}

ingot_tensor *ingot_add_conv(ingot_network *network, ingot_tensor *x, ingot_tensor *weights,
                             ingot_tensor *bias, ingot_window window, int64_t groups)
{
    return convolve(IG_BEGIN_LAYER(network, "conv", x, weights), x, weights, bias, &window,
                    (ig_conv){.groups = groups});
}

ingot_tensor *ingot_add_transposed_conv(ingot_network *network, ingot_tensor *x,
                                        ingot_tensor *weights, ingot_tensor *bias,
                                        ingot_window window, int64_t groups)
{
    return convolve(IG_BEGIN_LAYER(network, "transposed_conv", x, weights), x, weights, bias,
                    &window, (ig_conv){.groups = groups, .transposed = true});
}

ingot_tensor *ingot_add_linear(ingot_network *network, ingot_tensor *x, ingot_tensor *weights,
                               ingot_tensor *bias)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "linear", x, weights);
    if (!b) return NULL;
    ig_value *matrix = ig_value_of(weights), *shift = ig_value_of(bias);
    ig_name_layer_after(b, matrix);
    if (matrix->type.rank != 2 ||
        (shift && (shift->type.rank != 1 || shift->type.dims[0] != matrix->type.dims[0])))
        return ig_end_layer(
            b, ig_builder_fail(b, INGOT_INVALID_ARGUMENT,
                               "the weights must be [outputs, inputs], and the bias [outputs]"));
    ig_value *y = ig_matmul(b, ig_value_of(x), ig_transpose(b, matrix, (int[]){1, 0}));
    return ig_end_layer(b, shift ? ig_binary(b, IG_ADD, shift, y) : y);
}

static const ig_pool_kind pool_kinds[] = {[INGOT_POOL_MAX] = IG_POOL_MAX,
                                          [INGOT_POOL_MEAN] = IG_POOL_MEAN,
                                          [INGOT_POOL_MEAN_WITH_PADDING] =
                                              IG_POOL_MEAN_WITH_PADDING};

ingot_tensor *ingot_add_pool(ingot_network *network, ingot_pool_op op, ingot_tensor *x,
                             ingot_window window)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "pool", x);
    if (!b || !ig_check_choice(b, (int)op, IG_COUNT(pool_kinds))) return NULL;
    ig_pool pool = {pool_kinds[op], window_of(b, &window, false)};
    return ig_end_layer(b, ig_pool_over(b, ig_value_of(x), &pool, false));
}

/* 0, and the network fails, if x has no such axis. */
static unsigned axes_from(ig_builder *b, const ig_value *x, int first)
{
    return ig_resolve_axis(b, x, &first) ? (1U << x->type.rank) - (1U << first) : 0;
}

ingot_tensor *ingot_add_global_pool(ingot_network *network, ingot_pool_op op, ingot_tensor *x)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "global_pool", x);
    if (!b || !ig_check_choice(b, (int)op, IG_COUNT(pool_kinds))) return NULL;
    ig_value *source = ig_value_of(x);
    unsigned axes = axes_from(b, source, 2);
    if (op != INGOT_POOL_MAX) return ig_end_layer(b, ig_mean_over(b, source, axes));
    ig_value *largest = ig_reduce_axes(b, IG_REDUCE_MAX, source, axes, true);
    return ig_end_layer(b, ig_cast(b, largest, source->type.dtype));
}

ingot_tensor *ingot_add_scale(ingot_network *network, ingot_tensor *x, ingot_tensor *scale,
                              ingot_tensor *shift)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "scale", x);
    return b ? ig_end_layer(
                   b, ig_scale_channels(b, ig_value_of(x), ig_value_of(scale), ig_value_of(shift)))
             : NULL;
}

static bool check_norm(ig_builder *b, const ingot_tensor *x, float epsilon)
{
    if (!(epsilon >= 0 && isfinite(epsilon)))
        ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "epsilon cannot be %g", epsilon);
    return ig_check_floats(b, ig_value_of(x));
}

ingot_tensor *ingot_add_batch_norm(ingot_network *network, ingot_tensor *x, ingot_tensor *scale,
                                   ingot_tensor *shift, ingot_tensor *mean, ingot_tensor *variance,
                                   float epsilon)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "batch_norm", x, scale, shift, mean, variance);
    if (!b || !check_norm(b, x, epsilon)) return NULL;
    ig_name_layer_after(b, ig_value_of(scale));
    ig_value *parameters[] = {ig_value_of(scale), ig_value_of(shift), ig_value_of(mean),
                              ig_value_of(variance)};
    return ig_end_layer(b, ig_batch_norm(b, ig_value_of(x), parameters, epsilon));
}

ingot_tensor *ingot_add_norm(ingot_network *network, ingot_tensor *x, int first_axis, float epsilon)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "norm", x);
    if (!b || !check_norm(b, x, epsilon)) return NULL;
    unsigned axes = axes_from(b, ig_value_of(x), first_axis);
    return ig_end_layer(b, ig_norm(b, ig_value_of(x), axes, epsilon));
}

ingot_tensor *ingot_add_group_norm(ingot_network *network, ingot_tensor *x, int64_t groups,
                                   float epsilon)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "group_norm", x);
    if (!b || !check_norm(b, x, epsilon) || !axes_from(b, ig_value_of(x), 1)) return NULL;
    const ig_type *type = &ig_value_of(x)->type;
    if (groups < 1 || !ig_dim_is_multiple(b->dims, type->dims[1], groups))
        return ig_end_layer(b, ig_builder_fail(b, INGOT_INVALID_ARGUMENT,
                                               "the channels do not divide into %" PRId64 " groups",
                                               groups));
    ig_dim count = ig_dim_const(b->dims, groups);
    ig_dim split[INGOT_MAX_RANK + 1] = {type->dims[0], count,
                                        ig_dim_div(b->dims, type->dims[1], count)};
    for (int axis = 2; axis < type->rank; axis++) split[axis + 1] = type->dims[axis];
    ig_value *grouped = ig_reshape(b, ig_value_of(x), type->rank + 1, split);
    ig_value *result = ig_norm(b, grouped, axes_from(b, grouped, 2), epsilon);
    return ig_end_layer(b, ig_reshape(b, result, type->rank, type->dims));
}
