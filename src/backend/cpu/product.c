#include "backend/cpu/product.h"

#include <string.h>

/* Sized for a second-level cache of 512 KiB, the smallest in common use. */
enum {
    RESIDENT_WEIGHT_FLOATS = 40 * 1024,
    RESIDENT_ROW_FLOATS = 64 * 1024,
    FEWEST_STREAMING_ROWS = 64, /* that pay for bringing weights in from further away */
    TASKS_A_THREAD = 4
};

ig_panel ig_choose_panel(const ig_panels *panels, int64_t cols)
{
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

ig_product ig_plan_product(ig_job *job, const ig_product_shape *shape)
{
    const ig_cpu_device *cpu = job->kernel->cpu;
    ig_product product = {.panel = ig_choose_panel(shape->panels, shape->size.cols),
                          .grid.matrix = shape->size,
                          .depth = shape->depth};
    double padded_cols = (double)ig_round_up(shape->size.cols, product.panel.width);
    double weights = (double)shape->taps * (double)shape->depth * padded_cols;
    product.rows_outermost = shape->is_packed && weights <= RESIDENT_WEIGHT_FLOATS;
    product.grid.cols_outermost = weights > (double)shape->size.rows * (double)shape->row_floats;
    choose_blocks(&product, shape, cpu->device.threads);

    int64_t most = product.rows_outermost ? RESIDENT_WEIGHT_FLOATS : IG_MAX_CHUNK_DEPTH;
    product.chunk_depth = even_piece(ig_max(1, shape->depth), most, 1);
    product.chunk_taps =
        shape->depth > most ? 1 : even_piece(shape->taps, most / product.chunk_depth, 1);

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
    ig_product_tile tile = {.taps = factors->taps,
                            .first = factors->first,
                            .depth = product->depth,
                            .step = factors->step,
                            .ahead = (const char *)factors->packed,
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
        }
        row += rows;
    }
}

/* Passes all rows over one chunk. `tile` is set up for the first of them. */
static void multiply_chunk(const ig_product *product, ig_product_tile tile, tiling tiles)
{
    const ig_destination to = tile.to;
    for (int64_t i = 0, row = 0; i < tiles.count; i++) {
        int64_t rows = tiles.rows + (i < tiles.taller);
        ig_move_destination(&tile.to, &to, row, 0);
        /* These rows lie too far apart for the processor to foresee. */
        for (int64_t r = 0; to.stride != tile.cols && r < rows; r++) {
            for (int64_t c = 0; c < tile.cols; c += IG_CACHE_LINE / sizeof(float)) {
                __builtin_prefetch(tile.to.data + r * to.stride + c, 1);
                if (to.residual) __builtin_prefetch(tile.to.residual + r * to.residual_stride + c);
            }
        }
        product->panel.kernels->by_rows[rows - 1](&tile);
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

static void multiply_panel(const ig_product *product, const ig_factors *factors, int64_t col,
                           ig_extent size, ig_destination to, ig_product_scratch *scratch)
{
    static const float no_bias[IG_MAX_PANEL_WIDTH];
    const ig_taps taps = factors->taps;
    int64_t width = product->panel.width, depth = product->depth;
    const float *panel = factors->packed ? factors->packed + col * (1 + taps.count * depth) : NULL;
    tiling tiles = cut_rows(size.rows, product->panel.kernels->rows);
    ig_product_tile tile = {.taps = taps,
                            .step = factors->step,
                            .start = panel ? panel : no_bias,
                            .ahead = (const char *)no_bias};
    for (int64_t tap = 0; tap < taps.count; tap += product->chunk_taps) {
        tile.taps.sources = taps.sources + tap * taps.stride;
        tile.taps.count = ig_min(product->chunk_taps, taps.count - tap);
        for (int64_t k = 0; k == 0 || k < depth; k += product->chunk_depth) {
            tile.first = factors->first + k * factors->step;
            tile.depth = ig_min(product->chunk_depth, depth - k);
            if (panel) {
                int64_t floats = tile.taps.count * tile.depth * width;
                tile.weights = panel + (1 + tap * depth + k) * width;
                tile.ahead = (const char *)(tile.weights + floats);
                tile.ahead_step = ig_ceil_div(width * (int64_t)sizeof(float), tiles.count);
            } else if (depth) {
                tile.weights =
                    pack_chunk(ig_tile_at(factors->right, sizeof(float), k, col),
                               (ig_extent){tile.depth, size.cols}, width, scratch->chunk);
            } else {
                tile.weights = no_bias;
            }
            bool is_last = tap + tile.taps.count == taps.count && k + tile.depth == depth;
            tile.cols = is_last ? size.cols : width;
            tile.to = is_last ? to : (ig_destination){.data = scratch->sums, .stride = width};
            multiply_chunk(product, tile, tiles);
            tile.start = scratch->sums;
            tile.start_stride = width;
        }
    }
}

void ig_multiply_block(const ig_product *product, const ig_factors *factors, ig_extent size,
                       ig_destination to, ig_product_scratch *scratch)
{
    if (product->rows_outermost) {
        multiply_rows_outermost(product, factors, size, to);
        return;
    }
    ig_destination part = to;
    for (int64_t col = 0; col < size.cols; col += product->panel.width) {
        ig_extent panel = {size.rows, ig_min(product->panel.width, size.cols - col)};
        ig_move_destination(&part, &to, 0, col);
        multiply_panel(product, factors, col, panel, part, scratch);
    }
}
