/* What every instruction set shares, over the compiler's own vectors. Define LANES first.
 *
 * The including file then defines the functions that are only declared here. */
#ifndef IG_BACKEND_CPU_SIMD_VECTOR_H
#define IG_BACKEND_CPU_SIMD_VECTOR_H

#include "backend/cpu/isa.h"
#include "base/sizes.h"

#include <math.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 32")
#endif

/* Else the compiler loads a vector again for each instruction that reads it. */
#if defined(__x86_64__) && (LANES < 16 || defined(__AVX512F__))
#define IN_REGISTER(x) __asm__("" : "+v"(x))
#else
#define IN_REGISTER(x) (void)(x)
#endif

typedef float vec __attribute__((vector_size(LANES * 4)));
typedef int32_t ivec __attribute__((vector_size(LANES * 4)));
typedef uint32_t uvec __attribute__((vector_size(LANES * 4)));
typedef uint16_t hvec __attribute__((vector_size(LANES * 2)));
typedef float loose_vec __attribute__((vector_size(LANES * 4), aligned(4), may_alias));

INLINE vec splat(float x);
INLINE vec multiply_add(vec a, vec b, vec c);
/* Both give `b` if either is NaN. */
INLINE vec lesser(vec a, vec b);
INLINE vec greater(vec a, vec b);
/* `mask` is from a comparison. */
INLINE vec choose(ivec mask, vec yes, vec no);
/* For a count that is_whole refuses. They touch no memory past it; the other lanes load as 0. */
INLINE vec load_part(const float *from, int64_t count);
INLINE void store_part(float *to, vec x, int64_t count);
/* Up to a vector of unsigned elements of 1 or 2 bytes, to and from the low bits of lanes. */
INLINE ivec load_narrow(const void *from, int bytes, int64_t count);
INLINE void store_narrow(void *to, int bytes, ivec x, int64_t count);
INLINE vec round_down(vec x);
INLINE vec round_up(vec x);
INLINE vec round_even(vec x);
INLINE vec square_root(vec x);
INLINE vec from_f16(hvec x);
INLINE hvec to_f16(vec x);

INLINE vec load(const float *from)
{
    return *(const loose_vec *)from;
}

INLINE void store(float *to, vec x)
{
    *(loose_vec *)to = x;
}

/* Where masks cost less than a branch, the parts take any count. */
INLINE bool is_whole(int64_t count)
{
    return (LANES < 16 || __builtin_constant_p(count >= LANES)) && count >= LANES;
}

INLINE vec load_up_to(const float *from, int64_t count)
{
    return is_whole(count) ? load(from) : load_part(from, count);
}

INLINE void store_up_to(float *to, vec x, int64_t count)
{
    if (is_whole(count)) {
        store(to, x);
    } else {
        store_part(to, x, count);
    }
}

/* A plain copy where the count fills a vector. */
INLINE void copy_narrow(void *to, const void *from, const int bytes, int64_t count)
{
    if (count >= LANES) {
        memcpy(to, from, LANES * bytes);
    } else {
        memcpy(to, from, count * bytes);
    }
}

INLINE ivec lane_numbers(void)
{
    ivec numbers = {0};
    UNROLLED for (int lane = 0; lane < LANES; lane++) numbers[lane] = lane;
    return numbers;
}

/* Each lane takes the one of x that it names. */
INLINE vec shuffled(vec x, ivec lanes)
{
#ifdef __clang__
    vec picked = x;
    UNROLLED for (int lane = 0; lane < LANES; lane++) picked[lane] = x[lanes[lane]];
    return picked;
#else
    return __builtin_shuffle(x, lanes);
#endif
}

INLINE ivec first_lanes(int64_t count)
{
    static const float numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load(numbers) < splat((float)count);
}

/* Of lanes that hold the bits of integers. */
INLINE vec from_integers(vec x)
{
    return __builtin_convertvector((ivec)x, vec);
}

INLINE ivec is_nan(vec x)
{
    return x != x; /* NOLINT(misc-redundant-expression) */
}

INLINE vec magnitude(vec x)
{
    return (vec)((uvec)x & 0x7FFFFFFFu);
}

/* For a `size` without a sign. */
INLINE vec with_sign_of(vec size, vec x)
{
    return (vec)((uvec)size | ((uvec)x & 0x80000000u));
}

/* In these three NaN wins, though not in a bound. */
INLINE vec minimum(vec a, vec b)
{
    return choose(is_nan(a), a, lesser(a, b));
}

INLINE vec maximum(vec a, vec b)
{
    return choose(is_nan(a), a, greater(a, b));
}

INLINE vec clamp(vec x, vec low, vec high)
{
    return lesser(high, greater(low, x));
}

#endif
