// CUDA C for a host compiler. It follows kernel_abi.h, and has no includes so that it is quick.

// Shared arrays are all that is in .bss, so the driver can measure and poison them.
extern "C" __attribute__((visibility("hidden"))) char __bss_start[], _end[];
extern "C" {
__attribute__((visibility("protected"))) standin_state standin_module = {__bss_start, _end};
}

#define __device__
#define __host__
#define __forceinline__ inline
#define __shared__ static
#define __align__(n) __attribute__((aligned(n)))
#define DYNAMIC_SHARED(name) char *name = standin_module.dynamic_shared
#define threadIdx (standin_module.thread)
#define blockIdx (standin_module.block)
#define blockDim (standin_module.block_size)
#define gridDim (standin_module.grid_size)

template <class To, class From> inline To standin_bits(From from)
{
    To to = 0;
    __builtin_memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

template <class T> inline T standin_shuffle_xor(unsigned lanes, T value, int flip, int width = 32)
{
    static_assert(sizeof(T) == 4 || sizeof(T) == 8, "a shuffle moves 4 or 8 bytes");
    unsigned lane = (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32;
    unsigned source = (lane ^ flip) % 32;
    if (source / width > lane / width) source = lane;
    return standin_bits<T>(
        standin_module.shuffle(lanes, standin_bits<unsigned long long>(value), source));
}

#define __syncthreads() standin_module.barrier()
#define __shfl_xor_sync standin_shuffle_xor

#define __float_as_uint standin_bits<unsigned, float>
#define __float_as_int standin_bits<int, float>
#define __uint_as_float standin_bits<float, unsigned>
#define __int_as_float standin_bits<float, int>
#define __longlong_as_double standin_bits<double, long long>
#define __double_as_longlong standin_bits<long long, double>

#define STANDIN_UNARY(name)                                                                        \
    extern "C" double name(double);                                                                \
    extern "C" float name##f(float);                                                               \
    inline float name(float x)                                                                     \
    {                                                                                              \
        return name##f(x);                                                                         \
    }
#define STANDIN_BINARY(name)                                                                       \
    extern "C" double name(double, double);                                                        \
    extern "C" float name##f(float, float);                                                        \
    inline float name(float x, float y)                                                            \
    {                                                                                              \
        return name##f(x, y);                                                                      \
    }
// clang-format off
STANDIN_UNARY(exp) STANDIN_UNARY(exp2) STANDIN_UNARY(expm1) STANDIN_UNARY(log) STANDIN_UNARY(log2)
STANDIN_UNARY(log10) STANDIN_UNARY(log1p) STANDIN_UNARY(sqrt) STANDIN_UNARY(cbrt) STANDIN_UNARY(erf)
STANDIN_UNARY(erfc) STANDIN_UNARY(sin) STANDIN_UNARY(cos) STANDIN_UNARY(tan) STANDIN_UNARY(asin)
STANDIN_UNARY(acos) STANDIN_UNARY(atan) STANDIN_UNARY(sinh) STANDIN_UNARY(cosh) STANDIN_UNARY(tanh)
STANDIN_UNARY(asinh) STANDIN_UNARY(acosh) STANDIN_UNARY(atanh) STANDIN_UNARY(floor)
STANDIN_UNARY(ceil) STANDIN_UNARY(trunc) STANDIN_UNARY(round) STANDIN_UNARY(rint)
STANDIN_UNARY(nearbyint) STANDIN_UNARY(fabs)
STANDIN_BINARY(pow) STANDIN_BINARY(fmod) STANDIN_BINARY(fmin) STANDIN_BINARY(fmax)
STANDIN_BINARY(atan2) STANDIN_BINARY(copysign)
extern "C" double fma(double, double, double);
extern "C" float fmaf(float, float, float);

inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float __expf(float x) { return expf(x); }
inline float __logf(float x) { return logf(x); }
inline float __fadd_rn(float x, float y) { return x + y; }
inline float __fsub_rn(float x, float y) { return x - y; }
inline float __fmul_rn(float x, float y) { return x * y; }
inline float __fdiv_rn(float x, float y) { return x / y; }
// As on a card, the reciprocal of a huge divisor is 0.
inline float __fdividef(float x, float y) { return fabsf(y) > 8.5070592e37f ? x * copysignf(0, y) : x / y; }
inline unsigned __umulhi(unsigned x, unsigned y) { return (unsigned long long)x * y >> 32; }
// Threads switch only at barriers and shuffles.
inline int atomicAdd(int *at, int value) { return (*at += value) - value; }
inline int __ffs(int x) { return __builtin_ffs(x); }
template <class T> inline bool isnan(T x) { return __builtin_isnan(x); }
template <class T> inline bool isinf(T x) { return __builtin_isinf(x); }
template <class A, class B> inline auto min(A a, B b) { return b < a || a != a ? b : a; }
template <class A, class B> inline auto max(A a, B b) { return b > a || a != a ? b : a; }
// clang-format on

// A card converts FP16 in PTX.
inline float host_f16_to_f32(unsigned short bits)
{
    unsigned magnitude = bits & 0x7FFF, special = magnitude >= 0x7C00 ? 0x7F800000 : 0;
    float value = magnitude < 0x400 ? magnitude / 16777216.0f
                                    : __uint_as_float(((magnitude << 13) + (112 << 23)) | special);
    return bits & 0x8000 ? -value : value;
}

inline unsigned short host_f32_to_f16(float value)
{
    unsigned sign = __float_as_uint(value) >> 16 & 0x8000, bits = __float_as_uint(fabsf(value));
    if (isnan(value)) return 0x7FFF;
    if (fabsf(value) >= 65520.0f) return sign | 0x7C00;
    if (bits < 113u << 23) return sign | (unsigned)rintf(fabsf(value) * 16777216.0f);
    return sign | (bits - (112 << 23) + 0xFFF + (bits >> 13 & 1)) >> 13;
}

// The lanes of a warp show one another words, until each has called standin_meet again.
inline void standin_meet()
{
    standin_module.shuffle(~0u, 0, 0);
}

inline auto standin_show(const unsigned *words, int count, int first = 0)
{
    for (int i = 0; i < count; i++) standin_module.exchange[threadIdx.x][first + i] = words[i];
    return standin_module.exchange + threadIdx.x / 32 * 32;
}

// Of the elements in two words. FP32 is cut to TF32.
template <class T> void standin_add_products(float &sum, unsigned pixels, unsigned filters)
{
    if constexpr (sizeof(T) == 4)
        sum += __uint_as_float(pixels & ~0x1FFFu) * __uint_as_float(filters & ~0x1FFFu);
    else
        for (int shift = 0; shift < 32; shift += 16)
            sum += widen(T{(unsigned short)(pixels >> shift)}) *
                   widen(T{(unsigned short)(filters >> shift)});
}

template <class T> void standin_add_products(int &sum, unsigned pixels, unsigned filters)
{
    for (int shift = 0; shift < 32; shift += 8)
        sum += (T)(pixels >> shift) * (signed char)(filters >> shift);
}

// mma.sync and ldmatrix, with PTX's fragments.
template <class T, class Sum>
void host_mma(Sum *const (&sums)[4], const unsigned (&a)[4], const unsigned (&b)[2])
{
    standin_show(a, 4);
    auto lanes = standin_show(b, 2, 4);
    standin_meet();
    for (unsigned i = 0, lane = threadIdx.x % 32; i < 4; i++)
        for (unsigned word = 0; word < 8; word++) {
            unsigned left = lanes[lane / 4 * 4 + word % 4][word / 4 * 2 + i / 2],
                     right = lanes[(lane % 4 * 2 + i % 2) * 4 + word % 4][4 + word / 4];
            standin_add_products<T>(*sums[i], right, left);
        }
    standin_meet();
}

inline void host_read_transposed(const char *row, unsigned (&words)[4])
{
    auto lanes = standin_show((const unsigned *)row, 4);
    standin_meet();
    for (unsigned i = 0, lane = threadIdx.x % 32; i < 4; i++) {
        auto pair = lanes + 8 * i + lane % 4 * 2;
        words[i] = ((const unsigned short *)pair[0])[lane / 4] |
                   (unsigned)((const unsigned short *)pair[1])[lane / 4] << 16;
    }
    standin_meet();
}

// What the entry of a kernel is made of.
template <class A> A standin_argument_of(void (*)(A));

template <class A, void (*kernel)(A)> void standin_run_thread(const void *arguments)
{
    kernel(*static_cast<const A *>(arguments));
}

constexpr unsigned standin_max_threads(unsigned threads = 1024, unsigned = 0)
{
    return threads;
}
