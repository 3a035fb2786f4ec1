/* The register tile of convolutions with few filters: its vectors are neighbouring pixels. */
#ifndef IG_BACKEND_CPU_SIMD_PLANAR_H
#define IG_BACKEND_CPU_SIMD_PLANAR_H

#include "backend/cpu/simd/finish.h"

#if LANES == 16 || defined(__aarch64__)
#define PLANAR_VECTORS 4
#else
#define PLANAR_VECTORS 2
#endif
enum { PLANAR_FILTERS = 6 };

INLINE void planar_tile(const ig_planar_block *block, int64_t filter, const int rows, int64_t pixel)
{
    const int vectors = PLANAR_VECTORS;
    const float *weights = block->weights + filter;
    vec sums[PLANAR_FILTERS][PLANAR_VECTORS];
    EACH_SUM(r, v) sums[r][v] = splat(weights[r]);
    for (int64_t k = 0; k < block->depth; k++) {
        weights += block->filters;
        vec x[PLANAR_VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++) x[v] = load(block->runs[k] + pixel + v * LANES);
        EACH_SUM(r, v) sums[r][v] = multiply_add(splat(weights[r]), x[v], sums[r][v]);
    }
    float *to = block->sums + filter * block->sum_stride + pixel;
    EACH_SUM(r, v) store(to + r * block->sum_stride + v * LANES, sums[r][v]);
}

static void planar_block(const ig_planar_block *block)
{
    const int64_t even = ig_ceil_div(block->filters, ig_ceil_div(block->filters, PLANAR_FILTERS));
    for (int64_t pixel = 0; pixel < block->pixels; pixel += PLANAR_VECTORS * LANES)
        for (int64_t filter = 0; filter < block->filters; filter += even)
            switch (ig_min(even, block->filters - filter)) {
            case 1: planar_tile(block, filter, 1, pixel); break;
            case 2: planar_tile(block, filter, 2, pixel); break;
            case 3: planar_tile(block, filter, 3, pixel); break;
            case 4: planar_tile(block, filter, 4, pixel); break;
            case 5: planar_tile(block, filter, 5, pixel); break;
            default: planar_tile(block, filter, PLANAR_FILTERS, pixel);
            }
}

#endif
