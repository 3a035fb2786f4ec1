/* VNNI on the registers of AVX-512. */
#include "backend/cpu/isa.h"

#ifdef __x86_64__
#include "backend/cpu/simd/avx512.h"

INLINE ivec add_products(ivec x, ivec weights, ivec sums)
{
    return (ivec)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)x, (__m512i)weights);
}

#include "backend/cpu/simd/integers.h"

const ig_integer_isa ig_integers_avx512vnni = {"avx512vnni", INTEGER_ROUTINES(4)};
#endif
