/* The sum of two calibrated 1x1 convolutions becomes one convolution of both inputs side by side,
 * so that neither result is stored. The two halves of a filter then share a scale, and the finer is
 * rounded again; where that would cost much, they stay apart. */
#include "passes/shortcuts.h"

#include "graph/attributes.h"
#include "passes/levels.h"
#include "passes/pass_list.h"
#include "passes/weights.h"

#include <math.h>

/* By which the noise from rounding the weights may grow, in variance. */
#define MOST_NOISE_GROWTH 4.0

typedef struct {
    const ig_node *conv;
    ig_conv_weights old;
    const float *scales, *means; /* of its filters, and of its input's channels or NULL */
    ig_levels x;
} addend;

static bool find_addend(const ig_rewriter *rw, const ig_node *sum, int side, addend *out)
{
    const ig_node *conv = ig_made_by(sum->inputs[side], IG_OP_CONV),
                  *of_floats = ig_made_by(rw->visit->inputs[side], IG_OP_CONV);
    if (!conv || !of_floats || !conv->conv.quantized || !ig_is_pointwise(&conv->conv) ||
        ig_is_shared(rw, sum->inputs[side]) || !ig_has_plain_epilogue(conv))
        return false;
    const ig_layer_range *range = ig_range_of(rw, conv);
    *out = (addend){conv, ig_weights_of(rw, conv), .scales = conv->inputs[3]->node->constant.data};
    if (range && (int64_t)range->mean_count == out->old.columns) out->means = range->means;
    return range && ig_match_levels(rw->mapped[of_floats->inputs[0]->id], &out->x);
}

static bool is_plain_sum(const ig_node *node)
{
    const ig_instr *instrs = node->epilogue.instrs;
    return node->op == IG_OP_MAP && node->input_count == 2 && node->epilogue.count == 3 &&
           instrs[0].op == IG_LOAD && instrs[1].op == IG_LOAD && instrs[2].op == IG_ADD &&
           instrs[2].args[0] != instrs[2].args[1] && node->inputs[0] != node->inputs[1];
}

/* The largest weight of a filter, as the least scale that can hold it. */
static double step_of(const addend *part, int64_t filter)
{
    return part->scales[filter] * ig_largest_weight(&part->old, filter) / INT8_MAX;
}

static double shared_step(const addend parts[2], int64_t filter)
{
    return fmax(step_of(&parts[0], filter), step_of(&parts[1], filter));
}

static bool is_worth_joining(const addend parts[2])
{
    int64_t filters = parts[0].old.filters, depth = parts[0].old.columns + parts[1].old.columns;
    /* The inputs may have to be copied, which must cost less than storing a result. */
    if (depth > 2 * filters || !ig_suits_integers(1, depth, 1) ||
        parts[0].conv->inputs[0]->type.dtype != parts[1].conv->inputs[0]->type.dtype)
        return false;
    double apart = 0, joined = 0;
    for (int64_t filter = 0; filter < filters; filter++) {
        joined += pow(shared_step(parts, filter), 2) * (double)depth;
        for (const addend *part = parts; part < parts + 2; part++)
            apart += pow(step_of(part, filter), 2) * (double)part->old.columns;
    }
    return joined <= MOST_NOISE_GROWTH * apart;
}

static ig_value *pixels_read(ig_builder *b, const ig_node *conv)
{
    const ig_window *window = &conv->conv.window;
    ig_value *x = conv->inputs[0];
    for (int s = 0; s < window->rank; s++)
        if (window->stride[s] != 1)
            x = ig_slice(b, x, 2 + s, IG_ZERO, conv->outputs[0]->type.dims[2 + s],
                         window->stride[s]);
    return x;
}

/* Returns the part's bias, which also takes off its zero point and the rounding's mean error. */
static double round_again(const addend *part, int64_t filter, double step, int8_t *levels)
{
    const int8_t *old = (const int8_t *)part->old.weights + filter * part->old.columns;
    double bias = ig_get_real(part->old.bias, INGOT_FLOAT32, filter);
    for (int64_t channel = 0; channel < part->old.columns; channel++) {
        double weight = old[channel] * (double)part->scales[filter];
        levels[channel] = (int8_t)lrint(weight / step);
        double rounded = levels[channel] * step;
        bias -= rounded * part->x.zero_point;
        if (part->means) bias -= (rounded - weight) * part->means[channel] / part->x.scale;
    }
    return bias;
}

static ig_value *join(ig_rewriter *rw, const addend parts[2], const ig_type *result)
{
    ig_builder *b = &rw->b;
    ig_node joined = *parts[0].conv;
    int64_t filters = parts[0].old.filters, first = parts[0].old.columns,
            depth = first + parts[1].old.columns;
    ig_type type = ig_weights_type(b, filters, depth, &joined.conv.window);
    type.dtype = INGOT_INT8;
    void *levels;
    float *shifts, *scales;
    joined.inputs = ig_scratch(rw, joined.input_count, sizeof *joined.inputs);
    if (!joined.inputs) return NULL;
    ig_absorb(rw, parts[0].conv);
    ig_absorb(rw, parts[1].conv);
    ig_value *sides[] = {pixels_read(b, parts[0].conv), pixels_read(b, parts[1].conv)};
    joined.inputs[0] = ig_concat(b, sides, 2, 1);
    joined.inputs[1] = ig_const_new(b, &type, &levels);
    joined.inputs[2] = ig_new_bias(b, filters, &shifts);
    joined.inputs[3] = ig_new_bias(b, filters, &scales);
    for (int64_t filter = 0; levels && shifts && scales && filter < filters; filter++) {
        double step = shared_step(parts, filter);
        if (step == 0) step = 1;
        int8_t *row = (int8_t *)levels + filter * depth;
        scales[filter] = (float)step;
        shifts[filter] = (float)(round_again(&parts[0], filter, step, row) +
                                 round_again(&parts[1], filter, step, row + first));
    }
    joined.conv.zero_point = 0;
    for (int s = 0; s < joined.conv.window.rank; s++) joined.conv.window.stride[s] = 1;
    return ig_emit(b, &joined, result);
}

ig_value *ig_fold_shortcut(ig_rewriter *rw, const ig_node *node)
{
    addend parts[2];
    if (!is_plain_sum(node) || !find_addend(rw, node, 0, &parts[0]) ||
        !find_addend(rw, node, 1, &parts[1]) || !is_worth_joining(parts))
        return NULL;
    return join(rw, parts, &node->outputs[0]->type);
}
