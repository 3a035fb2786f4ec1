// Convolution on Hopper's tensor cores, as an implicit matrix product: rows are output pixels,
// columns are filters, and depth is (tap, channel), ROW_BYTES of channels a step.
//
// One thread feeds a ring of stages in shared memory through the copy engine, and warpgroups drain
// it with wgmma. The weights are [step][packed filter][ROW_BYTES], swizzled by the host, with the
// filters ordered so that a thread's sums are 8 neighbouring channels of a pixel: the epilogue
// needs no shared memory. The host writes mma(), whose register list depends on the tile, and the
// entries.

struct Arguments {
    TensorMap x;
    ig_wgmma_arguments wgmma;
    Operands o;
};

// GROUPS warpgroups hold SLABS of 64 rows each. They share one tile, or with TURNS take a tile each
// in turn, so that one's epilogue overlaps the other's products. A cluster of SPLIT blocks shares
// the depth of a single tile. With REGISTERS, the feeding warpgroup gives its registers to the
// others.
template <int GROUPS_, int SLABS_, int COLUMNS_, int STAGES_, int TURNS_, int SPLIT_,
          int REGISTERS_>
struct Tile {
    enum {
        GROUPS = GROUPS_,
        SLABS = SLABS_,
        COLUMNS = COLUMNS_,
        STAGES = STAGES_,
        TURNS = TURNS_,
        SPLIT = SPLIT_,
        REGISTERS = REGISTERS_,
        SHARING = TURNS ? 1 : GROUPS,
        ROWS = 64 * SLABS * SHARING,
        SUMS = COLUMNS / 2,
        WEIGHTS_AT = ROWS * ROW_BYTES,
        STAGE_BYTES = (ROWS + COLUMNS) * ROW_BYTES,
        FULL_AT = STAGES * STAGE_BYTES,
        EMPTY_AT = FULL_AT + 8 * STAGES,
        PARTIALS_AT = EMPTY_AT + 8 * STAGES,
        // A thread finishes its sums in chunks of 8, and reads the epilogue's inputs AHEAD of that.
        CHUNKS = 2 * SLABS * COLUMNS / 32,
        AHEAD_MOST = sizeof(Early) > 64 ? 1 : (REGISTERS ? 128 : 64) / sizeof(Early),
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

// This block's share of the work.
struct Share {
    int first_tile, tile_step, first_step, steps;
};

template <class T> INLINE Share share_of(const ig_wgmma_arguments &w)
{
    int part = blockIdx.x % T::SPLIT, first = w.steps * part / T::SPLIT;
    return {(int)(blockIdx.x / T::SPLIT), (int)(gridDim.x / T::SPLIT), first,
            w.steps * (part + 1) / T::SPLIT - first};
}

template <class T> INLINE void feed_weights(const Ring<T> &ring, const char *weights)
{
    barrier_expect(ring.full(), T::STAGE_BYTES);
    copy_bytes(ring.data() + T::WEIGHTS_AT, weights, T::COLUMNS * ROW_BYTES, ring.full());
}

template <class T> INLINE void feed(const Arguments &a, u32 shared)
{
    const ig_wgmma_arguments &w = a.wgmma;
    const ig_conv_geometry &g = w.conv.g;
    const Share share = share_of<T>(w);
    const u32 step_bytes = g.packed_filters * ROW_BYTES;
    const char *first_weights = (const char *)w.conv.weights + (u64)share.first_step * step_bytes;
    asm volatile("prefetch.tensormap [%0];" ::"l"(&a.x));

    // Weights do not depend on the kernel before, so the first of them load while it ends.
    int fed = smaller<int>(T::STAGES, share.steps);
    const char *weights =
        first_weights + (u32)share.first_tile % w.column_tiles * (T::COLUMNS * ROW_BYTES);
    ROLLED_FOR (Ring<T> early = {shared, 0, 0}; early.stage < fed;
                early.stage++, weights += step_bytes)
        feed_weights(early, weights);

    Ring<T> ring = {shared, 0, 1};
    for (u32 tile = share.first_tile; tile < w.tiles; tile += share.tile_step) {
        u32 pixel = tile / w.column_tiles * T::ROWS,
            tap = T::SPLIT > 1 ? share.first_step / w.channel_blocks : 0;
        weights = first_weights + tile % w.column_tiles * (T::COLUMNS * ROW_BYTES);
        Corner corner = {};
        if (w.load != IG_LOAD_ROWS) corner = corner_of(g, pixel);
        int block = T::SPLIT > 1 ? share.first_step % w.channel_blocks : 0;
        int x = tap % g.taps[2], y = tap / g.taps[2] % g.taps[1], z = tap / g.taps[2] / g.taps[1];
        if (tile == share.first_tile) await_earlier_kernels();
        ROLLED_FOR (int step = 0; step < share.steps;
                    step++, weights += step_bytes, ring.advance()) {
            if (fed > 0) {
                fed--;
            } else {
                barrier_wait(ring.empty(), ring.phase);
                feed_weights(ring, weights);
            }
            int channel = block * (ROW_BYTES / sizeof(Input));
            u16 dx = x * g.dilation[2], dy = y * g.dilation[1], dz = z * g.dilation[0];
            if (w.load == IG_LOAD_ROWS)
                copy_rows(ring.data(), &a.x, channel, pixel, ring.full());
            else if (w.load == IG_LOAD_IM2COL_2D)
                copy_im2col_2d(ring.data(), &a.x, channel, corner, dy, dx, ring.full());
            else
                copy_im2col_3d(ring.data(), &a.x, channel, corner, dz, dy, dx, ring.full());
            if (++block < w.channel_blocks) continue;
            block = 0;
            if (++x == g.taps[2]) x = 0, y++;
            if (y == g.taps[1]) y = 0, z++;
        }
    }
}

// Sum 16 * j + 4 * i + 2 * h + e of a slab is channel 32 * j + 2 * i + e, in row 8 * h.
template <class T> INLINE float &sum_of(float (&sums)[T::SLABS][T::SUMS], int chunk, int lane)
{
    int columns = T::COLUMNS / 32, half = chunk / columns;
    return sums[half / 2][chunk % columns * 16 + lane / 2 * 4 + half % 2 * 2 + lane % 2];
}
template <class T> INLINE int chunk_row(int chunk)
{
    int half = chunk / (T::COLUMNS / 32);
    return half / 2 * 64 + half % 2 * 8;
}
template <class T> INLINE int chunk_column(int chunk) { return chunk % (T::COLUMNS / 32) * 32; }

template <class T>
INLINE void start_from_bias(float (&sums)[T::SLABS][T::SUMS], const float *bias, bool zero)
{
    UNROLLED_FOR (int column = 0; column < T::COLUMNS / 32; column++) {
        Lanes<float> values = read_lanes<LANES>(bias + 32 * column, 1, zero ? 0 : LANES);
        UNROLLED_FOR (int half = 0; half < 2 * T::SLABS; half++)
            EACH_LANE (l) sum_of<T>(sums, half * (T::COLUMNS / 32) + column, l) = values.get(l);
    }
}

template <class T>
INLINE void multiply(Ring<T> &ring, int steps, u32 first_row, float (&sums)[T::SLABS][T::SUMS],
                     int next_turn)
{
    u32 previous = 0;
    pin(sums);
    ROLLED_FOR (int step = 0; step < steps; step++, previous = ring.empty(), ring.advance()) {
        u64 pixels = tile_descriptor(ring.data() + first_row * ROW_BYTES),
            filters = tile_descriptor(ring.data() + T::WEIGHTS_AT);
        barrier_wait(ring.full(), ring.phase);
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
        UNROLLED_FOR (int k = 0; k < ROW_BYTES / 32; k++)
            UNROLLED_FOR (int slab = 0; slab < T::SLABS; slab++)
                mma(sums[slab], pixels + slab * (64 * ROW_BYTES / 16) + 2 * k, filters + 2 * k);
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
        asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
        if (step) barrier_arrive_for_warp(previous);
    }
    if (next_turn) asm volatile("bar.arrive %0, 256;" ::"r"(next_turn) : "memory");
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    pin(sums);
    barrier_arrive_for_warp(previous);
}

// Each warp's rows belong to one block of the cluster. The others send it their sums, and it adds
// them in a fixed order.
template <class T>
INLINE void gather_partials(u32 shared, bool owner, float (&sums)[T::SLABS][T::SUMS])
{
    const int quads = T::SLABS * T::SUMS / 4, warp = threadIdx.x / 32;
    u32 slots = shared + T::PARTIALS_AT + warp / T::SPLIT * (T::SPLIT - 1) * quads * 512 +
                threadIdx.x % 32 * 16;
    float *flat = &sums[0][0];
    cluster_wait();
    if (!owner) {
        u32 block = warp % T::SPLIT, slot = (blockIdx.x + T::SPLIT - 1 - block) % T::SPLIT;
        u32 to = in_block_of_cluster(slots + slot * quads * 512, block);
        UNROLLED_FOR (int q = 0; q < quads; q++)
            asm volatile("st.shared::cluster.v4.f32 [%0], {%1, %2, %3, %4};" ::"r"(to + q * 512),
                         "f"(flat[4 * q]), "f"(flat[4 * q + 1]), "f"(flat[4 * q + 2]),
                         "f"(flat[4 * q + 3])
                         : "memory");
    }
    cluster_arrive();
    cluster_wait();
    if (!owner) return;
    UNROLLED_FOR (int q = 0; q < (T::SPLIT - 1) * quads; q++) {
        float part[4];
        asm volatile("ld.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
                     : "=f"(part[0]), "=f"(part[1]), "=f"(part[2]), "=f"(part[3])
                     : "r"(slots + q * 512)
                     : "memory");
        UNROLLED_FOR (int i = 0; i < 4; i++) flat[q % quads * 4 + i] += part[i];
    }
}

template <class T> INLINE int chunk_lanes(const Arguments &a, int row, int column, int chunk)
{
    return row + chunk_row<T>(chunk) < a.wgmma.conv.g.pixels
               ? live_lanes(a.o, column + chunk_column<T>(chunk))
               : 0;
}

template <class T>
INLINE void read_chunk(const Arguments &a, int row, int column, int chunk, Early &early)
{
    read_early(a.o, row + chunk_row<T>(chunk), column + chunk_column<T>(chunk),
               chunk_lanes<T>(a, row, column, chunk), early);
}

template <class T>
INLINE void finish_tile(const Arguments &a, int row, int column, float (&sums)[T::SLABS][T::SUMS],
                        Early (&early)[T::AHEAD])
{
    UNROLLED_FOR (int chunk = 0; chunk < T::CHUNKS; chunk++) {
        int at = row + chunk_row<T>(chunk), filter = column + chunk_column<T>(chunk),
            count = chunk_lanes<T>(a, row, column, chunk);
        float values[LANES];
        Result results[LANES];
        EACH_LANE (l) values[l] = sum_of<T>(sums, chunk, l);
        // Without a branch, the arithmetic of neighbouring chunks can interleave.
        if (count > 0 || !READS_LATE)
            compute(a.o, at, filter, count, early[chunk % T::AHEAD], values, results);
        if (chunk + T::AHEAD < T::CHUNKS)
            read_chunk<T>(a, row, column, chunk + T::AHEAD, early[chunk % T::AHEAD]);
        if (count > 0) store(a.o, at, filter, count, results);
    }
}

template <class T> INLINE void drain(const Arguments &a, u32 shared, int group)
{
    const ig_wgmma_arguments &w = a.wgmma;
    const Share share = share_of<T>(w);
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32,
              group_row = T::TURNS ? 0 : group * T::SLABS * 64;
    const bool owner = warp % T::SPLIT == blockIdx.x % T::SPLIT;
    const u32 first_tile = share.first_tile + (T::TURNS ? group * share.tile_step : 0);
    Ring<T> ring = {shared, 0, 0};
    if (T::TURNS && group) ring.skip(share.steps);
    for (u32 tile = first_tile; tile < w.tiles; tile += (T::TURNS ? 2 : 1) * share.tile_step) {
        int row = tile / w.column_tiles * T::ROWS + group_row + warp % 4 * 16 + lane / 4;
        int column = tile % w.column_tiles * T::COLUMNS + lane % 4 * 8;
        float sums[T::SLABS][T::SUMS];
        Early early[T::AHEAD];
        start_from_bias<T>(sums, w.conv.bias + column, !owner);
        if (tile == first_tile) await_earlier_kernels();
        if (owner)
            UNROLLED_FOR (int chunk = 0; chunk < T::AHEAD; chunk++)
                read_chunk<T>(a, row, column, chunk, early[chunk]);

        // Named barrier 1 + g lets group g take its turn.
        if (T::TURNS && tile != share.first_tile)
            asm volatile("bar.sync %0, 256;" ::"r"(1 + group) : "memory");
        multiply<T>(ring, share.steps, group_row, sums,
                    T::TURNS && tile + share.tile_step < w.tiles ? 2 - group : 0);
        if (T::TURNS) ring.skip(share.steps);
        if (T::SPLIT > 1) gather_partials<T>(shared, owner, sums);
        if (owner) finish_tile<T>(a, row, column, sums, early);
    }
}

template <class T> INLINE void convolve(const Arguments &a)
{
    extern __shared__ __align__(1024) char memory[];
    u32 shared = (u32)__cvta_generic_to_shared(memory);
    if (threadIdx.x < T::STAGES) {
        Ring<T> ring = {shared, threadIdx.x, 0};
        barrier_init(ring.full(), 1);
        barrier_init(ring.empty(), 4 * T::SHARING);
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    }
    __syncthreads();
    let_next_kernel_start();
    if (T::SPLIT > 1) cluster_arrive(); // no block sends sums to one that has not started
    int group = __shfl_sync(~0u, threadIdx.x / 128, 0); // tells the compiler that it is uniform
    if (group < T::GROUPS) {
        if (T::REGISTERS)
            asm volatile(
                "setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(T::REGISTERS ? (int)T::REGISTERS : 24));
        drain<T>(a, shared, group);
    } else {
        if (T::REGISTERS) asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
        if (threadIdx.x == 128 * T::GROUPS) feed<T>(a, shared);
        if (T::SPLIT > 1) {
            __syncwarp();
            cluster_wait();
            cluster_arrive();
            cluster_wait();
        }
    }
}
