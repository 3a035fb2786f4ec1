#include "harness/kit.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

void *kit_need(void *allocated)
{
    if (allocated) return allocated;
    fputs("out of memory\n", stderr);
    exit(1);
}

static uint64_t next_bits(uint64_t *seed)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return *seed ^ *seed >> 29;
}

static double next_real(uint64_t *seed)
{
    return ((double)(next_bits(seed) >> 12) + 0.5) * 0x1p-51 - 1;
}

static int64_t next_integer(ingot_dtype dtype, uint64_t *seed)
{
    uint64_t choice = next_bits(seed) >> 32;
    if (dtype == INGOT_BOOL) return (int64_t)(choice & 1);
    uint64_t top_bit = UINT64_C(1) << (8 * ingot_dtype_size(dtype) - 1);
    if (choice % 16 == 0) return (int64_t)(top_bit - choice / 16 % 2);
    return choice % 16 < 4 ? (int64_t)next_bits(seed) : (int64_t)(choice / 16 % 17) - 5;
}

int64_t *kit_offsets(const ig_tensor *tensor, ig_arena *arena)
{
    int64_t total = ig_tensor_count(tensor), known = 1;
    int64_t *offsets = KIT_NEW(arena, int64_t, total);
    for (int axis = tensor->rank - 1; axis >= 0 && total > 0; axis--) {
        for (int64_t i = known; i < known * tensor->dims[axis]; i++)
            offsets[i] = offsets[i - known] + tensor->strides[axis];
        known *= tensor->dims[axis];
    }
    return offsets;
}

void kit_fill(const ig_tensor *tensor, uint64_t *seed)
{
    ig_arena arena = {0};
    const int64_t *offsets = kit_offsets(tensor, &arena);
    for (int64_t i = 0, count = ig_tensor_count(tensor); i < count; i++) {
        if (ig_dtype_is_float(tensor->dtype))
            ig_set_real(tensor->data, tensor->dtype, offsets[i], next_real(seed));
        else
            ig_set_integer(tensor->data, tensor->dtype, offsets[i],
                           next_integer(tensor->dtype, seed));
    }
    ig_arena_free(&arena);
}

ig_tensor kit_tensor(ingot_dtype dtype, const ingot_shape *shape, uint64_t *seed, ig_arena *arena)
{
    ig_tensor tensor = {.dtype = dtype, .rank = shape->rank};
    int64_t count = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        tensor.dims[axis] = shape->dims[axis];
        tensor.strides[axis] = count;
        count *= shape->dims[axis];
    }
    tensor.data = kit_need(ig_arena_array(arena, count, ingot_dtype_size(dtype)));
    kit_fill(&tensor, seed);
    return tensor;
}

ig_graph *kit_begin(kit *k, bool symbolic, ingot_dtype real)
{
    *k = (kit){.b = &k->builder, .symbolic = symbolic, .real = real, .seed = 1};
    ig_graph *graph = kit_need(ig_graph_create(NULL));
    ig_builder_init(k->b, graph);
    ig_begin_source(k->b, "test", "Test");
    return graph;
}

ig_dim kit_dim(kit *k, int64_t size)
{
    return ig_dim_const(k->b->dims, size);
}

static ig_dim symbol_for(kit *k, int64_t size)
{
    for (int i = 0; i < k->symbol_count; i++)
        if (k->symbols[i].size == size) return k->symbols[i].dim;
    char name[16];
    snprintf(name, sizeof name, "s%d", k->symbol_count);
    k->symbols[k->symbol_count].size = size;
    return k->symbols[k->symbol_count++].dim =
               ig_dim_symbol(k->b->dims, name, 0, IG_SYMBOL_MAX - 1);
}

ig_value *kit_input(kit *k, ingot_dtype dtype, const char *shape)
{
    int index = k->b->graph->input_count;
    ingot_shape *sizes = &k->shapes[index];
    ig_type type = {.dtype = dtype};
    for (char *at = (char *)shape; *at; at += *at == ' ') {
        bool dynamic = *at == '?';
        int64_t size = sizes->dims[type.rank] = strtoll(at + dynamic, &at, 10);
        type.dims[type.rank++] = dynamic && k->symbolic ? symbol_for(k, size) : kit_dim(k, size);
    }
    sizes->rank = type.rank;
    char name[16];
    snprintf(name, sizeof name, "x%d", index);
    return ig_input(k->b, name, &type);
}

void kit_output(kit *k, ig_value *value)
{
    char name[16];
    snprintf(name, sizeof name, "y%d", k->b->graph->output_count);
    ig_add_output(k->b, name, value);
}

ig_value *kit_constant(kit *k, int rank, const int64_t *dims, double bound)
{
    ig_type type = {.dtype = INGOT_FLOAT32, .rank = rank};
    int64_t count = 1;
    for (int axis = 0; axis < rank; axis++) {
        type.dims[axis] = kit_dim(k, dims[axis]);
        count *= dims[axis];
    }
    void *data;
    ig_value *constant = ig_const_new(k->b, &type, &data);
    for (int64_t i = 0; data && i < count; i++)
        ig_set_real(data, type.dtype, i, bound * next_real(&k->seed));
    return constant;
}

static int64_t on_axis(const int *values, int axis)
{
    while (axis >= 0 && values[axis] == 0) axis--;
    return axis < 0 ? 1 : values[axis];
}

ig_window kit_window_of(kit *k, const kit_window *window, const ig_value *x)
{
    ig_window result = {.rank = x->type.rank > 2 ? x->type.rank - 2 : 0};
    for (int axis = 0; axis < result.rank; axis++) {
        result.taps[axis] = on_axis(window->taps, axis);
        result.stride[axis] = on_axis(window->stride, axis);
        result.dilation[axis] = on_axis(window->dilation, axis);
        int64_t same = (result.taps[axis] - 1) * result.dilation[axis] / 2;
        result.before[axis] = kit_dim(k, window->own_padding ? window->before[axis] : same);
        result.after[axis] = kit_dim(k, window->own_padding ? window->after[axis] : same);
    }
    return result;
}

ig_value *kit_convolve(kit *k, ig_value *x, const kit_conv *conv)
{
    ig_conv attributes = {kit_window_of(k, &conv->window, x), conv->groups ? conv->groups : 1,
                          .transposed = conv->transposed};
    int64_t channels = ig_dim_const_or(k->b->dims, x->type.dims[1], 0);
    int64_t dims[INGOT_MAX_RANK] = {conv->transposed ? channels : conv->filters,
                                    (conv->transposed ? conv->filters : channels) /
                                        attributes.groups};
    int64_t depth = channels / attributes.groups;
    for (int axis = 0; axis < attributes.window.rank; axis++) {
        dims[2 + axis] = attributes.window.taps[axis];
        depth *= dims[2 + axis];
    }
    ig_value *weights = kit_constant(k, attributes.window.rank + 2, dims, 3 / sqrt((double)depth));
    ig_value *bias = kit_constant(k, 1, &(int64_t){conv->filters}, 0.5);
    return ig_convolve(k->b, x, weights, bias, &attributes);
}

ig_value *kit_pointwise(kit *k, ig_value *x, int filters)
{
    return kit_convolve(k, x, &(kit_conv){.filters = filters});
}

void kit_finish_inside(kit *k, ig_value *x)
{
    int channels = (int)ig_dim_const_or(k->b->dims, x->type.dims[1], 0);
    kit_output(k, kit_convolve(k, x, &(kit_conv){channels, {.taps = {3, 1}}, .groups = channels}));
}

ig_value *kit_with(kit *k, ig_scalar_op op, ig_value *x, double constant)
{
    return ig_binary(k->b, op, x, ig_const_real(k->b, x->type.dtype, constant));
}

ig_value *kit_relu(kit *k, ig_value *x)
{
    return kit_with(k, IG_MAX, x, 0);
}
