/* Runs Winograd's convolution. A task is a block of tiles by one panel of filters. A worker keeps
 * the block that it has spread for its next task, which is mostly the next panel. */
#include "backend/cpu/winograd.h"

#include "backend/cpu/taps.h"

enum {
    FEWEST_TILES = 24,
    MOST_TILES = 54,
    FEW_WEIGHT_BYTES = 1 << 20,
    TASKS_A_THREAD = 4,
    /* The transforms magnify rounding errors, so long sums are made of short ones. */
    CHUNK_DEPTH = 128
};

typedef struct {
    int64_t tiles;                     /* the most in a block */
    int64_t pitch;                     /* between tiles of the spread input */
    int64_t spread_stride, sum_stride; /* between points */
} block_layout;

typedef struct {
    ig_matrix_job matrix;
    ig_winograd_layout layout;
    block_layout block;
    ig_geometry geometry;
    const ig_winograd_routines *routines;
    const float *packed;
    int64_t down, across, tiles, blocks;
} winograd_job;

/* Then the sums [point][tile][filter], and the spread input [point][tile][depth]. */
typedef struct {
    float results[IG_WINOGRAD_SPAN * IG_WINOGRAD_SPAN * IG_MAX_PANEL_WIDTH];
    const char *rows[MOST_TILES];
    ig_pixel corners[MOST_TILES]; /* each tile's first result */
    float sums[];
} winograd_scratch;

static int side_of(const ig_kernel *kernel)
{
    return kernel->family == &ig_winograd_2_family ? 2 : 4;
}

/* Few weights leave room in the cache for a small block. Many must be fetched for each block. */
static block_layout lay_out_block(const ig_winograd_layout *layout)
{
    bool has_many_weights = ig_winograd_bytes(layout) > FEW_WEIGHT_BYTES;
    block_layout block = {.tiles = has_many_weights ? MOST_TILES : FEWEST_TILES};
    /* The last slice is spread to whole vectors. */
    block.pitch =
        ig_round_up(layout->depth - layout->channels + layout->zero_floats, IG_LINE_FLOATS);
    if (block.pitch % 256 == 0) block.pitch += IG_LINE_FLOATS;
    block.spread_stride = ig_odd_lines(block.tiles * block.pitch);
    block.sum_stride = ig_odd_lines(block.tiles * layout->panel.width);
    return block;
}

static size_t scratch_bytes(const ig_kernel *kernel, const int64_t *dim_values)
{
    (void)dim_values;
    ig_winograd_layout layout =
        ig_lay_out_winograd(kernel->cpu->isa, &kernel->step, side_of(kernel));
    block_layout block = lay_out_block(&layout);
    return sizeof(winograd_scratch) +
           layout.points * (block.spread_stride + block.sum_stride) * sizeof(float);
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

static void spread_block(const winograd_job *job, int64_t first, int64_t count,
                         winograd_scratch *scratch)
{
    const ig_winograd_layout *layout = &job->layout;
    float *to = scratch->sums + layout->points * job->block.sum_stride;
    for (int64_t tile = 0; tile < count; tile++, to += job->block.pitch) {
        scratch->rows[tile] = (const char *)to;
        scratch->corners[tile] = corner_of(job, first + tile);
        for (int64_t slice = 0; slice < layout->slices; slice++) {
            const char *pixels[IG_WINOGRAD_SPAN * IG_WINOGRAD_SPAN];
            find_pixels(job, &scratch->corners[tile], slice, pixels);
            job->routines->spread(pixels, job->geometry.dtype, layout->channels,
                                  to + slice * layout->channels, job->block.spread_stride);
        }
    }
}

static void multiply_points(const winograd_job *job, const float *weights, int64_t count,
                            winograd_scratch *scratch)
{
    const ig_winograd_layout *layout = &job->layout;
    const int64_t width = layout->panel.width;
    const int64_t chunk = ig_ceil_div(layout->depth, ig_ceil_div(layout->depth, CHUNK_DEPTH));
    ig_product_tile tile = {.taps = {scratch->rows, 0, 1},
                            .step = 1,
                            .weights = weights,
                            .start = ig_no_bias,
                            .cols = width};
    for (int point = 0; point < layout->points; point++) {
        tile.to = ig_to_floats(scratch->sums + point * job->block.sum_stride, width);
        tile.to.residual_stride = tile.to.stride;
        for (int64_t k = 0; k < layout->depth; k += chunk, tile.weights += tile.depth * width) {
            tile.first = point * job->block.spread_stride + k;
            tile.depth = ig_min(chunk, layout->depth - k);
            tile.to.residual = k ? tile.to.data : NULL;
            ig_multiply_chunk(layout->panel, tile, count, true);
        }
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

static void run(const ig_job *base, int64_t task, const ig_worker *worker)
{
    const winograd_job *job = (const winograd_job *)base;
    const ig_winograd_layout *layout = &job->layout;
    winograd_scratch *scratch = worker->scratch;
    int64_t block = task / layout->panels, col = task % layout->panels * layout->panel.width;
    int64_t first = block * job->block.tiles, count = ig_min(job->block.tiles, job->tiles - first);
    if (*worker->kept != block) spread_block(job, first, count, scratch);
    *worker->kept = block;

    const float *bias =
        job->packed + layout->zero_floats + task % layout->panels * layout->panel_floats;
    multiply_points(job, bias + layout->panel.width, count, scratch);
    int64_t cols = ig_min(layout->panel.width, layout->filters - col);
    for (int64_t tile = 0; tile < count; tile++) {
        job->routines->gather(scratch->sums + tile * layout->panel.width, job->block.sum_stride,
                              bias, cols, scratch->results);
        finish_tile(job, &scratch->corners[tile], col, cols, scratch->results, worker);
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
    job->blocks = ig_ceil_div(job->tiles, job->block.tiles);
}

static void bind(ig_job *base, const ig_operands *operands)
{
    winograd_job *job = (winograd_job *)base;
    const ig_kernel *kernel = base->kernel;
    const ig_isa *isa = kernel->cpu->isa;
    const int side = side_of(kernel);
    job->layout = ig_lay_out_winograd(isa, &kernel->step, side);
    job->block = lay_out_block(&job->layout);
    job->routines = &isa->winograd[side / 2 - 1];
    job->packed = operands->packed;
    job->geometry = ig_make_geometry(&kernel->step.node->conv.window, operands->inputs,
                                     &base->output, operands->dim_values);
    ig_bind_sink(&job->matrix);

    const ig_window_axis *axes = job->geometry.axes;
    job->down = ig_winograd_tiles(axes[1].out, axes[1].dilation, side);
    job->across = ig_winograd_tiles(axes[2].out, axes[2].dilation, side);
    job->tiles = base->output.dims[0] * axes[0].out * job->down * job->across;
    cut_blocks(job, kernel->cpu->device.threads);
    base->run = run;
    base->task_count = job->blocks * job->layout.panels;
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
                                                   .bind = bind};
DEFINE_FAMILY(2)
DEFINE_FAMILY(4)
