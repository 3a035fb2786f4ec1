/* The values of the fused operations: see ig_fused. */
#ifndef IG_BACKEND_CPU_SIMD_ACTIVATION_H
#define IG_BACKEND_CPU_SIMD_ACTIVATION_H

#include "backend/cpu/simd/maths.h"

INLINE vec clamped(vec x, const ig_activation *f)
{
    return clamp(x, splat(f->low), splat(f->high));
}

INLINE vec leaky(vec x, const ig_activation *f)
{
    return choose(x < 0.0f, x * f->slope, x);
}

INLINE vec gate_input(vec x, const ig_activation *f)
{
    return multiply_add(x, splat(f->slope), splat(f->shift));
}

INLINE vec gated(vec x, vec gate, const ig_activation *f)
{
    return x * multiply_add(gate, splat(f->gain), splat(f->lift));
}

INLINE vec sigmoid_gated(vec x, const ig_activation *f)
{
    return gated(x, sigmoid(gate_input(x, f)), f);
}

INLINE vec erf_gated(vec x, const ig_activation *f)
{
    return gated(x, quick_error_function(gate_input(x, f)), f);
}

INLINE vec clamp_gated(vec x, const ig_activation *f)
{
    return gated(x, clamped(gate_input(x, f), f), f);
}

#define ACTIVATIONS(X)                                                                             \
    X(FUSED_CLAMP, clamped)                                                                        \
    X(FUSED_LEAKY, leaky)                                                                          \
    X(FUSED_SIGMOID_GATE, sigmoid_gated)                                                           \
    X(FUSED_ERF_GATE, erf_gated)                                                                   \
    X(FUSED_CLAMP_GATE, clamp_gated)

INLINE vec dequantized(vec levels, const ig_activation *f)
{
    return (levels - f->shift) * f->slope;
}

/* In these two NaN gives 0. */
INLINE ivec truncated(vec x, const ig_activation *f)
{
    x = clamped(x, f);
    ivec fits = x < 0x1p31f, overflows = x >= 0x1p31f;
    return __builtin_convertvector((vec)((ivec)x & fits), ivec) | (overflows & INT32_MAX);
}

INLINE ivec quantized(vec x, const ig_activation *f)
{
    const vec rounder = splat(0x1.8p23f); /* a sum with it keeps an integer in its low bits */
    vec steps = clamped(x * f->slope, f);
    uvec level = (uvec)(steps + rounder) - (uvec)(rounder - f->shift);
    return (ivec)level & ~is_nan(steps);
}

#endif
