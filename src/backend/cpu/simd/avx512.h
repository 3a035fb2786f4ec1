/* AVX-512 with BW, DQ and VL: 32 registers of 16 lanes. */
#ifndef IG_BACKEND_CPU_SIMD_AVX512_H
#define IG_BACKEND_CPU_SIMD_AVX512_H

#define LANES 16
#include "backend/cpu/simd/vector.h"

#include <immintrin.h>

#define INTRINSIC(name) _mm512_##name
#define ROUND_BY _mm512_roundscale_ps
#define HALVES __m256i
#include "backend/cpu/simd/x86.h"

INLINE vec choose(ivec mask, vec yes, vec no)
{
    return _mm512_mask_blend_ps(_mm512_test_epi32_mask((__m512i)mask, (__m512i)mask), no, yes);
}

INLINE __mmask16 lane_mask(int64_t count)
{
    return (__mmask16)((1u << ig_min(count, LANES)) - 1);
}

INLINE vec load_part(const float *from, int64_t count)
{
    return _mm512_maskz_loadu_ps(lane_mask(count), from);
}

INLINE void store_part(float *to, vec x, int64_t count)
{
    _mm512_mask_storeu_ps(to, lane_mask(count), x);
}

INLINE ivec load_narrow(const void *from, int bytes, int64_t count)
{
    if (bytes == 1) return (ivec)_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(lane_mask(count), from));
    return (ivec)_mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(lane_mask(count), from));
}

INLINE void store_narrow(void *to, int bytes, ivec x, int64_t count)
{
    if (bytes == 1) {
        _mm_mask_storeu_epi8(to, lane_mask(count), _mm512_cvtepi32_epi8((__m512i)x));
    } else {
        _mm256_mask_storeu_epi16(to, lane_mask(count), _mm512_cvtepi32_epi16((__m512i)x));
    }
}

/* More than 8 rows would push their pointers out of the integer registers. */
#define PANELS(X) X(1, 8, 70) X(2, 8, 92) X(3, 8, 100) X(4, 6, 100)

#endif
