// A thread works on LANES neighbouring elements at once. They travel as 32-bit words, so that
// narrow ones stay packed until they are used.

#define EACH_LANE(l) UNROLLED_FOR (int l = 0; l < LANES; l++)

template <int WORDS> struct __align__(4 * WORDS) Words { u32 at[WORDS]; };

template <class T> struct Lanes {
    enum { WORDS = (LANES * sizeof(T) + 3) / 4 };
    u32 words[WORDS];

    union Element {
        u32 words[2];
        T value;
    };

    __device__ __forceinline__ T get(int lane) const
    {
        int byte = lane * sizeof(T);
        Element element = {{words[byte / 4] >> 8 * (byte % 4),
                            sizeof(T) == 8 ? words[byte / 4 + (sizeof(T) == 8)] : 0}};
        return element.value;
    }

    // The lane must still be zero.
    __device__ __forceinline__ void set(int lane, T value)
    {
        int byte = lane * sizeof(T);
        Element element = {{0, 0}};
        element.value = value;
        words[byte / 4] |= element.words[0] << 8 * (byte % 4);
        if (sizeof(T) == 8) words[byte / 4 + (sizeof(T) == 8)] = element.words[1];
    }
};

// ALIGNED counts the elements that an address is a multiple of; above 1, the stride is 1.
template <class T, int ALIGNED> struct Access {
    enum {
        BYTES = ALIGNED * sizeof(T),
        WIDE = ALIGNED > 1 && BYTES >= 4,
        WORDS = BYTES >= 16  ? 4
                : BYTES >= 8 ? 2
                             : 1
    };
};

// Lanes from `count` on are not read, and are zero.
template <int ALIGNED, class T> INLINE Lanes<T> read_lanes(const T *from, i64 stride, int count)
{
    typedef Access<T, ALIGNED> A;
    Lanes<T> lanes = {};
    if (A::WIDE && count == LANES) {
        UNROLLED_FOR (int unit = 0; unit < Lanes<T>::WORDS / A::WORDS; unit++) {
            Words<A::WORDS> words = ((const Words<A::WORDS> *)from)[unit];
            UNROLLED_FOR (int w = 0; w < A::WORDS; w++)
                lanes.words[unit * A::WORDS + w] = words.at[w];
        }
    } else {
        EACH_LANE (l)
            if (l < count) lanes.set(l, from[l * stride]);
    }
    return lanes;
}

// Bytes from `count` on are not read, and are zero. It and the address are multiples of PART.
template <bool ALIGNED, int PART> INLINE Words<4> read_sixteen(const void *from, int count)
{
    if (ALIGNED && count == 16) return *(const Words<4> *)from;
    Words<4> words = {};
    UNROLLED_FOR (int at = 0; at < (ALIGNED ? 16 - PART : 16); at += PART) {
        if (at >= count) continue;
        u32 part = PART == 1   ? ((const u8 *)from)[at]
                   : PART == 2 ? ((const u16 *)from)[at / 2]
                               : ((const u32 *)from)[at / 4];
        words.at[at / 4] |= part << at % 4 * 8;
    }
    return words;
}

template <class T, class Value> INLINE void pack(Lanes<T> &lanes, const Value *values)
{
    EACH_LANE (l) {
        T stored;
        narrow(stored, values[l]);
        lanes.set(l, stored);
    }
}

// With SATURATES, FP16 results are clamped to their range. Hopper's conversion does that for free.
#if SATURATES && LANES > 1 && ARCHITECTURE >= 90 &&                                                \
    100 * __CUDACC_VER_MAJOR__ + __CUDACC_VER_MINOR__ >= 1201
#define TO_F16_PAIR "cvt.rn.satfinite.f16x2.f32"
INLINE float in_range(float x) { return x; }
#else
#define TO_F16_PAIR "cvt.rn.f16x2.f32"
#if SATURATES
INLINE float in_range(float x) { return op_max(op_min(x, 65504.0f), -65504.0f); }
#endif
#endif
template <class Value> INLINE Value in_range(Value x) { return x; }

#if ARCHITECTURE >= 80 && LANES > 1
#define PACK_PAIRS(T, convert)                                                                     \
    INLINE void pack(Lanes<T> &lanes, const float *values)                                         \
    {                                                                                              \
        UNROLLED_FOR (int w = 0; w < LANES / 2; w++)                                               \
            asm(convert " %0, %1, %2;"                                                             \
                : "=r"(lanes.words[w])                                                             \
                : "f"(values[2 * w + 1]), "f"(values[2 * w]));                                     \
    }
PACK_PAIRS(F16, TO_F16_PAIR)
PACK_PAIRS(BF16, "cvt.rn.bf16x2.f32")
#endif

template <int ALIGNED, class T, class Value>
INLINE void write_lanes(T *to, i64 stride, int count, const Value *values)
{
    typedef Access<T, ALIGNED> A;
    Lanes<T> lanes = {};
    Value bounded[LANES];
    EACH_LANE (l) bounded[l] = in_range(values[l]);
    pack(lanes, bounded);
    if (A::WIDE && count == LANES) {
        UNROLLED_FOR (int unit = 0; unit < Lanes<T>::WORDS / A::WORDS; unit++) {
            Words<A::WORDS> words;
            UNROLLED_FOR (int w = 0; w < A::WORDS; w++)
                words.at[w] = lanes.words[unit * A::WORDS + w];
            ((Words<A::WORDS> *)to)[unit] = words;
        }
    } else {
        EACH_LANE (l)
            if (l < count) to[l * stride] = lanes.get(l);
    }
}
