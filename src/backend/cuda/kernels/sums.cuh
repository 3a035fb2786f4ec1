// A convolution's sums, and the rows of `columns` that come before its weights: the bias, and if it
// is QUANTIZED the scales and the offsets.
//
// Kernels multiply the bytes as they are, and read padding as 0. An offset then takes the zero
// point off the taps that were inside the input. There is a row of offsets for each border: each
// count of taps that hang over the two ends of each axis, up to OVERHANGS.

#if QUANTIZED
typedef i32 Sum;
INLINE u32 bits_of(Sum sum) { return sum; }
INLINE Sum sum_from(u32 bits) { return bits; }
#else
typedef float Sum;
INLINE u32 bits_of(Sum sum) { return __float_as_uint(sum); }
INLINE Sum sum_from(u32 bits) { return __uint_as_float(bits); }
#endif

INLINE int border_of(const ig_conv_geometry &g, u32 pixel)
{
    const int most[3][2] = {OVERHANGS};
    const Corner corner = corner_of(g, pixel);
    int border = 0;
    UNROLLED_FOR (int s = 0; s < 3; s++) {
        border *= most[s][0] + 1;
        UNROLLED_FOR (int tap = 0; tap < most[s][0]; tap++)
            border += corner.at[s] + tap * g.dilation[s] < 0;
        border *= most[s][1] + 1;
        UNROLLED_FOR (int back = 1; back <= most[s][1]; back++)
            border += corner.at[s] + (g.taps[s] - back) * g.dilation[s] >= g.in[s];
    }
    return border;
}

INLINE const i32 *offsets_of(const ig_conv_arguments &conv, int columns, u32 pixel)
{
    return (const i32 *)conv.bias + (i64)(2 + border_of(conv.g, pixel)) * columns;
}

// From whole sums to what the epilogue takes.
struct Scaling {
    Lanes<float> bias, scales;

    __device__ __forceinline__ Scaling(const ig_conv_arguments &conv, int columns, int column)
        : bias(read_lanes<LANES>(conv.bias + column, 1, LANES)),
          scales(read_lanes<LANES>(conv.bias + columns + column, 1, QUANTIZED ? LANES : 0))
    {
    }

    __device__ __forceinline__ float operator()(Sum sum, int lane) const
    {
        return QUANTIZED ? fmaf((float)sum, scales.get(lane), bias.get(lane))
                         : sum + bias.get(lane);
    }
};
