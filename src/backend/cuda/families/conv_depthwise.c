/* kernels/conv_depthwise.cu */
#include "backend/cuda/emit/epilogue.h"
#include "backend/cuda/families/conv.h"
#include "backend/cuda/sources.h"
#include "base/sizes.h"

#include <stdio.h>

/* A row of taps is unrolled, with its weights in registers. */
enum {
    THREADS = 128,
    VECTOR_BYTES = 16,
    MAX_ROW_TAPS = 15,
    MAX_COLUMNS = 256,
    BUSY_THREADS = 1024
};
enum { RUN };

/* The channels as the filters of one group. */
static ig_conv_sizes sizes_of(const ig_step *step)
{
    ig_conv_sizes sizes = ig_conv_sizes_of(step, 1);
    sizes.padding = VECTOR_BYTES / (int64_t)sizes.element_bytes;
    sizes.filters = sizes.groups;
    sizes.packed_filters = ig_round_up(sizes.groups, sizes.padding);
    sizes.groups = 1;
    return sizes;
}

static void propose(ig_proposal *p)
{
    const ig_node *node = p->step->node;
    if (node->op != IG_OP_CONV || node->conv.groups == 1) return;
    ig_conv_sizes grouped = ig_conv_sizes_of(p->step, 1), sizes = sizes_of(p->step);
    const ig_window *window = &node->conv.window;
    int64_t taps = ig_window_at(window, window->taps, 2),
            stride = ig_window_at(window, window->stride, 2);
    if (grouped.channels != 1 || grouped.filters != 1 || taps > MAX_ROW_TAPS ||
        stride > MAX_ROW_TAPS ||
        (taps - 1) * ig_window_at(window, window->dilation, 2) > MAX_COLUMNS)
        return;
    int64_t threads = ig_conv_pixels(node, p->dim_values) * (sizes.packed_filters / sizes.padding);
    bool busy = threads > 4 * (int64_t)BUSY_THREADS * p->card->multiprocessors;
    ig_propose(p, busy ? 4 : 2);
    ig_propose(p, busy ? 2 : 4);
    ig_propose(p, 1);
    /* A wide window is bound by converting its pixels, which a longer run does less often. */
    int64_t width = p->dim_values[node->outputs[0]->type.dims[1 + window->rank]];
    if (taps >= 5) ig_propose(p, width % 7 == 0 ? 7 : 8);
}

static void describe(const ig_step *step, const ig_tactic *tactic, ig_tactic_info *info)
{
    snprintf(info->name, sizeof info->name, "depthwise %dx%d", tactic->knobs[RUN],
             (int)sizes_of(step).padding);
    ingot_dtype dtype = step->node->inputs[0]->type.dtype;
    if (ig_dtype_is_narrow(dtype)) info->precision = dtype == INGOT_FLOAT16 ? "fp16" : "bf16";
}

static void write_source(ig_emitter *e, const ig_cuda_card *card, const ig_tactic *tactic)
{
    (void)card;
    const ig_window *window = &e->step->node->conv.window;
    e->lanes = (int)sizes_of(e->step).padding;
    ig_define(e, "THREADS", THREADS);
    ig_define(e, "RUN", tactic->knobs[RUN]);
    ig_define(e, "TAPS_0", (int)ig_window_at(window, window->taps, 0));
    ig_define(e, "TAPS_1", (int)ig_window_at(window, window->taps, 1));
    ig_define(e, "TAPS_2", (int)ig_window_at(window, window->taps, 2));
    ig_define(e, "STRIDE_2", (int)ig_window_at(window, window->stride, 2));
    ig_define(e, "DILATION_2", (int)ig_window_at(window, window->dilation, 2));
    ig_emit_product_epilogue(e, e->lanes, e->lanes);
    ig_include(e, ig_cuda_source_conv_depthwise);
    ig_add_entry(e, "conv", 0);
}

static size_t packed_bytes(const ig_step *step)
{
    ig_conv_sizes sizes = sizes_of(step);
    return ig_bias_bytes(&sizes, 0) +
           (size_t)(sizes.taps * sizes.packed_filters) * sizes.element_bytes;
}

static void pack(const ig_step *step, void *packed)
{
    ig_conv_sizes sizes = sizes_of(step), grouped = ig_conv_sizes_of(step, 1);
    char *weights = (char *)packed + ig_bias_bytes(&sizes, 0);
    ig_pack_bias(&grouped, packed);
    for (int64_t tap = 0; tap < sizes.taps; tap++)
        for (int64_t filter = 0; filter < sizes.filters; filter++)
            ig_set_real(weights, step->node->inputs[0]->type.dtype,
                        tap * sizes.packed_filters + filter,
                        ig_conv_weight(&sizes, 0, filter, 0, tap));
}

static ingot_status bind(ig_binding *b, ingot_error *error)
{
    ig_conv_sizes sizes = sizes_of(b->step);
    ig_conv_arguments *arguments = b->arguments;
    IG_TRY(ig_bind_conv(b, &sizes, 0, arguments, error));
    int64_t width = arguments->g.out[2],
            runs = arguments->g.pixels / width * ig_ceil_div(width, b->tactic->knobs[RUN]);
    b->blocks = ig_ceil_div(runs * (sizes.packed_filters / sizes.padding), THREADS);
    b->threads = THREADS;
    return INGOT_OK;
}

const ig_cuda_family ig_cuda_conv_depthwise = {
    .propose = propose,
    .describe = describe,
    .write = write_source,
    .packed_bytes = packed_bytes,
    .pack = pack,
    .fixed_argument_bytes = sizeof(ig_conv_arguments),
    .bind = bind,
};
