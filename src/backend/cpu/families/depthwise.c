/* Convolution with one channel and one filter in each group. Packed weights are rows over the
 * channels: zeroes for taps in the padding, the biases, then a row for each tap. Few channels are
 * repeated, so that neighbouring pixels can be taken as one. */
#include "backend/cpu/window.h"

enum { JOINED_COLS = 128, MOST_JOINED_TAPS = 49, DIRECT_STRIP_FLOATS = 12288 };

static int64_t joined_cols(const ig_node *node)
{
    bool may_join = node->conv.groups <= JOINED_COLS / 2 &&
                    ig_window_taps(&node->conv.window) <= MOST_JOINED_TAPS;
    return may_join ? JOINED_COLS : 0;
}

static int64_t row_floats(const ig_node *node)
{
    return ig_odd_lines(ig_max(node->conv.groups, joined_cols(node)));
}

static size_t packed_bytes(const ig_isa *isa, const ig_step *step)
{
    (void)isa;
    return (2 + ig_window_taps(&step->node->conv.window)) * row_floats(step->node) * sizeof(float);
}

static void pack(const ig_isa *isa, const ig_step *step, float *packed)
{
    const ig_node *node = step->node;
    const int64_t taps = ig_window_taps(&node->conv.window), row = row_floats(node),
                  channels = node->conv.groups;
    for (int64_t col = 0; col == 0 || col + channels <= joined_cols(node); col += channels) {
        ig_pack_floats(isa, (ig_tile){packed + row + col, 0, 1}, node->inputs[2], 0,
                       (ig_tile){NULL, 0, 1}, (ig_extent){1, channels});
        ig_pack_floats(isa, (ig_tile){packed + 2 * row + col, row, 1}, node->inputs[1], 0,
                       (ig_tile){NULL, 1, taps}, (ig_extent){taps, channels});
    }
}

/* Then come patches for the joined pixels at the edges, with room for a block of nothing else. */
static size_t scratch_bytes(const ig_kernel *kernel, const int64_t *dim_values)
{
    (void)dim_values;
    const int64_t taps = ig_window_taps(&kernel->step.node->conv.window);
    return ig_window_scratch_bytes(taps) +
           (joined_cols(kernel->step.node) ? taps * IG_BLOCK_FLOATS / 2 * sizeof(float) : 0);
}

static ig_window_kind prepare(const ig_window_job *job, const ig_geometry *geometry, ig_block block,
                              ig_window_scratch *scratch, ig_window_block *out)
{
    const ig_node *node = job->matrix.job.kernel->step.node;
    out->taps = ig_fill_taps(geometry, block.row, block.size.rows, (const char *)job->packed,
                             ig_after_sources(scratch, ig_window_taps(&node->conv.window)),
                             scratch->sources);
    out->weight_stride = job->weight_stride;
    out->weights = job->packed + out->weight_stride + block.col;
    return IG_WINDOW_DEPTHWISE;
}

static const ig_strip_fn *strips_for(const ig_isa *isa, const ig_node *node)
{
    if (node->inputs[0]->type.dtype == INGOT_BFLOAT16)
        return node->conv.groups > isa->lanes / 2 ? isa->bf16_strips : NULL;
    if (isa->half && node->conv.groups <= isa->half->lanes) isa = isa->half;
    return node->conv.groups > isa->lanes / 2 ? isa->strips : NULL;
}

static ig_strip_fn strip_for(const ig_isa *isa, const ig_node *node)
{
#define X(taps, stride) {taps, stride},
    static const int64_t shapes[IG_STRIP_SHAPE_COUNT][2] = {IG_STRIP_SHAPES(X)};
#undef X
    const ig_window *window = &node->conv.window;
    const ig_strip_fn *strips = strips_for(isa, node);
    const int last = window->rank - 1;
    if (!strips || last < 0 || window->dilation[last] != 1 ||
        ig_window_taps(window) / window->taps[last] > IG_MAX_STRIP_LINES)
        return NULL;
    for (int i = 0; i < IG_STRIP_SHAPE_COUNT; i++)
        if (window->taps[last] == shapes[i][0] && window->stride[last] == shapes[i][1])
            return strips[i];
    return NULL;
}

static void bind(ig_job *base, const ig_operands *operands)
{
    ig_window_job *job = (ig_window_job *)base;
    const ig_node *node = base->kernel->step.node;
    const ig_strip_fn strip = strip_for(base->kernel->cpu->isa, node);
    ig_bind_window(job, &node->conv.window, ig_window_taps(&node->conv.window),
                   strip ? 0 : joined_cols(node), operands);
    job->prepare = prepare;
    job->strip = strip;
    job->weight_stride = row_floats(node);
    if (!strip) return;
    int64_t most_floats = job->matrix.is_direct ? DIRECT_STRIP_FLOATS : IG_BLOCK_FLOATS;
    job->grid.block.rows = ig_whole_strips(job, most_floats / job->grid.block.cols);
    base->task_count = ig_grid_count(&job->grid);
}

const ig_family ig_depthwise_family = {.name = "depthwise",
                                       .job_bytes = sizeof(ig_window_job),
                                       .packed_bytes = packed_bytes,
                                       .pack = pack,
                                       .scratch_bytes = scratch_bytes,
                                       .bind = bind};
