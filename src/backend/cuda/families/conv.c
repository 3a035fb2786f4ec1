#include "backend/cuda/families/conv.h"

#include "backend/cuda/families/sums.h"
#include "base/sizes.h"

#include <string.h>

/* Kernels count in 32 bits, and go a little past the end. */
enum { MAX_COUNT = INT32_MAX - (1 << 20) };

static int64_t result_filters(const ig_step *step, int result)
{
    return ig_dim_const_or(step->graph->dims, step->node->outputs[result]->type.dims[1], 0) /
           step->node->conv.groups;
}

ig_conv_sizes ig_conv_sizes_of(const ig_step *step, int padding)
{
    const ig_node *node = step->node;
    ig_conv_sizes sizes = {.step = step,
                           .groups = node->conv.groups,
                           .channels =
                               ig_dim_const_or(step->graph->dims, node->inputs[1]->type.dims[1], 0),
                           .taps = 1,
                           .padding = padding,
                           .element_bytes = ingot_dtype_size(node->inputs[0]->type.dtype)};
    for (int s = 0; s < node->conv.window.rank; s++) sizes.taps *= node->conv.window.taps[s];
    for (int i = 0; i < node->output_count; i++) {
        sizes.filters += result_filters(step, i);
        sizes.packed_filters += ig_round_up(result_filters(step, i), padding);
    }
    return sizes;
}

int64_t ig_packed_filter(const ig_conv_sizes *sizes, int64_t filter)
{
    int64_t first = 0;
    for (int i = 0; filter >= result_filters(sizes->step, i); i++) {
        filter -= result_filters(sizes->step, i);
        first += ig_round_up(result_filters(sizes->step, i), sizes->padding);
    }
    return first + filter;
}

float ig_conv_weight(const ig_conv_sizes *sizes, int64_t group, int64_t filter, int64_t channel,
                     int64_t tap)
{
    const ig_value *weights = sizes->step->node->inputs[1];
    int64_t at =
        ((group * sizes->filters + filter) * sizes->channels + channel) * sizes->taps + tap;
    return (float)ig_get_real(weights->node->constant.data, weights->type.dtype, at);
}

/* The tensor cores would cut the low bits off; rounding halves the error and removes its bias. */
float ig_tensor_core_weight(const ig_conv_sizes *sizes, int64_t group, int64_t filter,
                            int64_t channel, int64_t tap)
{
    float value = ig_conv_weight(sizes, group, filter, channel, tap);
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (sizes->element_bytes == sizeof bits && (bits & 0x7F800000u) != 0x7F800000u)
        bits = (bits + 0xFFF + (bits >> 13 & 1)) & ~0x1FFFu;
    memcpy(&value, &bits, sizeof bits);
    return value;
}

ingot_dtype ig_packed_dtype(const ig_step *step)
{
    return step->node->conv.quantized ? INGOT_INT8 : step->node->inputs[0]->type.dtype;
}

int64_t ig_window_at(const ig_window *window, const int64_t *values, int axis)
{
    int s = axis - (IG_MAX_SPATIAL - window->rank);
    return s < 0 ? 1 : values[s];
}

int64_t ig_conv_pixels(const ig_node *node, const int64_t *dim_values)
{
    const ig_type *type = &node->outputs[0]->type;
    double pixels = 1;
    for (int axis = 0; axis < type->rank; axis++)
        if (axis != 1) pixels *= (double)dim_values[type->dims[axis]];
    return pixels < 1 ? 1 : pixels > MAX_COUNT ? (int64_t)MAX_COUNT + 1 : (int64_t)pixels;
}

static int narrowed(int64_t value, bool *fits)
{
    *fits &= value <= MAX_COUNT && value >= -MAX_COUNT;
    return *fits ? (int)value : 0;
}

ingot_status ig_bind_conv(const ig_binding *binding, const ig_conv_sizes *sizes,
                          ig_conv_arguments *arguments, ingot_error *error)
{
    const ig_operands *operands = binding->operands;
    const ig_window *window = &binding->step->node->conv.window;
    const ig_tensor *x = &operands->inputs[0];
    ig_conv_geometry *g = &arguments->g;
    bool fits = true;
    g->pixels = narrowed(ig_conv_pixels(binding->step->node, operands->dim_values), &fits);
    g->channels = narrowed(sizes->channels, &fits);
    g->filters = narrowed(sizes->filters, &fits);
    g->packed_filters = narrowed(sizes->packed_filters, &fits);
    g->image_stride = x->strides[0];
    narrowed(sizes->taps * ig_round_up(sizes->channels, 8), &fits);
    for (int axis = 0; axis < IG_MAX_SPATIAL; axis++) {
        int s = axis - (IG_MAX_SPATIAL - window->rank);
        g->in[axis] = narrowed(ig_window_at(window, x->dims + 2, axis), &fits);
        g->out[axis] = narrowed(ig_window_at(window, operands->outputs[0].dims + 2, axis), &fits);
        g->taps[axis] = narrowed(ig_window_at(window, window->taps, axis), &fits);
        g->stride[axis] = narrowed(ig_window_at(window, window->stride, axis), &fits);
        g->dilation[axis] = narrowed(ig_window_at(window, window->dilation, axis), &fits);
        g->before[axis] = s < 0 ? 0 : narrowed(operands->dim_values[window->before[s]], &fits);
        g->in_strides[axis] = s < 0 ? 0 : x->strides[2 + s];
        narrowed((int64_t)g->out[axis] * g->stride[axis] +
                     (int64_t)g->taps[axis] * g->dilation[axis],
                 &fits);
    }
    arguments->x = x->data;
    ig_bind_packed(sizes, operands->packed, arguments);
    if (fits) return INGOT_OK;
    return IG_FAIL(error, INGOT_UNSUPPORTED,
                   "a convolution on a GPU takes fewer than 2^31 pixels; use a smaller batch");
}
