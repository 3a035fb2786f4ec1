/* Nearest and linear resizing of the axes after the channels. */
#include "backend/cpu/window.h"

enum { LAST = IG_MAX_SPATIAL - 1 };

/* The one or two source elements of a result, along one axis. */
typedef struct {
    int count;
    int64_t offsets[2];
    float weights[2];
} axis_taps;

static int64_t tap_count(const ig_resize *resize)
{
    return resize->mode == IG_RESIZE_LINEAR ? INT64_C(1) << __builtin_popcount(resize->axes) : 1;
}

static float source_position(const ig_resize *resize, int axis, const ig_window_axis *sizes,
                             int64_t result)
{
    float from = (float)sizes->in, to = (float)sizes->out, at = (float)result;
    float scale = resize->scales[axis] != 0 ? resize->scales[axis] : to / from;
    switch (resize->mapping) {
    case IG_ASYMMETRIC: return at / scale;
    case IG_TF_HALF_PIXEL_FOR_NN: return (at + 0.5f) / scale;
    case IG_ALIGN_CORNERS: return to > 1 ? at * (from - 1) / (to - 1) : 0;
    default:
        if (resize->mapping == IG_PYTORCH_HALF_PIXEL && to <= 1) return 0;
        return (at + 0.5f) / scale - 0.5f;
    }
}

static bool rounds_up(ig_resize_rounding rounding, float fraction)
{
    switch (rounding) {
    case IG_HALF_DOWN: return fraction > 0.5f;
    case IG_HALF_UP: return fraction >= 0.5f;
    default: return rounding == IG_ROUND_UP && fraction > 0;
    }
}

static int64_t offset_of(const ig_window_axis *sizes, int64_t index)
{
    return ig_max(0, ig_min(index, sizes->in - 1)) * sizes->in_stride;
}

/* `spatial` counts the geometry's axes. */
static axis_taps taps_along(const ig_node *node, const ig_geometry *geometry, int spatial,
                            int64_t result)
{
    const ig_resize *resize = &node->resize;
    const ig_window_axis *sizes = &geometry->axes[spatial];
    int axis = node->outputs[0]->type.rank - IG_MAX_SPATIAL + spatial;
    if (axis < 2 || !(resize->axes >> axis & 1))
        return (axis_taps){1, {offset_of(sizes, result)}, {1}};
    float position = source_position(resize, axis, sizes, result);
    position = position > -1 ? position < 0x1p62f ? position : 0x1p62f : -1;
    int64_t below = (int64_t)position - (position < 0 && position > -1);
    float fraction = position - (float)below;
    if (resize->mode == IG_RESIZE_NEAREST)
        return (axis_taps){
            1, {offset_of(sizes, below + rounds_up(resize->rounding, fraction))}, {1}};
    return (axis_taps){
        2, {offset_of(sizes, below), offset_of(sizes, below + 1)}, {1 - fraction, fraction}};
}

static ig_window_kind prepare(const ig_window_job *job, const ig_geometry *geometry, ig_block block,
                              ig_window_scratch *scratch, ig_window_block *out)
{
    static const float nothing[IG_MAX_WINDOW_COLS];
    const ig_node *node = job->matrix.job.kernel->step.node;
    bool is_empty = !geometry->axes[0].in || !geometry->axes[1].in || !geometry->axes[LAST].in;
    ig_pixel pixel = ig_pixel_at(geometry, block.row);
    axis_taps z = {0}, y = {0};
    for (int64_t row = 0; row < block.size.rows; row++) {
        if (row == 0 || pixel.at[LAST] == 0) {
            z = taps_along(node, geometry, 0, pixel.at[0]);
            y = taps_along(node, geometry, 1, pixel.at[1]);
        }
        axis_taps x = taps_along(node, geometry, LAST, pixel.at[LAST]);
        int64_t image = pixel.image * geometry->batch_stride, entry = row;
        for (int d = 0; d < z.count; d++) {
            for (int h = 0; h < y.count; h++) {
                for (int w = 0; w < x.count; w++, entry += block.size.rows) {
                    int64_t offset = image + z.offsets[d] + y.offsets[h] + x.offsets[w];
                    scratch->sources[entry] = is_empty ? nothing : geometry->x + offset;
                    scratch->weights[entry] = z.weights[d] * y.weights[h] * x.weights[w];
                }
            }
        }
        ig_advance_pixel(geometry, &pixel, 1);
    }
    out->taps = (ig_taps){scratch->sources, block.size.rows, tap_count(&node->resize)};
    out->weights = scratch->weights;
    out->weight_stride = block.size.rows;
    /* The maximum of one tap is a copy of it. */
    return out->taps.count > 1 ? IG_WINDOW_BLEND : IG_WINDOW_MAX;
}

static size_t scratch_bytes(const ig_kernel *kernel, const int64_t *dim_values)
{
    (void)dim_values;
    return ig_window_scratch_bytes(tap_count(&kernel->step.node->resize));
}

static void bind(ig_job *job, const ig_operands *operands)
{
    ig_bind_window((ig_window_job *)job, NULL, tap_count(&job->kernel->step.node->resize),
                   operands);
    ((ig_window_job *)job)->prepare = prepare;
}

const ig_family ig_resize_family = {.name = "resize",
                                    .job_bytes = sizeof(ig_window_job),
                                    .scratch_bytes = scratch_bytes,
                                    .bind = bind};
