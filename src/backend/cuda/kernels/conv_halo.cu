// A convolution of stride 1 on Hopper that loads each pixel once for all the taps of a plane. A
// slab is a square of 8 by 8 results. Its patch, with the halo, is PATCH_WIDTH by PATCH_HEIGHT, and
// a tap is the same patch from another first row. Patches and weights have a ring each.

template <int STAGES_, int BYTES, int BARRIERS_AT> struct RingOf {
    enum {
        STAGES = STAGES_,
        STAGE_BYTES = BYTES,
        FULL_AT = BARRIERS_AT,
        EMPTY_AT = FULL_AT + 8 * STAGES
    };
};

template <class Shape, int PATCH_STAGES, int WEIGHT_STAGES, int PATCH_PITCH_> struct Tile : Shape {
    enum {
        PATCH_PITCH = PATCH_PITCH_,
        SQUARES = Shape::ROWS / 64,
        WEIGHTS_AT = PATCH_STAGES * SQUARES * PATCH_PITCH,
        WEIGHT_BYTES = WEIGHT_STAGES * Shape::COLUMNS * ROW_BYTES
    };
    typedef RingOf<WEIGHT_STAGES, Shape::COLUMNS * ROW_BYTES, WEIGHT_BYTES> Weights;
    typedef RingOf<PATCH_STAGES, SQUARES * PATCH_PITCH,
                   WEIGHTS_AT + WEIGHT_BYTES + 16 * WEIGHT_STAGES>
        Patches;
};

// Its first result. Past the last square, the image is past the last.
INLINE Corner square_at(const ig_conv_geometry &g, u32 square)
{
    u32 across = (g.out[2] + 7) / 8, down = (g.out[1] + 7) / 8, plane = square / across / down;
    return {
        (int)(plane / g.out[0]),
        {(int)(plane % g.out[0]), (int)(square / across % down * 8), (int)(square % across * 8)}};
}

// One thread for each square of the tile.
template <class T> INLINE void feed_patches(const Arguments &a, u32 shared, int square)
{
    const ig_wgmma_arguments &w = a.wgmma;
    const ig_conv_geometry &g = w.conv.g;
    Ring<typename T::Patches> ring = {shared, 0, 1};
    prefetch_map(&a.x);
    await_earlier_kernels();
    for (u32 tile = blockIdx.x; tile < w.tiles; tile += gridDim.x) {
        Corner corner = square_at(g, tile / w.column_tiles * T::SQUARES + square);
        UNROLLED_FOR (int s = 0; s < 3; s++) corner.at[s] -= g.before[s];
        ROLLED_FOR (int z = 0; z < g.taps[0]; z++, corner.at[0] += g.dilation[0])
            ROLLED_FOR (int block = 0; block < w.channel_blocks; block++, ring.advance()) {
                barrier_wait(ring.empty(), ring.phase);
                barrier_expect(ring.full(), PATCH_WIDTH * PATCH_HEIGHT * ROW_BYTES);
                copy_box(ring.data() + square * T::PATCH_PITCH, &a.x,
                         block * (ROW_BYTES / sizeof(Input)), corner, ring.full());
            }
    }
}

template <class T> INLINE void feed_weights(const ig_wgmma_arguments &w, u32 shared)
{
    const ig_conv_geometry &g = w.conv.g;
    const int plane_taps = g.taps[1] * g.taps[2];
    const u64 step_bytes = g.packed_filters * ROW_BYTES, tap_bytes = w.channel_blocks * step_bytes;
    Ring<typename T::Weights> ring = {shared + T::WEIGHTS_AT, 0, 1};
    for (u32 tile = blockIdx.x; tile < w.tiles; tile += gridDim.x)
        ROLLED_FOR (int z = 0; z < g.taps[0]; z++)
            ROLLED_FOR (int block = 0; block < w.channel_blocks; block++) {
                const char *weights = (const char *)w.conv.weights + z * plane_taps * tap_bytes +
                                      block * step_bytes +
                                      tile % w.column_tiles * (T::COLUMNS * ROW_BYTES);
                ROLLED_FOR (int tap = 0; tap < plane_taps;
                            tap++, weights += tap_bytes, ring.advance()) {
                    barrier_wait(ring.empty(), ring.phase);
                    barrier_expect(ring.full(), weight_bytes<T>(w, tile));
                    copy_bytes(ring.data(), weights, weight_bytes<T>(w, tile), ring.full());
                }
            }
}

template <class T> struct Rings {
    Ring<typename T::Patches> patches;
    Ring<typename T::Weights> weights;

    __device__ __forceinline__ void skip_tile(const ig_wgmma_arguments &w)
    {
        patches.skip(w.conv.g.taps[0] * w.channel_blocks);
        weights.skip(w.steps);
    }
};

template <class T>
INLINE void multiply(const ig_wgmma_arguments &w, Rings<T> &rings, int group, bool passes_turn,
                     Sum (&sums)[T::SLABS][T::SUMS])
{
    const ig_conv_geometry &g = w.conv.g;
    const int first_patch = T::TURNS ? 0 : group * T::SLABS * T::PATCH_PITCH;
    u32 spent_weights = 0, spent_patches = 0;
    int x = 0, y = 0;
    pin(sums);
    ROLLED_FOR (int step = 0; step < w.steps; step++) {
        const bool fresh = (x | y) == 0;
        u32 row = y * g.dilation[1] * PATCH_WIDTH + x * g.dilation[2];
        u64 pixels =
            tile_descriptor(rings.patches.data() + first_patch + row * ROW_BYTES, PATCH_WIDTH);
        if (fresh) barrier_wait(rings.patches.full(), rings.patches.phase);
        barrier_wait(rings.weights.full(), rings.weights.phase);
        multiply_step<T, T::PATCH_PITCH>(sums, pixels, tile_descriptor(rings.weights.data()));
        if (step) barrier_arrive_for_warp(spent_weights);
        if (step && fresh) barrier_arrive_for_warp(spent_patches);
        spent_weights = rings.weights.empty();
        spent_patches = rings.patches.empty();
        rings.weights.advance();
        if (++x == g.taps[2]) x = 0, y++;
        if (y == g.taps[1]) y = 0, rings.patches.advance();
    }
    if (passes_turn) pass_turn(group);
    await_products<T>(sums);
    barrier_arrive_for_warp(spent_weights);
    barrier_arrive_for_warp(spent_patches);
}

// A warp has two rows of each square.
template <int SLABS> struct SquareRows {
    int rows[2 * SLABS];

    __device__ __forceinline__ SquareRows(const ig_conv_geometry &g, u32 first_square)
    {
        const Corner first = square_at(g, first_square);
        int left = first.at[2], top = first.at[1];
        u32 plane = first.image * g.out[0] + first.at[0];
        UNROLLED_FOR (int slab = 0; slab < SLABS; slab++) {
            UNROLLED_FOR (int half = 0; half < 2; half++) {
                int x = left + threadIdx.x % 32 / 4, y = top + threadIdx.x / 32 % 4 * 2 + half;
                u64 pixel = ((u64)plane * g.out[1] + y) * g.out[2] + x;
                rows[2 * slab + half] =
                    x < g.out[2] && y < g.out[1] ? smaller<u64>(pixel, g.pixels) : g.pixels;
            }
            if ((left += 8) >= g.out[2]) left = 0, top += 8;
            if (top >= g.out[1]) top = 0, plane++;
        }
    }

    __device__ __forceinline__ int operator()(int i) const { return rows[i]; }
};

template <class T> INLINE void drain(const Arguments &a, u32 shared, int group)
{
    const ig_wgmma_arguments &w = a.wgmma;
    const u32 first_tile = blockIdx.x + (T::TURNS ? group * gridDim.x : 0);
    Rings<T> rings = {{shared, 0, 0}, {shared + T::WEIGHTS_AT, 0, 0}};
    if (T::TURNS && group) rings.skip_tile(w);
    for (u32 tile = first_tile; tile < w.tiles; tile += (T::TURNS ? 2 : 1) * gridDim.x) {
        u32 square = tile / w.column_tiles * T::SQUARES + (T::TURNS ? 0 : group * T::SLABS);
        int column = tile % w.column_tiles * T::COLUMNS + threadIdx.x % 4 * LANES;
        Sum sums[T::SLABS][T::SUMS];
        Epilogue<T, SquareRows<T::SLABS>> epilogue = {a, {w.conv.g, square}, column};
        epilogue.start(sums, false);
        if (tile == first_tile) await_earlier_kernels();
        epilogue.begin();
        if (T::TURNS && tile != blockIdx.x) await_turn(group);
        multiply<T>(w, rings, group, T::TURNS && tile + gridDim.x < w.tiles, sums);
        if (T::TURNS) rings.skip_tile(w);
        epilogue.finish(sums);
    }
}

template <class T> INLINE void convolve(const Arguments &a)
{
    DYNAMIC_SHARED(memory);
    u32 shared = (u32)__cvta_generic_to_shared(memory);
    init_ring<typename T::Patches>(shared, T::SQUARES, 4 * T::SHARING);
    init_ring<typename T::Weights>(shared + T::WEIGHTS_AT, 1, 4 * T::SHARING);
    __syncthreads();
    let_next_kernel_start();
    int group = warpgroup();
    if (group < T::GROUPS) {
        take_registers<T>();
        drain<T>(a, shared, group);
    } else {
        give_registers<T>();
        int feeder = threadIdx.x % 128;
        if (feeder < T::SQUARES) feed_patches<T>(a, shared, feeder);
        if (feeder == 32) feed_weights<T>(a.wgmma, shared);
    }
}
