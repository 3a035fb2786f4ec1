#include "passes/weights.h"

#include "passes/indexing.h"

#include <math.h>

bool ig_is_product_dtype(ingot_dtype dtype)
{
    return ig_register_type(dtype) == INGOT_FLOAT32;
}

ig_conv_weights ig_weights_of(const ig_rewriter *rw, const ig_node *conv)
{
    const ig_value *weights = conv->inputs[1], *bias = conv->inputs[2];
    return (ig_conv_weights){.weights = weights->node->constant.data,
                             .bias = bias->node->constant.data,
                             .dtype = weights->type.dtype,
                             .rows = ig_dim_const_or(rw->b.dims, weights->type.dims[0], 0),
                             .columns = ig_dim_const_or(rw->b.dims, weights->type.dims[1], 0),
                             .taps = ig_tap_count(&conv->conv.window),
                             .filters = ig_dim_const_or(rw->b.dims, bias->type.dims[0], 0)};
}

double ig_largest_weight(const ig_conv_weights *weights, int64_t filter)
{
    int64_t depth = weights->columns * weights->taps;
    double largest = 0;
    for (int64_t at = filter * depth; at < (filter + 1) * depth; at++) {
        double size = fabs(ig_get_real(weights->weights, weights->dtype, at));
        if (size > largest) largest = size;
    }
    return largest;
}

static ig_value *new_floats(ig_builder *b, const ig_type *type, float **data)
{
    void *memory;
    ig_value *value = ig_const_new(b, type, &memory);
    *data = memory;
    return value;
}

ig_type ig_weights_type(ig_builder *b, int64_t filters, int64_t channels, const ig_window *window)
{
    ig_type type = {INGOT_FLOAT32,
                    2 + window->rank,
                    {ig_dim_const(b->dims, filters), ig_dim_const(b->dims, channels)}};
    for (int s = 0; s < window->rank; s++)
        type.dims[2 + s] = ig_dim_const(b->dims, window->taps[s]);
    return type;
}

ig_value *ig_new_weights(ig_builder *b, int64_t filters, int64_t channels, const ig_window *window,
                         float **data)
{
    ig_type type = ig_weights_type(b, filters, channels, window);
    return new_floats(b, &type, data);
}

ig_value *ig_new_bias(ig_builder *b, int64_t filters, float **data)
{
    return new_floats(b, &(ig_type){INGOT_FLOAT32, 1, {ig_dim_const(b->dims, filters)}}, data);
}

bool ig_has_plain_epilogue(const ig_node *node)
{
    return node->output_count == 1 && node->epilogue.count == 1 &&
           node->epilogue.instrs[0].op == IG_ACC;
}

ig_value *ig_emit_conv(ig_rewriter *rw, const ig_node *conv, ig_value *x, ig_value *weights,
                       ig_value *bias, const ig_type *types)
{
    ig_node node = *conv;
    node.inputs = ig_scratch(rw, conv->input_count, sizeof *node.inputs);
    if (!node.inputs) return &rw->b.placeholder;
    for (int i = 3; i < conv->input_count; i++) node.inputs[i] = conv->inputs[i];
    node.inputs[0] = x;
    node.inputs[1] = weights;
    node.inputs[2] = bias;
    return ig_emit(&rw->b, &node, types);
}
