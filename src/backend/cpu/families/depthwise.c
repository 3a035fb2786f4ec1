/* Convolution with one channel and one filter in each group. Packed weights are rows over the
 * channels: zeroes for taps in the padding, the biases, then a row for each tap. Few channels are
 * repeated, so that neighbouring pixels can be taken as one. */
#include "backend/cpu/window.h"

enum { JOINED_COLS = 128, MOST_JOINED_TAPS = 49 };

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
    out->weight_stride = row_floats(node);
    out->weights = job->packed + out->weight_stride + block.col;
    return IG_WINDOW_DEPTHWISE;
}

static void bind(ig_job *job, const ig_operands *operands)
{
    const ig_node *node = job->kernel->step.node;
    ig_bind_window((ig_window_job *)job, &node->conv.window, ig_window_taps(&node->conv.window),
                   joined_cols(node), operands);
    ((ig_window_job *)job)->prepare = prepare;
}

const ig_family ig_depthwise_family = {.name = "depthwise",
                                       .job_bytes = sizeof(ig_window_job),
                                       .packed_bytes = packed_bytes,
                                       .pack = pack,
                                       .scratch_bytes = scratch_bytes,
                                       .bind = bind};
