#include "backend/cpu/product.h"

#include <string.h>

/* Sized for a second-level cache of 512 KiB, the smallest in common use. */
enum {
    RESIDENT_WEIGHT_FLOATS = 40 * 1024,
    RESIDENT_ROW_FLOATS = 64 * 1024,
    FEWEST_STREAMING_ROWS = 64, /* that pay for bringing weights in from further away */
    TASKS_A_THREAD = 4,
    LEAST_SKIPPED_DEPTH = 16,         /* on average, that pays for a chunk to each tap */
    SQUARE_WEIGHT_FLOATS = 128 * 1024 /* processors with a matrix unit have four times the cache */
};

const float ig_no_bias[IG_MAX_PANEL_WIDTH];

ig_tile ig_matrix_of(const ig_tensor *tensor, int64_t number)
{
    int64_t offset = 0;
    for (int axis = tensor->rank - 3; axis >= 0; axis--) {
        offset += number % tensor->dims[axis] * tensor->strides[axis];
        number /= tensor->dims[axis];
    }
    return (ig_tile){(char *)tensor->data + offset * (int64_t)ingot_dtype_size(tensor->dtype),
                     tensor->strides[tensor->rank - 2], tensor->strides[tensor->rank - 1]};
}

ig_panel ig_choose_panel(const ig_panels *panels, int64_t cols)
{
    if (panels->multiply_squares) return (ig_panel){&panels->by_vectors[1], 2 * IG_SQUARE};
    ig_panel best = {&panels->by_vectors[0], panels->lanes};
    for (int i = 1; i < IG_MAX_PANEL_VECTORS && panels->by_vectors[i].rows; i++) {
        ig_panel panel = {&panels->by_vectors[i], (i + 1) * panels->lanes};
        if (ig_round_up(cols, panel.width) * best.kernels->efficiency <=
            ig_round_up(cols, best.width) * panel.kernels->efficiency)
            best = panel;
    }
    return best;
}

/* The size, in whole units, that cuts `total` evenly into pieces of about `most` or less. */
static int64_t even_piece(int64_t total, int64_t most, int64_t unit)
{
    int64_t pieces = ig_ceil_div(total, ig_max(unit, most / unit * unit));
    return ig_round_up(ig_ceil_div(total, pieces), unit);
}

static void choose_blocks(ig_product *product, const ig_product_shape *shape, int threads)
{
    ig_grid *grid = &product->grid;
    int64_t tile_rows = product->panel.kernels->rows, width = product->panel.width;
    int64_t cols = even_piece(shape->size.cols, product->rows_outermost ? 512 : 64, width);
    int64_t rows =
        product->rows_outermost
            ? IG_BLOCK_FLOATS / 2 / cols
            : ig_max(FEWEST_STREAMING_ROWS, RESIDENT_ROW_FLOATS / ig_max(1, shape->row_floats));
    rows = ig_min(rows, ig_min(shape->most_rows, IG_MAX_BLOCK_ROWS));
    for (;;) {
        grid->block = (ig_extent){even_piece(shape->size.rows, rows, tile_rows), cols};
        if (threads == 1 || shape->repeats * ig_grid_count(grid) >= TASKS_A_THREAD * threads) break;
        bool can_cut_rows = grid->block.rows > 2 * tile_rows;
        if (cols > width && !(product->rows_outermost && can_cut_rows)) {
            cols = even_piece(shape->size.cols, cols / 2, width);
        } else if (can_cut_rows) {
            rows = grid->block.rows / 2;
        } else {
            break;
        }
    }
}

/* A block is as wide as its weights stay in the cache, since its pixels may have to be copied. */
static void choose_square_blocks(ig_product *product, const ig_product_shape *shape, int threads)
{
    const int64_t pair = 2 * IG_SQUARE, words = ig_max(1, shape->taps * shape->depth);
    ig_grid *grid = &product->grid;
    int64_t most_cols = ig_min(SQUARE_WEIGHT_FLOATS / words,
                               shape->is_direct ? shape->size.cols + pair : IG_BLOCK_FLOATS / pair);
    int64_t slabs = ig_ceil_div(shape->size.cols, ig_max(pair, most_cols / pair * pair));
    /* Threads share out the weights where those outweigh the pixels. */
    if (grid->cols_outermost) slabs = ig_round_up(slabs, threads);
    grid->cols_outermost |= slabs > 2;
    int64_t cols = ig_round_up(ig_ceil_div(shape->size.cols, slabs), pair);
    int64_t rows = ig_min(ig_min(shape->most_rows, IG_MAX_BLOCK_ROWS), IG_BLOCK_FLOATS / cols);
    rows = ig_min(rows, shape->size.rows * slabs * shape->repeats / (TASKS_A_THREAD * threads));
    grid->block = (ig_extent){even_piece(shape->size.rows, rows, pair), cols};
}

ig_product ig_plan_product(ig_job *job, const ig_product_shape *shape)
{
    const ig_cpu_device *cpu = job->kernel->cpu;
    ig_product product = {.panels = shape->panels,
                          .panel = shape->panel,
                          .grid.matrix = shape->size,
                          .depth = shape->depth};
    double padded_cols = (double)ig_round_up(shape->size.cols, product.panel.width);
    double weights = (double)shape->taps * (double)shape->depth * padded_cols;
    product.skips_zero_taps = shape->taps > 1 &&
                              shape->zero_share * (double)shape->depth >= LEAST_SKIPPED_DEPTH &&
                              !shape->panels->multiply_squares;
    product.rows_outermost =
        shape->is_packed && !product.skips_zero_taps && weights <= RESIDENT_WEIGHT_FLOATS;
    product.grid.cols_outermost = weights > (double)shape->size.rows * (double)shape->row_floats;
    (shape->panels->multiply_squares ? choose_square_blocks : choose_blocks)(&product, shape,
                                                                             cpu->device.threads);

    int64_t most = product.rows_outermost ? RESIDENT_WEIGHT_FLOATS : IG_MAX_CHUNK_DEPTH;
    product.chunk_depth = even_piece(ig_max(1, shape->depth), most, 1);
    product.chunk_taps = shape->depth > most || product.skips_zero_taps
                             ? 1
                             : even_piece(shape->taps, most / product.chunk_depth, 1);

    job->task_count = shape->repeats * ig_grid_count(&product.grid);
    job->cycles = (double)shape->repeats * (double)(shape->size.rows + 8) *
                  (weights + 8 * padded_cols) / (2 * shape->panels->lanes);
    return product;
}

/* The rows of a block, cut so evenly that no tile is left with only a few. */
typedef struct {
    int64_t count, rows, taller; /* the first `taller` tiles have one more row */
} tiling;

static tiling cut_rows(int64_t rows, int64_t most)
{
    int64_t count = ig_ceil_div(rows, most);
    return (tiling){count, rows / count, rows % count};
}

static void multiply_rows_outermost(const ig_product *product, const ig_factors *factors,
                                    ig_extent size, ig_destination to)
{
    int64_t width = product->panel.width;
    int64_t panel_floats = (1 + factors->taps.count * product->depth) * width;
    tiling tiles = cut_rows(size.rows, product->panel.kernels->rows);
    const ig_bytes next = factors->wanted_next;
    const int64_t depth = factors->taps.count * product->depth;
    ig_product_tile tile = {
        .taps = factors->taps,
        .first = factors->first,
        .depth = product->depth,
        .step = factors->step,
        .ahead = next.size ? next.data : (const void *)factors->packed,
        .ahead_step = next.size ? ig_ceil_div((int64_t)next.size,
                                              tiles.count * ig_ceil_div(size.cols, width) * depth)
                                : 0,
        .to = to};
    for (int64_t i = 0, row = 0; i < tiles.count; i++) {
        int64_t rows = tiles.rows + (i < tiles.taller);
        tile.taps.sources = factors->taps.sources + row;
        tile.start = factors->packed;
        for (int64_t col = 0; col < size.cols; col += width, tile.start += panel_floats) {
            tile.weights = tile.start + width;
            tile.cols = ig_min(width, size.cols - col);
            ig_move_destination(&tile.to, &to, row, col);
            product->panel.kernels->by_rows[rows - 1](&tile);
            tile.ahead += tile.ahead_step * depth;
        }
        row += rows;
    }
}

void ig_multiply_chunk(ig_panel panel, ig_product_tile tile, int64_t all_rows, bool prefetches)
{
    const ig_destination to = tile.to;
    const tiling tiles = cut_rows(all_rows, panel.kernels->rows);
    tile.ahead = (const char *)(tile.weights +
                                (prefetches ? tile.taps.count * tile.depth * panel.width : 0));
    tile.ahead_step =
        prefetches ? ig_ceil_div(panel.width * (int64_t)sizeof(float), tiles.count) : 0;
    for (int64_t i = 0, row = 0; i < tiles.count; i++) {
        int64_t rows = tiles.rows + (i < tiles.taller);
        ig_move_destination(&tile.to, &to, row, 0);
        ig_prefetch_destination(&tile.to, (ig_extent){rows, tile.cols});
        panel.kernels->by_rows[rows - 1](&tile);
        row += rows;
        tile.taps.sources += rows;
        tile.start += rows * tile.start_stride;
        tile.ahead += tile.ahead_step * tile.taps.count * tile.depth;
    }
}

static const float *pack_chunk(ig_tile from, ig_extent size, int64_t width, float *chunk)
{
    if (size.cols < width) memset(chunk, 0, size.rows * width * sizeof(float));
    ig_move(ig_copier(sizeof(float)), (ig_tile){chunk, width, 1}, from, size);
    return chunk;
}

static bool is_skipped(const ig_product *product, const float *panel, int64_t tap)
{
    if (!product->skips_zero_taps || !panel) return false;
    const char *weights = (const char *)(panel + (1 + tap * product->depth) * product->panel.width);
    size_t bytes = (size_t)(product->depth * product->panel.width) * sizeof(float);
    return weights[0] == 0 && memcmp(weights, weights + 1, bytes - 1) == 0;
}

static void multiply_panel(const ig_product *product, const ig_factors *factors, int64_t col,
                           ig_extent size, ig_destination to, ig_product_scratch *scratch)
{
    const ig_taps taps = factors->taps;
    int64_t width = product->panel.width, depth = product->depth;
    const float *panel = factors->packed ? factors->packed + col * (1 + taps.count * depth) : NULL;
    ig_product_tile tile = {
        .taps = taps, .step = factors->step, .start = panel ? panel : ig_no_bias};
    int64_t end = taps.count;
    while (end > 1 && is_skipped(product, panel, end - 1)) end--;
    for (int64_t tap = 0; tap < end; tap += product->chunk_taps) {
        if (tap + 1 < end && is_skipped(product, panel, tap)) continue;
        tile.taps.sources = taps.sources + tap * taps.stride;
        tile.taps.count = ig_min(product->chunk_taps, end - tap);
        for (int64_t k = 0; k == 0 || k < depth; k += product->chunk_depth) {
            tile.first = factors->first + k * factors->step;
            tile.depth = ig_min(product->chunk_depth, depth - k);
            if (panel) {
                tile.weights = panel + (1 + tap * depth + k) * width;
            } else if (depth) {
                tile.weights =
                    pack_chunk(ig_tile_at(factors->right, sizeof(float), k, col),
                               (ig_extent){tile.depth, size.cols}, width, scratch->chunk);
            } else {
                tile.weights = ig_no_bias;
            }
            bool is_last = tap + tile.taps.count == end && k + tile.depth == depth;
            tile.cols = is_last ? size.cols : width;
            tile.to = is_last ? to : ig_to_floats(scratch->sums, width);
            ig_multiply_chunk(product->panel, tile, size.rows, panel != NULL);
            tile.start = scratch->sums;
            tile.start_stride = width;
        }
    }
}

/* Each block of rows fetches its share of the weights that the next columns need. */
static void multiply_squares(const ig_product *product, const ig_factors *factors, ig_extent size,
                             ig_destination to)
{
    const ig_grid *grid = &product->grid;
    ig_square_block block = {factors->taps,
                             factors->first,
                             product->depth,
                             factors->packed,
                             .size = size,
                             .to = to,
                             .scratch = factors->square_scratch};
    if (grid->cols_outermost) {
        int64_t bytes =
            grid->block.cols * factors->taps.count * product->depth * (int64_t)sizeof(float);
        block.ahead =
            (const char *)factors->packed + bytes + bytes * factors->row / grid->matrix.rows;
        block.ahead_bytes = bytes * size.rows / grid->matrix.rows;
    }
    product->panels->multiply_squares(&block);
}

void ig_multiply_block(const ig_product *product, const ig_factors *factors, ig_extent size,
                       ig_destination to, ig_product_scratch *scratch)
{
    if (product->panels->multiply_squares || product->rows_outermost) {
        (product->panels->multiply_squares ? multiply_squares
                                           : multiply_rows_outermost)(product, factors, size, to);
        return;
    }
    ig_destination part = to;
    for (int64_t col = 0; col < size.cols; col += product->panel.width) {
        ig_extent panel = {size.rows, ig_min(product->panel.width, size.cols - col)};
        ig_move_destination(&part, &to, 0, col);
        multiply_panel(product, factors, col, panel, part, scratch);
    }
}
