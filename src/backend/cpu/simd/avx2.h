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

INLINE ivec load_narrow(const void *from, int bytes, int64_t count)
{
    __m128i narrow = {0};
    if (count >= LANES) {
        narrow = bytes == 1 ? _mm_loadu_si64(from) : _mm_loadu_si128(from);
    } else {
        memcpy(&narrow, from, count * bytes);
    }
    return (ivec)(bytes == 1 ? _mm256_cvtepu8_epi32(narrow) : _mm256_cvtepu16_epi32(narrow));
}

INLINE void store_narrow(void *to, int bytes, ivec x, int64_t count)
{
    __m256i low = (__m256i)(x & (bytes == 1 ? 0xFF : 0xFFFF));
    __m128i narrow =
        _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1));
    if (bytes == 1) narrow = _mm_packus_epi16(narrow, narrow);
    copy_narrow(to, &narrow, bytes, count);
}

#define PANELS(X) X(1, 8, 75) X(2, 6, 100) X(3, 4, 95)

#endif
