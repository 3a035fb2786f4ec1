// Convolution with mma.sync. A step is 64 bytes of depth, and a ring of STAGES is in flight.
//
// The filters are the left operand, and the host has laid them out as fragments:
// [group][step][32 filters][fragment][lane][16 bytes]. It has also ordered their depth so that a
// thread's share of a pixel is 16 neighbouring bytes, and the filters so that its sums are 4
// neighbouring channels. No read of shared memory then has a bank conflict.

enum {
    STEP_BYTES = 64,
    WARP_COLUMNS = 32 * BANDS,
    COLUMN_WARPS = TILE_COLUMNS / WARP_COLUMNS,
    WARP_ROWS = TILE_ROWS * COLUMN_WARPS / (THREADS / 32),
    WEIGHTS_AT = TILE_ROWS * STEP_BYTES,
    STAGE_BYTES = WEIGHTS_AT + TILE_COLUMNS * STEP_BYTES,
    WEIGHT_READS = TILE_COLUMNS / ROWS_AT_ONCE,
    READS = ROW_READS + WEIGHT_READS
};

// A thread has two neighbouring pixels of every 8.
typedef Sum Sums[BANDS][WARP_ROWS / 4][LANES];

struct Feeder {
    Gather gather;
    const char *weights;
    int columns; // from this thread's first to the last of the group
    Copy copies[READS];

    INLINE char *slot(char *stage, int read) { return stage + 16 * (threadIdx.x + read * THREADS); }

    __device__ __forceinline__ void start(char *stage)
    {
        UNROLLED_FOR (int r = 0; r < ROW_READS; r++)
            copies[r].start(slot(stage, r), gather.address(r), gather.count(r) * sizeof(Input));
        UNROLLED_FOR (int w = 0; w < WEIGHT_READS; w++)
            copies[ROW_READS + w].start(slot(stage, ROW_READS + w), weights + 16 * THREADS * w,
                                        w * ROWS_AT_ONCE < columns ? 16 : 0);
        weights += gather.g.packed_filters * STEP_BYTES;
        gather.advance();
    }

    __device__ __forceinline__ void land(char *stage)
    {
        UNROLLED_FOR (int r = 0; r < READS; r++) copies[r].land(slot(stage, r));
    }
};

// Both point to this thread's first 16 bytes.
INLINE void multiply_step(const Sixteen *pixels, const Sixteen *fragments, Sums &sums)
{
    Sixteen filters[BANDS][4];
    UNROLLED_FOR (int i = 0; i < 4 * BANDS; i++) filters[i / 4][i % 4] = fragments[32 * i];
    UNROLLED_FOR (int r = 0; r < WARP_ROWS / 8; r++) {
        Sixteen pixel = pixels[32 * r];
        UNROLLED_FOR (int i = 0; i < 4; i++) pixel.at[i] = rounded_for_mma(pixel.at[i]);
        UNROLLED_FOR (int f = 0; f < 4; f++)
            UNROLLED_FOR (int b = 0; b < BANDS; b++) {
                Sum *even = sums[b][2 * r] + f % 2 * 2, *odd = sums[b][2 * r + 1] + f % 2 * 2;
                mma(even[0], odd[0], even[1], odd[1], filters[b][f], pixel.at[f / 2 * 2],
                    pixel.at[f / 2 * 2 + 1]);
            }
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) conv(const Arguments a)
{
    DYNAMIC_SHARED(ring);
    let_next_kernel_start();
    const ig_gather_arguments &w = a.gather;
    const Share share = share_of_block(w);
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, filters = w.conv.g.packed_filters;
    const int row = warp / COLUMN_WARPS * WARP_ROWS, column = warp % COLUMN_WARPS * WARP_COLUMNS;
    i64 first_filter =
        ((i64)share.group * w.steps + share.first_step) * filters + share.first_column;
    Feeder feeder = {{w.conv, share},
                     (const char *)w.conv.weights + first_filter * STEP_BYTES + 16 * threadIdx.x,
                     filters - share.first_column - (int)threadIdx.x / 4};
    await_earlier_kernels();
    ROLLED_FOR (int step = 0; step < STAGES - 1; step++) {
        if (step < share.steps) {
            feeder.start(ring + step * STAGE_BYTES);
            feeder.land(ring + step * STAGE_BYTES);
        }
        end_batch_of_copies();
    }

    Sums sums = {};
    int current = 0, spent = (STAGES - 1) * STAGE_BYTES;
    ROLLED_FOR (int left = share.steps; left > 0; left--) {
        await_copies_but_latest<STAGES - 2>();
        __syncthreads();
        if (left >= STAGES) feeder.start(ring + spent);
        end_batch_of_copies();
        multiply_step((const Sixteen *)(ring + current + row * STEP_BYTES) + lane,
                      (const Sixteen *)(ring + current + WEIGHTS_AT + column * STEP_BYTES) + lane,
                      sums);
        if (left >= STAGES) feeder.land(ring + spent);
        spent = current;
        current = current == (STAGES - 1) * STAGE_BYTES ? 0 : current + STAGE_BYTES;
    }
    UNROLLED_FOR (int band = 0; band < BANDS; band++)
        deliver(a, share, RowsFrom<2, 8>{share.first_row + row + lane % 4 * 2},
                share.first_column + column + 32 * band + lane / 4 * LANES, sums[band]);
}
