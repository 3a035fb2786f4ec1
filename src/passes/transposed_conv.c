/* A transposed convolution becomes a plain one, and a map that interleaves its results.
 *
 * Output o has the phase (o + before) % stride, and only the taps of that phase reach it. So each
 * phase is a convolution at stride 1, and together they are one with more filters. */
#include "base/sizes.h"
#include "passes/indexing.h"
#include "passes/pass_list.h"
#include "passes/views.h"
#include "passes/weights.h"

typedef struct {
    ig_window window; /* of the plain convolution */
    int64_t phases;
    /* Filter m of phase p is number p * phase_step + m * filter_step. Phases go outermost, so that
     * the map reads adjacent channels, unless groups need each filter's phases together. */
    int64_t phase_step, filter_step;
} phased;

static ig_value *phased_weights(ig_rewriter *rw, const ig_node *conv, const phased *p)
{
    const ig_window *window = &conv->conv.window;
    ig_conv_weights old = ig_weights_of(rw, conv);
    int64_t channels = old.rows / conv->conv.groups, taps = ig_tap_count(&p->window);
    float *data;
    ig_value *weights =
        ig_new_weights(&rw->b, old.filters * p->phases, channels, &p->window, &data);
    for (int64_t old_tap = 0; data && old_tap < old.taps; old_tap++) {
        int64_t phase = 0, tap = 0, inner = old.taps;
        for (int s = 0; s < window->rank; s++) {
            inner /= window->taps[s];
            int64_t reach = old_tap / inner % window->taps[s] * window->dilation[s];
            phase = phase * window->stride[s] + reach % window->stride[s];
            tap = (tap + 1) * p->window.taps[s] - 1 -
                  reach / window->stride[s] / p->window.dilation[s];
        }
        for (int64_t row = 0; row < old.rows; row++)
            for (int64_t column = 0; column < old.columns; column++) {
                int64_t filter = phase * p->phase_step +
                                 (row / channels * old.columns + column) * p->filter_step;
                data[(filter * channels + row % channels) * taps + tap] = (float)ig_get_real(
                    old.weights, old.dtype, (row * old.columns + column) * old.taps + old_tap);
            }
    }
    return weights;
}

static ig_value *phased_bias(ig_rewriter *rw, const ig_node *conv, const phased *p)
{
    ig_conv_weights old = ig_weights_of(rw, conv);
    float *data;
    ig_value *bias = ig_new_bias(&rw->b, old.filters * p->phases, &data);
    for (int64_t phase = 0; data && phase < p->phases; phase++)
        for (int64_t m = 0; m < old.filters; m++)
            data[phase * p->phase_step + m * p->filter_step] =
                (float)ig_get_real(old.bias, INGOT_FLOAT32, m);
    return bias;
}

/* `skipped` is how many outputs of each phase the convolution leaves out at the start. */
static ig_value *interleave(ig_builder *b, ig_value *phases, const ig_node *conv, const phased *p,
                            const ig_dim *skipped)
{
    const ig_type *type = &conv->outputs[0]->type;
    const ig_window *window = &conv->conv.window;
    int phase_axis = type->rank;
    ig_shaped_view split = ig_whole_view(&phases->type);
    split.type.dims[1] = type->dims[1];
    split.view.step[1] = ig_dim_const(b->dims, p->filter_step);
    split.type.dims[split.type.rank++] = ig_dim_const(b->dims, p->phases);
    split.view.source[phase_axis] = 1;
    split.view.step[phase_axis] = ig_dim_const(b->dims, p->phase_step);

    ig_expr e = {.b = b};
    ig_reg at[INGOT_MAX_RANK] = {0};
    ig_index_point(&e, type, at);
    at[phase_axis] = ig_expr_integer(&e, INGOT_INT32, 0);
    for (int s = 0; s < window->rank; s++) {
        ig_dim shift = ig_dim_sub(b->dims, window->before[s],
                                  ig_dim_affine(b->dims, skipped[s], window->stride[s], 0));
        at[2 + s] = ig_expr_binary(&e, IG_ADD, at[2 + s], ig_index_of(&e, shift));
        ig_reg phase = ig_index_digit(&e, &at[2 + s], window->stride[s]);
        at[phase_axis] = ig_expr_binary(
            &e, IG_ADD, ig_expr_with(&e, IG_MUL, at[phase_axis], (double)window->stride[s]), phase);
    }
    return ig_map(&e, ig_expr_fetch(&e, ig_apply_view(b, phases, &split), at), type);
}

static ig_value *lower_transposed(ig_rewriter *rw, const ig_node *conv)
{
    if (conv->op != IG_OP_CONV || !conv->conv.transposed) return NULL;
    ig_dims *pool = rw->b.dims;
    const ig_window *window = &conv->conv.window;
    ig_type type = conv->outputs[0]->type;
    phased p = {.window.rank = window->rank};
    int64_t filters = ig_weights_of(rw, conv).filters, all_filters;
    if (!ig_checked_product(window->stride, window->rank, &p.phases) ||
        __builtin_mul_overflow(p.phases, filters, &all_filters))
        return ig_builder_fail(&rw->b, INGOT_UNSUPPORTED, "the strides are too large");
    p.phase_step = conv->conv.groups == 1 ? filters : 1;
    p.filter_step = conv->conv.groups == 1 ? 1 : p.phases;
    type.dims[1] = ig_dim_const(pool, all_filters);

    ig_dim skipped[IG_MAX_SPATIAL] = {0};
    for (int s = 0; s < window->rank; s++) {
        int64_t reach = (window->taps[s] - 1) * window->dilation[s] / window->stride[s];
        ig_dim stride = ig_dim_const(pool, window->stride[s]);
        p.window.stride[s] = 1;
        p.window.dilation[s] = window->stride[s] == 1 ? window->dilation[s] : 1;
        p.window.taps[s] = reach / p.window.dilation[s] + 1;
        skipped[s] = ig_dim_div(pool, window->before[s], stride);
        ig_dim end = ig_dim_ceil_div(pool, ig_dim_add(pool, type.dims[2 + s], window->before[s]),
                                     window->stride[s]);
        type.dims[2 + s] = ig_dim_sub(pool, end, skipped[s]);
        p.window.before[s] = ig_dim_affine(pool, skipped[s], -1, reach);
        p.window.after[s] = ig_dim_sub(pool, end, conv->inputs[0]->type.dims[2 + s]);
    }
    ig_node plain = *conv;
    plain.conv = (ig_conv){p.window, conv->conv.groups,
                           .added_zeroes = 1 - (float)ig_tap_count(window) / (float)p.phases /
                                                   (float)ig_tap_count(&p.window)};
    ig_value *weights = phased_weights(rw, conv, &p), *bias = phased_bias(rw, conv, &p);
    ig_value *phases = ig_emit_conv(rw, &plain, conv->inputs[0], weights, bias, &type);
    return p.phases == 1 || !ig_builder_ok(&rw->b) ? phases
                                                   : interleave(&rw->b, phases, conv, &p, skipped);
}

const ig_pass ig_pass_transposed_conv = {"transposed conv", .rule = lower_transposed};
