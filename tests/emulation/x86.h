/* Included before the CPU's kernels for VNNI, AVX-512 and AMX, it turns their intrinsics into the
 * plain loops of x86.c, and says that the processor has them all. Any with AVX2 can then run them.
 */
#ifndef EMULATION_X86_H
#define EMULATION_X86_H

#include <cpuid.h>
#include <immintrin.h>
#include <stdint.h>
#include <unistd.h>

typedef union {
    __m512 floats;
    __m512i whole;
    __m256i half;
    __m128i quarter;
    __m256 float_halves[2];
    __m128i quarters[4];
    float f32[16];
    uint32_t u32[16];
    uint16_t u16[32];
    uint8_t u8[64];
    int8_t s8[64];
} zmm;

#define NOTHING ((zmm){.u32 = {0}})
#define FLOATS(x) ((zmm){.floats = (x)})
#define WHOLE(x) ((zmm){.whole = (__m512i)(x)})
#define HALF(x) ((zmm){.half = (x)})
#define QUARTER(x) ((zmm){.quarter = (x)})

__m512 emulated_fmadd(zmm a, zmm b, zmm c);
__m512 emulated_min(zmm a, zmm b);
__m512 emulated_max(zmm a, zmm b);
__m512 emulated_sqrt(zmm a);
__m512 emulated_set1(float x);
__m512 emulated_round(zmm x, int mode);
__m512 emulated_from_f16(zmm x);
__m256i emulated_to_f16(zmm x);
void emulated_copy(void *to, const void *from, unsigned mask, size_t bytes);
zmm emulated_load(zmm rest, unsigned mask, const void *from, size_t bytes);
__mmask16 emulated_test(zmm a, zmm b);
zmm emulated_resize(zmm x, size_t from, size_t to);
zmm emulated_dot_bytes(zmm sums, zmm x, zmm weights);
zmm emulated_dot_bf16(zmm sums, zmm x, zmm weights);
__m256i emulated_to_bf16(zmm x);
void emulated_load_square(int square, const void *from, int64_t stride);
void emulated_store_square(int square, void *to, int64_t stride);
void emulated_multiply_squares(int sums, int x, int weights, zmm (*add)(zmm, zmm, zmm));
void emulated_release(void);

/* NOLINTBEGIN(bugprone-reserved-identifier) */

/* ---- What the processor has ---- */

#define __builtin_cpu_supports(feature) 1
#define __get_cpuid_count(leaf, subleaf, a, b, c, d)                                               \
    ((void)(leaf), (void)(subleaf), *(a) = *(b) = *(c) = *(d) = ~0u)
#define syscall(...) 0

/* ---- Floats ---- */

#define _mm512_set1_ps emulated_set1
#define _mm512_fmadd_ps(a, b, c) emulated_fmadd(FLOATS(a), FLOATS(b), FLOATS(c))
#define _mm512_min_ps(a, b) emulated_min(FLOATS(a), FLOATS(b))
#define _mm512_max_ps(a, b) emulated_max(FLOATS(a), FLOATS(b))
#define _mm512_sqrt_ps(a) emulated_sqrt(FLOATS(a))
#define _mm512_roundscale_ps(x, mode) emulated_round(FLOATS(x), mode)
#define _mm512_cvtph_ps(x) emulated_from_f16(HALF(x))
#define _mm512_cvtps_ph(x, mode) emulated_to_f16(FLOATS(x))

/* ---- Masks and widths ---- */

#define _mm512_test_epi32_mask(a, b) emulated_test(WHOLE(a), WHOLE(b))
#define _mm512_mask_blend_ps(mask, no, yes) emulated_load(FLOATS(no), mask, &FLOATS(yes), 4).floats
#define _mm512_maskz_loadu_ps(mask, from) emulated_load(NOTHING, mask, from, 4).floats
#define _mm256_maskz_loadu_epi16(mask, from) emulated_load(NOTHING, mask, from, 2).half
#define _mm_maskz_loadu_epi8(mask, from) emulated_load(NOTHING, mask, from, 1).quarter
#define _mm512_mask_storeu_ps(to, mask, x) emulated_copy(to, &FLOATS(x), mask, 4)
#define _mm256_mask_storeu_epi16(to, mask, x) emulated_copy(to, &HALF(x), mask, 2)
#define _mm_mask_storeu_epi8(to, mask, x) emulated_copy(to, &QUARTER(x), mask, 1)
#define _mm512_cvtepu8_epi32(x) emulated_resize(QUARTER(x), 1, 4).whole
#define _mm512_cvtepu16_epi32(x) emulated_resize(HALF(x), 2, 4).whole
#define _mm512_cvtepi32_epi8(x) emulated_resize(WHOLE(x), 4, 1).quarter
#define _mm512_cvtepi32_epi16(x) emulated_resize(WHOLE(x), 4, 2).half

/* ---- Dot products ---- */

#define _mm256_dpbusd_avx_epi32(s, x, w) emulated_dot_bytes(HALF(s), HALF(x), HALF(w)).half
#define _mm512_dpbusd_epi32(s, x, w) emulated_dot_bytes(WHOLE(s), WHOLE(x), WHOLE(w)).whole
#define _mm512_dpbf16_ps(s, x, w) emulated_dot_bf16(FLOATS(s), WHOLE(x), WHOLE(w)).floats
#define _mm512_cvtneps_pbh(x) emulated_to_bf16(FLOATS(x))
#ifdef EMULATES_BF16
#define __AVX512BF16__ 1
#endif

/* ---- The matrix unit, whose registers all have 16 rows of 64 bytes ---- */

__asm__(".macro ldtilecfg shapes:vararg\n.endm");

#undef _tile_loadd
#undef _tile_stream_loadd
#undef _tile_stored
#undef _tile_dpbusd
#undef _tile_dpbf16ps
#define _tile_loadd emulated_load_square
#define _tile_stream_loadd emulated_load_square
#define _tile_stored emulated_store_square
#define _tile_dpbusd(sums, x, weights)                                                             \
    emulated_multiply_squares(sums, x, weights, emulated_dot_bytes)
#define _tile_dpbf16ps(sums, x, weights)                                                           \
    emulated_multiply_squares(sums, x, weights, emulated_dot_bf16)
#define _tile_release emulated_release

/* NOLINTEND(bugprone-reserved-identifier) */

#endif
