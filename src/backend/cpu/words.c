#include "backend/cpu/words.h"

#include <string.h>

enum { WORD_BYTES = 4 };

const ig_word_isa *ig_words_for(const ig_isa *isa, const ig_step *step)
{
    const ig_node *node = step->node;
    if (node->op != IG_OP_CONV || ig_is_depthwise(step)) return NULL;
    if (node->conv.quantized) return isa->integers;
    return node->inputs[0]->type.dtype == INGOT_BFLOAT16 ? isa->bf16 : NULL;
}

static int64_t group_channels(const ig_step *step)
{
    return ig_fixed_size(step->graph, step->node->inputs[1], 1);
}

int64_t ig_group_words(const ig_word_isa *words, const ig_step *step)
{
    return ig_ceil_div(group_channels(step), words->word_channels);
}

/* Signed levels become unsigned by adding 128, which flips their top bit. */
static int to_unsigned(const ig_step *step)
{
    return step->node->inputs[0]->type.dtype == INGOT_INT8 ? 128 : 0;
}

static uint32_t in_word(const ig_word_isa *words, int value, int place)
{
    return words->word_channels == WORD_BYTES ? (uint32_t)(uint8_t)value << 8 * (place & 3)
                                              : (uint32_t)(uint16_t)value << 16 * (place & 1);
}

void ig_pack_zero_words(const ig_word_isa *words, const ig_step *step, float *to, int64_t count)
{
    uint32_t word = 0;
    for (int i = 0; i < words->word_channels; i++)
        word |= in_word(words, step->node->conv.zero_point + to_unsigned(step), i);
    for (int64_t i = 0; i < count; i++) memcpy(&to[i], &word, sizeof word);
}

/* A level, or the bits of a BF16. */
static int weight_at(const ig_node *conv, int64_t index)
{
    const ig_value *weights = conv->inputs[1];
    const void *data = weights->node->constant.data;
    if (conv->conv.quantized) return ((const int8_t *)data)[index];
    return ig_f32_to_bf16((float)ig_get_real(data, weights->type.dtype, index));
}

void ig_pack_filter_words(const ig_word_isa *words, const ig_step *step, int64_t filter,
                          float *column, int64_t width)
{
    const ig_node *node = step->node;
    int64_t channels = group_channels(step), taps = ig_window_taps(&node->conv.window), sum = 0;
    float *to = column + width;
    for (int64_t tap = 0; tap < taps; tap++)
        for (int64_t first = 0; first < channels; first += words->word_channels, to += width) {
            uint32_t word = 0;
            for (int i = 0; i < words->word_channels && first + i < channels; i++) {
                int weight = weight_at(node, (filter * channels + first + i) * taps + tap);
                word |= in_word(words, weight, i);
                sum += weight;
            }
            memcpy(to, &word, sizeof word);
        }
    if (!node->conv.quantized) {
        const ig_value *bias = node->inputs[2];
        *column = (float)ig_get_real(bias->node->constant.data, bias->type.dtype, filter);
        return;
    }
    int32_t start =
        (int32_t)(sum * (words->level_offset - node->conv.zero_point - to_unsigned(step)));
    memcpy(column, &start, sizeof start);
}

static const ig_word_isa *words_of(const ig_kernel *kernel)
{
    return ig_words_for(kernel->cpu->isa, &kernel->step);
}

/* The caller's own memory may start at any element. */
static bool lies_as_words(const ig_kernel *kernel)
{
    const ig_step *step = &kernel->step;
    const ig_value *x = step->node->inputs[0];
    int channels = words_of(kernel)->word_channels;
    return channels * ingot_dtype_size(x->type.dtype) == WORD_BYTES && !to_unsigned(step) &&
           group_channels(step) % channels == 0 &&
           step->graph->buffers[x->place.buffer].kind == IG_BUFFER_SCRATCH;
}

static int64_t pixel_words(const ig_kernel *kernel)
{
    return kernel->step.node->conv.groups * ig_group_words(words_of(kernel), &kernel->step);
}

size_t ig_widened_bytes(const ig_kernel *kernel, const int64_t *dim_values)
{
    if (!words_of(kernel) || lies_as_words(kernel)) return 0;
    ig_tensor x = ig_tensor_placed(kernel->step.node->inputs[0], dim_values, NULL);
    x.dims[1] = pixel_words(kernel);
    return (size_t)ig_tensor_count(&x) * WORD_BYTES;
}

typedef struct {
    int from_bytes, to_bytes; /* of a channel */
    uint8_t flip;
} widener;

static void widen_run(widener w, char *to, const uint8_t *restrict from, int64_t count)
{
    if (w.from_bytes == w.to_bytes)
        for (int64_t i = 0; i < count * w.to_bytes; i++)
            ((uint8_t *restrict)to)[i] = from[i] ^ w.flip;
    else
        for (int64_t i = 0; i < count; i++) ((uint16_t *restrict)to)[i] = from[i] ^ w.flip;
}

/* A channel at a time, since pixels that need this are mostly short. */
static void widen_pixels(widener w, char *to, int64_t to_stride, const uint8_t *from,
                         const ig_window_axis *width)
{
    const int64_t count = width->in, stride = width->in_stride;
    if (w.from_bytes == 2)
        for (int64_t i = 0; i < count; i++) memcpy(to + i * to_stride, from + i * stride, 2);
    else
        for (int64_t i = 0; i < count; i++) to[i * to_stride] = (char)(from[i * stride] ^ w.flip);
}

/* A task is one row of pixels. */
static void widen_row(const ig_job *job, int64_t task, const ig_worker *worker)
{
    (void)worker;
    const ig_widening_job *widening = (const ig_widening_job *)job;
    const ig_geometry *x = &widening->from;
    const ig_step *step = &job->kernel->step;
    const ig_window_axis *depth = &x->axes[0], *height = depth + 1, *width = depth + 2;
    const widener w = {(int)ingot_dtype_size(x->dtype),
                       WORD_BYTES / words_of(job->kernel)->word_channels,
                       (uint8_t)to_unsigned(step)};
    int64_t groups = step->node->conv.groups, channels = group_channels(step);
    int64_t group_bytes = ig_round_up(channels * w.to_bytes, WORD_BYTES), plane = task / height->in;
    const uint8_t *from = (const uint8_t *)x->x + plane / depth->in * x->batch_stride +
                          plane % depth->in * depth->in_stride +
                          task % height->in * height->in_stride;
    char *to = widening->words + task * width->in * groups * group_bytes;
    if (channels * w.to_bytes == group_bytes && width->in_stride == x->pixel_bytes) {
        widen_run(w, to, from, width->in * groups * channels);
        return;
    }
    memset(to, 0, width->in * groups * group_bytes); /* a NaN would outlast its weight of 0 */
    for (int64_t group = 0; group < groups;
         group++, from += channels * w.from_bytes, to += group_bytes) {
        for (int64_t c = 0; channels < IG_SHORT_ROW && c < channels; c++)
            widen_pixels(w, to + c * w.to_bytes, groups * group_bytes, from + c * w.from_bytes,
                         width);
        for (int64_t i = 0; channels >= IG_SHORT_ROW && i < width->in; i++)
            widen_run(w, to + i * groups * group_bytes, from + i * width->in_stride, channels);
    }
}

ig_tensor ig_bind_words(ig_job *job, ig_widening_job *widening, const ig_operands *operands)
{
    const ig_kernel *kernel = job->kernel;
    const ig_tensor *x = operands->inputs;
    if (!words_of(kernel)) return *x;
    ig_tensor words = *x;
    words.dtype = INGOT_UINT32;
    words.dims[1] = pixel_words(kernel);
    if (lies_as_words(kernel)) {
        for (int axis = 0; axis < x->rank; axis++)
            if (axis != 1) words.strides[axis] /= words_of(kernel)->word_channels;
        return words;
    }
    words.data = ig_after_workers(job);
    ig_make_adjacent(&words, 1);
    *widening = (ig_widening_job){*job, ig_make_geometry(NULL, x, x, NULL), words.data};
    widening->job.run = widen_row;
    widening->job.task_count = x->dims[0] * widening->from.axes[0].in * widening->from.axes[1].in;
    widening->job.cycles = (double)ig_tensor_count(&words);
    if (ig_tensor_count(x)) job->before = &widening->job;
    return words;
}
