/* Matrix products, convolution and pooling. */
#include "base/sizes.h"
#include "graph/reference.h"

/* sums[i * sum_step] += x[i * x_step] * factor. Integers wrap. */
static void add_scaled(bool is_float, ig_scalar *sums, int64_t sum_step, const ig_scalar *x,
                       int64_t x_step, ig_scalar factor, int64_t count)
{
    for (int64_t i = 0; i < count && is_float; i++)
        sums[i * sum_step].real += x[i * x_step].real * factor.real;
    for (int64_t i = 0; i < count && !is_float; i++) {
        uint64_t product = (uint64_t)x[i * x_step].integer * (uint64_t)factor.integer;
        sums[i * sum_step].integer = (int64_t)((uint64_t)sums[i * sum_step].integer + product);
    }
}

ingot_status ig_evaluate_matmul(const ig_job *job)
{
    const ig_tensor *output = &job->outputs[0];
    int64_t count = ig_tensor_count(output);
    if (count == 0) return INGOT_OK;
    ig_scalar *a = ig_read_elements(job, &job->inputs[0]),
              *b = ig_read_elements(job, &job->inputs[1]);
    ig_scalar *sums = ig_new_scalars(job, count);
    if (!a || !b || !sums) return INGOT_OUT_OF_MEMORY;
    int last = output->rank - 1;
    int64_t rows = output->dims[last - 1], columns = output->dims[last],
            depth = job->inputs[0].dims[last];
    bool is_float = ig_dtype_is_float(job->inputs[0].dtype);
    for (int64_t row = 0; row < count / columns; row++) {
        const ig_scalar *matrix = b + row / rows * depth * columns;
        for (int64_t k = 0; k < depth; k++)
            add_scaled(is_float, sums + row * columns, 1, matrix + k * columns, 1,
                       a[row * depth + k], columns);
    }
    return ig_run_epilogue(job, output, sums);
}

/* One axis of a window. Tap t links point p of the `walked` side with point
 * p * stride + t * dilation - before of the `reached` side. */
typedef struct {
    int64_t walked, reached, taps, stride, dilation, before, after;
} window_axis;

/* Always three axes, the first ones of size 1 where the window has fewer. */
typedef struct {
    window_axis axes[IG_MAX_SPATIAL];
    int64_t walked, reached, taps; /* over all axes */
} geometry;

static geometry lay_out(const ig_job *job, const ig_window *window, const ig_tensor *walked,
                        const ig_tensor *reached)
{
    geometry g = {.walked = 1, .reached = 1, .taps = 1};
    for (int k = 0; k < IG_MAX_SPATIAL; k++) {
        int i = k - (IG_MAX_SPATIAL - window->rank);
        g.axes[k] = i < 0 ? (window_axis){1, 1, 1, 1, 1, 0, 0}
                          : (window_axis){walked->dims[i + 2],
                                          reached->dims[i + 2],
                                          window->taps[i],
                                          window->stride[i],
                                          window->dilation[i],
                                          ig_job_size(job, window->before[i]),
                                          ig_job_size(job, window->after[i])};
        g.walked *= g.axes[k].walked;
        g.reached *= g.axes[k].reached;
    }
    return g;
}

typedef struct {
    int64_t first, end;
} range;

/* The i in [0, count) for which start + i * step is in [0, size). */
static range inside(int64_t start, int64_t step, int64_t count, int64_t size)
{
    int64_t end = start >= size ? 0 : ig_min(ig_ceil_div(size - start, step), count);
    return (range){ig_min(start >= 0 ? 0 : ig_ceil_div(-start, step), end), end};
}

typedef struct {
    geometry g;
    bool transposed, is_float;
} convolution;

/* Adds one tap of one channel to one filter's sums. */
static void add_tap(const convolution *c, int64_t tap, const ig_scalar *x, ig_scalar weight,
                    ig_scalar *sums)
{
    const window_axis *axes = c->g.axes;
    int64_t start[IG_MAX_SPATIAL];
    range points[IG_MAX_SPATIAL];
    for (int k = IG_MAX_SPATIAL; k-- > 0; tap /= axes[k].taps) {
        start[k] = tap % axes[k].taps * axes[k].dilation - axes[k].before;
        points[k] = inside(start[k], axes[k].stride, axes[k].walked, axes[k].reached);
    }
    int64_t first = points[2].first, count = points[2].end - first, stride = axes[2].stride;
    for (int64_t z = points[0].first; z < points[0].end && count > 0; z++) {
        for (int64_t y = points[1].first; y < points[1].end; y++) {
            int64_t walked = (z * axes[1].walked + y) * axes[2].walked + first;
            int64_t row =
                (start[0] + z * axes[0].stride) * axes[1].reached + start[1] + y * axes[1].stride;
            int64_t reached = row * axes[2].reached + start[2] + first * stride;
            if (c->transposed)
                add_scaled(c->is_float, sums + reached, stride, x + walked, 1, weight, count);
            else
                add_scaled(c->is_float, sums + walked, 1, x + reached, stride, weight, count);
        }
    }
}

/* The sums of one filter over one image, bias included. */
static void sum_filter(const ig_job *job, const convolution *c, ig_scalar *const operands[4],
                       int64_t image, int64_t filter, ig_scalar *sums)
{
    int64_t groups = job->node->conv.groups, all_channels = job->inputs[0].dims[1];
    int64_t channels = all_channels / groups, filters = job->inputs[2].dims[0] / groups;
    int64_t x_points = c->transposed ? c->g.walked : c->g.reached;
    bool quantized = job->node->conv.quantized;
    for (int64_t i = c->transposed ? c->g.reached : c->g.walked; i-- > 0;)
        sums[i] = quantized ? (ig_scalar){.integer = 0} : operands[2][filter];
    for (int64_t k = 0; k < channels; k++) {
        int64_t channel = filter / filters * channels + k;
        int64_t kernel =
            c->transposed ? channel * filters + filter % filters : filter * channels + k;
        const ig_scalar *x = operands[0] + (image * all_channels + channel) * x_points;
        for (int64_t tap = 0; tap < c->g.taps; tap++)
            add_tap(c, tap, x, operands[1][kernel * c->g.taps + tap], sums);
    }
    for (int64_t i = 0; quantized && i < c->g.walked; i++) {
        float scaled = (float)((float)sums[i].integer * operands[3][filter].real);
        sums[i].real = (float)(scaled + operands[2][filter].real);
    }
}

ingot_status ig_evaluate_conv(const ig_job *job)
{
    const ig_conv *conv = &job->node->conv;
    const ig_tensor *x = &job->inputs[0];
    ig_scalar *operands[4];
    for (int i = 0; i < (conv->quantized ? 4 : 3); i++) {
        operands[i] = ig_read_elements(job, &job->inputs[i]);
        if (!operands[i]) return INGOT_OUT_OF_MEMORY;
    }
    for (int64_t i = conv->quantized ? ig_tensor_count(x) : 0; i-- > 0;)
        operands[0][i].integer -= conv->zero_point;
    convolution c = {conv->transposed ? lay_out(job, &conv->window, x, job->outputs)
                                      : lay_out(job, &conv->window, job->outputs, x),
                     conv->transposed, ig_dtype_is_float(x->dtype)};
    for (int i = 0; i < conv->window.rank; i++) c.g.taps *= conv->window.taps[i];
    int64_t points = conv->transposed ? c.g.reached : c.g.walked, first_filter = 0;
    for (int result = 0; result < job->node->output_count; result++) {
        const ig_tensor *output = &job->outputs[result];
        int64_t filters = output->dims[1];
        ig_scalar *sums = ig_new_scalars(job, ig_tensor_count(output));
        if (!sums) return INGOT_OUT_OF_MEMORY;
        for (int64_t plane = 0; points > 0 && plane < output->dims[0] * filters; plane++)
            sum_filter(job, &c, operands, plane / filters, first_filter + plane % filters,
                       sums + plane * points);
        IG_TRY(ig_run_epilogue(job, output, sums));
        first_filter += filters;
    }
    return INGOT_OK;
}

static ig_scalar pool_point(const geometry *g, ig_pool_kind kind, ingot_dtype type,
                            const ig_scalar *x, int64_t point)
{
    const window_axis *axes = g->axes;
    int64_t start[IG_MAX_SPATIAL];
    range taps[IG_MAX_SPATIAL];
    double count = 1;
    for (int k = IG_MAX_SPATIAL; k-- > 0; point /= axes[k].walked) {
        const window_axis *axis = &axes[k];
        start[k] = point % axis->walked * axis->stride - axis->before;
        range counted = taps[k] = inside(start[k], axis->dilation, axis->taps, axis->reached);
        if (kind == IG_POOL_MEAN_WITH_PADDING)
            counted = inside(start[k] + axis->before, axis->dilation, axis->taps,
                             axis->before + axis->reached + axis->after);
        count *= (double)(counted.end - counted.first);
    }
    ig_reduce_kind reduction = kind == IG_POOL_MAX ? IG_REDUCE_MAX : IG_REDUCE_SUM;
    ig_scalar result = ig_reduce_start(reduction, type);
    for (int64_t z = taps[0].first; z < taps[0].end; z++) {
        for (int64_t y = taps[1].first; y < taps[1].end; y++) {
            int64_t row = (start[0] + z * axes[0].dilation) * axes[1].reached + start[1] +
                          y * axes[1].dilation;
            for (int64_t t = taps[2].first; t < taps[2].end; t++)
                result = ig_reduce_step(reduction, type, result,
                                        x[row * axes[2].reached + start[2] + t * axes[2].dilation]);
        }
    }
    if (kind != IG_POOL_MAX && count > 0) result.real /= count;
    return result;
}

ingot_status ig_evaluate_pool(const ig_job *job)
{
    const ig_pool *pool = &job->node->pool;
    const ig_tensor *x = &job->inputs[0], *output = &job->outputs[0];
    geometry g = lay_out(job, &pool->window, output, x);
    int64_t count = ig_tensor_count(output);
    ig_scalar *elements = ig_read_elements(job, x), *results = ig_new_scalars(job, count);
    if (!elements || !results) return INGOT_OUT_OF_MEMORY;
    for (int64_t i = 0; i < count; i++)
        results[i] = pool_point(&g, pool->kind, ig_register_type(x->dtype),
                                elements + i / g.walked * g.reached, i % g.walked);
    ig_write_elements(output, results);
    return INGOT_OK;
}
