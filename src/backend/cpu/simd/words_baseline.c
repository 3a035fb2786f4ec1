/* Pairs of 16 bits, on any processor. */
#include "backend/cpu/simd/baseline.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

INLINE ivec add_products(ivec x, ivec weights, ivec sums)
{
#ifdef __SSE2__
    return sums + (ivec)_mm_madd_epi16((__m128i)x, (__m128i)weights);
#else
    return sums + (x & 0xFFFF) * ((ivec)((uvec)weights << 16) >> 16) + (x >> 16) * (weights >> 16);
#endif
}

#define SUMS_ARE_INTEGERS
#include "backend/cpu/simd/product.h"

const ig_word_isa ig_integers_baseline = {"baseline", .word_channels = 2, .panels = ALL_PANELS};
