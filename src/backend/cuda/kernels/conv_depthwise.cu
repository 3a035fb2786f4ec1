// A convolution with one filter for each channel. A thread takes LANES channels of RUN neighbouring
// pixels of a row, and reads each input pixel once for all of them.
// The weights are [tap][packed filters], in the input's type. The host writes geometry_of().

struct Arguments {
    ig_conv_arguments conv;
    Operands o;
};

enum { COLUMNS = (RUN - 1) * STRIDE_2 + (TAPS_2 - 1) * DILATION_2 + 1 };
constexpr int ROWS_UNROLLED = RUN * TAPS_2 > 20 ? 1 : 3;

INLINE void add_row(const ig_conv_geometry &g, const Input *x, const Input *weights, int first,
                    bool inside, int count, float (&sums)[RUN][LANES])
{
    Lanes<Input> taps[TAPS_2];
    UNROLLED_FOR (int t = 0; t < TAPS_2; t++)
        taps[t] = read_lanes<LANES>(weights + t * g.packed_filters, 1, LANES);
    UNROLLED_FOR (int column = 0; column < COLUMNS; column++) {
        int at = first + column;
        Lanes<Input> pixel = {};
        if (inside && (u32)at < (u32)g.in[2])
            pixel = read_lanes<LANES>(x + at * g.in_strides[2], 1, count);
        UNROLLED_FOR (int r = 0; r < RUN; r++) {
            int reach = column - r * STRIDE_2, t = reach / DILATION_2;
            if (reach >= 0 && reach % DILATION_2 == 0 && t < TAPS_2)
                EACH_LANE (l)
                    sums[r][l] = fmaf(widen(pixel.get(l)), widen(taps[t].get(l)), sums[r][l]);
        }
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) conv(const Arguments a)
{
    let_next_kernel_start();
    const ig_conv_geometry g = geometry_of(a.conv.g);
    u32 blocks = g.packed_filters / LANES, runs = (g.out[2] + RUN - 1) / RUN;
    u64 thread = (u64)blockIdx.x * THREADS + threadIdx.x;
    u32 run = thread / blocks;
    int channel = (thread - (u64)run * blocks) * LANES, first = run % runs * RUN;
    u32 pixel = run / runs * g.out[2] + first;
    if (pixel >= g.pixels) return;
    Corner corner = corner_of(g, pixel);
    int count = live_lanes(a.o, channel);
    // With whole lanes the count is now a constant, and no load needs a branch.
    if (count <= 0) return;

    float sums[RUN][LANES];
    Lanes<float> bias = read_lanes<LANES>(a.conv.bias + channel, 1, LANES);
    UNROLLED_FOR (int r = 0; r < RUN; r++)
        EACH_LANE (l) sums[r][l] = bias.get(l);
    await_earlier_kernels();

    const Input *x = (const Input *)a.conv.x + corner.image * g.image_stride + channel;
    for (int plane = 0; plane < TAPS_0; plane++) {
#pragma unroll ROWS_UNROLLED
        for (int row = 0; row < TAPS_1; row++) {
            int z = corner.at[0] + plane * g.dilation[0], y = corner.at[1] + row * g.dilation[1];
            bool inside = (u32)z < (u32)g.in[0] && (u32)y < (u32)g.in[1];
            const Input *weights = (const Input *)a.conv.weights +
                                   (plane * TAPS_1 + row) * TAPS_2 * g.packed_filters + channel;
            add_row(g, x + z * g.in_strides[0] + y * g.in_strides[1], weights, corner.at[2], inside,
                    count, sums);
        }
    }
    finish(a.o, RowsFrom<>{(int)pixel}, pixel - first + g.out[2], channel, count, sums);
}
