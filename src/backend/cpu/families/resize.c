/* Nearest and linear resizing of the axes after the channels. */
#include "backend/cpu/window.h"

enum { LAST = IG_MAX_SPATIAL - 1 };

/* The one or two source elements, along one axis, of each of a run of results. */
typedef struct {
    int count;
    int64_t offsets[2][IG_MAX_WINDOW_ROWS];
    float weights[2][IG_MAX_WINDOW_ROWS];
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
static void find_taps(const ig_node *node, const ig_geometry *geometry, int spatial, int64_t first,
                      int64_t results, axis_taps *taps)
{
    const ig_resize resize = node->resize;
    const ig_window_axis sizes = geometry->axes[spatial];
    int axis = node->outputs[0]->type.rank - IG_MAX_SPATIAL + spatial;
    bool resampled = axis >= 2 && (resize.axes >> axis & 1);
    taps->count = resampled && resize.mode == IG_RESIZE_LINEAR ? 2 : 1;
    for (int64_t i = 0; i < results; i++) {
        int64_t below = first + i;
        float fraction = 0;
        if (resampled) {
            float position = source_position(&resize, axis, &sizes, first + i);
            position = position > 0 ? position < 0x1p62f ? position : 0x1p62f : 0;
            below = (int64_t)position;
            fraction = position - (float)below;
        }
        if (taps->count == 1) {
            below += rounds_up(resize.rounding, fraction);
            fraction = 0;
        }
        taps->offsets[0][i] = offset_of(&sizes, below);
        taps->offsets[1][i] = offset_of(&sizes, below + 1);
        taps->weights[0][i] = 1 - fraction;
        taps->weights[1][i] = fraction;
    }
}

/* For `count` pixels along the last axis. The tables have `stride` entries for each tap. */
static void fill_run(const ig_node *node, const ig_geometry *geometry, const ig_pixel *pixel,
                     int64_t count, const char **sources, float *weights, int64_t stride)
{
    static const float nothing[IG_MAX_WINDOW_COLS];
    bool is_empty = !geometry->axes[0].in || !geometry->axes[1].in || !geometry->axes[LAST].in;
    axis_taps z, y, x;
    find_taps(node, geometry, 0, pixel->at[0], 1, &z);
    find_taps(node, geometry, 1, pixel->at[1], 1, &y);
    find_taps(node, geometry, LAST, pixel->at[LAST], count, &x);
    for (int tap = 0; tap < z.count * y.count * x.count; tap++) {
        int d = tap / x.count / y.count, h = tap / x.count % y.count, w = tap % x.count;
        int64_t row = pixel->image * geometry->batch_stride + z.offsets[d][0] + y.offsets[h][0];
        float row_weight = z.weights[d][0] * y.weights[h][0];
        for (int64_t i = 0; i < count; i++) {
            sources[tap * stride + i] =
                is_empty ? (const char *)nothing : geometry->x + row + x.offsets[w][i];
            weights[tap * stride + i] = row_weight * x.weights[w][i];
        }
    }
}

static ig_window_kind prepare(const ig_window_job *job, const ig_geometry *geometry, ig_block block,
                              ig_window_scratch *scratch, ig_window_block *out)
{
    const ig_node *node = job->matrix.job.kernel->step.node;
    ig_pixel pixel = ig_pixel_at(geometry, block.row);
    for (int64_t row = 0, count = 0; row < block.size.rows; row += count) {
        count = ig_min(block.size.rows - row, geometry->axes[LAST].out - pixel.at[LAST]);
        fill_run(node, geometry, &pixel, count, scratch->sources + row, scratch->weights + row,
                 block.size.rows);
        ig_advance_pixel(geometry, &pixel, count);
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
    ig_bind_window((ig_window_job *)job, NULL, tap_count(&job->kernel->step.node->resize), 0,
                   operands);
    ((ig_window_job *)job)->prepare = prepare;
}

const ig_family ig_resize_family = {.name = "resize",
                                    .reads_narrow = true,
                                    .job_bytes = sizeof(ig_window_job),
                                    .scratch_bytes = scratch_bytes,
                                    .bind = bind};
