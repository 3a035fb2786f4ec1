/* Rounds the inputs and the filters of calibrated layers to 8 bits, and turns them back into
 * floats. The result is the network that INT8 computes, for any target.
 *
 * Tensors that views, concatenations and pools join are a family with one range. It is quantized
 * where its tensors are computed, and all their readers get the rounded values. Where one of those
 * must not, the family stays as it is, and each layer quantizes its own input. */
#include "passes/levels.h"
#include "passes/pass_list.h"
#include "passes/views.h"
#include "passes/weights.h"

#include <float.h>
#include <math.h>

typedef struct member {
    struct member *leader; /* towards the family's head; NULL there */
    bool feeds_layer;      /* a calibrated one, through nodes that only pick */
    bool is_measured;      /* every element gets there, so the range allows for it */
    bool is_read_otherwise;
    bool stays_float;  /* at the head: the whole family */
    float low, high;   /* at the head */
    ig_value *rounded; /* for the layers that read this very tensor */
} member;

static bool applies(const ig_pass_options *options)
{
    return options->range_count > 0;
}

const ig_layer_range *ig_range_of(const ig_rewriter *rw, const ig_node *node)
{
    if (node->op != IG_OP_CONV) return NULL;
    for (size_t i = 0; i < rw->options->range_count; i++)
        for (int k = 0; k < node->origin.count; k++)
            if (node->origin.sources[k] == rw->options->ranges[i].source)
                return &rw->options->ranges[i];
    return NULL;
}

static member *member_of(const ig_rewriter *rw, const ig_value *old)
{
    return &((member *)rw->state)[old->id];
}

static member *head_of(member *m)
{
    while (m->leader) m = m->leader;
    return m;
}

static void widen(member *head, float low, float high)
{
    head->low = fminf(head->low, low);
    head->high = fmaxf(head->high, high);
}

static void join(member *input, member *result)
{
    member *from = head_of(input), *to = head_of(result);
    input->feeds_layer = true;
    if (from == to) return;
    from->leader = to;
    widen(to, from->low, from->high);
}

static bool keeps_every_element(const ig_node *picker)
{
    ig_shaped_view inverse;
    return picker->op == IG_OP_VIEW ? ig_invert_view(picker, &inverse) : picker->op != IG_OP_POOL;
}

static void note_reader(ig_rewriter *rw, const ig_node *node, int input)
{
    member *m = member_of(rw, node->inputs[input]), *result = member_of(rw, node->outputs[0]);
    const ig_layer_range *range = input == 0 ? ig_range_of(rw, node) : NULL;
    if (range) {
        m->feeds_layer = m->is_measured = true;
        widen(head_of(m), range->low, range->high);
    } else if (ig_only_picks(node) && result->feeds_layer) {
        join(m, result);
        m->is_measured |= result->is_measured && keeps_every_element(node);
    } else {
        m->is_read_otherwise = true;
        m->stays_float |= node->op == IG_OP_CONV || (ig_only_picks(node) && result->stays_float);
    }
}

/* As an INT8 input of the engine is. Rounding it again would only add to its error. */
static bool is_rounded(const ig_value *x)
{
    ig_levels levels;
    return ig_match_levels(ig_behind_views(x), &levels) && ig_made_by(levels.levels, IG_OP_INPUT) &&
           levels.levels->type.dtype == INGOT_INT8;
}

static void find_families(ig_rewriter *rw)
{
    const ig_graph *old = rw->old;
    member *members = rw->state = ig_scratch(rw, old->value_count, sizeof *members);
    if (!members) return;
    for (int i = 0; i < old->output_count; i++)
        member_of(rw, old->outputs[i].value)->stays_float = true;
    for (int n = old->body.node_count - 1; n >= 0; n--) {
        const ig_node *node = old->body.nodes[n];
        for (int i = 0; ig_is_live(rw, node) && i < node->input_count; i++)
            note_reader(rw, node, i);
        for (int i = 0; i < node->output_count; i++)
            member_of(rw, node->outputs[i])->stays_float |=
                node->op == IG_OP_INPUT || node->output_count > 1 || is_rounded(node->outputs[i]);
    }
    for (member *m = members; m < members + old->value_count; m++)
        head_of(m)->stays_float |= m->stays_float || (m->is_read_otherwise && !m->is_measured);
}

static ig_value *rounded(ig_builder *b, ig_value *x, float low, float high)
{
    float scale = high / UINT8_MAX - low / UINT8_MAX;
    if (scale < FLT_MIN) scale = 1;
    int zero_point = (int)lrintf(-low / scale);
    ig_type type = x->type;
    type.dtype = INGOT_UINT8;
    ig_expr e = {.b = b};
    ig_reg level =
        ig_expr_unary(&e, IG_ROUND, ig_expr_with(&e, IG_MUL, ig_expr_load(&e, x), 1 / scale));
    if (zero_point) level = ig_expr_with(&e, IG_ADD, level, zero_point);
    ig_value *levels = ig_map(&e, ig_expr_cast(&e, INGOT_UINT8, level), &type);
    return ig_dequantize(b, (ig_levels){levels, scale, zero_point}, x->type.dtype);
}

/* Returns what the rounding adds to the filter's sums on average. `means` may be NULL. */
static double round_filter(const ig_conv_weights *old, int64_t filter, const float *means,
                           float *weights)
{
    double largest = ig_largest_weight(old, filter), shift = 0;
    double scale = largest / INT8_MAX, inverse = largest > 0 ? 1 / scale : 0;
    for (int64_t channel = 0, at = filter * old->columns * old->taps; channel < old->columns;
         channel++)
        for (int64_t tap = 0; tap < old->taps; tap++, at++) {
            double weight = ig_get_real(old->weights, old->dtype, at);
            weights[at] = (float)(rint(weight * inverse) * scale);
            if (means) shift += (weights[at] - weight) * means[channel];
        }
    return shift;
}

static ig_value *round_layer(ig_rewriter *rw, const ig_node *conv, const ig_layer_range *range)
{
    member *input = member_of(rw, rw->visit->inputs[0]);
    if (!input->rounded)
        input->rounded = head_of(input)->stays_float && !is_rounded(conv->inputs[0])
                             ? rounded(&rw->b, conv->inputs[0], range->low, range->high)
                             : conv->inputs[0];
    ig_conv_weights old = ig_weights_of(rw, conv);
    int64_t groups = conv->conv.groups;
    float *data, *shifts;
    ig_value *weights = ig_new_weights(&rw->b, old.filters, old.columns, &conv->conv.window, &data);
    ig_value *bias = ig_new_bias(&rw->b, old.filters, &shifts);
    bool has_means = (int64_t)range->mean_count == groups * old.columns;
    for (int64_t filter = 0; data && shifts && filter < old.filters; filter++) {
        int64_t first_channel = filter / (old.filters / groups) * old.columns;
        shifts[filter] =
            (float)(ig_get_real(old.bias, INGOT_FLOAT32, filter) -
                    round_filter(&old, filter, has_means ? range->means + first_channel : NULL,
                                 data));
    }
    return ig_emit_conv(rw, conv, input->rounded, weights, bias, &conv->outputs[0]->type);
}

static ig_value *quantize(ig_rewriter *rw, const ig_node *node)
{
    const ig_layer_range *range = ig_range_of(rw, node);
    ig_value *result = range ? round_layer(rw, node, range) : ig_keep(rw, node, NULL);
    member *m = member_of(rw, node->outputs[0]), *head = head_of(m);
    if (!m->feeds_layer || head->stays_float || ig_only_picks(node)) return result;
    return rounded(&rw->b, result, head->low, head->high);
}

const ig_pass ig_pass_quantize = {"quantize", find_families, quantize, .applies = applies};
