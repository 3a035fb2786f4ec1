// Between floats and the packed bytes of quantized tensors.

// round(x), saturated, and 0 for NaN.
template <class T> INLINE Lanes<T> quantize(const float *levels)
{
    Lanes<T> lanes = {};
#if ARCHITECTURE >= 75 && LANES >= 4
    UNROLLED_FOR (int l = LANES - 2; l >= 0; l -= 2) {
        i32 high = __float2int_rn(levels[l + 1]), low = __float2int_rn(levels[l]);
        u32 &word = lanes.words[l / 4];
        if ((T)-1 < 0)
            asm("cvt.pack.sat.s8.s32.b32 %0, %1, %2, %0;" : "+r"(word) : "r"(high), "r"(low));
        else
            asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %0;" : "+r"(word) : "r"(high), "r"(low));
    }
#else
    EACH_LANE (l) lanes.set(l, Cast<T>::from(op_round(levels[l])));
#endif
    return lanes;
}

// round(x) + zero_point. A conversion to an integer is slow, so adding SHIFT rounds instead.
template <class T> INLINE Lanes<T> quantize_shifted(const float *values, float zero_point)
{
    const float SHIFT = 12582912; // 1.5 * 2^23
    float levels[LANES];
    EACH_LANE (l) levels[l] = __fsub_rn(values[l] + SHIFT, SHIFT - zero_point);
    return quantize<T>(levels);
}

// round(max(x, 0) * scale), where saturation does the work of the maximum.
INLINE Lanes<u8> quantize_rectified(const float *values, float scale)
{
    float levels[LANES];
    EACH_LANE (l) levels[l] = op_mul(values[l], scale);
    return quantize<u8>(levels);
}

// A byte less its zero point. Converting it is slow, so it becomes the last bits of 2^23.
template <class T> INLINE float steps_of(const Lanes<T> &bytes, int lane, float zero_point)
{
    const bool is_signed = (T)-1 < 0;
    u32 word = bytes.words[lane / 4] ^ (is_signed ? 0x80808080u : 0);
#ifdef __CUDA_ARCH__
    u32 bits = __byte_perm(word, 0x4B000000u, 0x7650 + lane % 4);
#else
    u32 bits = 0x4B000000u | (u8)(word >> lane % 4 * 8);
#endif
    return __fsub_rn(__uint_as_float(bits), 8388608 + 128 * is_signed + zero_point);
}

template <class T> INLINE Lanes<T> larger_bytes(const Lanes<T> &a, const Lanes<T> &b)
{
    Lanes<T> lanes = {};
#if ARCHITECTURE >= 90
    // The high byte of a half decides, whatever lies below it.
    UNROLLED_FOR (int w = 0; w < Lanes<T>::WORDS; w++) {
        u32 x = a.words[w], y = b.words[w];
        u32 odd = (T)-1 < 0 ? __vmaxs2(x, y) : __vmaxu2(x, y);
        u32 even = (T)-1 < 0 ? __vmaxs2(x << 8, y << 8) : __vmaxu2(x << 8, y << 8);
        lanes.words[w] = __byte_perm(even, odd, 0x7351);
    }
#else
    EACH_LANE (l) lanes.set(l, op_max(a.get(l), b.get(l)));
#endif
    return lanes;
}
