#include "backend/cpu/window.h"

static int64_t counted_taps(const ig_window_axis *axis, int64_t result, bool with_padding)
{
    int64_t low = with_padding ? -axis->before : 0, count = 0;
    int64_t end = axis->in + (with_padding ? axis->after : 0);
    for (int64_t tap = 0; tap < axis->taps; tap++) {
        int64_t source = ig_source_of(axis, result, tap);
        count += source >= low && source < end;
    }
    return count;
}

static void fill_shares(const ig_geometry *geometry, ig_block block, bool with_padding,
                        float *shares)
{
    ig_pixel pixel = ig_pixel_at(geometry, block.row);
    for (int64_t row = 0; row < block.size.rows; row++) {
        int64_t count = 1;
        for (int i = 0; i < IG_MAX_SPATIAL; i++)
            count *= counted_taps(&geometry->axes[i], pixel.at[i], with_padding);
        shares[row] = 1 / (float)ig_max(count, 1);
        ig_advance_pixel(geometry, &pixel, 1);
    }
}

static ig_window_kind prepare(const ig_window_job *job, const ig_geometry *geometry, ig_block block,
                              ig_window_scratch *scratch, ig_window_block *out)
{
    ig_pool_kind kind = job->matrix.job.kernel->step.node->pool.kind;
    /* The least value as a word, which holds two in BF16. */
    uint32_t least = geometry->dtype == INGOT_FLOAT32    ? 0xFF800000
                     : geometry->dtype == INGOT_BFLOAT16 ? 0xFF80FF80
                                                         : 0;
    for (int64_t col = 0; col < block.size.cols; col++)
        scratch->padding[col] = kind == IG_POOL_MAX ? least : 0;
    out->taps = ig_fill_taps(geometry, block.row, block.size.rows, (const char *)scratch->padding,
                             NULL, scratch->sources);
    if (kind == IG_POOL_MAX) return IG_WINDOW_MAX;
    fill_shares(geometry, block, kind == IG_POOL_MEAN_WITH_PADDING, scratch->weights);
    out->weights = scratch->weights;
    return IG_WINDOW_BLEND;
}

static size_t scratch_bytes(const ig_kernel *kernel, const int64_t *dim_values)
{
    (void)dim_values;
    return ig_window_scratch_bytes(ig_window_taps(&kernel->step.node->pool.window));
}

static void bind(ig_job *job, const ig_operands *operands)
{
    const ig_window *window = &job->kernel->step.node->pool.window;
    ig_bind_window((ig_window_job *)job, window, ig_window_taps(window), 0, operands);
    ((ig_window_job *)job)->prepare = prepare;
}

const ig_family ig_pool_family = {.name = "pool",
                                  .reads_narrow = true,
                                  .job_bytes = sizeof(ig_window_job),
                                  .scratch_bytes = scratch_bytes,
                                  .bind = bind};
