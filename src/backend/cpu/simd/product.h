/* The register tile of convolutions and matrix products. */
#ifndef IG_BACKEND_CPU_SIMD_PRODUCT_H
#define IG_BACKEND_CPU_SIMD_PRODUCT_H

#include "backend/cpu/simd/finish.h"

/* A file of integer kernels defines add_products(), which adds to each sum the products of the
 * unsigned levels in its word of x with the signed ones in its weights. Such sums travel as the
 * bits of floats, until the destination has scales. */
#ifdef SUMS_ARE_INTEGERS
#define ACCUMULATE(x, weights, sums) (vec) add_products((ivec)(x), (ivec)(weights), (ivec)(sums))
#elif !defined(ACCUMULATE)
#define ACCUMULATE multiply_add
#endif

/* `rows` and `vectors` are constants, so that the sums stay in registers. */
INLINE void multiply_tile(const ig_product_tile *tile, const int rows, const int vectors)
{
    vec sums[IG_MAX_TILE_ROWS][IG_MAX_PANEL_VECTORS];
    EACH_SUM(r, v) sums[r][v] = load(tile->start + r * tile->start_stride + v * LANES);

    const float *weights = tile->weights;
    const int64_t step = tile->step, ahead_step = tile->ahead_step;
    const char *ahead = tile->ahead;
    for (int64_t tap = 0; tap < tile->taps.count; tap++) {
        const float *x[IG_MAX_TILE_ROWS];
        UNROLLED for (int r = 0; r < rows; r++)
        {
            x[r] = (const float *)tile->taps.sources[tap * tile->taps.stride + r];
        }
        const float *end = weights + tile->depth * vectors * LANES;
        for (int64_t k = tile->first; weights != end; k += step, weights += vectors * LANES) {
            __builtin_prefetch(ahead, 0, 2);
            ahead += ahead_step;
            vec w[IG_MAX_PANEL_VECTORS];
            UNROLLED for (int v = 0; v < vectors; v++) w[v] = load(weights + v * LANES);
            EACH_SUM(r, v) sums[r][v] = ACCUMULATE(splat(x[r][k]), w[v], sums[r][v]);
        }
    }

    const int64_t last_lanes = tile->cols - (vectors - 1) * LANES;
    if (finishes_in_registers(&tile->to) && last_lanes > 0) {
        FINISH_IN_REGISTERS(tile->to, sums, rows, v + 1 == vectors ? last_lanes : LANES);
        return;
    }
    vec spilled[IG_MAX_TILE_ROWS * IG_MAX_PANEL_VECTORS];
    EACH_SUM(r, v) spilled[r * vectors + v] = sums[r][v];
    finish_rows(&tile->to, (const float *)spilled, vectors * LANES, (ig_extent){rows, tile->cols});
}

#define ROWS_TO_4(X, vectors) X(vectors, 1) X(vectors, 2) X(vectors, 3) X(vectors, 4)
#define ROWS_TO_6(X, vectors) ROWS_TO_4(X, vectors) X(vectors, 5) X(vectors, 6)
#define ROWS_TO_8(X, vectors) ROWS_TO_6(X, vectors) X(vectors, 7) X(vectors, 8)

#define DEFINE_TILE(vectors, rows)                                                                 \
    static void multiply_##rows##x##vectors(const ig_product_tile *tile)                           \
    {                                                                                              \
        multiply_tile(tile, rows, vectors);                                                        \
    }
#define DEFINE_PANEL(vectors, rows, efficiency) ROWS_TO_##rows(DEFINE_TILE, vectors)
PANELS(DEFINE_PANEL)

#define TILE_ENTRY(vectors, rows) multiply_##rows##x##vectors,
#define PANEL_ENTRY(vectors, rows, efficiency)                                                     \
    [(vectors)-1] = {rows, efficiency, {ROWS_TO_##rows(TILE_ENTRY, vectors)}},
#define ALL_PANELS                                                                                 \
    {                                                                                              \
        .lanes = LANES, .by_vectors = { PANELS(PANEL_ENTRY) }                                      \
    }

#endif
