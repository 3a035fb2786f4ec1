/* What is done to sums on their way to memory. Each choice is made once for several vectors. */
#ifndef IG_BACKEND_CPU_SIMD_FINISH_H
#define IG_BACKEND_CPU_SIMD_FINISH_H

#include "backend/cpu/simd/activation.h"

#define EACH_SUM(r, v)                                                                             \
    UNROLLED for (int r = 0; r < rows; r++) UNROLLED for (int v = 0; v < vectors; v++)

enum { FINISH_ROWS = 4, FINISH_VECTORS = 2 };
typedef vec finish_tile[FINISH_ROWS][FINISH_VECTORS];

/* Bytes come as their levels. */
INLINE vec load_as(const ingot_dtype dtype, const char *row, int64_t col, int64_t count)
{
    if (dtype == INGOT_FLOAT32) return load_up_to((const float *)row + col, count);
    if (dtype == INGOT_BFLOAT16) return from_bf16(load_narrow(row + 2 * col, 2, count));
    ivec levels = load_narrow(row + col, 1, count);
    return from_integers((vec)(dtype == INGOT_INT8 ? (levels ^ 0x80) - 0x80 : levels));
}

INLINE void add_residual(finish_tile x, const ig_destination *to, int64_t row, const int rows,
                         int64_t col, const int vectors, int64_t count)
{
    const ig_finish *finish = to->finish;
    const char *first = to->residual + row * to->residual_stride;
#define RESIDUAL(dtype) load_as(dtype, first + r * to->residual_stride, col + v * LANES, count)
    if (finish->residual_dtype == INGOT_FLOAT32) {
        EACH_SUM(r, v) x[r][v] += RESIDUAL(INGOT_FLOAT32);
    } else if (finish->residual_dtype == INGOT_BFLOAT16) {
        EACH_SUM(r, v) x[r][v] += RESIDUAL(INGOT_BFLOAT16);
    } else if (finish->residual_dtype == INGOT_UINT8) {
        EACH_SUM(r, v) x[r][v] += dequantized(RESIDUAL(INGOT_UINT8), &finish->dequantize);
    } else {
        EACH_SUM(r, v) x[r][v] += dequantized(RESIDUAL(INGOT_INT8), &finish->dequantize);
    }
#undef RESIDUAL
}

INLINE void activate(finish_tile x, const ig_activation *f, const int rows, const int vectors)
{
    switch (f->kind) {
#define X(NAME, function)                                                                          \
    case IG_##NAME: EACH_SUM(r, v) x[r][v] = function(x[r][v], f); break;
        ACTIVATIONS(X)
#undef X
    default: break;
    }
}

/* `count` is how many lanes of each vector are there. */
INLINE void finish_some(const ig_destination *to, const float *sums, int64_t stride, int64_t row,
                        const int rows, int64_t col, const int vectors, int64_t count)
{
    const ig_finish *finish = to->finish;
    finish_tile x;
    EACH_SUM(r, v) x[r][v] = load_up_to(sums + (row + r) * stride + col + v * LANES, count);
    if (to->scales) {
        EACH_SUM(r, v)
        x[r][v] = from_integers(x[r][v]) * load(to->scales + col + v * LANES) +
                  load(to->biases + col + v * LANES);
    }
    if (to->residual && !finish->adds_last) add_residual(x, to, row, rows, col, vectors, count);
    activate(x, &finish->activation, rows, vectors);
    if (finish->adds_last) add_residual(x, to, row, rows, col, vectors, count);

    char *first = to->data + row * to->stride + col * finish->bytes;
    if (finish->dtype == INGOT_FLOAT32) {
        EACH_SUM(r, v) store_up_to((float *)(first + r * to->stride) + v * LANES, x[r][v], count);
    } else if (finish->dtype == INGOT_BFLOAT16) {
        EACH_SUM(r, v) store_bf16_up_to(first + r * to->stride + v * LANES * 2, x[r][v], count);
    } else {
        const ig_activation f = finish->quantize;
        EACH_SUM(r, v)
        store_narrow(first + r * to->stride + v * LANES, 1, quantized(x[r][v], &f), count);
    }
}

INLINE void finish_across(const ig_destination *to, const float *sums, int64_t stride, int64_t row,
                          const int rows, int64_t cols)
{
    int64_t col = 0;
    for (; col + FINISH_VECTORS * LANES <= cols; col += FINISH_VECTORS * LANES)
        finish_some(to, sums, stride, row, rows, col, FINISH_VECTORS, LANES);
    for (; col < cols; col += LANES) finish_some(to, sums, stride, row, rows, col, 1, cols - col);
}

static void finish_rows(const ig_destination *shared, const float *sums, int64_t stride,
                        ig_extent size)
{
    const ig_destination to = *shared; /* so that no store can alias it */
    if (size.cols < LANES && stride == size.cols && to.stride == stride * to.finish->bytes &&
        !to.scales && (!to.residual || to.residual_stride == stride * to.finish->residual_bytes))
        size = (ig_extent){1, size.rows * size.cols};
    int64_t row = 0;
    for (; row + FINISH_ROWS <= size.rows; row += FINISH_ROWS)
        finish_across(&to, sums, stride, row, FINISH_ROWS, size.cols);
    for (; row < size.rows; row++) finish_across(&to, sums, stride, row, 1, size.cols);
}

/* Besides FP32, a file's kernels finish its own type of results without leaving the registers. */
#if defined(SUMS_ARE_INTEGERS)
#define OWN_FLOATS INGOT_FLOAT32
#define OWN_BYTES 1
#elif defined(FLOATS_ARE_BF16)
#define OWN_FLOATS INGOT_BFLOAT16
#define OWN_BYTES 2
#else
#define OWN_FLOATS INGOT_FLOAT32
#define OWN_BYTES 4
#endif

INLINE bool finishes_in_registers(const ig_destination *to)
{
    const ig_finish *finish = to->finish;
    return finish->is_simple && (finish->dtype == INGOT_FLOAT32 || finish->bytes == OWN_BYTES);
}

INLINE vec load_own(const char *row, int64_t col, int64_t count, int byte_sign,
                    const ig_activation *dequantize)
{
    if (OWN_BYTES > 1) return load_as(OWN_FLOATS, row, col, count);
    ivec levels = (load_narrow(row + col, 1, count) ^ byte_sign) - byte_sign;
    return dequantized(from_integers((vec)levels), dequantize);
}

INLINE void store_own(char *row, int64_t col, vec x, int64_t count, const ig_activation *quantize)
{
    if (OWN_BYTES == 1)
        store_narrow(row + col, 1, quantized(x, quantize), count);
    else
        store_bf16_up_to(row + 2 * col, x, count);
}

#define EACH_SUM_OF(live, r, v) EACH_SUM(r, v) if (r < (live))

/* As finish_rows, for the first `live` rows. */
#define FINISH_IN_REGISTERS(destination, sums, live, count)                                        \
    do {                                                                                           \
        const ig_destination at = (destination);                                                   \
        const ig_activation *f = &at.finish->activation;                                           \
        const bool is_wide = OWN_BYTES == 4 || at.finish->bytes == 4;                              \
        if (OWN_BYTES == 1 && at.scales) {                                                         \
            EACH_SUM(r, v)                                                                         \
            (sums)[r][v] = from_integers((sums)[r][v]) * load(at.scales + v * LANES) +             \
                           load(at.biases + v * LANES);                                            \
        }                                                                                          \
        if (at.residual && is_wide) {                                                              \
            EACH_SUM_OF(live, r, v)                                                                \
            (sums)[r][v] +=                                                                        \
                load_as(INGOT_FLOAT32, at.residual + r * at.residual_stride, v * LANES, count);    \
        } else if (at.residual) {                                                                  \
            const int sign = at.finish->residual_dtype == INGOT_INT8 ? 0x80 : 0;                   \
            EACH_SUM_OF(live, r, v)                                                                \
            (sums)[r][v] += load_own(at.residual + r * at.residual_stride, v * LANES, count, sign, \
                                     &at.finish->dequantize);                                      \
        }                                                                                          \
        if (f->kind == IG_FUSED_CLAMP_GATE) {                                                      \
            EACH_SUM(r, v)(sums)[r][v] = clamp_gated((sums)[r][v], f);                             \
        } else if (f->kind) {                                                                      \
            EACH_SUM(r, v)(sums)[r][v] = clamped((sums)[r][v], f);                                 \
        }                                                                                          \
        if (is_wide) {                                                                             \
            EACH_SUM_OF(live, r, v)                                                                \
            store_up_to((float *)(at.data + r * at.stride) + v * LANES, (sums)[r][v], count);      \
        } else {                                                                                   \
            const ig_activation quantize = at.finish->quantize;                                    \
            EACH_SUM_OF(live, r, v)                                                                \
            store_own(at.data + r * at.stride, v * LANES, (sums)[r][v], count, &quantize);         \
        }                                                                                          \
    } while (0)

#endif
