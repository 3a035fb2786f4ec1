/* Quantized convolutions. Scales are powers of two, so that no rounding can move a level. */
#include "harness/cases.h"
#include "passes/indexing.h"
#include "passes/levels.h"
#include "passes/weights.h"

#include <math.h>

typedef struct {
    test_case head;
    const char *input;
    ingot_dtype dtype;
    int zero_point;
    kit_conv conv;
} integer_case;

static ig_value *floats_of(kit *k, ig_value *levels, int zero_point)
{
    return ig_dequantize(k->b, (ig_levels){levels, 0x1p-5f, zero_point}, INGOT_FLOAT32);
}

static ig_value *levels_of(kit *k, ig_value *x, int zero_point)
{
    ig_value *level = ig_unary(k->b, IG_ROUND, kit_with(k, IG_MUL, x, 32));
    return ig_cast(k->b, kit_with(k, IG_ADD, level, zero_point), INGOT_UINT8);
}

/* Each filter starts with extreme weights side by side, whose products would saturate 16 bits. */
static ig_value *convolve(kit *k, ig_value *x, const kit_conv *conv)
{
    ig_conv attributes = {kit_window_of(k, &conv->window, x),
                          .groups = conv->groups ? conv->groups : 1};
    int64_t columns = ig_dim_const_or(k->b->dims, x->type.dims[1], 0) / attributes.groups;
    int64_t depth = columns * ig_tap_count(&attributes.window);
    float *data, *shifts;
    ig_value *weights = ig_new_weights(k->b, conv->filters, columns, &attributes.window, &data);
    ig_value *bias = ig_new_bias(k->b, conv->filters, &shifts);
    if (!data || !shifts) return x;
    ig_tensor filled = {.data = data,
                        .dtype = INGOT_FLOAT32,
                        .rank = 1,
                        .dims = {conv->filters * depth},
                        .strides = {1}};
    kit_fill(&filled, &k->seed);
    for (int64_t i = 0; i < conv->filters * depth; i++) {
        float extreme = i / depth % 2 ? INT8_MIN : INT8_MAX;
        data[i] = 0x1p-10f * (i % depth <= depth / 4 ? extreme : rintf(data[i] * INT8_MAX));
    }
    for (int filter = 0; filter < conv->filters; filter++)
        shifts[filter] = (float)(filter % 7 - 3) / 8;
    return ig_convolve(k->b, x, weights, bias, &attributes);
}

static ig_value *input_of(kit *k, const integer_case *self)
{
    return floats_of(k, kit_input(k, self->dtype, self->input), self->zero_point);
}

static void to_floats(kit *k, const test_case *head)
{
    const integer_case *self = (const integer_case *)head;
    kit_output(k, convolve(k, input_of(k, self), &self->conv));
}

static void to_levels(kit *k, const test_case *head)
{
    const integer_case *self = (const integer_case *)head;
    ig_value *inner = levels_of(k, kit_relu(k, convolve(k, input_of(k, self), &self->conv)), 0);
    kit_output(k,
               levels_of(k, convolve(k, floats_of(k, inner, 0), &(kit_conv){.filters = 21}), 99));
}

static void residual(kit *k, const test_case *head)
{
    const integer_case *self = (const integer_case *)head;
    ig_value *levels = levels_of(k, convolve(k, input_of(k, self), &self->conv), 120);
    ig_value *x = floats_of(k, levels, 120);
    ig_value *sum = ig_binary(k->b, IG_ADD, convolve(k, x, &self->conv), x);
    ig_value *inner = levels_of(k, kit_relu(k, sum), 0);
    kit_output(k, convolve(k, floats_of(k, inner, 0), &(kit_conv){.filters = 5}));
}

/* The pool's bytes are read twice: as they are, and less their zero point in a sum. */
static void pooled(kit *k, const test_case *head)
{
    const integer_case *self = (const integer_case *)head;
    ig_value *y = convolve(k, input_of(k, self), &self->conv);
    ig_value *level = ig_unary(k->b, IG_ROUND, kit_with(k, IG_MUL, y, 32));
    ig_value *levels = ig_cast(k->b, kit_with(k, IG_ADD, level, self->zero_point), self->dtype);
    ig_value *x = floats_of(k, levels, self->zero_point);
    ig_pool largest = {IG_POOL_MAX, kit_window_of(k, &(kit_window){.taps = {3}, .stride = {2}}, x)};
    x = ig_pool_over(k->b, x, &largest, false);
    kit_output(k, ig_binary(k->b, IG_ADD, convolve(k, x, &self->conv), x));
}

static void to_signed(kit *k, const test_case *head)
{
    const integer_case *self = (const integer_case *)head;
    ig_value *y = convolve(k, input_of(k, self), &self->conv);
    ig_value *level = kit_with(k, IG_ADD, ig_unary(k->b, IG_ROUND, kit_with(k, IG_MUL, y, 32)), -7);
    ig_value *levels = ig_cast(k->b, level, INGOT_INT8);
    kit_output(k, convolve(k, floats_of(k, levels, -7), &(kit_conv){.filters = 5}));
}

#define WINDOW(...) .window = {__VA_ARGS__}
#define U8 INGOT_UINT8
#define S8 INGOT_INT8

// clang-format off
static const integer_case cases[] = {
    {{"integers 3x3", INT8 | SMALL, to_levels}, "?2 16 ?7 ?5", U8, 0, {32, WINDOW(.taps = {3})}},
    {{"integers signed", INT8, to_floats}, "?2 24 ?7 ?5", S8, -3, {37, WINDOW(.taps = {3})}},
    {{"integers odd channels", INT8, to_levels}, "?1 7 ?9 ?6", U8, 255, {19, WINDOW(.taps = {3}, .stride = {2})}},
    {{"integers stem", INT8, to_levels}, "?1 3 ?23 ?26", U8, 114, {64, WINDOW(.taps = {7}, .stride = {2})}},
    {{"integers deep", INT8, to_floats}, "1 2048 3 3", S8, 127, {136, WINDOW(.taps = {1})}},
    {{"integers deep 3x3", INT8, to_floats}, "1 260 4 4", U8, 128, {70, WINDOW(.taps = {3})}},
    {{"integers groups", INT8, to_levels}, "?1 15 ?7 ?6", U8, 9, {24, WINDOW(.taps = {3}), .groups = 3}},
    {{"integers dilated", INT8, to_floats}, "?1 12 ?13 ?11", U8, 77, {8, WINDOW(.taps = {3}, .dilation = {2, 9})}},
    {{"integers 1-D", INT8, to_floats}, "?2 24 ?41", S8, -128, {16, WINDOW(.taps = {5})}},
    {{"integers 3-D", INT8, to_levels}, "?1 8 ?3 ?4 ?5", U8, 30, {8, WINDOW(.taps = {3})}},
    {{"integers uneven padding", INT8, to_floats}, "?2 16 ?5 ?2", U8, 200, {8, WINDOW(.taps = {5, 4}, .stride = {1, 2}, .own_padding = true, .before = {6, 1}, .after = {1, 3})}},
    {{"integers wide", INT8, to_signed}, "?2 144 ?9 ?10", U8, 31, {256, WINDOW(.taps = {3})}},
    {{"integers for mma tiles", INT8 | SMALL, to_floats}, "?1 21 ?5 ?4", S8, 3, {37, WINDOW(.taps = {3})}},
    {{"integers residual", INT8, residual}, "?2 8 ?6 ?7", U8, 5, {64, WINDOW(.taps = {1})}},
    {{"integers pooled", INT8, pooled}, "?2 8 ?6 ?7", U8, 130, {32, WINDOW(.taps = {1})}},
    {{"integers pooled signed", INT8, pooled}, "?1 8 ?6 ?7", S8, -9, {21, WINDOW(.taps = {1})}},
    {{"integers ragged residual", INT8, residual}, "?1 8 ?6 ?7", U8, 5, {20, WINDOW(.taps = {3})}},
};
// clang-format on
const case_table integer_cases = CASE_TABLE(cases);
