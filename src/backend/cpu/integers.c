#include "backend/cpu/integers.h"

#include <string.h>

enum { WORD_BYTES = 4 };

static int64_t group_channels(const ig_step *step)
{
    return ig_fixed_size(step->graph, step->node->inputs[1], 1);
}

int64_t ig_group_words(const ig_isa *isa, const ig_step *step)
{
    return ig_ceil_div(group_channels(step), isa->integers->word_levels);
}

/* Signed levels become unsigned by adding 128, which flips their top bit. */
static int to_unsigned(const ig_step *step)
{
    return -ig_least_byte(step->node->inputs[0]->type.dtype);
}

static uint32_t level_bits(const ig_isa *isa, int level, int64_t channel)
{
    int levels = isa->integers->word_levels, bits = 32 / levels;
    return ((uint32_t)level & (UINT32_MAX >> (32 - bits))) << channel % levels * bits;
}

void ig_pack_zero_words(const ig_isa *isa, const ig_step *step, float *words, int64_t count)
{
    uint32_t word = 0;
    for (int i = 0; i < isa->integers->word_levels; i++)
        word |= level_bits(isa, step->node->conv.zero_point + to_unsigned(step), i);
    for (int64_t i = 0; i < count; i++) memcpy(&words[i], &word, sizeof word);
}

void ig_pack_filter_words(const ig_isa *isa, const ig_step *step, int64_t filter, float *column,
                          int64_t width)
{
    const ig_node *node = step->node;
    int64_t channels = group_channels(step), taps = ig_window_taps(&node->conv.window);
    const int8_t *weights = (const int8_t *)node->inputs[1]->node->constant.data;
    weights += filter * channels * taps;
    int levels = isa->integers->word_levels;
    int32_t start = 0, zero_level = node->conv.zero_point + to_unsigned(step);
    float *to = column + width;
    for (int64_t tap = 0; tap < taps; tap++)
        for (int64_t first = 0; first < channels; first += levels, to += width) {
            uint32_t word = 0;
            for (int i = 0; i < levels && first + i < channels; i++) {
                word |= level_bits(isa, weights[(first + i) * taps + tap], i);
                start -= zero_level * weights[(first + i) * taps + tap];
            }
            memcpy(to, &word, sizeof word);
        }
    memcpy(column, &start, sizeof start);
}

/* The caller's own bytes may start at any address. */
static bool lies_as_words(const ig_kernel *kernel)
{
    const ig_step *step = &kernel->step;
    const ig_value *x = step->node->inputs[0];
    return kernel->cpu->isa->integers->word_levels == WORD_BYTES && x->type.dtype == INGOT_UINT8 &&
           group_channels(step) % WORD_BYTES == 0 &&
           step->graph->buffers[x->place.buffer].kind == IG_BUFFER_SCRATCH;
}

static int64_t pixel_words(const ig_kernel *kernel)
{
    return kernel->step.node->conv.groups * ig_group_words(kernel->cpu->isa, &kernel->step);
}

size_t ig_widened_bytes(const ig_kernel *kernel, const int64_t *dim_values)
{
    if (lies_as_words(kernel)) return 0;
    ig_tensor x = ig_tensor_placed(kernel->step.node->inputs[0], dim_values, NULL);
    x.dims[1] = pixel_words(kernel);
    return (size_t)ig_tensor_count(&x) * WORD_BYTES;
}

/* What follows the last level in its word is left as it is: its weights are zeroes. */
static void widen_run(char *to, const uint8_t *restrict from, int64_t count, int word_levels,
                      uint8_t flip)
{
    if (word_levels == WORD_BYTES)
        for (int64_t i = 0; i < count; i++) ((uint8_t *restrict)to)[i] = from[i] ^ flip;
    else
        for (int64_t i = 0; i < count; i++) ((uint16_t *restrict)to)[i] = from[i] ^ flip;
}

/* A task is one row of pixels. */
static void widen_row(const ig_job *job, int64_t task, const ig_worker *worker)
{
    (void)worker;
    const ig_widening_job *widening = (const ig_widening_job *)job;
    const ig_step *step = &job->kernel->step;
    const ig_window_axis *depth = &widening->from.axes[0], *height = depth + 1, *width = depth + 2;
    int levels = job->kernel->cpu->isa->integers->word_levels;
    int64_t groups = step->node->conv.groups, channels = group_channels(step);
    int64_t group_bytes = ig_ceil_div(channels, levels) * WORD_BYTES, plane = task / height->in;
    const uint8_t *from =
        (const uint8_t *)widening->from.x + plane / depth->in * widening->from.batch_stride +
        plane % depth->in * depth->in_stride + task % height->in * height->in_stride;
    char *to = widening->words + task * width->in * groups * group_bytes;
    uint8_t flip = (uint8_t)to_unsigned(step);
    if (channels % levels == 0 && width->in_stride == groups * channels) {
        widen_run(to, from, width->in * width->in_stride, levels, flip);
        return;
    }
    for (int64_t pixel = 0; pixel < width->in; pixel++, from += width->in_stride)
        for (int64_t group = 0; group < groups; group++, to += group_bytes)
            widen_run(to, from + group * channels, channels, levels, flip);
}

ig_tensor ig_bind_words(ig_job *job, ig_widening_job *widening, const ig_operands *operands)
{
    const ig_kernel *kernel = job->kernel;
    const ig_tensor *x = operands->inputs;
    ig_tensor words = *x;
    words.dims[1] = pixel_words(kernel);
    if (lies_as_words(kernel)) {
        for (int axis = 0; axis < x->rank; axis++)
            if (axis != 1) words.strides[axis] /= WORD_BYTES;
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
