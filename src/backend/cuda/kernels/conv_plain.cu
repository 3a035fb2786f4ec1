// Any convolution, on plain cores: in FP32, or on words of four bytes. The weights are
// [group][depth][packed filters] of those, with the depth padded to whole steps.

enum {
    WEIGHT_THREADS = TILE_COLUMNS / LANES,
    WEIGHT_ROWS = THREADS / WEIGHT_THREADS,
    WEIGHT_READS = (DEPTH + WEIGHT_ROWS - 1) / WEIGHT_ROWS
};

#if QUANTIZED
typedef Words<4> Unit;
INLINE Unit read_unit(const Input *from, int count)
{
    return read_sixteen < !GROUPED || WHOLE_UNITS, INPUT_ALIGNED > (from, count);
}
INLINE Sum operand_of(const Unit &unit, int i) { return unit.at[i]; }
#else
typedef Lanes<Input> Unit;
INLINE Unit read_unit(const Input *from, int count)
{
    return read_lanes<INPUT_ALIGNED>(from, 1, count);
}
INLINE Sum operand_of(const Unit &unit, int i) { return widen(unit.get(i)); }
#endif

struct ConvLoader {
    Gather gather;
    const Sum *weights; // this thread's first of the next step
    bool has_weights;
    Unit pixels[ROW_READS];
    Four filters[WEIGHT_READS];

    __device__ __forceinline__ void read()
    {
        UNROLLED_FOR (int r = 0; r < ROW_READS; r++)
            pixels[r] = read_unit(gather.address(r), gather.count(r));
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
                slices.left[threadIdx.x % 4 * LANES + l][threadIdx.x / 4 + r * ROWS_AT_ONCE] =
                    operand_of(pixels[r], l);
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
                         (const Sum *)w.conv.weights + row * w.conv.g.packed_filters + column,
                         depth < DEPTH && column < w.conv.g.packed_filters};
    Sums sums = {};
    await_earlier_kernels();
    multiply(loader, share.steps, sums);
    UNROLLED_FOR (int band = 0; band < BANDS; band++)
        deliver(a, share, RowsFrom<>{share.first_row + first_row_of_thread()},
                share.first_column + first_column_of_thread(band), sums[band]);
}
