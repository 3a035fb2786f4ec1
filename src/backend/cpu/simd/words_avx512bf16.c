/* Pairs of BF16 on the registers of AVX-512. */
#include "backend/cpu/isa.h"

#ifdef __x86_64__
#include "backend/cpu/simd/avx512.h"

#define FLOATS_ARE_BF16
#define ACCUMULATE(x, weights, sums) _mm512_dpbf16_ps(sums, (__m512bh)(x), (__m512bh)(weights))
#include "backend/cpu/simd/product.h"
#include "backend/cpu/simd/strip.h"

const ig_word_isa ig_bf16_avx512 = {"avx512bf16", .word_channels = 2, .panels = ALL_PANELS};
const ig_strip_fn ig_bf16_strips_avx512[] = ALL_STRIPS;
#endif
