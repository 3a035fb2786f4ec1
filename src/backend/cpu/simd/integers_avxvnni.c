/* VNNI on the registers of AVX2. */
#include "backend/cpu/isa.h"

#ifdef __x86_64__
#include "backend/cpu/simd/avx2.h"

INLINE ivec add_products(ivec x, ivec weights, ivec sums)
{
    return (ivec)_mm256_dpbusd_avx_epi32((__m256i)sums, (__m256i)x, (__m256i)weights);
}

#include "backend/cpu/simd/integers.h"

const ig_integer_isa ig_integers_avxvnni = {"avxvnni", INTEGER_ROUTINES(4)};
#endif
