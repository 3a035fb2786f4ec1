/* NEON's dot product, which takes signed bytes on both sides. */
#include "backend/cpu/isa.h"

#ifdef __aarch64__
#include "backend/cpu/simd/baseline.h"

INLINE ivec add_products(ivec x, ivec weights, ivec sums)
{
    return vdotq_s32(sums, (int8x16_t)weights, (int8x16_t)((uvec)x ^ 0x80808080u));
}

#define SUMS_ARE_INTEGERS
#include "backend/cpu/simd/product.h"

const ig_word_isa ig_integers_dotprod = {"dotprod", .word_channels = 4, .level_offset = 128,
                                         .panels = ALL_PANELS};
#endif
