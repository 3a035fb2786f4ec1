/* kernels/conv_depthwise.cu */
#include "backend/cuda/emit/epilogue.h"
#include "backend/cuda/families/conv.h"
#include "backend/cuda/families/sums.h"
#include "backend/cuda/sources.h"
#include "base/sizes.h"

#include <inttypes.h>
#include <stdio.h>

/* A row of taps is unrolled, with its weights in registers. */
enum {
    THREADS = 128,
    VECTOR_BYTES = 16,
    MAX_ROW_TAPS = 15,
    MAX_COLUMNS = 256,
    LARGE_IMAGE = 1 << 14,
    BUSY_THREADS = 1024
};
enum { RUN, LANES };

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
    int lanes = (int)sizes.padding;
    ig_propose(p, busy ? 4 : 2, lanes);
    ig_propose(p, busy ? 2 : 4, lanes);
    ig_propose(p, 1, lanes);
    /* A longer run converts each pixel less often, and with fewer lanes it needs no more registers.
     */
    if (taps < 3) return;
    int64_t width = p->dim_values[node->outputs[0]->type.dims[1 + window->rank]];
    ig_propose(p, width % 7 == 0 ? 7 : 8, lanes / 2);
    if (busy && taps >= 5) ig_prefer_latest(p);
    ig_propose(p, busy ? 4 : 2, lanes / 2);
}

static void describe(const ig_step *step, const ig_tactic *tactic, ig_tactic_info *info)
{
    snprintf(info->name, sizeof info->name, "depthwise %dx%d", tactic->knobs[RUN],
             tactic->knobs[LANES]);
    ingot_dtype dtype = step->node->inputs[0]->type.dtype;
    if (ig_dtype_is_narrow(dtype)) info->precision = dtype == INGOT_FLOAT16 ? "fp16" : "bf16";
}

static void emit_size(ig_emitter *e, const char *member, int axis, ig_dim dim)
{
    int64_t size;
    if (ig_dim_is_const(e->pool, dim, &size))
        ig_code(e, "    g.%s[%d] = %" PRId64 ";\n", member, axis, size);
}

/* Addresses are a third of the work unless sizes are constants, so a large layer gets its own code.
 */
static void emit_geometry(ig_emitter *e)
{
    const ig_node *node = e->step->node;
    const ig_window *window = &node->conv.window;
    ig_code(e, "INLINE ig_conv_geometry geometry_of(ig_conv_geometry g)\n{\n");
    if (e->bakes_sizes)
        ig_code(e, "    g.packed_filters = %" PRId64 ";\n", sizes_of(e->step).packed_filters);
    for (int axis = 0; e->bakes_sizes && axis < IG_MAX_SPATIAL; axis++) {
        int s = axis - (IG_MAX_SPATIAL - window->rank);
        emit_size(e, "in", axis, s < 0 ? IG_ONE : node->inputs[0]->type.dims[2 + s]);
        emit_size(e, "out", axis, s < 0 ? IG_ONE : node->outputs[0]->type.dims[2 + s]);
        emit_size(e, "before", axis, s < 0 ? IG_ZERO : window->before[s]);
        emit_size(e, "in_strides", axis, s < 0 ? IG_ZERO : node->inputs[0]->place.strides[2 + s]);
        ig_code(e, "    g.dilation[%d] = %" PRId64 ";\n", axis,
                ig_window_at(window, window->dilation, axis));
    }
    ig_code(e, "    return g;\n}\n");
}

static void write_source(ig_emitter *e, const ig_cuda_card *card, const ig_tactic *tactic)
{
    (void)card;
    const ig_window *window = &e->step->node->conv.window;
    const ig_type *type = &e->step->node->outputs[0]->type;
    double image = 1;
    for (int axis = 1; axis < type->rank; axis++)
        image *= (double)ig_dim_const_or(e->pool, type->dims[axis], 0);
    e->bakes_sizes = image >= LARGE_IMAGE;
    e->lanes = tactic->knobs[LANES];
    ig_define(e, "THREADS", THREADS);
    ig_define(e, "RUN", tactic->knobs[RUN]);
    ig_define(e, "TAPS_0", (int)ig_window_at(window, window->taps, 0));
    ig_define(e, "TAPS_1", (int)ig_window_at(window, window->taps, 1));
    ig_define(e, "TAPS_2", (int)ig_window_at(window, window->taps, 2));
    ig_define(e, "STRIDE_2", (int)ig_window_at(window, window->stride, 2));
    ig_define(e, "DILATION_2", (int)ig_window_at(window, window->dilation, 2));
    ig_emit_product_epilogue(e, e->lanes, e->lanes);
    emit_geometry(e);
    ig_include(e, ig_cuda_source_conv_depthwise);
    ig_add_entry(e, "conv", 0);
}

static size_t packed_bytes(const ig_step *step)
{
    ig_conv_sizes sizes = sizes_of(step);
    return ig_header_bytes(&sizes) +
           (size_t)(sizes.taps * sizes.packed_filters) * sizes.element_bytes;
}

static void pack(const ig_step *step, void *packed)
{
    ig_conv_sizes sizes = sizes_of(step), grouped = ig_conv_sizes_of(step, 1);
    char *weights = (char *)packed + ig_header_bytes(&sizes);
    ig_pack_header(&grouped, packed);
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
    IG_TRY(ig_bind_conv(b, &sizes, arguments, error));
    int64_t width = arguments->g.out[2],
            runs = arguments->g.pixels / width * ig_ceil_div(width, b->tactic->knobs[RUN]);
    b->blocks = ig_ceil_div(runs * (sizes.packed_filters / b->tactic->knobs[LANES]), THREADS);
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
