// Any convolution, on plain cores in FP32. Depth runs over (tap, channel), with a group's channels
// padded to a multiple of 4; the weights are [group][depth][packed filters].

struct Arguments {
    ig_conv_arguments conv;
    Operands o;
};

enum {
    QUADS = DEPTH / 4,
    ROWS_AT_ONCE = THREADS / QUADS,
    ROW_READS = TILE_ROWS / ROWS_AT_ONCE,
    WEIGHT_READS = (DEPTH * COLUMN_THREADS + THREADS - 1) / THREADS
};

struct ConvLoader {
    const ig_conv_geometry &g;
    const Input *x;
    const float *weights;
    int padded_channels, depth, columns;
    Corner corners[ROW_READS];
    Lanes<Input> pixels[ROW_READS];
    Four filters[WEIGHT_READS];

    __device__ __forceinline__ void read(int first)
    {
        u32 k = first + threadIdx.x % QUADS * 4, tap = k / padded_channels;
        int channel = k % padded_channels, reach[3];
        UNROLLED_FOR (int s = 2; s >= 0; s--) {
            reach[s] = (int)(tap % g.taps[s]) * g.dilation[s];
            tap /= g.taps[s];
        }
        UNROLLED_FOR (int r = 0; r < ROW_READS; r++) {
            bool inside = k < depth;
            i64 offset = corners[r].image * g.image_stride + channel;
            UNROLLED_FOR (int s = 0; s < 3; s++) {
                int at = corners[r].at[s] + reach[s];
                inside &= (u32)at < (u32)g.in[s];
                offset += at * g.in_strides[s];
            }
            pixels[r] = read_lanes<INPUT_ALIGNED>(x + offset, 1,
                                                  inside ? smaller(4, g.channels - channel) : 0);
        }
        UNROLLED_FOR (int w = 0; w < WEIGHT_READS; w++) {
            int row = (threadIdx.x + w * THREADS) / COLUMN_THREADS,
                column = first_column_of_thread();
            bool inside = row < DEPTH && first + row < depth && column < columns;
            filters[w] =
                inside ? *(const Four *)(weights + (i64)(first + row) * g.packed_filters + column)
                       : Four{};
        }
    }

    __device__ __forceinline__ void write(Slices &slices)
    {
        UNROLLED_FOR (int r = 0; r < ROW_READS; r++)
            EACH_LANE (l)
                slices.left[threadIdx.x % QUADS * 4 + l][threadIdx.x / QUADS + r * ROWS_AT_ONCE] =
                    widen(pixels[r].get(l));
        UNROLLED_FOR (int w = 0; w < WEIGHT_READS; w++) {
            int row = (threadIdx.x + w * THREADS) / COLUMN_THREADS;
            if (row < DEPTH) *(Four *)&slices.right[row][first_column_of_thread()] = filters[w];
        }
    }
};

extern "C" __global__ void __launch_bounds__(THREADS) conv(const Arguments a)
{
    let_next_kernel_start();
    const ig_conv_geometry &g = a.conv.g;
    u32 row_tiles = (g.pixels + TILE_ROWS - 1) / TILE_ROWS,
        column_tiles = (g.packed_filters + TILE_COLUMNS - 1) / TILE_COLUMNS;
    int first_column = blockIdx.x % column_tiles * TILE_COLUMNS,
        first_row = blockIdx.x / column_tiles % row_tiles * TILE_ROWS;
    int group = blockIdx.x / column_tiles / row_tiles, padded_channels = (g.channels + 3) / 4 * 4;
    int depth = g.taps[0] * g.taps[1] * g.taps[2] * padded_channels;

    ConvLoader loader = {g,
                         (const Input *)a.conv.x + group * g.channels,
                         (const float *)a.conv.weights + (i64)group * depth * g.packed_filters +
                             first_column,
                         padded_channels,
                         depth,
                         g.packed_filters - first_column};
    UNROLLED_FOR (int r = 0; r < ROW_READS; r++)
        loader.corners[r] = corner_of(
            g, smaller<int>(first_row + threadIdx.x / QUADS + r * ROWS_AT_ONCE, g.pixels - 1));

    int column = first_column + first_column_of_thread(), row = first_row + first_row_of_thread();
    float sums[SPAN][LANES] = {};
    await_earlier_kernels();
    multiply(loader, depth, sums);

    if (column >= g.packed_filters) return;
    Four bias = *(const Four *)(a.conv.bias + group * g.packed_filters + column);
    int filter = group * g.filters + column, count = live_lanes(a.o, filter);
    if (GROUPED) count = smaller(count, g.filters - column);
    UNROLLED_FOR (int r = 0; r < SPAN; r++) {
        EACH_LANE (l) sums[r][l] += bias.at[l];
        if (row + r < g.pixels) finish(a.o, row + r, filter, count, sums[r]);
    }
}
