/* VNNI on the registers of AVX2. */
#include "backend/cpu/isa.h"

#ifdef __x86_64__
#include "backend/cpu/simd/avx2.h"

INLINE ivec add_products(ivec x, ivec weights, ivec sums)
{
    return (ivec)_mm256_dpbusd_avx_epi32((__m256i)sums, (__m256i)x, (__m256i)weights);
}

#define SUMS_ARE_INTEGERS
#include "backend/cpu/simd/product.h"

const ig_word_isa ig_integers_avxvnni = {"avxvnni", .word_channels = 4, .panels = ALL_PANELS};
#endif
