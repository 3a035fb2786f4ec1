/* Transcendental functions, to a few ULP. The coefficients are minimax fits, highest power first.
 * NaN stays NaN, and results too small to be normal may be 0. */
#ifndef IG_BACKEND_CPU_SIMD_MATHS_H
#define IG_BACKEND_CPU_SIMD_MATHS_H

#include "backend/cpu/simd/vector.h"

/* log(2) in two parts, the first so short that its product with an exponent is exact. */
#define LOG_2_START 0x1.62e4p-1f
#define LOG_2_REST 0x1.7f7d1cp-20f

INLINE vec horner(vec x, const float *coefficients, int count)
{
    vec sum = splat(coefficients[0]);
    UNROLLED for (int i = 1; i < count; i++) sum = multiply_add(sum, x, splat(coefficients[i]));
    return sum;
}

/* exp(x) is the result times 2 to the `*power`, for a bounded x. */
INLINE vec exp_fraction(vec x, ivec *power)
{
    static const float terms[] = {
        1.381455804e-3f, 8.368736133e-3f, 4.166838899e-2f, 1.666652113e-1f, 4.999999404e-1f, 1, 1};
    const vec rounder = splat(0x1.8p23f); /* a sum with it keeps an integer in its low bits */
    vec shifted = multiply_add(x, splat(1.44269504f), rounder);
    vec whole = shifted - rounder;
    *power = (ivec)((uvec)shifted - (uvec)rounder);
    vec rest = multiply_add(whole, splat(-LOG_2_START), x);
    rest = multiply_add(whole, splat(-LOG_2_REST), rest);
    return horner(rest, terms, IG_COUNT(terms));
}

/* 0 for -127, and infinity for 128. */
INLINE vec two_to_the(ivec power)
{
    return (vec)(((uvec)power + 127) << 23);
}

INLINE vec exponential(vec x)
{
    ivec power;
    vec fraction = exp_fraction(clamp(x, splat(-104), splat(89)), &power);
    ivec half = power >> 1;
    return fraction * two_to_the(half) * two_to_the((ivec)((uvec)power - (uvec)half));
}

/* Overflows from 88.38 on, rather than from 88.72. */
INLINE vec quick_exponential(vec x)
{
    ivec power;
    vec fraction = exp_fraction(clamp(x, splat(-88), splat(89)), &power);
    return fraction * two_to_the(power);
}

INLINE vec logarithm(vec x)
{
    static const float terms[] = {-7.623144984e-2f, 1.290563196e-1f,  -1.324301213e-1f,
                                  1.418161839e-1f,  -1.660905182e-1f, 2.000198513e-1f,
                                  -2.500158548e-1f, 3.333332539e-1f,  -4.999998808e-1f};
    ivec is_tiny = x < 0x1p-126f;
    uvec bits = (uvec)choose(is_tiny, x * 0x1p23f, x);
    /* x is (1 + t) * 2^power, with 1 + t between the roots of 1/2 and 2. */
    ivec power = (ivec)(bits - 0x3F3504F3u) >> 23;
    vec t = (vec)(bits - ((uvec)power << 23)) - 1.0f;
    vec whole = __builtin_convertvector(power + (is_tiny & -23), vec);
    vec sum = multiply_add(horner(t, terms, IG_COUNT(terms)) * t, t, whole * LOG_2_REST) + t;
    sum = multiply_add(whole, splat(LOG_2_START), sum);
    sum = choose(x > 0.0f, sum, choose(x == 0.0f, splat(-INFINITY), splat(NAN)));
    return choose(x == INFINITY, x, sum);
}

INLINE vec sigmoid(vec x)
{
    return 1.0f / (1.0f + quick_exponential(-x));
}

INLINE vec hyperbolic_tangent(vec x)
{
    static const float terms[] = {-5.717036780e-3f, 2.065057866e-2f, -5.374349654e-2f,
                                  1.333149076e-1f, -3.333328366e-1f};
    vec size = magnitude(x), square = x * x;
    vec near = multiply_add(horner(square, terms, IG_COUNT(terms)) * square, size, size);
    vec far = 1.0f - 2.0f / (quick_exponential(size + size) + 1.0f);
    return with_sign_of(choose(size < 0.625f, near, far), x);
}

INLINE vec error_function(vec x)
{
    static const float near_terms[] = {7.889119297e-5f,  -8.020841051e-4f, 5.189535208e-3f,
                                       -2.685444430e-2f, 1.128360033e-1f,  -3.761262596e-1f,
                                       1.283791661e-1f};
    /* log(erfc(1 + t)) for t up to 3; from there on erf rounds to 1. */
    static const float far_terms[] = {-2.168685023e-5f, 2.895284269e-4f,  -2.011967357e-3f,
                                      1.004645322e-2f,  -4.156348109e-2f, -8.431071043e-1f,
                                      -2.638967514f,    -1.849605560f};
    vec size = lesser(splat(4), magnitude(x));
    vec near = multiply_add(horner(size * size, near_terms, IG_COUNT(near_terms)), size, size);
    ivec power;
    vec fraction = exp_fraction(horner(size - 1.0f, far_terms, IG_COUNT(far_terms)), &power);
    vec far = multiply_add(-fraction, two_to_the(power), splat(1));
    return with_sign_of(choose(size < 1.0f, near, far), x);
}

/* In under half the instructions, and within 4e-7. */
INLINE vec quick_error_function(vec x)
{
    static const float above[] = {2.046025202e-06f, 2.848441654e-04f, 3.772572847e-03f,
                                  5.276937038e-02f, 1.905942708e-01f, 1.128379107f};
    static const float below[] = {3.804778680e-05f, 1.163863461e-03f, 1.498324424e-02f,
                                  1.141829342e-01f, 5.022425056e-01f, 1};
    vec square = x * x;
    vec ratio = x * horner(square, above, IG_COUNT(above)) / horner(square, below, IG_COUNT(below));
    return choose(square >= 15.4f, with_sign_of(splat(1), x), ratio);
}

INLINE vec round_to_bf16(vec x)
{
    uvec bits = (uvec)x;
    uvec rounded = bits + 0x7FFF + (bits >> 16 & 1), quiet = bits | 0x400000;
    return (vec)((uvec)choose(is_nan(x), (vec)quiet, (vec)rounded) & 0xFFFF0000u);
}

INLINE vec from_bf16(ivec bits)
{
    return (vec)((uvec)bits << 16);
}

INLINE void store_bf16_up_to(void *to, vec x, int64_t count)
{
#ifdef __AVX512BF16__
    __m256i halves = (__m256i)_mm512_cvtneps_pbh(x);
    if (is_whole(count)) {
        _mm256_storeu_si256(to, halves);
    } else {
        _mm256_mask_storeu_epi16(to, lane_mask(count), halves);
    }
#else
    store_narrow(to, 2, (ivec)((uvec)round_to_bf16(x) >> 16), count);
#endif
}

#endif
