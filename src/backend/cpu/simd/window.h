/* Depthwise convolution, pooling and resizing, over adjacent channels. */
#ifndef IG_BACKEND_CPU_SIMD_WINDOW_H
#define IG_BACKEND_CPU_SIMD_WINDOW_H

#include "backend/cpu/simd/product.h"

enum { WINDOW_ROWS = 4, WINDOW_VECTORS = 2 };

/* `count` is how many lanes of each vector are there. */
INLINE void window_tile(const ig_window_block *block, const ig_window_kind kind, int64_t row,
                        const int rows, int64_t col, const int vectors, int64_t count)
{
    vec sums[WINDOW_ROWS][WINDOW_VECTORS];
    const float *weights = block->weights;
    EACH_SUM(r, v)
    {
        sums[r][v] = kind == IG_WINDOW_DEPTHWISE ? load(weights + col + v * LANES)
                                                 : splat(kind == IG_WINDOW_MAX ? -INFINITY : 0);
    }
    const float **sources = block->taps.sources + row;
    for (int64_t tap = 0; tap < block->taps.count; tap++, sources += block->taps.stride) {
        if (kind == IG_WINDOW_DEPTHWISE) weights += block->weight_stride;
        EACH_SUM(r, v)
        {
            vec x = load_up_to(sources[r] + col + v * LANES, count);
            if (kind == IG_WINDOW_MAX) {
                sums[r][v] = maximum(x, sums[r][v]);
            } else {
                vec w = kind == IG_WINDOW_BLEND ? splat(weights[row + r])
                                                : load(weights + col + v * LANES);
                sums[r][v] = multiply_add(x, w, sums[r][v]);
            }
        }
        if (kind == IG_WINDOW_BLEND) weights += block->weight_stride;
    }
    const ig_destination to = block->to;
    if (to.clamps) {
        EACH_SUM(r, v) sums[r][v] = clamp(sums[r][v], splat(to.low), splat(to.high));
    }
    EACH_SUM(r, v)
    store_up_to(to.data + (row + r) * to.stride + col + v * LANES, sums[r][v], count);
}

INLINE void window_rows(const ig_window_block *block, const ig_window_kind kind, int64_t row,
                        const int rows)
{
    int64_t col = 0, cols = block->size.cols;
    for (; col + WINDOW_VECTORS * LANES <= cols; col += WINDOW_VECTORS * LANES)
        window_tile(block, kind, row, rows, col, WINDOW_VECTORS, LANES);
    for (; col < cols; col += LANES) window_tile(block, kind, row, rows, col, 1, cols - col);
}

INLINE void window_block(const ig_window_block *shared, const ig_window_kind kind)
{
    const ig_window_block block = *shared; /* so that no store can alias it */
    int64_t row = 0;
    for (; row + WINDOW_ROWS <= block.size.rows; row += WINDOW_ROWS)
        window_rows(&block, kind, row, WINDOW_ROWS);
    for (; row < block.size.rows; row++) window_rows(&block, kind, row, 1);
}

static void window_depthwise(const ig_window_block *block)
{
    window_block(block, IG_WINDOW_DEPTHWISE);
}

static void window_blend(const ig_window_block *block)
{
    window_block(block, IG_WINDOW_BLEND);
}

static void window_max(const ig_window_block *block)
{
    window_block(block, IG_WINDOW_MAX);
}

#endif
