// What the convolutions on Hopper's tensor cores share. They are implicit matrix products: rows are
// output pixels, columns are filters, and depth is (tap, channel), ROW_BYTES of channels a step.
//
// The copy engine feeds rings of stages in shared memory, and warpgroups drain them with wgmma. The
// weights are [step][packed filter][ROW_BYTES], swizzled by the host, with the filters ordered so
// that a thread's sums are LANES neighbouring channels of a pixel: the epilogue needs no shared
// memory. The host writes multiply_slab(), whose register list depends on the tile, and the
// entries.

enum { CHUNK_COLUMNS = 4 * LANES };

struct Arguments {
    TensorMap x;
    ig_wgmma_arguments wgmma;
    Operands o;
};

// GROUPS warpgroups hold SLABS of 64 rows each. They share one tile, or with TURNS take a tile each
// in turn, so that one's epilogue overlaps the other's products. With REGISTERS, the feeding
// warpgroup gives its registers to the others.
template <int GROUPS_, int SLABS_, int COLUMNS_, int TURNS_, int REGISTERS_> struct Shape {
    enum {
        GROUPS = GROUPS_,
        SLABS = SLABS_,
        COLUMNS = COLUMNS_,
        TURNS = TURNS_,
        REGISTERS = REGISTERS_,
        SHARING = TURNS ? 1 : GROUPS,
        ROWS = 64 * SLABS * SHARING,
        SUMS = COLUMNS / 2,
        // A thread finishes its sums in chunks of LANES, and reads the epilogue's inputs AHEAD of
        // that.
        ROW_CHUNKS = COLUMNS / CHUNK_COLUMNS,
        CHUNKS = 2 * SLABS * ROW_CHUNKS,
        AHEAD_BYTES = SLABS * SUMS > 128 ? 32
                      : REGISTERS > 160  ? 128
                                         : 64,
        AHEAD_MOST = sizeof(Early) > AHEAD_BYTES ? 1 : AHEAD_BYTES / sizeof(Early),
        AHEAD = AHEAD_MOST < CHUNKS ? AHEAD_MOST : CHUNKS
    };
};

template <class T> struct Ring {
    u32 base, stage, phase;

    __device__ __forceinline__ u32 data() const { return base + stage * T::STAGE_BYTES; }
    __device__ __forceinline__ u32 full() const { return base + T::FULL_AT + 8 * stage; }
    __device__ __forceinline__ u32 empty() const { return base + T::EMPTY_AT + 8 * stage; }
    __device__ __forceinline__ void advance()
    {
        if (++stage == T::STAGES) stage = 0, phase ^= 1;
    }
    __device__ __forceinline__ void skip(u32 steps)
    {
        phase ^= (stage + steps) / T::STAGES & 1;
        stage = (stage + steps) % T::STAGES;
    }
};

// By the first threads of the block, before a barrier.
template <class T> INLINE void init_ring(u32 base, int feeders, int drainers)
{
    if (threadIdx.x >= T::STAGES) return;
    Ring<T> ring = {base, threadIdx.x, 0};
    barrier_init(ring.full(), feeders);
    barrier_init(ring.empty(), drainers);
    publish_barriers();
}

// Of one step. The last tile may have fewer filters; what the rest of its stage holds goes only
// into sums that are dropped.
template <class T> INLINE u32 weight_bytes(const ig_wgmma_arguments &w, u32 tile)
{
    return smaller<u32>(T::COLUMNS, w.conv.g.packed_filters - tile % w.column_tiles * T::COLUMNS) *
           ROW_BYTES;
}

// The shuffle tells the compiler that it is uniform.
INLINE int warpgroup() { return __shfl_sync(~0u, threadIdx.x / 128, 0); }

template <class T> INLINE void take_registers()
{
    if (T::REGISTERS) raise_registers<T::REGISTERS ? (int)T::REGISTERS : 24>();
}

template <class T> INLINE void give_registers()
{
    if (T::REGISTERS) lower_registers<40>();
}

// Named barrier 1 + g lets group g take its turn.
INLINE void await_turn(int group) { await_warpgroup(1 + group); }
INLINE void pass_turn(int group) { release_warpgroup(2 - group); }

template <int SLABS, int SUMS> INLINE void pin(Sum (&sums)[SLABS][SUMS])
{
    UNROLLED_FOR (int i = 0; i < SLABS * SUMS; i++) pin_sum(sums[i / SUMS][i % SUMS]);
}

// Starts one step's products, and waits for those of the step before.
template <class T, int SLAB_BYTES>
INLINE void multiply_step(Sum (&sums)[T::SLABS][T::SUMS], u64 pixels, u64 filters)
{
    begin_products();
    UNROLLED_FOR (int k = 0; k < ROW_BYTES / 32; k++)
        UNROLLED_FOR (int slab = 0; slab < T::SLABS; slab++)
            multiply_slab(sums[slab], pixels + slab * (SLAB_BYTES / 16) + 2 * k, filters + 2 * k);
    end_products();
    await_products_but_latest<1>();
}

template <class T> INLINE void await_products(Sum (&sums)[T::SLABS][T::SUMS])
{
    await_products_but_latest<0>();
    pin(sums);
}

// Sum 2 * LANES * j + 4 * i + 2 * h + e of a slab is channel CHUNK_COLUMNS * j + 2 * i + e, in row
// 8 * h.
template <class T> INLINE Sum &sum_of(Sum (&sums)[T::SLABS][T::SUMS], int chunk, int lane)
{
    int half = chunk / T::ROW_CHUNKS;
    return sums[half / 2]
               [chunk % T::ROW_CHUNKS * 2 * LANES + lane / 2 * 4 + half % 2 * 2 + lane % 2];
}
template <class T> INLINE int chunk_column(int chunk)
{
    return chunk % T::ROW_CHUNKS * CHUNK_COLUMNS;
}

// A thread has two rows in each slab. `row_of` gives their pixels, or something past the last.
template <class T, class RowOf> struct Epilogue {
    const Arguments &a;
    RowOf row_of;
    int column;
    Early early[T::AHEAD];

    __device__ __forceinline__ int row(int chunk) const { return row_of(chunk / T::ROW_CHUNKS); }

    __device__ __forceinline__ int lanes(int chunk) const
    {
        return row(chunk) < a.wgmma.conv.g.pixels ? live_lanes(a.o, column + chunk_column<T>(chunk))
                                                  : 0;
    }

    __device__ __forceinline__ void read(int chunk)
    {
        read_early(a.o, row(chunk), column + chunk_column<T>(chunk), lanes(chunk),
                   early[chunk % T::AHEAD]);
    }

    // Floats start from the bias, and integers from their offsets.
    __device__ __forceinline__ void start(Sum (&sums)[T::SLABS][T::SUMS], bool zero)
    {
        const ig_conv_arguments &conv = a.wgmma.conv;
        UNROLLED_FOR (int chunk = 0; chunk < T::CHUNKS; chunk++) {
            const Sum *first =
                QUANTIZED ? (const Sum *)offsets_of(conv, conv.g.packed_filters, row(chunk))
                          : (const Sum *)conv.bias;
            Lanes<Sum> values = read_lanes<LANES>(first + column + chunk_column<T>(chunk), 1,
                                                  zero || (QUANTIZED && !HAS_OFFSETS) ? 0 : LANES);
            EACH_LANE (l) sum_of<T>(sums, chunk, l) = values.get(l);
        }
    }

    __device__ __forceinline__ void begin()
    {
        UNROLLED_FOR (int chunk = 0; chunk < T::AHEAD; chunk++) read(chunk);
    }

    // In place, as bits, and column by column, so that each scale is read once.
    __device__ __forceinline__ void scale(Sum (&sums)[T::SLABS][T::SUMS])
    {
        const ig_conv_arguments &conv = a.wgmma.conv;
        UNROLLED_FOR (int first = 0; first < T::ROW_CHUNKS; first++) {
            const Scaling scaling(conv, conv.g.packed_filters, column + chunk_column<T>(first));
            UNROLLED_FOR (int chunk = first; chunk < T::CHUNKS; chunk += T::ROW_CHUNKS)
                EACH_LANE (l) {
                    Sum &sum = sum_of<T>(sums, chunk, l);
                    sum = sum_from(__float_as_uint(scaling(sum, l)));
                }
        }
    }

    __device__ __forceinline__ void finish(Sum (&sums)[T::SLABS][T::SUMS])
    {
        if (QUANTIZED) scale(sums);
        UNROLLED_FOR (int chunk = 0; chunk < T::CHUNKS; chunk++) {
            int filter = column + chunk_column<T>(chunk), count = lanes(chunk);
            float values[LANES];
            Result results[LANES];
            EACH_LANE (l) values[l] = __uint_as_float(bits_of(sum_of<T>(sums, chunk, l)));
            // Without a branch, the arithmetic of neighbouring chunks can interleave.
            if (count > 0 || !READS_LATE)
                compute(a.o, row(chunk), filter, count, early[chunk % T::AHEAD], values, results);
            if (chunk + T::AHEAD < T::CHUNKS) read(chunk + T::AHEAD);
            if (count > 0) store(a.o, row(chunk), filter, count, results);
        }
    }
};
