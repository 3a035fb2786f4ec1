/* Any processor: SSE2 on x86-64, NEON on AArch64. */
#ifndef IG_BACKEND_CPU_SIMD_BASELINE_H
#define IG_BACKEND_CPU_SIMD_BASELINE_H

#define LANES 4
#include "backend/cpu/simd/vector.h"

#ifdef __aarch64__
#include <arm_neon.h>
#endif

#define EACH_LANE(type, value_of_i)                                                                \
    type result = {0};                                                                             \
    UNROLLED for (int i = 0; i < LANES; i++) result[i] = (value_of_i);                             \
    return result

INLINE vec splat(float x)
{
    return (vec){x, x, x, x};
}

INLINE vec choose(ivec mask, vec yes, vec no)
{
    return (vec)((mask & (ivec)yes) | (~mask & (ivec)no));
}

INLINE vec multiply_add(vec a, vec b, vec c)
{
#ifdef __aarch64__
    return vfmaq_f32(c, a, b);
#else
    return a * b + c;
#endif
}

INLINE vec lesser(vec a, vec b)
{
    return choose(a < b, a, b);
}

INLINE vec greater(vec a, vec b)
{
    return choose(a > b, a, b);
}

INLINE vec load_part(const float *from, int64_t count)
{
    EACH_LANE(vec, i < count ? from[i] : 0);
}

INLINE void store_part(float *to, vec x, int64_t count)
{
    UNROLLED for (int i = 0; i < LANES; i++) if (i < count) to[i] = x[i];
}

INLINE ivec load_narrow(const void *from, int bytes, int64_t count)
{
    hvec narrow = {0};
    copy_narrow(&narrow, from, bytes, count);
    EACH_LANE(ivec, bytes == 1 ? ((const uint8_t *)&narrow)[i] : narrow[i]);
}

INLINE void store_narrow(void *to, int bytes, ivec x, int64_t count)
{
    typedef uint8_t bvec __attribute__((vector_size(LANES)));
    hvec halves = __builtin_convertvector(x, hvec);
    bvec levels = __builtin_convertvector(x, bvec);
    copy_narrow(to, bytes == 1 ? (const void *)&levels : (const void *)&halves, bytes, count);
}

#ifdef __aarch64__
#define DEFINE_LANEWISE(name, on_neon, on_each)                                                    \
    INLINE vec name(vec x)                                                                         \
    {                                                                                              \
        return on_neon(x);                                                                         \
    }
#else
#define DEFINE_LANEWISE(name, on_neon, on_each)                                                    \
    INLINE vec name(vec x)                                                                         \
    {                                                                                              \
        EACH_LANE(vec, on_each(x[i]));                                                             \
    }
#endif
DEFINE_LANEWISE(round_down, vrndmq_f32, floorf)
DEFINE_LANEWISE(round_up, vrndpq_f32, ceilf)
DEFINE_LANEWISE(round_even, vrndnq_f32, rintf)
DEFINE_LANEWISE(square_root, vsqrtq_f32, sqrtf)

#ifdef __aarch64__
INLINE vec from_f16(hvec x)
{
    return vcvt_f32_f16((float16x4_t)x);
}

INLINE hvec to_f16(vec x)
{
    return (hvec)vcvt_f16_f32(x);
}

/* NEON has 32 registers. */
#define PANELS(X) X(1, 8, 60) X(2, 8, 85) X(3, 8, 97) X(4, 6, 100)
#else
INLINE vec from_f16(hvec x)
{
    EACH_LANE(vec, ig_f16_to_f32(x[i]));
}

INLINE hvec to_f16(vec x)
{
    EACH_LANE(hvec, ig_f32_to_f16(x[i]));
}

#define PANELS(X) X(1, 8, 70) X(2, 6, 100)
#endif

#endif
