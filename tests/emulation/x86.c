#include "x86.h"

#include <math.h>
#include <string.h>

__m512 emulated_fmadd(zmm a, zmm b, zmm c)
{
    for (int i = 0; i < 2; i++)
        a.float_halves[i] =
            _mm256_fmadd_ps(a.float_halves[i], b.float_halves[i], c.float_halves[i]);
    return a.floats;
}

__m512 emulated_min(zmm a, zmm b)
{
    for (int i = 0; i < 2; i++)
        a.float_halves[i] = _mm256_min_ps(a.float_halves[i], b.float_halves[i]);
    return a.floats;
}

__m512 emulated_max(zmm a, zmm b)
{
    for (int i = 0; i < 2; i++)
        a.float_halves[i] = _mm256_max_ps(a.float_halves[i], b.float_halves[i]);
    return a.floats;
}

__m512 emulated_sqrt(zmm a)
{
    for (int i = 0; i < 2; i++) a.float_halves[i] = _mm256_sqrt_ps(a.float_halves[i]);
    return a.floats;
}

__m512 emulated_set1(float x)
{
    zmm all;
    for (int i = 0; i < 16; i++) all.f32[i] = x;
    return all.floats;
}

__m512 emulated_round(zmm x, int mode)
{
    mode &= ~_MM_FROUND_NO_EXC;
    for (int i = 0; i < 16; i++)
        x.f32[i] = (mode == _MM_FROUND_TO_NEG_INF   ? floorf
                    : mode == _MM_FROUND_TO_POS_INF ? ceilf
                                                    : nearbyintf)(x.f32[i]);
    return x.floats;
}

__m512 emulated_from_f16(zmm x)
{
    return (zmm){.float_halves = {_mm256_cvtph_ps(x.quarters[0]), _mm256_cvtph_ps(x.quarters[1])}}
        .floats;
}

__m256i emulated_to_f16(zmm x)
{
    return _mm256_set_m128i(_mm256_cvtps_ph(x.float_halves[1], _MM_FROUND_TO_NEAREST_INT),
                            _mm256_cvtps_ph(x.float_halves[0], _MM_FROUND_TO_NEAREST_INT));
}

/* Lanes outside the mask are neither read nor written. */
void emulated_copy(void *to, const void *from, unsigned mask, size_t bytes)
{
    for (int i = 0; i < 16; i++)
        if (mask >> i & 1) memcpy((char *)to + i * bytes, (const char *)from + i * bytes, bytes);
}

zmm emulated_load(zmm rest, unsigned mask, const void *from, size_t bytes)
{
    emulated_copy(&rest, from, mask, bytes);
    return rest;
}

__mmask16 emulated_test(zmm a, zmm b)
{
    __mmask16 mask = 0;
    for (int i = 0; i < 16; i++) mask |= ((a.u32[i] & b.u32[i]) != 0) << i;
    return mask;
}

/* Cuts each lane, or fills it with zeroes. */
zmm emulated_resize(zmm x, size_t from, size_t to)
{
    zmm y = NOTHING;
    for (int i = 0; i < 16; i++) memcpy(y.u8 + i * to, x.u8 + i * from, from < to ? from : to);
    return y;
}

zmm emulated_dot_bytes(zmm sums, zmm x, zmm weights)
{
    for (int i = 0; i < 64; i++) sums.u32[i / 4] += (uint32_t)(x.u8[i] * weights.s8[i]);
    return sums;
}

/* The instructions of BF16 take what is subnormal for zero. */
static uint32_t flushed(uint32_t bits)
{
    return bits & 0x7F800000 ? bits : bits & 0x80000000;
}

static float bf16_value(uint16_t bits)
{
    return (zmm){.u32 = {flushed((uint32_t)bits << 16)}}.f32[0];
}

zmm emulated_dot_bf16(zmm sums, zmm x, zmm weights)
{
    for (int i = 31; i >= 0; i--)
        sums.f32[i / 2] = fmaf(bf16_value(x.u16[i]), bf16_value(weights.u16[i]), sums.f32[i / 2]);
    return sums;
}

__m256i emulated_to_bf16(zmm x)
{
    zmm y = NOTHING;
    for (int i = 0; i < 16; i++) {
        uint32_t bits = flushed(x.u32[i]);
        y.u16[i] = (isnan(x.f32[i]) ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
    }
    return y.half;
}

static _Thread_local zmm squares[8][16];

void emulated_load_square(int square, const void *from, int64_t stride)
{
    for (int row = 0; row < 16; row++)
        memcpy(&squares[square][row], (const char *)from + row * stride, sizeof(zmm));
}

void emulated_store_square(int square, void *to, int64_t stride)
{
    for (int row = 0; row < 16; row++)
        memcpy((char *)to + row * stride, &squares[square][row], sizeof(zmm));
}

void emulated_multiply_squares(int sums, int x, int weights, zmm (*add)(zmm, zmm, zmm))
{
    for (int row = 0; row < 16; row++)
        for (int k = 0; k < 16; k++) {
            zmm word;
            for (int i = 0; i < 16; i++) word.u32[i] = squares[x][row].u32[k];
            squares[sums][row] = add(squares[sums][row], word, squares[weights][k]);
        }
}

void emulated_release(void)
{
    memset(squares, 0, sizeof squares);
}
