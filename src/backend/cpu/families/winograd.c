/* Runs Winograd's convolution, in one of two orders that give the same results.
 *
 * Mostly a task is a small block of tiles by one panel of filters. A worker keeps the
 * block that it has spread for its next task, which is mostly the next panel.
 *
 * Many threads would each fetch all the weights for such a block. Where those are many too, all
 * work on one large block, in stages: they spread it, multiply it point by point, and gather it. */
#include "backend/cpu/winograd.h"

#include "backend/cpu/taps.h"

#include <math.h>

enum {
    FEWEST_TILES = 24,
    MOST_TILES = 54,
    MOST_STAGED_TILES = 256,
    FEWEST_STAGED_THREADS = 8,
    FEWEST_STAGED_WEIGHT_BYTES = 8 << 20,
    FEW_WEIGHT_BYTES = 1 << 20,
    TASKS_A_THREAD = 4,
    /* The transforms magnify rounding errors, so long sums are made of short ones. */
    CHUNK_DEPTH = 128
};

typedef struct {
    int64_t tiles;                     /* the most in a block */
    int64_t pitch;                     /* between tiles of the spread input */
    int64_t spread_stride, sum_stride; /* between points */
    int64_t sum_pitch;                 /* between tiles */
    bool is_staged;
} block_layout;

typedef struct {
    ig_matrix_job matrix;
    ig_winograd_layout layout;
    block_layout block;
    ig_geometry geometry;
    const ig_winograd_routines *routines;
    const float *packed;
    int64_t down, across, tiles;
} winograd_job;

/* Unless the job is staged, then come the sums [point][tile][filter], and the spread input
 * [point][tile][depth]. If it is, those are shared, and the sums are [tile][panel][point][filter].
 */
typedef struct {
    float results[IG_WINOGRAD_SPAN * IG_WINOGRAD_SPAN * IG_MAX_PANEL_WIDTH];
    const char *rows[MOST_STAGED_TILES];
    ig_pixel corners[MOST_TILES]; /* each tile's first result */
    float sums[];
} winograd_scratch;

typedef struct {
    ig_job job;
    const winograd_job *whole;
    int64_t first, count; /* tiles */
    float *sums, *spread;
} stage_job;

static int side_of(const ig_kernel *kernel)
{
    return kernel->family == &ig_winograd_2_family ? 2 : 4;
}

/* Few weights leave room in the cache for a small block. Many must be fetched for each block. */
static block_layout lay_out_block(const ig_winograd_layout *layout, int64_t tiles, int threads)
{
    const int64_t bytes = (int64_t)ig_winograd_bytes(layout), width = layout->panel.width;
    block_layout block = {.tiles = bytes > FEW_WEIGHT_BYTES ? MOST_TILES : FEWEST_TILES,
                          .is_staged = bytes >= FEWEST_STAGED_WEIGHT_BYTES &&
                                       threads >= FEWEST_STAGED_THREADS && tiles > 0};
    if (block.is_staged) block.tiles = ig_ceil_div(tiles, ig_ceil_div(tiles, MOST_STAGED_TILES));
    /* The last slice is spread to whole vectors. */
    block.pitch =
        ig_round_up(layout->depth - layout->channels + layout->zero_floats, IG_LINE_FLOATS);
    if (block.pitch % 256 == 0) block.pitch += IG_LINE_FLOATS;
    block.spread_stride = ig_odd_lines(block.tiles * block.pitch);
    block.sum_stride = block.is_staged ? width : ig_odd_lines(block.tiles * width);
    block.sum_pitch =
        block.is_staged ? ig_odd_lines(layout->panels * layout->points * width) : width;
    return block;
}

static int64_t sum_floats(const ig_winograd_layout *layout, const block_layout *block)
{
    return block->is_staged ? block->tiles * block->sum_pitch : layout->points * block->sum_stride;
}

static size_t block_bytes(const ig_kernel *kernel, const int64_t *dim_values, bool if_staged)
{
    ig_winograd_layout layout =
        ig_lay_out_winograd(kernel->cpu->isa, &kernel->step, side_of(kernel));
    /* A slice of the batch may be cut into larger blocks than the whole. */
    int64_t tiles =
        (int64_t)fmin(ig_count_tiles(&kernel->step, dim_values, 2, layout.side), MOST_STAGED_TILES);
    block_layout block = lay_out_block(&layout, tiles, kernel->cpu->device.threads);
    if (block.is_staged != if_staged) return 0;
    return (sum_floats(&layout, &block) + layout.points * block.spread_stride) * sizeof(float);
}

static size_t scratch_bytes(const ig_kernel *kernel, const int64_t *dim_values)
{
    return sizeof(winograd_scratch) + block_bytes(kernel, dim_values, false);
}

static size_t shared_bytes(const ig_kernel *kernel, const int64_t *dim_values)
{
    return block_bytes(kernel, dim_values, true);
}

static ig_pixel corner_of(const winograd_job *job, int64_t tile)
{
    const ig_window_axis *axes = job->geometry.axes;
    int64_t x = tile % job->across, y = tile / job->across % job->down;
    int64_t plane = tile / job->across / job->down, side = job->layout.side;
    return (ig_pixel){plane / axes[0].out,
                      {plane % axes[0].out, y * side - y % axes[1].dilation * (side - 1),
                       x * side - x % axes[2].dilation * (side - 1)}};
}

static void find_pixels(const winograd_job *job, const ig_pixel *corner, int64_t slice,
                        const char **pixels)
{
    const ig_window_axis *depth = job->geometry.axes, *height = depth + 1, *width = depth + 2;
    int64_t z = ig_source_of(depth, corner->at[0], slice), span = job->layout.side + 2;
    for (int64_t i = 0; i < span; i++) {
        int64_t y = ig_source_of(height, corner->at[1], i);
        bool has_row = z >= 0 && z < depth->in && y >= 0 && y < height->in;
        int64_t row = has_row ? corner->image * job->geometry.batch_stride + z * depth->in_stride +
                                    y * height->in_stride
                              : 0;
        for (int64_t j = 0; j < span; j++) {
            int64_t x = ig_source_of(width, corner->at[2], j);
            *pixels++ = has_row && x >= 0 && x < width->in
                            ? job->geometry.x + row + x * width->in_stride
                            : (const char *)job->packed;
        }
    }
}

static void spread_tile(const winograd_job *job, const ig_pixel *corner, float *to)
{
    const ig_winograd_layout *layout = &job->layout;
    for (int64_t slice = 0; slice < layout->slices; slice++) {
        const char *pixels[IG_WINOGRAD_SPAN * IG_WINOGRAD_SPAN];
        find_pixels(job, corner, slice, pixels);
        job->routines->spread(pixels, job->geometry.dtype, layout->channels,
                              to + slice * layout->channels, job->block.spread_stride);
    }
}

static const float *panel_of(const winograd_job *job, int64_t panel)
{
    return job->packed + job->layout.zero_floats + panel * job->layout.panel_floats;
}

/* `rows` are the first point's. */
static void multiply_point(const winograd_job *job, int64_t panel, int64_t point, const char **rows,
                           int64_t count, float *sums)
{
    const ig_winograd_layout *layout = &job->layout;
    const int64_t width = layout->panel.width;
    const int64_t chunk = ig_ceil_div(layout->depth, ig_ceil_div(layout->depth, CHUNK_DEPTH));
    ig_product_tile tile = {
        .taps = {rows, 0, 1},
        .step = 1,
        .weights = panel_of(job, panel) + (1 + point * layout->depth) * width,
        .start = ig_no_bias,
        .cols = width,
        .to = ig_to_floats(sums + point * job->block.sum_stride, job->block.sum_pitch)};
    tile.to.residual_stride = tile.to.stride;
    for (int64_t k = 0; k < layout->depth; k += chunk, tile.weights += tile.depth * width) {
        tile.first = point * job->block.spread_stride + k;
        tile.depth = ig_min(chunk, layout->depth - k);
        tile.to.residual = k ? tile.to.data : NULL;
        ig_multiply_chunk(layout->panel, tile, count, true);
    }
}

static void finish_tile(const winograd_job *job, const ig_pixel *corner, int64_t col, int64_t cols,
                        float *results, const ig_worker *worker)
{
    const ig_window_axis *depth = job->geometry.axes, *height = depth + 1, *width = depth + 2;
    const int64_t side = job->layout.side, apart = width->dilation;
    const int64_t count = ig_min(side, ig_ceil_div(width->out - corner->at[2], apart));
    const int64_t plane = corner->image * depth->out + corner->at[0];
    for (int64_t i = 0, y = corner->at[1]; i < side && y < height->out;
         i++, y += height->dilation) {
        ig_block run = {(plane * height->out + y) * width->out + corner->at[2], col, {count, cols}};
        ig_finish_block(&job->matrix, run, apart,
                        (ig_tile){results + i * side * IG_MAX_PANEL_WIDTH, IG_MAX_PANEL_WIDTH, 1},
                        worker);
    }
}

static void gather_tile(const winograd_job *job, const ig_pixel *corner, int64_t panel,
                        const float *sums, const ig_worker *worker)
{
    winograd_scratch *scratch = worker->scratch;
    const int64_t col = panel * job->layout.panel.width;
    const int64_t cols = ig_min(job->layout.panel.width, job->layout.filters - col);
    job->routines->gather(sums, job->block.sum_stride, panel_of(job, panel), cols,
                          scratch->results);
    finish_tile(job, corner, col, cols, scratch->results, worker);
}

static void run(const ig_job *base, int64_t task, const ig_worker *worker)
{
    const winograd_job *job = (const winograd_job *)base;
    const ig_winograd_layout *layout = &job->layout;
    winograd_scratch *scratch = worker->scratch;
    int64_t block = task / layout->panels, panel = task % layout->panels;
    int64_t first = block * job->block.tiles, count = ig_min(job->block.tiles, job->tiles - first);
    float *spread = scratch->sums + sum_floats(layout, &job->block);
    for (int64_t tile = 0; *worker->kept != block && tile < count;
         tile++, spread += job->block.pitch) {
        scratch->rows[tile] = (const char *)spread;
        scratch->corners[tile] = corner_of(job, first + tile);
        spread_tile(job, &scratch->corners[tile], spread);
    }
    *worker->kept = block;
    for (int point = 0; point < layout->points; point++)
        multiply_point(job, panel, point, scratch->rows, count, scratch->sums);
    for (int64_t tile = 0; tile < count; tile++)
        gather_tile(job, &scratch->corners[tile], panel,
                    scratch->sums + tile * job->block.sum_pitch, worker);
}

static void spread_stage(const ig_job *base, int64_t tile, const ig_worker *worker)
{
    (void)worker;
    const stage_job *stage = (const stage_job *)base;
    const ig_pixel corner = corner_of(stage->whole, stage->first + tile);
    spread_tile(stage->whole, &corner, stage->spread + tile * stage->whole->block.pitch);
}

static void multiply_stage(const ig_job *base, int64_t task, const ig_worker *worker)
{
    const stage_job *stage = (const stage_job *)base;
    const ig_winograd_layout *layout = &stage->whole->layout;
    const char **rows = ((winograd_scratch *)worker->scratch)->rows;
    const int64_t panel = task % layout->panels;
    ig_fill_evenly(rows, stage->count, (const char *)stage->spread,
                   stage->whole->block.pitch * (int64_t)sizeof(float));
    multiply_point(stage->whole, panel, task / layout->panels, rows, stage->count,
                   stage->sums + panel * layout->points * layout->panel.width);
}

static void gather_stage(const ig_job *base, int64_t tile, const ig_worker *worker)
{
    const stage_job *stage = (const stage_job *)base;
    const winograd_job *job = stage->whole;
    const ig_pixel corner = corner_of(job, stage->first + tile);
    const float *sums = stage->sums + tile * job->block.sum_pitch;
    for (int64_t panel = 0; panel < job->layout.panels; panel++)
        gather_tile(job, &corner, panel,
                    sums + panel * job->layout.points * job->layout.panel.width, worker);
}

static void run_in_stages(const ig_job *base)
{
    const winograd_job *job = (const winograd_job *)base;
    stage_job stage = {*base, job, .sums = (float *)ig_after_workers(base)};
    stage.spread = stage.sums + sum_floats(&job->layout, &job->block);
    for (; stage.first < job->tiles; stage.first += stage.count) {
        stage.count = ig_min(job->block.tiles, job->tiles - stage.first);
        stage.job.run = spread_stage;
        stage.job.task_count = stage.count;
        ig_run_job(&stage.job);
        stage.job.run = multiply_stage;
        stage.job.task_count = job->layout.points * job->layout.panels;
        ig_run_job(&stage.job);
        stage.job.run = gather_stage;
        stage.job.task_count = stage.count;
        ig_run_job(&stage.job);
    }
}

static void cut_blocks(winograd_job *job, int threads)
{
    int64_t unit = job->layout.panel.kernels->rows;
    int64_t blocks = ig_ceil_div(job->tiles, job->block.tiles);
    if (threads > 1) {
        int64_t wanted = ig_ceil_div(TASKS_A_THREAD * threads, job->layout.panels);
        blocks = ig_max(blocks, ig_min(wanted, job->tiles / (2 * unit)));
    }
    job->block.tiles = ig_ceil_div(job->tiles, blocks);
}

static void bind(ig_job *base, const ig_operands *operands)
{
    winograd_job *job = (winograd_job *)base;
    const ig_kernel *kernel = base->kernel;
    const ig_isa *isa = kernel->cpu->isa;
    const int side = side_of(kernel);
    job->layout = ig_lay_out_winograd(isa, &kernel->step, side);
    job->routines = &isa->winograd[side / 2 - 1];
    job->packed = operands->packed;
    job->geometry = ig_make_geometry(&kernel->step.node->conv.window, operands->inputs,
                                     &base->output, operands->dim_values);
    ig_bind_sink(&job->matrix);

    const ig_window_axis *axes = job->geometry.axes;
    job->down = ig_winograd_tiles(axes[1].out, axes[1].dilation, side);
    job->across = ig_winograd_tiles(axes[2].out, axes[2].dilation, side);
    job->tiles = base->output.dims[0] * axes[0].out * job->down * job->across;
    job->block = lay_out_block(&job->layout, job->tiles, kernel->cpu->device.threads);
    if (job->block.is_staged) {
        base->run_in_stages = run_in_stages;
    } else {
        cut_blocks(job, kernel->cpu->device.threads);
        base->run = run;
        base->task_count = ig_ceil_div(job->tiles, job->block.tiles) * job->layout.panels;
    }
    base->cycles = (double)(job->tiles + 8) *
                   (double)(job->layout.panels * job->layout.panel_floats) / (2 * isa->lanes);
}

#define DEFINE_FAMILY(side)                                                                        \
    static size_t packed_bytes_##side(const ig_isa *isa, const ig_step *step)                      \
    {                                                                                              \
        ig_winograd_layout layout = ig_lay_out_winograd(isa, step, side);                          \
        return ig_winograd_bytes(&layout);                                                         \
    }                                                                                              \
                                                                                                   \
    static void pack_##side(const ig_isa *isa, const ig_step *step, float *packed)                 \
    {                                                                                              \
        ig_pack_winograd(isa, step, side, packed);                                                 \
    }                                                                                              \
                                                                                                   \
    const ig_family ig_winograd_##side##_family = {.name = "winograd " #side "x" #side,            \
                                                   .job_bytes = sizeof(winograd_job),              \
                                                   .packed_bytes = packed_bytes_##side,            \
                                                   .pack = pack_##side,                            \
                                                   .scratch_bytes = scratch_bytes,                 \
                                                   .shared_bytes = shared_bytes,                   \
                                                   .bind = bind};
DEFINE_FAMILY(2)
DEFINE_FAMILY(4)
