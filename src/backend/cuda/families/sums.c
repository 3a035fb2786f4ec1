#include "backend/cuda/families/sums.h"

#include "backend/cuda/sources.h"
#include "base/sizes.h"

#include <inttypes.h>

/* The most taps of one axis that can lie in the padding at either end. */
typedef struct {
    int64_t before, after;
} overhang;

static overhang overhang_of(const ig_step *step, int axis)
{
    const ig_window *window = &step->node->conv.window;
    int s = axis - (IG_MAX_SPATIAL - window->rank);
    if (s < 0 || step->node->conv.zero_point == 0) return (overhang){0, 0};
    int64_t ends[] = {ig_dim_high(step->graph->dims, window->before[s]),
                      ig_dim_high(step->graph->dims, window->after[s])};
    for (size_t i = 0; i < IG_COUNT(ends); i++)
        ends[i] =
            ends[i] <= 0 ? 0 : ig_min((ends[i] - 1) / window->dilation[s] + 1, window->taps[s]);
    return (overhang){ends[0], ends[1]};
}

/* 0 where sums need no offsets. */
static int64_t border_count(const ig_step *step)
{
    int64_t count = step->node->conv.zero_point != 0;
    for (int axis = 0; axis < IG_MAX_SPATIAL; axis++) {
        overhang most = overhang_of(step, axis);
        count *= (most.before + 1) * (most.after + 1);
    }
    return count;
}

static bool is_inside(const ig_step *step, int64_t border, int64_t tap)
{
    const ig_window *window = &step->node->conv.window;
    for (int axis = IG_MAX_SPATIAL - 1; axis >= 0; axis--) {
        overhang most = overhang_of(step, axis);
        int64_t taps = ig_window_at(window, window->taps, axis), after = border % (most.after + 1);
        border /= most.after + 1;
        if (tap % taps < border % (most.before + 1) || tap % taps >= taps - after) return false;
        border /= most.before + 1;
        tap /= taps;
    }
    return true;
}

static int64_t row_length(const ig_conv_sizes *sizes)
{
    return sizes->groups * sizes->packed_filters;
}

static int64_t column_of(const ig_conv_sizes *sizes, int64_t filter)
{
    return filter / sizes->filters * sizes->packed_filters +
           ig_packed_filter(sizes, filter % sizes->filters);
}

size_t ig_header_bytes(const ig_conv_sizes *sizes)
{
    int64_t rows = sizes->step->node->conv.quantized ? 2 + border_count(sizes->step) : 1;
    return (size_t)ig_round_up(rows * row_length(sizes) * (int64_t)sizeof(float),
                               IG_DEVICE_ALIGNMENT);
}

static void pack_row(const ig_conv_sizes *sizes, const ig_value *constant, float *row)
{
    for (int64_t filter = 0; filter < sizes->groups * sizes->filters; filter++)
        row[column_of(sizes, filter)] =
            (float)ig_get_real(constant->node->constant.data, INGOT_FLOAT32, filter);
}

static void pack_offsets(const ig_conv_sizes *sizes, int32_t *offsets)
{
    const ig_node *node = sizes->step->node;
    const int8_t *weights = node->inputs[1]->node->constant.data;
    int64_t borders = border_count(sizes->step);
    for (int64_t filter = 0; borders && filter < sizes->groups * sizes->filters; filter++)
        for (int64_t tap = 0; tap < sizes->taps; tap++) {
            int32_t sum = 0;
            for (int64_t channel = 0; channel < sizes->channels; channel++)
                sum += weights[(filter * sizes->channels + channel) * sizes->taps + tap];
            for (int64_t border = 0; border < borders; border++)
                if (is_inside(sizes->step, border, tap))
                    offsets[border * row_length(sizes) + column_of(sizes, filter)] -=
                        node->conv.zero_point * sum;
        }
}

void ig_pack_header(const ig_conv_sizes *sizes, void *packed)
{
    const ig_node *node = sizes->step->node;
    pack_row(sizes, node->inputs[2], packed);
    if (!node->conv.quantized) return;
    pack_row(sizes, node->inputs[3], (float *)packed + row_length(sizes));
    pack_offsets(sizes, (int32_t *)packed + 2 * row_length(sizes));
}

void ig_bind_packed(const ig_conv_sizes *sizes, const void *packed, ig_conv_arguments *arguments)
{
    arguments->bias = packed;
    arguments->weights = (const char *)packed + ig_header_bytes(sizes);
}

void ig_write_sums(ig_emitter *e)
{
    const ig_conv *conv = &e->step->node->conv;
    ig_define(e, "QUANTIZED", conv->quantized);
    ig_define(e, "HAS_OFFSETS", conv->zero_point != 0);
    ig_code(e, "#define OVERHANGS");
    for (int axis = 0; axis < IG_MAX_SPATIAL; axis++) {
        overhang most = overhang_of(e->step, axis);
        ig_code(e, " {%" PRId64 ", %" PRId64 "},", most.before, most.after);
    }
    ig_code(e, "\n");
    ig_include(e, ig_cuda_source_sums);
}
