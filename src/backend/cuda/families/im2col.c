#include "backend/cuda/families/im2col.h"

enum { MAX_STRIDE = 8, MAX_CORNER_2D = 127, MAX_CORNER_3D = 15 };

bool ig_im2col_fits(const ig_step *step)
{
    const ig_window *window = &step->node->conv.window;
    const ig_dims *pool = step->graph->dims;
    int64_t limit = window->rank == 3 ? MAX_CORNER_3D : MAX_CORNER_2D;
    for (int s = 0; s < window->rank; s++) {
        int64_t reach = (window->taps[s] - 1) * window->dilation[s], before, after;
        if (window->stride[s] > MAX_STRIDE ||
            ig_dim_high(pool, step->node->inputs[0]->type.dims[2 + s]) < 1)
            return false;
        /* Symbolic padding keeps the size, so it lies between 0 and the reach. */
        bool fixed = ig_dim_is_const(pool, window->before[s], &before) &&
                     ig_dim_is_const(pool, window->after[s], &after);
        if (!fixed) before = reach, after = 0;
        int64_t upper = after - reach;
        if (reach > 2 * limit + 1 || before > limit + 1 || -before > limit || upper > limit ||
            upper - window->stride[s] < -limit - 2)
            return false;
    }
    return true;
}

/* The stride from pixel to pixel, if the windows are the pixels and lie evenly apart; else -1. */
static int64_t row_stride(const ig_conv_geometry *g, int64_t images)
{
    int64_t stride = -1, pixels = 1;
    for (int axis = IG_MAX_SPATIAL - 1; axis >= -1; axis--) {
        if (axis >= 0 && (g->taps[axis] != 1 || g->stride[axis] != 1 || g->before[axis] != 0 ||
                          g->in[axis] != g->out[axis]))
            return -1;
        int64_t size = axis < 0 ? images : g->in[axis],
                step = axis < 0 ? g->image_stride : g->in_strides[axis];
        if (size == 1) continue;
        if (pixels == 1) stride = step;
        if (step != stride * pixels) return -1;
        pixels *= size;
    }
    return pixels == 1 ? 0 : stride;
}

/* An axis of size 1 has a stride of 0, and the driver wants a real one. */
static void add_axis(ig_cuda_tensor *tensor, int64_t size, int64_t stride)
{
    uint64_t element = ingot_dtype_size(tensor->dtype),
             inner = tensor->rank > 1 ? tensor->byte_strides[tensor->rank - 2] : element;
    uint64_t dense = (inner * tensor->dims[tensor->rank - 1] + 15) / 16 * 16;
    tensor->byte_strides[tensor->rank - 1] = size == 1 ? dense : (uint64_t)stride * element;
    tensor->dims[tensor->rank++] = (uint64_t)size;
}

ingot_status ig_im2col_map(const ig_binding *binding, const ig_conv_geometry *g, int rows,
                           int row_bytes, ig_tensor_map *map, int *load, ingot_error *error)
{
    const ig_tensor *x = &binding->operands->inputs[0];
    uint32_t channels = (uint32_t)(row_bytes / ingot_dtype_size(x->dtype));
    ig_cuda_tensor tensor = {
        x->data, x->dtype, 1, {(uint64_t)g->channels}, .swizzle_bytes = row_bytes};
    int64_t stride = row_stride(g, x->dims[0]);
    if (stride >= 0) {
        *load = IG_LOAD_ROWS;
        add_axis(&tensor, g->pixels, stride);
        return ig_cuda_map_tiles(binding->device, &tensor, (uint32_t[]){channels, (uint32_t)rows},
                                 map, error);
    }
    *load = x->rank == 5 ? IG_LOAD_IM2COL_3D : IG_LOAD_IM2COL_2D;
    int lower[IG_MAX_SPATIAL] = {0}, upper[IG_MAX_SPATIAL] = {0};
    uint32_t steps[IG_MAX_SPATIAL] = {0};
    for (int i = 0; i < (x->rank == 5 ? 3 : 2); i++) {
        int axis = IG_MAX_SPATIAL - 1 - i;
        add_axis(&tensor, g->in[axis], g->in_strides[axis]);
        /* The corners bound the first taps, from the input's first and last pixels. */
        lower[i] = -g->before[axis];
        upper[i] = lower[i] + (g->out[axis] - 1) * g->stride[axis] - (g->in[axis] - 1);
        steps[i] = (uint32_t)g->stride[axis];
    }
    add_axis(&tensor, x->dims[0], g->image_stride);
    return ig_cuda_map_im2col(binding->device, &tensor, lower, upper, steps, channels,
                              (uint32_t)rows, map, error);
}

ingot_status ig_patch_map(const ig_binding *binding, const ig_conv_geometry *g, int width,
                          int height, int row_bytes, ig_tensor_map *map, ingot_error *error)
{
    const ig_tensor *x = &binding->operands->inputs[0];
    ig_cuda_tensor tensor = {
        x->data, x->dtype, 1, {(uint64_t)g->channels}, .swizzle_bytes = row_bytes};
    for (int axis = IG_MAX_SPATIAL - 1; axis >= 0; axis--)
        add_axis(&tensor, g->in[axis], g->in_strides[axis]);
    add_axis(&tensor, x->dims[0], g->image_stride);
    const uint32_t box[] = {(uint32_t)(row_bytes / ingot_dtype_size(x->dtype)), (uint32_t)width,
                            (uint32_t)height, 1, 1};
    return ig_cuda_map_tiles(binding->device, &tensor, box, map, error);
}
