/* Softmax and norm over adjacent floats. */
#ifndef IG_BACKEND_CPU_SIMD_ROWS_H
#define IG_BACKEND_CPU_SIMD_ROWS_H

#include "backend/cpu/simd/maths.h"

/* Sums move to FP64 after this many elements, so that a long row stays accurate. */
enum { SUM_BLOCK = 64 * LANES };

/* In halves, so that few steps wait for one another. */
INLINE float fold_lanes(vec x, const bool takes_largest)
{
    UNROLLED for (int half = LANES / 2; half > 0; half /= 2)
    {
        vec later = shuffled(x, lane_numbers() ^ half);
        x = takes_largest ? greater(later, x) : later + x;
    }
    return x[0];
}

typedef enum { SUM_OF_OFFSETS, SUM_OF_SQUARES, SUM_OF_EXPONENTIALS } row_sum;

/* Over x - centre. Exponentials are also stored in `out`. */
INLINE double sum_row(float *out, const float *x, int64_t count, float centre, const row_sum kind)
{
    double total = 0;
    for (int64_t first = 0; first < count; first += SUM_BLOCK) {
        vec sum = {0};
        for (int64_t i = first; i < ig_min(count, first + SUM_BLOCK); i += LANES) {
            vec term = load_up_to(x + i, count - i) - centre;
            if (kind == SUM_OF_SQUARES) term *= term;
            if (kind == SUM_OF_EXPONENTIALS) {
                term = quick_exponential(term);
                store_up_to(out + i, term, count - i);
            }
            sum += count - i >= LANES ? term : choose(first_lanes(count - i), term, splat(0));
        }
        total += fold_lanes(sum, false);
    }
    return total;
}

/* NaN need not win here: it spoils the sum in any case. */
INLINE float largest_in_row(const float *x, int64_t count)
{
    vec lanes = splat(-INFINITY);
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) lanes = greater(load(x + i), lanes);
    if (i < count)
        lanes = choose(first_lanes(count - i), greater(load_part(x + i, count - i), lanes), lanes);
    return fold_lanes(lanes, true);
}

static void softmax_row(float *out, const float *x, int64_t count, float epsilon)
{
    (void)epsilon;
    float largest = largest_in_row(x, count);
    float scale = (float)(1 / sum_row(out, x, count, largest, SUM_OF_EXPONENTIALS));
    for (int64_t i = 0; i < count; i += LANES)
        store_up_to(out + i, load_up_to(out + i, count - i) * scale, count - i);
}

static void softmax_cols(float *x, ig_extent size, int64_t stride)
{
    for (float *column = x; column < x + size.cols; column += LANES) {
        const float *end = column + size.rows * stride;
        vec largest = splat(-INFINITY), sum = {0};
        for (float *at = column; at < end; at += stride) largest = greater(load(at), largest);
        for (float *at = column; at < end; at += stride) {
            vec term = quick_exponential(load(at) - largest);
            store(at, term);
            sum += term;
        }
        vec scale = 1.0f / sum;
        for (float *at = column; at < end; at += stride) store(at, load(at) * scale);
    }
}

static void norm_row(float *out, const float *x, int64_t count, float epsilon)
{
    /* Measuring from the first element keeps the digits of a row that lies far from 0. */
    double exact_mean = x[0] + sum_row(NULL, x, count, x[0], SUM_OF_OFFSETS) / (double)count;
    float mean = (float)exact_mean, mean_rest = (float)(exact_mean - mean);
    double variance = sum_row(NULL, x, count, mean, SUM_OF_SQUARES) / (double)count;
    variance = fmax(variance - (double)mean_rest * mean_rest, 0);
    float scale = (float)(1 / sqrt(variance + epsilon));
    for (int64_t i = 0; i < count; i += LANES)
        store_up_to(out + i, (load_up_to(x + i, count - i) - mean - mean_rest) * scale, count - i);
}

#endif
