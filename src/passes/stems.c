/* Tensor cores want long rows of channels, and a picture has three. The input must be re-laid in
 * any case, so that copy also pads it and packs each stride-sized block of pixels into one pixel's
 * channels. The convolution then has stride 1, and reads a whole row of its taps, which now lie
 * side by side, as the channels of one overlapping window. */
#include "base/sizes.h"
#include "passes/indexing.h"
#include "passes/pass_list.h"
#include "passes/views.h"
#include "passes/weights.h"

enum { MAX_STEM_CHANNELS = 4 };

typedef struct {
    int64_t channels;     /* of the picture */
    int64_t used, pitch;  /* channels of a block: those that hold pixels, and with padding */
    ig_window blocks;     /* the window, counted in blocks */
    int64_t row_channels; /* of a row of taps */
} stem;

/* [batch, blocks..., pitch] */
static ig_value *pack_blocks(ig_builder *b, const ig_node *conv, const stem *s)
{
    ig_value *x = conv->inputs[0];
    const ig_window *window = &conv->conv.window;
    ig_type type = x->type;
    for (int axis = 0; axis < window->rank; axis++)
        type.dims[1 + axis] = ig_dim_affine(b->dims, conv->outputs[0]->type.dims[2 + axis], 1,
                                            s->blocks.taps[axis] - 1);
    type.dims[type.rank - 1] = ig_dim_const(b->dims, s->pitch);

    ig_expr e = {.b = b};
    ig_reg point[INGOT_MAX_RANK] = {0}, at[INGOT_MAX_RANK];
    ig_index_point(&e, &type, point);
    ig_reg channel = point[type.rank - 1],
           inside = ig_expr_with(&e, IG_LESS, channel, (double)s->used);
    for (int axis = window->rank - 1; axis >= 0; axis--) {
        ig_reg within = ig_index_digit(&e, &channel, window->stride[axis]);
        at[2 + axis] = ig_index_tap(&e, window, axis, point[1 + axis], within);
        inside = ig_index_inside(&e, inside, at[2 + axis], x->type.dims[2 + axis]);
    }
    at[0] = point[0];
    at[1] = channel;
    ig_reg pixel = ig_expr_fetch(&e, x, at),
           zero = ig_expr_real(&e, x->type.dtype, conv->conv.zero_point);
    return ig_map(&e, ig_expr_select(&e, inside, pixel, zero), &type);
}

/* [batch, row_channels, blocks..., outputs along the last axis] */
static ig_value *rows_of_taps(ig_builder *b, ig_value *packed, const ig_node *conv, const stem *s)
{
    ig_type flat = packed->type;
    int last = --flat.rank - 1;
    flat.dims[last] = ig_dim_affine(b->dims, flat.dims[last], s->pitch, 0);
    ig_shaped_view rows = {
        .view = {.source = {0, last}, .step = {IG_ONE, IG_ONE}},
        .type = {.rank = flat.rank + 1,
                 .dims = {flat.dims[0], ig_dim_const(b->dims, s->row_channels)}}};
    for (int axis = 1; axis <= last; axis++) {
        rows.view.source[1 + axis] = axis;
        rows.view.step[1 + axis] = axis == last ? ig_dim_const(b->dims, s->pitch) : IG_ONE;
        rows.type.dims[1 + axis] =
            axis == last ? conv->outputs[0]->type.dims[1 + axis] : flat.dims[axis];
    }
    return ig_apply_view(b, ig_reshape(b, packed, flat.rank, flat.dims), &rows);
}

static ig_value *row_weights(ig_rewriter *rw, const ig_node *conv, const stem *s,
                             const ig_window *rows)
{
    const ig_window *window = &conv->conv.window;
    ig_conv_weights old = ig_weights_of(rw, conv);
    int64_t row_count = ig_tap_count(rows), row_taps = s->blocks.taps[window->rank - 1];
    ig_type type = ig_weights_type(&rw->b, old.filters, s->row_channels, rows);
    if (conv->conv.quantized) type.dtype = INGOT_INT8;
    void *data;
    ig_value *weights = ig_const_new(&rw->b, &type, &data);
    for (int64_t at = 0; data && at < s->channels * old.taps; at++) {
        int64_t channel = at / old.taps, block = 0, inner = old.taps;
        for (int axis = 0; axis < window->rank; axis++) {
            inner /= window->taps[axis];
            int64_t tap = at / inner % window->taps[axis];
            channel = channel * window->stride[axis] + tap % window->stride[axis];
            block = block * s->blocks.taps[axis] + tap / window->stride[axis];
        }
        channel += block % row_taps * s->pitch;
        for (int64_t m = 0; m < old.filters; m++)
            ig_set_real(data, type.dtype,
                        (m * s->row_channels + channel) * row_count + block / row_taps,
                        ig_get_real(old.weights, old.dtype, m * s->channels * old.taps + at));
    }
    return weights;
}

static ig_value *relay_stem(ig_rewriter *rw, const ig_node *conv)
{
    const ig_target *target = &rw->options->target;
    if (conv->op != IG_OP_CONV || !target->stem_row_bytes || conv->conv.groups != 1) return NULL;
    const ig_window *window = &conv->conv.window;
    stem s = {.channels = ig_weights_of(rw, conv).columns, .blocks.rank = window->rank};
    if (s.channels > MAX_STEM_CHANNELS || ig_tap_count(window) == 1) return NULL;
    s.used = s.channels;
    for (int axis = 0; axis < window->rank; axis++) {
        if (window->dilation[axis] != 1 || window->stride[axis] > window->taps[axis]) return NULL;
        s.used *= window->stride[axis];
        s.blocks.taps[axis] = ig_ceil_div(window->taps[axis], window->stride[axis]);
        s.blocks.stride[axis] = s.blocks.dilation[axis] = 1;
    }
    ingot_dtype dtype = conv->inputs[0]->type.dtype;
    size_t element =
        ingot_dtype_size(conv->conv.quantized ? dtype : ig_product_dtype(rw->options, dtype));
    s.pitch = ig_round_up(s.used, ig_ceil_div(target->pixel_alignment, (int64_t)element));
    s.row_channels = s.pitch * s.blocks.taps[window->rank - 1];

    if (conv->conv.quantized && s.pitch * ig_tap_count(&s.blocks) > IG_MAX_INTEGER_DEPTH)
        return NULL;

    ig_node relaid = *conv;
    relaid.conv.window = s.blocks;
    relaid.conv.window.taps[window->rank - 1] = 1;
    relaid.conv.added_zeroes =
        1 - (float)(s.channels * ig_tap_count(window)) / (float)(s.pitch * ig_tap_count(&s.blocks));
    ig_value *packed = pack_blocks(&rw->b, conv, &s);
    if (!ig_builder_ok(&rw->b)) return packed;
    ig_value *x = rows_of_taps(&rw->b, packed, conv, &s);
    return ig_emit_conv(rw, &relaid, x, row_weights(rw, conv, &s, &relaid.conv.window),
                        conv->inputs[2], &conv->outputs[0]->type);
}

const ig_pass ig_pass_stems = {"stems", .rule = relay_stem};
