/* Depthwise convolution, pooling and resizing, over adjacent channels. */
#ifndef IG_BACKEND_CPU_SIMD_WINDOW_H
#define IG_BACKEND_CPU_SIMD_WINDOW_H

#include "backend/cpu/simd/finish.h"

enum { WINDOW_ROWS = 4, WINDOW_VECTORS = 2, WINDOW_COLS = 256 };

/* `count` is how many lanes of each vector are there. */
INLINE void window_tile(const ig_window_block *block, const ig_window_kind kind,
                        const ingot_dtype dtype, int64_t row, const int rows, int64_t col,
                        const int vectors, int64_t count, ig_destination to)
{
    vec sums[WINDOW_ROWS][WINDOW_VECTORS];
    const float *weights = block->weights;
    EACH_SUM(r, v)
    {
        sums[r][v] = kind == IG_WINDOW_DEPTHWISE ? load(weights + col + v * LANES)
                                                 : splat(kind == IG_WINDOW_MAX ? -INFINITY : 0);
    }
    const char **sources = block->taps.sources + row;
    for (int64_t tap = 0; tap < block->taps.count; tap++, sources += block->taps.stride) {
        if (kind == IG_WINDOW_DEPTHWISE) weights += block->weight_stride;
        EACH_SUM(r, v)
        {
            vec x = load_as(dtype, sources[r], col + v * LANES, count);
            if (kind == IG_WINDOW_MAX) {
                sums[r][v] = (dtype == INGOT_UINT8 ? greater : maximum)(x, sums[r][v]);
            } else {
                vec w = kind == IG_WINDOW_BLEND ? splat(weights[row + r])
                                                : load(weights + col + v * LANES);
                sums[r][v] = multiply_add(x, w, sums[r][v]);
            }
        }
        if (kind == IG_WINDOW_BLEND) weights += block->weight_stride;
    }
    FINISH_IN_REGISTERS(to, sums, rows, count);
}

/* To a destination that is simple, and starts at this row and column. */
INLINE void window_rows(const ig_window_block *block, const ig_window_kind kind,
                        const ingot_dtype dtype, int64_t row, const int rows, int64_t col,
                        int64_t end, ig_destination to)
{
    for (int64_t width = 0; col < end; col += width) {
        width = col + WINDOW_VECTORS * LANES <= end ? WINDOW_VECTORS * LANES : LANES;
        if (width > LANES)
            window_tile(block, kind, dtype, row, rows, col, WINDOW_VECTORS, LANES, to);
        else
            window_tile(block, kind, dtype, row, rows, col, 1, end - col, to);
        to.data += width * sizeof(float);
        if (to.residual) to.residual += width * sizeof(float);
    }
}

INLINE void window_block(const ig_window_block *shared, const ig_window_kind kind,
                         const ingot_dtype dtype)
{
    const ig_window_block block = *shared; /* so that no store can alias it */
    const bool is_simple = finishes_in_registers(&block.to);
    _Alignas(IG_CACHE_LINE) float sums[WINDOW_ROWS * WINDOW_COLS];
    ig_destination to = block.to;
    for (int64_t row = 0, rows = 0; row < block.size.rows; row += rows) {
        rows = block.size.rows - row < WINDOW_ROWS ? 1 : WINDOW_ROWS;
        for (int64_t col = 0; col < block.size.cols; col += WINDOW_COLS) {
            int64_t end = ig_min(col + WINDOW_COLS, block.size.cols);
            ig_move_destination(&to, &block.to, row, col);
            ig_destination first = is_simple ? to : ig_to_floats(sums, WINDOW_COLS);
            if (rows == 1)
                window_rows(&block, kind, dtype, row, 1, col, end, first);
            else
                window_rows(&block, kind, dtype, row, WINDOW_ROWS, col, end, first);
            if (!is_simple) finish_rows(&to, sums, WINDOW_COLS, (ig_extent){rows, end - col});
        }
    }
}

INLINE void window_of_floats(const ig_window_block *block, const ig_window_kind kind)
{
    if (block->dtype == INGOT_FLOAT32)
        window_block(block, kind, INGOT_FLOAT32);
    else
        window_block(block, kind, INGOT_BFLOAT16);
}

static void window_depthwise(const ig_window_block *block)
{
    window_of_floats(block, IG_WINDOW_DEPTHWISE);
}

static void window_blend(const ig_window_block *block)
{
    window_of_floats(block, IG_WINDOW_BLEND);
}

static void window_max(const ig_window_block *block)
{
    if (block->dtype == INGOT_UINT8)
        window_block(block, IG_WINDOW_MAX, INGOT_UINT8);
    else
        window_of_floats(block, IG_WINDOW_MAX);
}

#endif
