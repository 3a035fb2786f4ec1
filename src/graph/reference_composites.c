/* Padding, softmax, normalization, attention and resizing, straight from their definitions. */
#include "base/sizes.h"
#include "graph/reference.h"

#include <math.h>

static ingot_status refuse_empty(const ig_job *job)
{
    return IG_FAIL(job->error, INGOT_INVALID_ARGUMENT, "an empty tensor has no elements to repeat");
}

/* The source of coordinate `at` on an axis of `size`, or -1 for the fill. */
static int64_t padded_source(ig_pad_mode mode, int64_t at, int64_t size)
{
    if (at >= 0 && at < size) return at;
    if (mode == IG_PAD_CONSTANT) return -1;
    if (mode == IG_PAD_EDGE || size == 1) return at < 0 ? 0 : size - 1;
    int64_t period = mode == IG_PAD_WRAP ? size : 2 * (size - 1);
    int64_t phase = (at % period + period) % period;
    return phase < size ? phase : period - phase;
}

ingot_status ig_evaluate_pad(const ig_job *job)
{
    const ig_pad *pad = &job->node->pad;
    const ig_tensor *x = &job->inputs[0], *output = &job->outputs[0];
    int64_t count = ig_tensor_count(output);
    if (count > 0 && pad->mode != IG_PAD_CONSTANT && ig_tensor_count(x) == 0)
        return refuse_empty(job);
    for (ig_cursor at = {0}; count > 0; count--, ig_advance(&at, output)) {
        int64_t offset = 0, source = 0;
        for (int axis = 0; axis < x->rank && source >= 0; axis++) {
            source = padded_source(pad->mode, at.coords[axis] - ig_job_size(job, pad->before[axis]),
                                   x->dims[axis]);
            offset += source * x->strides[axis];
        }
        ig_store(output, at.offset, source < 0 ? pad->fill : ig_load(x, offset));
    }
    return INGOT_OK;
}

/* The tensor with the given axes moved to the end, so that each group is a row. */
static ig_tensor with_axes_last(const ig_tensor *tensor, unsigned axes)
{
    ig_tensor moved = *tensor;
    int next = 0;
    for (unsigned chosen = 0; chosen < 2; chosen++) {
        for (int axis = 0; axis < tensor->rank; axis++) {
            if ((axes >> axis & 1) != chosen) continue;
            moved.dims[next] = tensor->dims[axis];
            moved.strides[next++] = tensor->strides[axis];
        }
    }
    return moved;
}

/* Makes the tensor one of zeroed, row-major FP64 scalars in scratch memory, and returns them. */
static ig_scalar *new_reals(const ig_job *job, ig_tensor *tensor)
{
    *tensor = ig_dense_like(tensor);
    tensor->dtype = INGOT_FLOAT64;
    return tensor->data = ig_new_scalars(job, ig_tensor_count(tensor));
}

static void softmax_row(ig_scalar *row, int64_t length)
{
    double largest = -INFINITY, sum = 0;
    for (int64_t i = 0; i < length; i++) largest = fmax(largest, row[i].real);
    for (int64_t i = 0; i < length; i++) sum += row[i].real = exp(row[i].real - largest);
    for (int64_t i = 0; i < length; i++) row[i].real /= sum;
}

static void norm_row(ig_scalar *row, int64_t length, double epsilon)
{
    double sum = 0, squares = 0;
    for (int64_t i = 0; i < length; i++) sum += row[i].real;
    for (int64_t i = 0; i < length; i++) row[i].real -= sum / (double)length;
    for (int64_t i = 0; i < length; i++) squares += row[i].real * row[i].real;
    double deviation = sqrt(squares / (double)length + epsilon);
    for (int64_t i = 0; i < length; i++) row[i].real /= deviation;
}

ingot_status ig_evaluate_normalize(const ig_job *job)
{
    const ig_normalize *normalize = &job->node->normalize;
    ig_tensor x = with_axes_last(&job->inputs[0], normalize->axes);
    ig_scalar *elements = ig_read_elements(job, &x);
    if (!elements) return INGOT_OUT_OF_MEMORY;
    int64_t length = 1;
    for (int axis = x.rank - __builtin_popcount(normalize->axes); axis < x.rank; axis++)
        length *= x.dims[axis];
    for (int64_t first = 0, count = ig_tensor_count(&x); first < count; first += length) {
        if (job->node->op == IG_OP_SOFTMAX)
            softmax_row(elements + first, length);
        else
            norm_row(elements + first, length, normalize->epsilon);
    }
    ig_tensor output = job->outputs[0];
    if (job->node->epilogue.count && !new_reals(job, &output)) return INGOT_OUT_OF_MEMORY;
    ig_tensor rows = with_axes_last(&output, normalize->axes);
    ig_write_elements(&rows, elements);
    return job->node->epilogue.count ? ig_run_epilogue(job, job->outputs, output.data) : INGOT_OK;
}

ingot_status ig_evaluate_attention(const ig_job *job)
{
    const ig_tensor *output = &job->outputs[0];
    int last = output->rank - 1;
    int64_t count = ig_tensor_count(output), rows = output->dims[last - 1],
            width = output->dims[last], length = job->inputs[1].dims[last - 1],
            depth = job->inputs[1].dims[last];
    if (count == 0) return INGOT_OK;
    ig_tensor domain = *output;
    domain.dims[last] = length;
    const ig_scalar *queries = ig_read_elements(job, &job->inputs[0]),
                    *keys = ig_read_elements(job, &job->inputs[1]),
                    *values = ig_read_elements(job, &job->inputs[2]);
    ig_scalar *scores = new_reals(job, &domain), *sums = ig_new_scalars(job, count);
    if (!queries || !keys || !values || !scores || !sums) return INGOT_OUT_OF_MEMORY;
    for (int64_t at = 0; at < count / width * length; at++) {
        int64_t row = at / length, key = row / rows * length + at % length;
        for (int64_t d = 0; d < depth; d++)
            scores[at].real += queries[row * depth + d].real * keys[key * depth + d].real;
    }
    IG_TRY(ig_run_program(job, job->node->prologue, &domain, scores));
    for (int64_t row = 0; row < count / width; row++) softmax_row(scores + row * length, length);
    for (int64_t at = 0; at < count / width * length; at++) {
        int64_t row = at / length, key = row / rows * length + at % length;
        for (int64_t e = 0; e < width; e++)
            sums[row * width + e].real += scores[at].real * values[key * width + e].real;
    }
    return ig_run_epilogue(job, output, sums);
}

static float source_coordinate(const ig_resize *resize, int axis, int64_t point, int64_t from,
                               int64_t to)
{
    float at = (float)point;
    float scale = resize->scales[axis] != 0 ? resize->scales[axis] : (float)to / (float)from;
    switch (resize->mapping) {
    case IG_HALF_PIXEL: return (at + 0.5f) / scale - 0.5f;
    case IG_PYTORCH_HALF_PIXEL: return to > 1 ? (at + 0.5f) / scale - 0.5f : 0;
    case IG_ALIGN_CORNERS: return to > 1 ? at * (float)(from - 1) / (float)(to - 1) : 0;
    case IG_ASYMMETRIC: return at / scale;
    default: return (at + 0.5f) / scale;
    }
}

static double nearest(ig_resize_rounding rounding, double at)
{
    switch (rounding) {
    case IG_HALF_DOWN: return ceil(at - 0.5);
    case IG_HALF_UP: return floor(at + 0.5);
    case IG_ROUND_DOWN: return floor(at);
    default: return ceil(at);
    }
}

static double cubic_weight(double a, double distance)
{
    if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    return ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a;
}

/* The sources of one output coordinate. */
typedef struct {
    int count;
    int64_t sources[4];
    double weights[4];
} blend;

static blend blend_at(const ig_resize *resize, double at, int64_t size)
{
    blend mix = {.count = resize->mode == IG_RESIZE_CUBIC    ? 4
                          : resize->mode == IG_RESIZE_LINEAR ? 2
                                                             : 1};
    double first = mix.count == 1 ? nearest(resize->rounding, at) : floor(at) - (mix.count == 4),
           total = 0;
    for (int i = 0; i < mix.count; i++) {
        double source = first + i, clamped = fmin(fmax(source, 0), (double)(size - 1));
        double distance = fabs(at - source);
        mix.sources[i] = (int64_t)clamped;
        mix.weights[i] = mix.count == 4 ? cubic_weight(resize->cubic_a, distance) : 1 - distance;
        if (mix.count == 4 && resize->exclude_outside && source != clamped) mix.weights[i] = 0;
        total += mix.weights[i];
    }
    for (int i = 0; i < mix.count && resize->exclude_outside; i++) mix.weights[i] /= total;
    return mix;
}

/* From row-major elements of `shape` to ones with the output's size on `axis`; updates `shape`. */
static ig_scalar *resize_axis(const ig_job *job, const ig_scalar *elements, ig_tensor *shape,
                              int axis)
{
    int64_t from = shape->dims[axis], to = job->outputs[0].dims[axis], inner = 1, outer = 1;
    for (int k = 0; k < axis; k++) outer *= shape->dims[k];
    for (int k = axis + 1; k < shape->rank; k++) inner *= shape->dims[k];
    shape->dims[axis] = to;
    int64_t count;
    ig_scalar *results = ig_new_scalars(
        job, ig_checked_product(shape->dims, shape->rank, &count) ? count : INT64_MAX);
    const ig_resize *resize = &job->node->resize;
    for (int64_t point = 0; results && point < to; point++) {
        blend mix = blend_at(resize, source_coordinate(resize, axis, point, from, to), from);
        for (int64_t slab = 0; slab < outer; slab++) {
            ig_scalar *row = results + (slab * to + point) * inner;
            for (int tap = 0; tap < mix.count; tap++) {
                const ig_scalar *source = elements + (slab * from + mix.sources[tap]) * inner;
                for (int64_t i = 0; i < inner; i++)
                    row[i] =
                        mix.count == 1
                            ? source[i]
                            : (ig_scalar){.real = row[i].real + mix.weights[tap] * source[i].real};
            }
        }
    }
    return results;
}

static void convert(ig_scalar *elements, int64_t count, ingot_dtype to, ingot_dtype from)
{
    for (int64_t i = 0; i < count; i++)
        elements[i] = ig_scalar_apply(IG_CAST, to, from, &elements[i]);
}

ingot_status ig_evaluate_resize(const ig_job *job)
{
    const ig_resize *resize = &job->node->resize;
    const ig_tensor *output = &job->outputs[0];
    ig_tensor shape = job->inputs[0];
    if (ig_tensor_count(output) == 0) return INGOT_OK;
    if (ig_tensor_count(&shape) == 0) return refuse_empty(job);
    ig_scalar *elements = ig_read_elements(job, &shape);
    bool blends_integers = resize->mode != IG_RESIZE_NEAREST && !ig_dtype_is_float(shape.dtype);
    if (elements && blends_integers)
        convert(elements, ig_tensor_count(&shape), INGOT_FLOAT64, shape.dtype);
    for (int axis = 0; elements && axis < shape.rank; axis++)
        if (resize->axes >> axis & 1) elements = resize_axis(job, elements, &shape, axis);
    if (!elements) return INGOT_OUT_OF_MEMORY;
    if (blends_integers) convert(elements, ig_tensor_count(output), shape.dtype, INGOT_FLOAT64);
    ig_write_elements(output, elements);
    return INGOT_OK;
}
