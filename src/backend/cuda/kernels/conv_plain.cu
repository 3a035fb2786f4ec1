// Any convolution, on plain cores in FP32. The weights are [group][depth][packed filters], with the
// depth padded to whole steps.

enum {
    WEIGHT_THREADS = TILE_COLUMNS / LANES,
    WEIGHT_ROWS = THREADS / WEIGHT_THREADS,
    WEIGHT_READS = (DEPTH + WEIGHT_ROWS - 1) / WEIGHT_ROWS
};

struct ConvLoader {
    Gather gather;
    const float *weights; // this thread's first of the next step
    bool has_weights;
    Lanes<Input> pixels[ROW_READS];
    Four filters[WEIGHT_READS];

    __device__ __forceinline__ void read()
    {
        UNROLLED_FOR (int r = 0; r < ROW_READS; r++)
            pixels[r] = read_lanes<INPUT_ALIGNED>(gather.address(r), 1, gather.count(r));
        UNROLLED_FOR (int w = 0; w < WEIGHT_READS; w++)
            if (has_weights)
                filters[w] = *(const Four *)(weights + w * WEIGHT_ROWS * gather.g.packed_filters);
        weights += DEPTH * gather.g.packed_filters;
        gather.advance();
    }

    __device__ __forceinline__ void write(Slices &slices)
    {
        UNROLLED_FOR (int r = 0; r < ROW_READS; r++)
            EACH_LANE (l)
                slices.left[threadIdx.x % 4 * UNIT + l][threadIdx.x / 4 + r * ROWS_AT_ONCE] =
                    widen(pixels[r].get(l));
        UNROLLED_FOR (int w = 0; w < WEIGHT_READS; w++)
            if (has_weights)
                *(Four *)&slices.right[threadIdx.x / WEIGHT_THREADS + w * WEIGHT_ROWS]
                                      [threadIdx.x % WEIGHT_THREADS * LANES] = filters[w];
    }
};

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS) conv(const Arguments a)
{
    let_next_kernel_start();
    const ig_gather_arguments &w = a.gather;
    const Share share = share_of_block(w);
    int depth = threadIdx.x / WEIGHT_THREADS,
        column = share.first_column + threadIdx.x % WEIGHT_THREADS * LANES;
    i64 row = ((i64)share.group * w.steps + share.first_step) * DEPTH + depth;
    ConvLoader loader = {{w.conv, share},
                         (const float *)w.conv.weights + row * w.conv.g.packed_filters + column,
                         depth < DEPTH && column < w.conv.g.packed_filters};
    Sums sums = {};
    await_earlier_kernels();
    multiply(loader, share.steps, sums);
    UNROLLED_FOR (int band = 0; band < BANDS; band++)
        deliver(a, share, RowsFrom<>{share.first_row + first_row_of_thread()},
                share.first_column + first_column_of_thread(band), sums[band]);
}
