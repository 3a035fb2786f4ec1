/* Pairs of 16 bits, since the byte instruction of AVX2 saturates. */
#include "backend/cpu/isa.h"

#ifdef __x86_64__
#include "backend/cpu/simd/avx2.h"

INLINE ivec add_products(ivec x, ivec weights, ivec sums)
{
    return sums + (ivec)_mm256_madd_epi16((__m256i)x, (__m256i)weights);
}

#define SUMS_ARE_INTEGERS
#include "backend/cpu/simd/product.h"

const ig_word_isa ig_integers_avx2 = {"avx2", .word_channels = 2, .panels = ALL_PANELS};
#endif
