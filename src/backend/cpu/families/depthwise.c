/* Convolution with one channel and one filter in each group. Packed weights are rows over the
 * channels: zeroes for taps in the padding, the biases, then a row for each tap. */
#include "backend/cpu/window.h"

static int64_t row_floats(const ig_node *node)
{
    return ig_odd_lines(node->conv.groups);
}

static size_t packed_bytes(const ig_isa *isa, const ig_step *step)
{
    (void)isa;
    return (2 + ig_window_taps(&step->node->conv.window)) * row_floats(step->node) * sizeof(float);
}

static void pack(const ig_isa *isa, const ig_step *step, float *packed)
{
    const ig_node *node = step->node;
    int64_t taps = ig_window_taps(&node->conv.window), row = row_floats(node);
    ig_pack_floats(isa, (ig_tile){packed + row, 0, 1}, node->inputs[2], 0, (ig_tile){NULL, 0, 1},
                   (ig_extent){1, node->conv.groups});
    ig_pack_floats(isa, (ig_tile){packed + 2 * row, row, 1}, node->inputs[1], 0,
                   (ig_tile){NULL, 1, taps}, (ig_extent){taps, node->conv.groups});
}

static size_t scratch_bytes(const ig_kernel *kernel, const int64_t *dim_values)
{
    (void)dim_values;
    return ig_window_scratch_bytes(ig_window_taps(&kernel->step.node->conv.window));
}

static ig_window_kind prepare(const ig_window_job *job, const ig_geometry *geometry, ig_block block,
                              ig_window_scratch *scratch, ig_window_block *out)
{
    out->taps = ig_fill_taps(geometry, block.row, block.size.rows, (const char *)job->packed, NULL,
                             scratch->sources);
    out->weight_stride = row_floats(job->matrix.job.kernel->step.node);
    out->weights = job->packed + out->weight_stride + block.col;
    return IG_WINDOW_DEPTHWISE;
}

static void bind(ig_job *job, const ig_operands *operands)
{
    const ig_window *window = &job->kernel->step.node->conv.window;
    ig_bind_window((ig_window_job *)job, window, ig_window_taps(window), operands);
    ((ig_window_job *)job)->prepare = prepare;
}

const ig_family ig_depthwise_family = {.name = "depthwise",
                                       .job_bytes = sizeof(ig_window_job),
                                       .packed_bytes = packed_bytes,
                                       .pack = pack,
                                       .scratch_bytes = scratch_bytes,
                                       .bind = bind};
