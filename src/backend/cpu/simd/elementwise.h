/* The interpreter's instructions on FP32, and those that only move or mix 32 bits. */
#ifndef IG_BACKEND_CPU_SIMD_ELEMENTWISE_H
#define IG_BACKEND_CPU_SIMD_ELEMENTWISE_H

#include "backend/cpu/simd/activation.h"

#include <string.h>

/* Walks one row of an argument. One that does not vary along it is read from `repeated`. */
typedef struct {
    const float *at;
    int64_t step;
} cursor;

INLINE cursor start_row(const ig_tile *tile, int64_t row, vec *repeated)
{
    const float *at = (const float *)tile->data + row * tile->row;
    if (tile->col) return (cursor){at, LANES};
    float value;
    memcpy(&value, at, sizeof value); /* it may be an integer's bits */
    *repeated = splat(value);
    return (cursor){(const float *)repeated, 0};
}

INLINE vec as_bool(ivec mask)
{
    return (vec)(mask & 1);
}

/* X(NAME, arguments, value): the value is of a, b and c, and of the activation f. */
#define FLOAT_OPS(X)                                                                               \
    X(ROUND_F16, 1, from_f16(to_f16(a)))                                                           \
    X(ROUND_BF16, 1, round_to_bf16(a))                                                             \
    X(NEG, 1, -a)                                                                                  \
    X(ABS, 1, magnitude(a))                                                                        \
    X(FLOOR, 1, round_down(a))                                                                     \
    X(CEIL, 1, round_up(a))                                                                        \
    X(ROUND, 1, round_even(a))                                                                     \
    X(SQRT, 1, square_root(a))                                                                     \
    X(EXP, 1, exponential(a))                                                                      \
    X(LOG, 1, logarithm(a))                                                                        \
    X(TANH, 1, hyperbolic_tangent(a))                                                              \
    X(ERF, 1, error_function(a))                                                                   \
    X(SIGMOID, 1, sigmoid(a))                                                                      \
    X(ADD, 2, a + b)                                                                               \
    X(SUB, 2, a - b)                                                                               \
    X(MUL, 2, (a) * (b))                                                                           \
    X(DIV, 2, a / b)                                                                               \
    X(MIN, 2, minimum(a, b))                                                                       \
    X(MAX, 2, maximum(a, b))                                                                       \
    X(AND, 2, (vec)((ivec)a & (ivec)b))                                                            \
    X(OR, 2, (vec)((ivec)a | (ivec)b))                                                             \
    X(XOR, 2, (vec)((ivec)a ^ (ivec)b))                                                            \
    X(EQUAL, 2, as_bool(a == b))                                                                   \
    X(LESS, 2, as_bool(a < b))                                                                     \
    X(LESS_EQUAL, 2, as_bool(a <= b))                                                              \
    X(SELECT, 3, choose((ivec)a != 0, b, c))

#define FUSED_OPS(X)                                                                               \
    X(FUSED_CLAMP, 1, clamped(a, &f))                                                              \
    X(FUSED_LEAKY, 1, leaky(a, &f))                                                                \
    X(FUSED_SIGMOID_GATE, 1, sigmoid_gated(a, &f))                                                 \
    X(FUSED_ERF_GATE, 1, erf_gated(a, &f))                                                         \
    X(FUSED_CLAMP_GATE, 1, clamp_gated(a, &f))                                                     \
    X(FUSED_DEQUANTIZE, 1, dequantized(from_integers(a), &f))                                      \
    X(FUSED_QUANTIZE, 1, (vec)quantized(a, &f))                                                    \
    X(FUSED_TRUNCATE, 1, (vec)truncated(a, &f))

#define X(NAME, arguments, value)                                                                  \
    INLINE vec value_of_##NAME(vec a, vec b, vec c, ig_activation f)                               \
    {                                                                                              \
        (void)b, (void)c, (void)f;                                                                 \
        return value;                                                                              \
    }                                                                                              \
                                                                                                   \
    static void run_##NAME(const ig_operation *operation, const ig_tile *out, const ig_tile *args, \
                           ig_extent size)                                                         \
    {                                                                                              \
        const ig_activation f = operation->activation;                                             \
        vec repeated[3];                                                                           \
        for (int64_t row = 0; row < size.rows; row++) {                                            \
            cursor a = start_row(&args[0], row, &repeated[0]);                                     \
            cursor b = (arguments) > 1 ? start_row(&args[1], row, &repeated[1]) : a;               \
            cursor c = (arguments) > 2 ? start_row(&args[2], row, &repeated[2]) : a;               \
            float *to = (float *)out->data + row * out->row;                                       \
            int64_t left = size.cols;                                                              \
            for (; left >= LANES; left -= LANES, to += LANES) {                                    \
                store(to, value_of_##NAME(load(a.at), load(b.at), load(c.at), f));                 \
                a.at += a.step, b.at += b.step, c.at += c.step;                                    \
            }                                                                                      \
            if (!left) continue;                                                                   \
            vec last = value_of_##NAME(load_part(a.at, left), load_part(b.at, left),               \
                                       load_part(c.at, left), f);                                  \
            store_part(to, last, left);                                                            \
        }                                                                                          \
    }
FLOAT_OPS(X)
FUSED_OPS(X)
#undef X

#endif
