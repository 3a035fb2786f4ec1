/* Winograd's transforms of a square tile, over adjacent channels. `side` is the tile's results
 * along one axis: 2 or 4. */
#ifndef IG_BACKEND_CPU_SIMD_WINOGRAD_H
#define IG_BACKEND_CPU_SIMD_WINOGRAD_H

#include "backend/cpu/simd/finish.h"

INLINE vec scale_add(float factor, vec x, vec addend)
{
    return multiply_add(splat(factor), x, addend);
}

/* Gives a value for each of the points: 0, then each other one and its negative, then infinity. */
INLINE void spread_line(const vec *x, vec *out, const int side)
{
    if (side == 2) {
        out[0] = x[2] - x[0];
        out[1] = x[2] + x[1];
        out[2] = x[2] - x[1];
        out[3] = x[3] - x[1];
        return;
    }
    const float a = IG_WINOGRAD_NEAR, b = IG_WINOGRAD_FAR;
    vec even_a = scale_add(-b * b, x[2], x[4]), odd_a = scale_add(-b * b, x[1], x[3]);
    vec even_b = scale_add(-a * a, x[2], x[4]), odd_b = scale_add(-a * a, x[1], x[3]);
    out[0] = scale_add(a * a * b * b, x[0], scale_add(-a * a - b * b, x[2], x[4]));
    out[1] = scale_add(a, odd_a, even_a);
    out[2] = scale_add(-a, odd_a, even_a);
    out[3] = scale_add(b, odd_b, even_b);
    out[4] = scale_add(-b, odd_b, even_b);
    out[5] = scale_add(a * a * b * b, x[1], scale_add(-a * a - b * b, x[3], x[5]));
}

INLINE void gather_line(const vec *m, vec *out, const int side)
{
    vec even_a = m[1] + m[2], odd_a = m[1] - m[2];
    if (side == 2) {
        out[0] = m[0] + even_a;
        out[1] = m[3] + odd_a;
        return;
    }
    const float a = IG_WINOGRAD_NEAR, b = IG_WINOGRAD_FAR;
    vec even_b = m[3] + m[4], odd_b = m[3] - m[4];
    out[0] = m[0] + even_a + even_b;
    out[1] = scale_add(a, odd_a, b * odd_b);
    out[2] = scale_add(a * a, even_a, b * b * even_b);
    out[3] = scale_add(a * a * a, odd_a, scale_add(b * b * b, odd_b, m[5]));
}

INLINE void spread_vector(const char *const *pixels, const ingot_dtype dtype, int64_t col,
                          int64_t count, float *to, int64_t stride, const int side)
{
    const int span = side + 2;
    vec across[IG_WINOGRAD_SPAN][IG_WINOGRAD_SPAN], line[IG_WINOGRAD_SPAN], out[IG_WINOGRAD_SPAN];
    UNROLLED for (int y = 0; y < span; y++)
    {
        UNROLLED for (int x = 0; x < span; x++)
        {
            line[x] = load_as(dtype, pixels[y * span + x], col, count);
        }
        spread_line(line, across[y], side);
    }
    UNROLLED for (int x = 0; x < span; x++)
    {
        UNROLLED for (int y = 0; y < span; y++) line[y] = across[y][x];
        spread_line(line, out, side);
        UNROLLED for (int y = 0; y < span; y++, to += stride) store(to + col, out[y]);
    }
}

INLINE void spread_tile(const char *const *pixels, const ingot_dtype dtype, int64_t channels,
                        float *to, int64_t stride, const int side)
{
    int64_t col = 0;
    for (; col + LANES <= channels; col += LANES)
        spread_vector(pixels, dtype, col, LANES, to, stride, side);
    if (col < channels) spread_vector(pixels, dtype, col, channels - col, to, stride, side);
}

INLINE void gather_tile(const float *sums, int64_t stride, const float *bias, int64_t cols,
                        float *to, const int side)
{
    const int span = side + 2;
    for (int64_t col = 0; col < cols; col += LANES) {
        vec down[IG_WINOGRAD_SPAN][IG_WINOGRAD_SPAN], line[IG_WINOGRAD_SPAN], out[IG_WINOGRAD_SPAN];
        const float *from = sums + col;
        UNROLLED for (int x = 0; x < span; x++)
        {
            UNROLLED for (int y = 0; y < span; y++, from += stride) line[y] = load(from);
            gather_line(line, down[x], side);
        }
        UNROLLED for (int y = 0; y < side; y++)
        {
            UNROLLED for (int x = 0; x < span; x++) line[x] = down[x][y];
            gather_line(line, out, side);
            UNROLLED for (int x = 0; x < side; x++)
            {
                store(to + (y * side + x) * IG_MAX_PANEL_WIDTH + col, out[x] + load(bias + col));
            }
        }
    }
}

#define DEFINE_WINOGRAD(side)                                                                      \
    static void spread_##side(const char *const *pixels, const ingot_dtype dtype,                  \
                              int64_t channels, float *to, int64_t stride)                         \
    {                                                                                              \
        if (dtype == INGOT_FLOAT32)                                                                \
            spread_tile(pixels, INGOT_FLOAT32, channels, to, stride, side);                        \
        else                                                                                       \
            spread_tile(pixels, INGOT_BFLOAT16, channels, to, stride, side);                       \
    }                                                                                              \
                                                                                                   \
    static void gather_##side(const float *sums, int64_t stride, const float *bias, int64_t cols,  \
                              float *to)                                                           \
    {                                                                                              \
        gather_tile(sums, stride, bias, cols, to, side);                                           \
    }
DEFINE_WINOGRAD(2)
DEFINE_WINOGRAD(4)

#endif
