/* Makes quantized convolutions of those whose input is dequantized bytes, and whose filters are
 * whole multiples of a scale each. It does not matter how a model or an earlier pass spelled that.
 * Bytes are dequantized as late as can be, so that they stay bytes in memory. */
#include "passes/levels.h"
#include "passes/pass_list.h"
#include "passes/shortcuts.h"
#include "passes/weights.h"

#include <math.h>

/* Of a level: what FP32 may lose in dequantizing a weight and folding a batch norm into it. */
#define LEVEL_TOLERANCE 5e-5

static bool applies(const ig_pass_options *options)
{
    return options->precision != INGOT_PRECISION_FP32;
}

static bool fits_scale(const ig_conv_weights *old, int64_t filter, double scale, int8_t *levels)
{
    int64_t depth = old->columns * old->taps;
    double inverse = 1 / scale;
    for (int64_t i = 0; i < depth; i++) {
        double steps = ig_get_real(old->weights, old->dtype, filter * depth + i) * inverse;
        if (!(steps > INT8_MIN - 0.5 && steps < INT8_MAX + 0.5)) return false;
        levels[i] = (int8_t)(steps + copysign(0.5, steps));
        if (fabs(steps - levels[i]) > LEVEL_TOLERANCE) return false;
    }
    return true;
}

/* 0 if there is none. Whole weights keep a scale of 1, so that their sums stay exact. */
static double find_scale(const ig_conv_weights *old, int64_t filter, int8_t *levels)
{
    double largest = ig_largest_weight(old, filter);
    if (largest == floor(largest) && fits_scale(old, filter, 1, levels)) return 1;
    for (int level = 1; level <= -INT8_MIN; level++)
        if (fits_scale(old, filter, largest / level, levels)) return largest / level;
    return 0;
}

static bool has_too_many_borders(const ig_target *target, const ig_window *window, int64_t taps)
{
    bool padded = false;
    for (int s = 0; s < window->rank; s++)
        padded |= window->before[s] != IG_ZERO || window->after[s] != IG_ZERO;
    return padded && target->max_offset_taps && taps > target->max_offset_taps;
}

static ig_value *quantized_conv(ig_rewriter *rw, const ig_node *conv)
{
    ig_conv_weights old = ig_weights_of(rw, conv);
    ig_levels x;
    if (!ig_suits_integers(conv->conv.groups, old.columns, old.taps) ||
        !ig_match_levels(conv->inputs[0], &x))
        return NULL;
    if (x.zero_point && has_too_many_borders(&rw->options->target, &conv->conv.window, old.taps))
        return NULL;
    ig_type type = conv->inputs[1]->type;
    type.dtype = INGOT_INT8;
    void *levels;
    float *scales;
    ig_value **inputs = ig_scratch(rw, conv->input_count + 1, sizeof *inputs);
    if (!inputs) return NULL;
    inputs[0] = x.levels;
    inputs[1] = ig_const_new(&rw->b, &type, &levels);
    inputs[2] = conv->inputs[2];
    inputs[3] = ig_new_bias(&rw->b, old.filters, &scales);
    for (int64_t filter = 0; levels && scales && filter < old.filters; filter++) {
        double scale = find_scale(&old, filter, (int8_t *)levels + filter * old.columns * old.taps);
        scales[filter] = (float)(scale * x.scale);
        if (scale == 0 || !isfinite(scales[filter])) return NULL;
    }
    ig_node quantized = *conv;
    quantized.inputs = inputs;
    quantized.input_count++;
    quantized.conv.quantized = true;
    quantized.conv.zero_point = x.zero_point;
    return ig_emit(&rw->b, &quantized, &conv->outputs[0]->type);
}

static ig_value *pick_levels(ig_rewriter *rw, const ig_node *node)
{
    ig_value **inputs = ig_scratch(rw, node->input_count, sizeof *inputs);
    ig_levels first, other;
    if (!inputs || !ig_match_levels(node->inputs[0], &first)) return NULL;
    ingot_dtype dtype = first.levels->type.dtype;
    for (int i = 0; i < node->input_count; i++) {
        if (!ig_match_levels(node->inputs[i], &other) || other.scale != first.scale ||
            other.zero_point != first.zero_point || other.levels->type.dtype != dtype)
            return NULL;
        inputs[i] = other.levels;
    }
    ig_node picker = *node;
    picker.inputs = inputs;
    ig_absorb(rw, node->inputs[0]->node);
    first.levels = ig_keep(rw, &picker, &dtype);
    return ig_dequantize(&rw->b, first, node->outputs[0]->type.dtype);
}

static ig_value *keep_integers(ig_rewriter *rw, const ig_node *node)
{
    if (node->op == IG_OP_CONV)
        return node->input_count == ig_operand_count(node) ? quantized_conv(rw, node) : NULL;
    if (ig_only_picks(node)) return pick_levels(rw, node);
    ig_value *joined = ig_fold_shortcut(rw, node);
    if (joined) return joined;
    /* A map with one reader fuses into it. */
    ig_levels x;
    for (int i = ig_operand_count(node); i < node->input_count; i++)
        if (ig_is_shared(rw, node->inputs[i]) && ig_match_levels(node->inputs[i], &x))
            node->inputs[i] = ig_dequantize(&rw->b, x, node->inputs[i]->type.dtype);
    return NULL;
}

const ig_pass ig_pass_integers = {"integers", .rule = keep_integers, .applies = applies};
