/* Convolutions and pools. The IR has the channels second, so each lies between two views. */
#include "graph/building.h"
#include "import/tensorflow/lowering.h"

#include <string.h>

typedef struct {
    ig_value *x; /* with its channels second */
    ig_window window;
    bool channels_last, same;
} sliding;

static int64_t span_of(const ig_window *window, int axis)
{
    return (window->taps[axis] - 1) * window->dilation[axis] + 1;
}

/* Reads an attribute that has `each` entries for every axis, and `neutral` for the batch and the
 * channels. Gives entry `which` of the other axes. */
static void read_spatial(ig_tf_lowering *op, const sliding *s, const char *name, int each,
                         int which, int64_t *out)
{
    ig_tf_list list = ig_tf_ints(op, name);
    int rank = s->window.rank, first = s->channels_last ? 1 : 2;
    int64_t neutral = each == 1;
    if (list.count && list.count != each * (rank + 2))
        IG_INVALID(op, "'%s' has %d entries for an input of rank %d", name, list.count, rank + 2);
    for (int axis = 0; axis < rank + 2; axis++) {
        int64_t entry = list.count ? list.items[each * axis + which] : neutral;
        if (entry < neutral || entry > INT32_MAX) {
            IG_INVALID(op, "an entry of '%s' is out of range", name);
            entry = neutral;
        }
        if (axis >= first && axis < first + rank)
            out[axis - first] = entry;
        else if (entry != neutral)
            IG_REFUSE(op, "'%s' on the batch or the channels is not supported", name);
    }
}

/* All but the padding of SAME. `weights` is NULL for a pool. */
static bool read_window(ig_tf_lowering *op, ig_value *x, const ig_value *weights, sliding *s)
{
    int rank = strstr(op->node->op, "3D") ? 3 : 2;
    *s = (sliding){.window.rank = rank, .channels_last = ig_tf_has_channels_last(op)};
    if (!ig_onnx_check_rank(op->onnx, x, rank + 2, rank + 2) ||
        (weights && !(ig_onnx_check_rank(op->onnx, weights, rank + 2, rank + 2) &&
                      ig_onnx_check_same_type(op->onnx, x, weights))))
        return false;
    s->x = s->channels_last ? ig_tf_channels_second(op->b, x) : x;
    int64_t before[IG_MAX_SPATIAL] = {0}, after[IG_MAX_SPATIAL] = {0};
    read_spatial(op, s, "ksize", 1, 0, s->window.taps);
    read_spatial(op, s, "strides", 1, 0, s->window.stride);
    read_spatial(op, s, "dilations", 1, 0, s->window.dilation);
    const char *padding = ig_tf_string(op, op->node, "padding", "");
    s->same = strcmp(padding, "SAME") == 0;
    if (strcmp(padding, "EXPLICIT") == 0) {
        read_spatial(op, s, "explicit_paddings", 2, 0, before);
        read_spatial(op, s, "explicit_paddings", 2, 1, after);
    } else if (!s->same && strcmp(padding, "VALID") != 0) {
        IG_INVALID(op, "the padding '%s' is unknown", padding);
    }
    for (int i = 0; i < rank; i++) {
        if (weights)
            s->window.taps[i] =
                ig_onnx_fixed(op->onnx, weights->type.dims[i], "the kernel's shape");
        if (s->window.taps[i] < 1 || s->window.taps[i] > INT32_MAX)
            IG_INVALID(op, "the kernel is empty or too large");
        s->window.before[i] = ig_dim_const(op->b->dims, before[i]);
        s->window.after[i] = ig_dim_const(op->b->dims, after[i]);
    }
    return ig_builder_ok(op->b);
}

/* What `count` windows cover beyond `size`. */
static ig_dim overhang(ig_dims *pool, const ig_window *window, int i, ig_dim count, ig_dim size)
{
    int64_t stride = window->stride[i];
    return ig_dim_sub(pool, ig_dim_affine(pool, count, stride, span_of(window, i) - stride), size);
}

/* An odd cell of SAME's padding goes last. */
static void pad_to_same(ig_dims *pool, ig_window *window, int i, ig_dim size)
{
    ig_dim total = overhang(pool, window, i, ig_dim_ceil_div(pool, size, window->stride[i]), size);
    if (span_of(window, i) < window->stride[i]) total = ig_dim_max(pool, total, IG_ZERO);
    window->before[i] = ig_dim_div(pool, ig_dim_max(pool, total, IG_ZERO), ig_dim_const(pool, 2));
    window->after[i] = ig_dim_sub(pool, total, window->before[i]);
}

static void pad_forward(ig_dims *pool, sliding *s)
{
    for (int i = 0; s->same && i < s->window.rank; i++)
        pad_to_same(pool, &s->window, i, s->x->type.dims[2 + i]);
}

static ig_value *in_own_order(ig_builder *b, const sliding *s, ig_value *y)
{
    return s->channels_last ? ig_tf_channels_last(b, y) : y;
}

/* [taps..., first, second] as [second, first, taps...] */
static ig_value *taps_last(ig_builder *b, ig_value *weights)
{
    int rank = weights->type.rank, order[INGOT_MAX_RANK] = {rank - 1, rank - 2};
    for (int axis = 2; axis < rank; axis++) order[axis] = axis - 2;
    return ig_transpose(b, weights, order);
}

static ig_value *convolve(ig_tf_lowering *op, const sliding *s, ig_value *weights)
{
    ig_dims *pool = op->b->dims;
    ig_type kernel = weights->type;
    ig_dim *channels = &kernel.dims[kernel.rank - 2];
    int64_t each = ig_onnx_fixed(op->onnx, *channels, "the kernel's shape");
    ig_conv conv = {s->window, .groups = 1};
    if (ig_tf_is(op->node, "DepthwiseConv2dNative")) {
        conv.groups = each;
        channels[1] = ig_dim_mul(pool, channels[0], channels[1]);
        channels[0] = IG_ONE;
        weights = ig_reshape(op->b, weights, kernel.rank, kernel.dims);
    } else if (each > 0 && ig_dim_const_or(pool, s->x->type.dims[1], 0) > each) {
        conv.groups = ig_dim_const_or(pool, s->x->type.dims[1], 0) / each;
    }
    return in_own_order(op->b, s, ig_convolve(op->b, s->x, taps_last(op->b, weights), NULL, &conv));
}

static ig_value *lower_conv(ig_tf_lowering *op)
{
    sliding s;
    if (!read_window(op, op->inputs[0], op->inputs[1], &s)) return op->inputs[0];
    pad_forward(op->b->dims, &s);
    return convolve(op, &s, op->inputs[1]);
}

/* TensorFlow writes a dilated convolution as a plain one between SpaceToBatchND and its inverse. */
ig_value *ig_tf_dilated_conv(ig_tf_lowering *op, const ig_dim *block, const ig_dim *crops, int rank)
{
    ig_dims *pool = op->b->dims;
    ig_tf_lowering conv = *op;
    conv.node = op->node->inputs[0].node;
    const ig_tf_operator *row = ig_tf_operator_of(conv.node);
    if (!row || row->lower != lower_conv) return NULL;
    const ig_tf_node *cut = conv.node->inputs[0].node;
    if (!ig_tf_is(cut, "SpaceToBatchND")) return NULL;
    ig_value *weights = ig_tf_value(conv.node->inputs[1]), *own_block = ig_tf_value(cut->inputs[1]);
    sliding s;
    if (!read_window(&conv, ig_tf_value(cut->inputs[0]), weights, &s) || s.same ||
        !s.channels_last || s.window.rank != rank || ig_onnx_count(pool, &own_block->type) != rank)
        return NULL;
    const ig_dim *sizes = ig_tf_sizes(op, own_block, "block_shape", rank),
                 *pads = ig_tf_sizes(op, ig_tf_value(cut->inputs[2]), "paddings", 2 * rank);
    ig_window *window = &s.window;
    for (int i = 0; i < rank; i++) {
        if (!sizes || !pads || sizes[i] != block[i] || window->stride[i] != 1 ||
            window->dilation[i] != 1 || window->before[i] != IG_ZERO || window->after[i] != IG_ZERO)
            return NULL;
        window->dilation[i] = ig_dim_const_or(pool, block[i], 1);
        window->before[i] = ig_dim_sub(pool, pads[2 * i], crops[2 * i]);
        window->after[i] = ig_dim_sub(pool, pads[2 * i + 1], crops[2 * i + 1]);
        if (ig_dim_const_or(pool, window->before[i], -1) < 0 ||
            ig_dim_const_or(pool, window->after[i], -1) < 0)
            return NULL;
    }
    return convolve(&conv, &s, weights);
}

/* The window is that of the convolution which would take the result back to x. */
static ig_value *lower_transposed_conv(ig_tf_lowering *op)
{
    ig_dims *pool = op->b->dims;
    sliding s;
    if (!read_window(op, op->inputs[2], op->inputs[1], &s)) return op->inputs[2];
    ig_window *window = &s.window;
    int rank = window->rank;
    bool spatial_only = ig_onnx_count(pool, &op->inputs[0]->type) == rank;
    const ig_dim *sizes =
        ig_tf_sizes(op, op->inputs[0], "input_sizes", spatial_only ? rank : rank + 2);
    if (!sizes) return s.x;
    ig_dim filters = op->inputs[1]->type.dims[rank];
    if (!spatial_only)
        ig_add_guard(op->b, IG_GUARD_EQUAL, sizes[s.channels_last ? rank + 1 : 1], filters,
                     "a transposed convolution in groups is not supported", NULL, NULL);
    sizes += spatial_only ? 0 : s.channels_last ? 1 : 2;
    for (int i = 0; i < rank; i++) {
        ig_dim total = overhang(pool, window, i, s.x->type.dims[2 + i], sizes[i]);
        if (s.same)
            window->before[i] =
                ig_dim_div(pool, ig_dim_max(pool, total, IG_ZERO), ig_dim_const(pool, 2));
        window->after[i] = ig_dim_sub(pool, total, window->before[i]);
    }
    ig_conv conv = {*window, .groups = 1, .transposed = true};
    return in_own_order(op->b, &s,
                        ig_convolve(op->b, s.x, taps_last(op->b, op->inputs[1]), NULL, &conv));
}

static ig_value *lower_pool(ig_tf_lowering *op)
{
    sliding s;
    if (op->input_count > 1)
        return IG_REFUSE(op, "a window that is given by inputs is not supported");
    if (!read_window(op, op->inputs[0], NULL, &s)) return op->inputs[0];
    pad_forward(op->b->dims, &s);
    ig_pool pool = {op->node->op[0] == 'M' ? IG_POOL_MAX : IG_POOL_MEAN, s.window};
    return in_own_order(op->b, &s, ig_pool_over(op->b, s.x, &pool, false));
}

const ig_tf_operator ig_tf_windows[] = {
    {"Conv2D", lower_conv, 2, NULL},
    {"Conv3D", lower_conv, 2, NULL},
    {"DepthwiseConv2dNative", lower_conv, 2, NULL},
    {"Conv2DBackpropInput", lower_transposed_conv, 3, NULL},
    {"Conv3DBackpropInputV2", lower_transposed_conv, 3, NULL},
    {"AvgPool", lower_pool, 1, NULL},
    {"AvgPool3D", lower_pool, 1, NULL},
    {"MaxPool", lower_pool, 1, NULL},
    {"MaxPool3D", lower_pool, 1, NULL},
    {0},
};
