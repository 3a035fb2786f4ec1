/* The functions of vector.h that AVX2 and AVX-512 spell alike. */
#ifndef IG_BACKEND_CPU_SIMD_X86_H
#define IG_BACKEND_CPU_SIMD_X86_H

INLINE vec splat(float x)
{
    return INTRINSIC(set1_ps)(x);
}

INLINE vec multiply_add(vec a, vec b, vec c)
{
    return INTRINSIC(fmadd_ps)(a, b, c);
}

INLINE vec lesser(vec a, vec b)
{
    return INTRINSIC(min_ps)(a, b);
}

INLINE vec greater(vec a, vec b)
{
    return INTRINSIC(max_ps)(a, b);
}

INLINE vec round_down(vec x)
{
    return ROUND_BY(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

INLINE vec round_up(vec x)
{
    return ROUND_BY(x, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC);
}

INLINE vec round_even(vec x)
{
    return ROUND_BY(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

INLINE vec square_root(vec x)
{
    return INTRINSIC(sqrt_ps)(x);
}

INLINE vec from_f16(hvec x)
{
    return INTRINSIC(cvtph_ps)((HALVES)x);
}

INLINE hvec to_f16(vec x)
{
    return (hvec)INTRINSIC(cvtps_ph)(x, _MM_FROUND_TO_NEAREST_INT);
}

#endif
