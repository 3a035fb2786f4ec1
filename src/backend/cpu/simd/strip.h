/* Depthwise convolution along a row of results. Neighbours share most of their pixels, so each is
 * loaded once for all the taps that read it. */
#ifndef IG_BACKEND_CPU_SIMD_STRIP_H
#define IG_BACKEND_CPU_SIMD_STRIP_H

#include "backend/cpu/simd/finish.h"

enum { STRIP_COLS = 256 };

/* A few results, from one source pixel on. */
typedef struct {
    int64_t source, results;
    uint32_t inside; /* a bit for each pixel that they read and that is no padding */
} stretch;

/* `count` is how many lanes are there. Unless it is `ragged`, all results and pixels are. */
INLINE void slide_vector(const ig_strip *strip, const int taps, const int stride, const bool ragged,
                         stretch part, int64_t col, int64_t count, const ig_destination *to)
{
    const int rows = IG_STRIP_RESULTS, vectors = 1;
    const int64_t pixel_stride = strip->pixel_stride;
    vec sums[IG_STRIP_RESULTS][1];
    EACH_SUM(r, v) sums[r][v] = load(strip->biases + col);
    for (int line = 0; line < strip->line_count; line++) {
        vec weights[IG_MAX_STRIP_TAPS];
        UNROLLED for (int tap = 0; tap < taps; tap++)
        {
            weights[tap] = load(strip->lines[line].weights + tap * strip->weight_stride + col);
        }
        const char *pixels = strip->lines[line].pixels;
        int64_t offset = part.source * pixel_stride;
        UNROLLED for (int i = 0; i < (rows - 1) * stride + taps; i++, offset += pixel_stride)
        {
            if (ragged && !(part.inside >> i & 1)) continue;
            vec x = load_as(OWN_FLOATS, pixels + offset, col, count);
            IN_REGISTER(x);
            UNROLLED for (int tap = i % stride; tap < taps; tap += stride)
            {
                const int r = (i - tap) / stride;
                if (r >= 0 && r < rows) sums[r][0] = multiply_add(x, weights[tap], sums[r][0]);
            }
        }
    }
    FINISH_IN_REGISTERS(*to, sums, ragged ? part.results : rows, count);
}

/* To a destination that is finished in registers, and starts at this column. */
INLINE void slide_across(const ig_strip *strip, const int taps, const int stride, const bool ragged,
                         stretch part, int64_t col, int64_t end, ig_destination to)
{
    const int64_t step = LANES * to.finish->bytes;
    for (; col + LANES <= end; col += LANES, to.data += step) {
        slide_vector(strip, taps, stride, ragged, part, col, LANES, &to);
        if (to.residual) to.residual += step;
    }
    if (col < end) slide_vector(strip, taps, stride, ragged, part, col, (end - col) % LANES, &to);
}

/* Several stretches that touch no padding, without finding each one anew. */
INLINE void slide_whole(const ig_strip *strip, const int taps, const int stride, int64_t source,
                        int64_t stretches, int64_t col, int64_t end, ig_destination to)
{
    for (; stretches > 0; stretches--, source += IG_STRIP_RESULTS * stride) {
        slide_across(strip, taps, stride, false, (stretch){.source = source}, col, end, to);
        to.data += IG_STRIP_RESULTS * to.stride;
        if (to.residual) to.residual += IG_STRIP_RESULTS * to.residual_stride;
    }
}

INLINE void slide_with(const ig_strip *strip, const int taps, const int stride)
{
    const uint32_t whole = (1u << ((IG_STRIP_RESULTS - 1) * stride + taps)) - 1;
    const bool is_direct = finishes_in_registers(&strip->to);
    _Alignas(IG_CACHE_LINE) float sums[IG_STRIP_RESULTS * STRIP_COLS];
    ig_destination to = strip->to;
    for (int64_t row = 0, stretches = 0; row < strip->size.rows;
         row += stretches * IG_STRIP_RESULTS) {
        stretch part = {.source = strip->first + row * stride,
                        .results = ig_min(IG_STRIP_RESULTS, strip->size.rows - row)};
        int64_t first = ig_max(0, -part.source);
        int64_t end = ig_min((part.results - 1) * stride + taps, strip->width - part.source);
        if (first < end) part.inside = (1u << end) - (1u << first);
        stretches = 1;
        if (is_direct && part.inside == whole && strip->size.cols <= STRIP_COLS)
            stretches =
                ig_min(strip->size.rows - row, (strip->width - part.source - taps) / stride + 1) /
                IG_STRIP_RESULTS;
        for (int64_t col = 0; col < strip->size.cols; col += STRIP_COLS) {
            int64_t end_col = ig_min(col + STRIP_COLS, strip->size.cols);
            ig_move_destination(&to, &strip->to, row, col);
            ig_destination next = is_direct ? to : ig_to_floats(sums, STRIP_COLS);
            if (part.inside == whole)
                slide_whole(strip, taps, stride, part.source, stretches, col, end_col, next);
            else
                slide_across(strip, taps, stride, true, part, col, end_col, next);
            if (!is_direct)
                finish_rows(&to, sums, STRIP_COLS, (ig_extent){part.results, end_col - col});
        }
    }
}

#define X(taps, stride)                                                                            \
    static void slide_##taps##_by_##stride(const ig_strip *strip)                                  \
    {                                                                                              \
        slide_with(strip, taps, stride);                                                           \
    }
IG_STRIP_SHAPES(X)
#undef X

#define STRIP_ENTRY(taps, stride) slide_##taps##_by_##stride,
#define ALL_STRIPS                                                                                 \
    {                                                                                              \
        IG_STRIP_SHAPES(STRIP_ENTRY)                                                               \
    }

#endif
