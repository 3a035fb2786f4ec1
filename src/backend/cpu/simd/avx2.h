/* AVX2 with FMA and F16C: 16 registers of 8 lanes. */
#ifndef IG_BACKEND_CPU_SIMD_AVX2_H
#define IG_BACKEND_CPU_SIMD_AVX2_H

#define LANES 8
#include "backend/cpu/simd/vector.h"

#include <immintrin.h>

#define INTRINSIC(name) _mm256_##name
#define ROUND_BY _mm256_round_ps
#define HALVES __m128i
#include "backend/cpu/simd/x86.h"

INLINE vec choose(ivec mask, vec yes, vec no)
{
    return _mm256_blendv_ps(no, yes, (vec)mask);
}

INLINE vec load_part(const float *from, int64_t count)
{
    return _mm256_maskload_ps(from, (__m256i)first_lanes(count));
}

/* The masked store is microcoded, and slow, on AMD's processors. */
INLINE void store_part(float *to, vec x, int64_t count)
{
    __m128 rest = _mm256_castps256_ps128(x);
    if (count & 4) {
        _mm_storeu_ps(to, rest);
        rest = _mm256_extractf128_ps(x, 1);
        to += 4;
    }
    if (count & 2) {
        _mm_storeu_si64(to, _mm_castps_si128(rest));
        rest = _mm_movehl_ps(rest, rest);
        to += 2;
    }
    if (count & 1) _mm_store_ss(to, rest);
}

#define PANELS(X) X(1, 8, 75) X(2, 6, 100) X(3, 4, 95)

#endif
