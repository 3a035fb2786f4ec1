// Element types, and the scalar ops of graph/scalar.h.

#define INLINE static __device__ __forceinline__
#define UNROLLED_FOR _Pragma("unroll") for
#define ROLLED_FOR _Pragma("unroll 1") for

// The instructions that may be used: FEATURES is the card's or its tier's, and NVRTC may be older.
#ifdef __CUDA_ARCH__
#define ARCHITECTURE (__CUDA_ARCH__ / 10 < FEATURES ? __CUDA_ARCH__ / 10 : FEATURES)
#define DYNAMIC_SHARED(name) extern __shared__ __align__(1024) char name[]
#else
#define ARCHITECTURE 0
#endif

typedef unsigned char u8;
typedef signed char i8;
typedef unsigned short u16;
typedef short i16;
typedef unsigned u32;
typedef int i32;
typedef unsigned long long u64;
typedef long long i64;

// Types of storage only.
struct F16 {
    u16 bits;
};
struct BF16 {
    u16 bits;
};
struct Bool {
    u8 bits;
};

template <class T> INLINE T widen(T x) { return x; }
INLINE bool widen(Bool x) { return x.bits != 0; }
INLINE float widen(BF16 x) { return __uint_as_float((u32)x.bits << 16); }

template <class T> INLINE void narrow(T &to, T x) { to = x; }
INLINE void narrow(Bool &to, bool x) { to.bits = x; }
INLINE void narrow(BF16 &to, float x)
{
    u32 bits = __float_as_uint(x);
    to.bits = x != x ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

#ifdef __CUDA_ARCH__
INLINE float widen(F16 x)
{
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
}
INLINE void narrow(F16 &to, float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(to.bits) : "f"(x)); }
#else // compiled for a host, which brings these
INLINE float widen(F16 x) { return host_f16_to_f32(x.bits); }
INLINE void narrow(F16 &to, float x) { to.bits = host_f32_to_f16(x); }
#endif

template <class Storage> INLINE float rounded(float x)
{
    Storage stored;
    narrow(stored, x);
    return widen(stored);
}

template <class To> struct Cast {
    template <class Real> INLINE To saturated(Real x)
    {
        const bool is_signed = (To)-1 < (To)0;
        const To largest = (To)(~0ull >> (64 - 8 * sizeof(To) + is_signed)), lowest = (To)~largest;
        return x != x ? (To)0 : x >= (Real)largest ? largest : x <= (Real)lowest ? lowest : (To)x;
    }
    INLINE To from(float x) { return saturated(x); }
    INLINE To from(double x) { return saturated(x); }
    template <class From> INLINE To from(From x) { return (To)x; }
};
#define PLAIN_CAST(To)                                                                             \
    template <> struct Cast<To> {                                                                  \
        template <class From> INLINE To from(From x) { return (To)x; }                             \
    };
PLAIN_CAST(bool)
PLAIN_CAST(double)

// Converting a byte is slow, so it becomes the last bits of 2^23.
template <> struct Cast<float> {
    INLINE float from(u8 x) { return __fsub_rn(__uint_as_float(0x4B000000u | x), 8388608); }
    INLINE float from(i8 x) { return __fsub_rn(__uint_as_float(0x4B000080u ^ (u8)x), 8388736); }
    template <class From> INLINE float from(From x) { return (float)x; }
};

// The templates are for integers, which wrap; the overloads after them for floats.
template <class T> INLINE T op_neg(T x) { return (T)(0 - (u64)x); }
template <class T> INLINE T op_abs(T x) { return x < (T)0 ? op_neg(x) : x; }
template <class T> INLINE T op_add(T x, T y) { return (T)((u64)x + (u64)y); }
template <class T> INLINE T op_sub(T x, T y) { return (T)((u64)x - (u64)y); }
template <class T> INLINE T op_mul(T x, T y) { return (T)((u64)x * (u64)y); }
template <class T> INLINE bool is_minus_one(T x) { return x < (T)0 && x == (T)-1; }
template <class T> INLINE T op_div(T x, T y)
{
    return y == 0 ? (T)0 : is_minus_one(y) ? op_neg(x) : (T)(x / y);
}
template <class T> INLINE T op_rem(T x, T y)
{
    return y == 0 || is_minus_one(y) ? (T)0 : (T)(x % y);
}
template <class T> INLINE T op_min(T x, T y) { return x < y || x != x ? x : y; }
template <class T> INLINE T op_max(T x, T y) { return x > y || x != x ? x : y; }
template <class T> INLINE T op_not(T x) { return (T)~x; }
INLINE bool op_not(bool x) { return !x; }
template <class T> INLINE T op_and(T x, T y) { return (T)(x & y); }
template <class T> INLINE T op_or(T x, T y) { return (T)(x | y); }
template <class T> INLINE T op_xor(T x, T y) { return (T)(x ^ y); }
template <class T> INLINE bool op_equal(T x, T y) { return x == y; }
template <class T> INLINE bool op_less(T x, T y) { return x < y; }
template <class T> INLINE bool op_less_equal(T x, T y) { return x <= y; }
template <class T> INLINE T op_select(bool choice, T yes, T no) { return choice ? yes : no; }

#define FLOAT_OPS(T, f)                                                                            \
    INLINE T op_neg(T x) { return -x; }                                                            \
    INLINE T op_abs(T x) { return fabs##f(x); }                                                    \
    INLINE T op_floor(T x) { return floor##f(x); }                                                 \
    INLINE T op_ceil(T x) { return ceil##f(x); }                                                   \
    INLINE T op_round(T x) { return rint##f(x); }                                                  \
    INLINE T op_sqrt(T x) { return sqrt##f(x); }                                                   \
    INLINE T op_exp(T x) { return exp##f(x); }                                                     \
    INLINE T op_log(T x) { return log##f(x); }                                                     \
    INLINE T op_tanh(T x) { return tanh##f(x); }                                                   \
    INLINE T op_erf(T x) { return erf##f(x); }                                                     \
    INLINE T op_sin(T x) { return sin##f(x); }                                                     \
    INLINE T op_cos(T x) { return cos##f(x); }                                                     \
    INLINE T op_atan(T x) { return atan##f(x); }                                                   \
    INLINE T op_add(T x, T y) { return x + y; }                                                    \
    INLINE T op_sub(T x, T y) { return x - y; }                                                    \
    INLINE T op_div(T x, T y) { return x / y; }                                                    \
    INLINE T op_rem(T x, T y) { return fmod##f(x, y); }                                            \
    INLINE T op_pow(T x, T y) { return pow##f(x, y); }                                             \
    INLINE T op_round_f16(T x) { return rounded<F16>(x); }                                         \
    INLINE T op_round_bf16(T x) { return rounded<BF16>(x); }
FLOAT_OPS(float, f)
FLOAT_OPS(double, )

INLINE i32 op_bitcast(float x) { return __float_as_int(x); }
INLINE i64 op_bitcast(double x) { return __double_as_longlong(x); }
INLINE float op_bitcast(i32 x) { return __int_as_float(x); }
INLINE double op_bitcast(i64 x) { return __longlong_as_double(x); }

// Never fused with a sum, so a program gives the same bits in every kernel that it is part of.
INLINE float op_mul(float x, float y) { return __fmul_rn(x, y); }
INLINE double op_mul(double x, double y) { return x * y; }
INLINE float fusable_mul(float x, float y) { return x * y; }

INLINE float op_sigmoid(float x) { return __fdividef(1.0f, 1.0f + __expf(-x)); }
INLINE double op_sigmoid(double x) { return 1 / (1 + exp(-x)); }

#if ARCHITECTURE >= 80
INLINE float op_min(float x, float y)
{
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(y));
    return x;
}
INLINE float op_max(float x, float y)
{
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(y));
    return x;
}
#endif

// The narrow_ functions are good to about FP16's precision, and take one special-function step.
INLINE float narrow_tanh(float x)
{
#if ARCHITECTURE >= 75
    asm("tanh.approx.f32 %0, %0;" : "+f"(x));
    return x;
#else
    return 2 * op_sigmoid(2 * x) - 1;
#endif
}

INLINE float narrow_silu(float x)
{
    float half = 0.5f * x;
    return ARCHITECTURE >= 75 ? fmaf(half, narrow_tanh(half), half) : x * op_sigmoid(x);
}

// The polynomial is a fit, which is off by under 1e-4.
INLINE float narrow_erf(float x)
{
    float square = fminf(x * x, 20.0f);
    return narrow_tanh(x * fmaf(fmaf(-0.00178648f, square, 0.10408119f), square, 1.12814338f));
}

template <class T> INLINE T smaller(T x, T y) { return x < y ? x : y; }
template <class T> INLINE T clamp_index(T index, T size)
{
    index = smaller(index, (T)(size - 1));
    return index < 0 ? 0 : index;
}

// A kernel may start while the one before it ends, and must call this before it touches a tensor.
INLINE void await_earlier_kernels()
{
#if ARCHITECTURE >= 90
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

INLINE void let_next_kernel_start()
{
#if ARCHITECTURE >= 90
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}
