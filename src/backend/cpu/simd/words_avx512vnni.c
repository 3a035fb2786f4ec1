/* VNNI on the registers of AVX-512. */
#include "backend/cpu/isa.h"

#ifdef __x86_64__
#include "backend/cpu/simd/avx512.h"

INLINE ivec add_products(ivec x, ivec weights, ivec sums)
{
    return (ivec)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)x, (__m512i)weights);
}

#define SUMS_ARE_INTEGERS
#include "backend/cpu/simd/product.h"

const ig_word_isa ig_integers_avx512vnni = {"avx512vnni", .word_channels = 4, .panels = ALL_PANELS};
#endif
