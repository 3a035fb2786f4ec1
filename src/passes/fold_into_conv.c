/* Folds into a convolution the zero padding before it, and the scales and shifts of its channels
 * after it: batch normalisation and biases. */
#include "graph/evaluate.h"
#include "passes/pass_list.h"
#include "passes/views.h"
#include "passes/weights.h"

#include <math.h>

enum { MAX_AFFINE_INSTRS = 16 };

static ig_value *fold_padding(ig_rewriter *rw, const ig_node *conv)
{
    const ig_node *pad = ig_made_by(conv->inputs[0], IG_OP_PAD);
    if (!pad || conv->conv.transposed || pad->pad.mode != IG_PAD_CONSTANT ||
        pad->pad.fill.real != 0)
        return NULL;
    ig_dims *pool = rw->b.dims;
    const ig_type *inner = &pad->inputs[0]->type, *outer = &pad->outputs[0]->type;
    ig_node padded = *conv;
    for (int axis = 0; axis < inner->rank; axis++) {
        ig_dim before = pad->pad.before[axis];
        ig_dim after =
            ig_dim_sub(pool, ig_dim_sub(pool, outer->dims[axis], inner->dims[axis]), before);
        if (before == IG_ZERO && after == IG_ZERO) continue;
        /* Back ends take symbolic padding to be no more than keeps the size. */
        ig_window *window = &padded.conv.window;
        if (axis < 2 || ig_dim_const_or(pool, before, -1) < 0 ||
            ig_dim_const_or(pool, after, -1) < 0 ||
            !ig_dim_is_const(pool, window->before[axis - 2], NULL) ||
            !ig_dim_is_const(pool, window->after[axis - 2], NULL))
            return NULL;
        window->before[axis - 2] = ig_dim_add(pool, window->before[axis - 2], before);
        window->after[axis - 2] = ig_dim_add(pool, window->after[axis - 2], after);
    }
    ig_absorb(rw, pad);
    return ig_emit_conv(rw, &padded, pad->inputs[0], conv->inputs[1], conv->inputs[2],
                        &conv->outputs[0]->type);
}

/* A map of one convolution, perhaps with its axes reordered, and of constants for each channel. */
typedef struct {
    const ig_node *map, *conv, *reorder;
    int conv_input, channel_axis;
    const ig_value *per_channel[MAX_AFFINE_INSTRS];
} channel_map;

static bool find_conv(const ig_rewriter *rw, channel_map *m, int input)
{
    const ig_value *value = m->map->inputs[input];
    ig_shaped_view inverse = {.view.source = {0, 1}};
    if (ig_is_shared(rw, value)) return false;
    m->reorder = ig_made_by(value, IG_OP_VIEW);
    if (m->reorder && !ig_invert_view(m->reorder, &inverse)) return false;
    if (m->reorder) value = m->reorder->inputs[0];
    m->conv = ig_made_by(value, IG_OP_CONV);
    m->conv_input = input;
    m->channel_axis = inverse.view.source[1];
    return m->conv && !ig_is_shared(rw, value) && ig_has_plain_epilogue(m->conv);
}

static bool match(ig_rewriter *rw, channel_map *m)
{
    const ig_node *map = m->map;
    const ig_type *type = &map->outputs[0]->type;
    if (map->epilogue.count > MAX_AFFINE_INSTRS || !ig_is_product_dtype(type->dtype)) return false;
    for (int i = 0; i < map->input_count; i++)
        if (!ig_const_behind(map->inputs[i]) && (m->conv || !find_conv(rw, m, i))) return false;
    if (!m->conv || ig_program_uses(map->epilogue, IG_FETCH)) return false;
    ig_shaped_view channels = {
        .view = {.source = {m->channel_axis}, .step = {m->channel_axis < 0 ? IG_ZERO : IG_ONE}},
        .type = {.rank = 1, .dims = {m->conv->outputs[0]->type.dims[1]}}};
    for (int i = 0; i < map->input_count; i++) {
        if (i == m->conv_input) continue;
        for (int axis = 0; axis < type->rank; axis++)
            if (axis != m->channel_axis && !ig_is_uniform_along(map->inputs[i], axis)) return false;
        m->per_channel[i] = ig_fold(&rw->b, ig_apply_view(&rw->b, map->inputs[i], &channels));
        if (!m->per_channel[i] || !ig_builder_ok(&rw->b)) return false;
    }
    return true;
}

/* scale * convolution + shift; not finite where the program is anything else. */
typedef struct {
    double scale, shift;
} affine;

static affine affine_step(const channel_map *m, const ig_instr *instr, const affine *regs,
                          int64_t channel)
{
    const affine unknown = {NAN, NAN};
    if (instr->type != INGOT_FLOAT32) return unknown;
    affine a = regs[instr->arg_count > 0 ? instr->args[0] : 0],
           b = regs[instr->arg_count > 1 ? instr->args[1] : 0];
    switch (instr->op) {
    case IG_CONST: return (affine){0, instr->constant.real};
    case IG_LOAD: {
        if (instr->input == m->conv_input) return (affine){1, 0};
        const ig_value *values = m->per_channel[instr->input];
        return (affine){0, ig_get_real(values->node->constant.data, values->type.dtype, channel)};
    }
    case IG_ADD: return (affine){a.scale + b.scale, a.shift + b.shift};
    case IG_SUB: return (affine){a.scale - b.scale, a.shift - b.shift};
    case IG_MUL:
        if (a.scale != 0 && b.scale != 0) return unknown;
        return (affine){a.scale * b.shift + a.shift * b.scale, a.shift * b.shift};
    case IG_DIV: return b.scale == 0 ? (affine){a.scale / b.shift, a.shift / b.shift} : unknown;
    default: return unknown;
    }
}

static affine affine_of(const channel_map *m, int64_t channel)
{
    affine regs[MAX_AFFINE_INSTRS] = {0}, last = {0};
    for (int i = 0; i < m->map->epilogue.count; i++)
        last = regs[i] = affine_step(m, &m->map->epilogue.instrs[i], regs, channel);
    return last;
}

static ig_value *scaled_weights(ig_rewriter *rw, const ig_node *conv, const affine *channels)
{
    ig_conv_weights old = ig_weights_of(rw, conv);
    float *data;
    ig_value *weights = ig_new_weights(&rw->b, old.rows, old.columns, &conv->conv.window, &data);
    int64_t group_rows = old.rows / conv->conv.groups;
    for (int64_t row = 0, at = 0; data && row < old.rows; row++)
        for (int64_t column = 0; column < old.columns; column++) {
            int64_t filter = conv->conv.transposed ? row / group_rows * old.columns + column : row;
            for (int64_t tap = 0; tap < old.taps; tap++, at++)
                data[at] =
                    (float)(ig_get_real(old.weights, old.dtype, at) * channels[filter].scale);
        }
    return weights;
}

static ig_value *fold_channel_map(ig_rewriter *rw, const ig_node *map)
{
    channel_map m = {.map = map};
    if (!match(rw, &m)) return NULL;
    ig_conv_weights old = ig_weights_of(rw, m.conv);
    affine *channels = ig_scratch(rw, old.filters, sizeof *channels);
    if (!channels) return NULL;
    bool scales = false;
    for (int64_t c = 0; c < old.filters; c++) {
        channels[c] = affine_of(&m, c);
        if (!isfinite((float)channels[c].scale) || !isfinite((float)channels[c].shift)) return NULL;
        scales |= channels[c].scale != 1;
    }
    float *shifts;
    ig_value *bias = ig_new_bias(&rw->b, old.filters, &shifts);
    for (int64_t c = 0; shifts && c < old.filters; c++)
        shifts[c] = (float)(ig_get_real(old.bias, INGOT_FLOAT32, c) * channels[c].scale +
                            channels[c].shift);
    ig_value *weights = scales ? scaled_weights(rw, m.conv, channels) : m.conv->inputs[1];
    ig_type type = m.conv->outputs[0]->type;
    type.dtype = map->outputs[0]->type.dtype;
    ig_absorb(rw, m.conv);
    ig_value *result = ig_emit_conv(rw, m.conv, m.conv->inputs[0], weights, bias, &type);
    if (!m.reorder) return result;
    ig_shaped_view reorder = ig_shaped_view_of(m.reorder);
    return ig_apply_view(&rw->b, result, &reorder);
}

static ig_value *fold_into_conv(ig_rewriter *rw, const ig_node *node)
{
    if (node->op == IG_OP_CONV) return fold_padding(rw, node);
    return node->op == IG_OP_MAP ? fold_channel_map(rw, node) : NULL;
}

const ig_pass ig_pass_fold_into_conv = {"fold into conv", .rule = fold_into_conv};
