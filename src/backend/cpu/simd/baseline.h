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

INLINE vec round_down(vec x)
{
    EACH_LANE(vec, floorf(x[i]));
}

INLINE vec round_up(vec x)
{
    EACH_LANE(vec, ceilf(x[i]));
}

INLINE vec round_even(vec x)
{
    EACH_LANE(vec, rintf(x[i]));
}

INLINE vec square_root(vec x)
{
    EACH_LANE(vec, sqrtf(x[i]));
}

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
