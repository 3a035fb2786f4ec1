// Any ungrouped convolution on Hopper. Each step loads its own pixels, as the copy engine's im2col
// mode finds them.

// A cluster of SPLIT blocks shares the depth of a single tile. With PAIRED, a cluster of two takes
// the same pixels to neighbouring filters, and each block loads half of them for both.
template <class Shape, int STAGES_, int SPLIT_, int PAIRED_> struct Tile : Shape {
    enum {
        STAGES = STAGES_,
        SPLIT = SPLIT_,
        PAIRED = PAIRED_,
        WEIGHTS_AT = Shape::ROWS * ROW_BYTES,
        STAGE_BYTES = WEIGHTS_AT + Shape::COLUMNS * ROW_BYTES,
        FULL_AT = STAGES * STAGE_BYTES,
        EMPTY_AT = FULL_AT + 8 * STAGES,
        PARTIALS_AT = EMPTY_AT + 8 * STAGES
    };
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

template <class T> INLINE void feed_weights(const Ring<T> &ring, const char *weights, u32 bytes)
{
    barrier_expect(ring.full(), T::WEIGHTS_AT + bytes);
    copy_bytes(ring.data() + T::WEIGHTS_AT, weights, bytes, ring.full());
}

template <class T> INLINE void feed(const Arguments &a, u32 shared)
{
    const ig_wgmma_arguments &w = a.wgmma;
    const ig_conv_geometry &g = w.conv.g;
    const Share share = share_of<T>(w);
    const u32 step_bytes = g.packed_filters * ROW_BYTES;
    const char *first_weights = (const char *)w.conv.weights + (u64)share.first_step * step_bytes;
    prefetch_map(&a.x);

    // Weights do not depend on the kernel before, so the first of them load while it ends.
    int fed = smaller<int>(T::STAGES, share.steps);
    const char *weights =
        first_weights + (u32)share.first_tile % w.column_tiles * (T::COLUMNS * ROW_BYTES);
    ROLLED_FOR (Ring<T> early = {shared, 0, 0}; early.stage < fed;
                early.stage++, weights += step_bytes)
        feed_weights(early, weights, weight_bytes<T>(w, share.first_tile));

    const u32 own_row = T::PAIRED ? blockIdx.x % 2 * (T::ROWS / 2) : 0;
    Ring<T> ring = {shared, 0, 1};
    for (u32 tile = share.first_tile; tile < w.tiles; tile += share.tile_step) {
        u32 pixel = tile / w.column_tiles * T::ROWS + own_row,
            tap = T::SPLIT > 1 ? share.first_step / w.channel_blocks : 0;
        weights = first_weights + tile % w.column_tiles * (T::COLUMNS * ROW_BYTES);
        const u32 bytes = weight_bytes<T>(w, tile);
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
                feed_weights(ring, weights, bytes);
            }
            int channel = block * (ROW_BYTES / sizeof(Input));
            u16 dx = x * g.dilation[2], dy = y * g.dilation[1], dz = z * g.dilation[0];
            u32 to = ring.data() + own_row * ROW_BYTES;
            if (w.load == IG_LOAD_ROWS)
                copy_rows<T::PAIRED>(to, &a.x, channel, pixel, ring.full());
            else if (w.load == IG_LOAD_IM2COL_2D)
                copy_im2col_2d<T::PAIRED>(to, &a.x, channel, corner, dy, dx, ring.full());
            else
                copy_im2col_3d<T::PAIRED>(to, &a.x, channel, corner, dz, dy, dx, ring.full());
            if (++block < w.channel_blocks) continue;
            block = 0;
            if (++x == g.taps[2]) x = 0, y++;
            if (y == g.taps[1]) y = 0, z++;
        }
    }
}

template <class T> INLINE void release_stage(u32 empty)
{
    if (!T::PAIRED)
        barrier_arrive_for_warp(empty);
    else if (threadIdx.x % 32 < 2)
        barrier_arrive_in_cluster(in_block_of_cluster(empty, threadIdx.x % 32));
}

template <class T>
INLINE void multiply(Ring<T> &ring, int steps, int group, bool passes_turn,
                     Sum (&sums)[T::SLABS][T::SUMS])
{
    const int first_row = T::TURNS ? 0 : group * T::SLABS * 64;
    u32 previous = 0;
    pin(sums);
    ROLLED_FOR (int step = 0; step < steps; step++, previous = ring.empty(), ring.advance()) {
        u64 pixels = tile_descriptor(ring.data() + first_row * ROW_BYTES),
            filters = tile_descriptor(ring.data() + T::WEIGHTS_AT);
        barrier_wait(ring.full(), ring.phase);
        multiply_step<T, 64 * ROW_BYTES>(sums, pixels, filters);
        if (step) release_stage<T>(previous);
    }
    if (passes_turn) pass_turn(group);
    await_products<T>(sums);
    release_stage<T>(previous);
}

// Each warp's rows belong to one block of the cluster. The others send it their sums, and it adds
// them in a fixed order.
template <class T>
INLINE void gather_partials(u32 shared, bool owner, Sum (&sums)[T::SLABS][T::SUMS])
{
    const int quads = T::SLABS * T::SUMS / 4, warp = threadIdx.x / 32;
    u32 slots = shared + T::PARTIALS_AT + warp / T::SPLIT * (T::SPLIT - 1) * quads * 512 +
                threadIdx.x % 32 * 16;
    Sum *flat = &sums[0][0];
    cluster_wait();
    if (!owner) {
        u32 block = warp % T::SPLIT, slot = (blockIdx.x + T::SPLIT - 1 - block) % T::SPLIT;
        u32 to = in_block_of_cluster(slots + slot * quads * 512, block);
        UNROLLED_FOR (int q = 0; q < quads; q++) {
            Words<4> part;
            UNROLLED_FOR (int i = 0; i < 4; i++) part.at[i] = bits_of(flat[4 * q + i]);
            write_in_cluster(to + q * 512, part);
        }
    }
    cluster_arrive();
    cluster_wait();
    if (!owner) return;
    UNROLLED_FOR (int q = 0; q < (T::SPLIT - 1) * quads; q++) {
        Words<4> part = read_shared(slots + q * 512);
        UNROLLED_FOR (int i = 0; i < 4; i++) flat[q % quads * 4 + i] += sum_from(part.at[i]);
    }
}

struct SlabRows {
    int first;
    __device__ __forceinline__ int operator()(int i) const
    {
        return first + i / 2 * 64 + i % 2 * 8;
    }
};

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
        int column = tile % w.column_tiles * T::COLUMNS + lane % 4 * LANES;
        Sum sums[T::SLABS][T::SUMS];
        Epilogue<T, SlabRows> epilogue = {a, {row}, column};
        epilogue.start(sums, !owner);
        if (tile == first_tile) await_earlier_kernels();
        if (owner) epilogue.begin();
        if (T::TURNS && tile != share.first_tile) await_turn(group);
        multiply<T>(ring, share.steps, group, T::TURNS && tile + share.tile_step < w.tiles, sums);
        if (T::TURNS) ring.skip(share.steps);
        if (T::SPLIT > 1) gather_partials<T>(shared, owner, sums);
        if (owner) epilogue.finish(sums);
    }
}

// No block of a pair starts before the other's barriers are there, or ends while it may use its
// own.
template <class T> INLINE void meet_pair()
{
    if (!T::PAIRED) return;
    __syncwarp();
    cluster_arrive();
    cluster_wait();
}

template <class T> INLINE void convolve(const Arguments &a)
{
    DYNAMIC_SHARED(memory);
    u32 shared = (u32)__cvta_generic_to_shared(memory);
    init_ring<T>(shared, 1, (T::PAIRED ? 8 : 4) * T::SHARING);
    __syncthreads();
    meet_pair<T>();
    let_next_kernel_start();
    if (T::SPLIT > 1) cluster_arrive(); // no block sends sums to one that has not started
    int group = warpgroup();
    if (group < T::GROUPS) {
        take_registers<T>();
        drain<T>(a, shared, group);
        meet_pair<T>();
    } else {
        give_registers<T>();
        if (threadIdx.x == 128 * T::GROUPS) feed<T>(a, shared);
        meet_pair<T>();
        if (T::SPLIT > 1) {
            __syncwarp();
            cluster_wait();
            cluster_arrive();
            cluster_wait();
        }
    }
}
