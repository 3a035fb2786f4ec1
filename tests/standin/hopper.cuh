// The host's form of the back end's hopper.cuh. Copies and products end as soon as they start.

#define __grid_constant__
#define __syncwarp standin_meet
#define __shfl_sync(lanes, value, source) (int)standin_module.shuffle(lanes, value, source)
#define __cvta_generic_to_shared(pointer) ((pointer)-standin_module.dynamic_shared)

inline unsigned standin_rank()
{
    return blockIdx.x % standin_module.cluster_size;
}

// The top byte of an address is 0 in the thread's own block, or else 1 + a block's rank.
inline unsigned in_block_of_cluster(unsigned address, unsigned block)
{
    return (address & 0xFFFFFF) | (1 + block) << 24;
}

inline char *standin_shared(unsigned address)
{
    unsigned rank = address >> 24 ? (address >> 24) - 1 : standin_rank();
    if (rank >= standin_module.cluster_size) __builtin_trap();
    return standin_module.cluster_shared + rank * STANDIN_SHARED_PITCH + (address & 0xFFFFFF);
}

struct standin_barrier {
    unsigned char phase;
    unsigned expected : 12, arrived : 12;
    int bytes; // that copies still owe

    void count(unsigned arrivals, int more_bytes = 0)
    {
        arrived += arrivals;
        bytes += more_bytes;
        if (arrived == expected && bytes == 0) arrived = 0, phase ^= 1;
    }
};

inline standin_barrier &standin_barrier_at(unsigned address)
{
    return *(standin_barrier *)standin_shared(address);
}

inline void barrier_init(unsigned barrier, unsigned arrivals)
{
    standin_barrier_at(barrier) = {0, arrivals};
}

inline void barrier_wait(unsigned barrier, unsigned phase)
{
    standin_module.wait_while(&standin_barrier_at(barrier).phase, phase);
}

inline void barrier_arrive_in_cluster(unsigned barrier)
{
    standin_barrier_at(barrier).count(1);
}

inline void barrier_arrive_for_warp(unsigned barrier)
{
    if (threadIdx.x % 32 == 0) barrier_arrive_in_cluster(barrier);
}

inline void barrier_expect(unsigned barrier, unsigned bytes)
{
    standin_barrier_at(barrier).count(1, bytes);
}

struct standin_cluster {
    standin_barrier whole, named[STANDIN_MAX_CLUSTER][16];
    unsigned char waits[STANDIN_MAX_CLUSTER][1024]; // of each thread, for `whole`
};
#define standin_own_cluster (*(standin_cluster *)standin_module.scratch)

inline void release_warpgroup(int name)
{
    standin_own_cluster.named[standin_rank()][name].expected = 256;
    standin_own_cluster.named[standin_rank()][name].count(1);
}

inline void await_warpgroup(int name)
{
    const unsigned char *phase = &standin_own_cluster.named[standin_rank()][name].phase,
                        before = *phase;
    release_warpgroup(name);
    standin_module.wait_while(phase, before);
}

inline void cluster_arrive()
{
    standin_own_cluster.whole.expected = standin_module.cluster_size * blockDim.x;
    standin_own_cluster.whole.count(1);
}

inline void cluster_wait()
{
    standin_module.wait_while(&standin_own_cluster.whole.phase,
                              standin_own_cluster.waits[standin_rank()][threadIdx.x]++ % 2);
}

#define write_in_cluster(to, words) (*(Words<4> *)standin_shared(to) = (words))
#define read_shared(from) (*(Words<4> *)standin_shared(from))

inline void copy_bytes(unsigned to, const void *from, unsigned bytes, unsigned barrier)
{
    if ((to | (unsigned long)from | bytes) % 16) __builtin_trap();
    __builtin_memcpy(standin_shared(to), from, bytes);
    standin_barrier_at(barrier).count(0, -bytes);
}

inline unsigned standin_swizzled(unsigned address, unsigned row_bytes)
{
    return address ^ address / 128 % (row_bytes / 16) * 16;
}

// The channels from `at` on, with zeroes for those outside the tensor.
inline void standin_copy_row(unsigned to, const standin_tensor_map &map, const int (&at)[5])
{
    const char *from = map.data;
    unsigned element = map.byte_strides[0];
    long long bytes = ((long long)map.dims[0] - at[0]) * element;
    for (int axis = 0; axis < 5; axis++) {
        from += at[axis] * (long long)map.byte_strides[axis];
        if ((unsigned)at[axis] >= map.dims[axis]) bytes = 0;
    }
    for (int first = 0; first < map.swizzle_bytes; first += 16) {
        unsigned words[4] = {};
        if (bytes > first) __builtin_memcpy(words, from + first, min(bytes - first, 16));
        for (unsigned &word : words)
            if (map.rounds_to_tf32) word = (word + 0xFFF + (word >> 13 & 1)) & ~0x1FFFu;
        __builtin_memcpy(standin_shared(standin_swizzled(to + first, map.swizzle_bytes)), words,
                         16);
    }
}

// `spatial` is the number of axes that im2col walks, or 0 for a box.
inline void standin_copy(bool paired, unsigned to, const void *opaque, const int (&first)[5],
                         unsigned barrier, int spatial = 0, const int (&offsets)[3] = {0})
{
    const standin_tensor_map &map = *(const standin_tensor_map *)opaque;
    const int rows = map.box[1] * map.box[2] * map.box[3] * map.box[4];
    if (to % 128) __builtin_trap();
    for (unsigned block = 0; block <= paired; block++) {
        unsigned rank = paired ? block : standin_rank();
        int at[5];
        __builtin_memcpy(at, first, sizeof at);
        for (int row = 0; row < rows; row++) {
            standin_copy_row(
                in_block_of_cluster(to + row * map.swizzle_bytes, rank), map,
                {at[0], at[1] + offsets[0], at[2] + offsets[1], at[3] + offsets[2], at[4]});
            for (int axis = 1, s = 0; axis < 5; axis++, s++) {
                int end = !spatial      ? first[axis] + map.box[axis]
                          : s < spatial ? map.dims[axis] + map.upper[s]
                                        : __INT_MAX__;
                if ((at[axis] += s < spatial ? map.steps[s] : 1) < end) break;
                at[axis] = spatial ? map.lower[s] : first[axis];
            }
        }
        standin_barrier_at(in_block_of_cluster(barrier, rank)).count(0, -rows * map.swizzle_bytes);
    }
}

template <bool PAIRED>
void copy_rows(unsigned to, const void *map, int channel, int row, unsigned barrier)
{
    standin_copy(PAIRED, to, map, {channel, row}, barrier);
}

template <class Corner>
void copy_box(unsigned to, const void *map, int channel, const Corner &c, unsigned barrier)
{
    standin_copy(false, to, map, {channel, c.at[2], c.at[1], c.at[0], c.image}, barrier);
}

template <bool PAIRED, class Corner>
void copy_im2col_2d(unsigned to, const void *map, int channel, const Corner &c, int dy, int dx,
                    unsigned barrier)
{
    standin_copy(PAIRED, to, map, {channel, c.at[2], c.at[1], c.image}, barrier, 2, {dx, dy});
}

template <bool PAIRED, class Corner>
void copy_im2col_3d(unsigned to, const void *map, int channel, const Corner &c, int dz, int dy,
                    int dx, unsigned barrier)
{
    standin_copy(PAIRED, to, map, {channel, c.at[2], c.at[1], c.at[0], c.image}, barrier, 3,
                 {dx, dy, dz});
}

// The 32 bytes of a row of the tile that a descriptor names.
inline void standin_read_row(unsigned long long descriptor, unsigned row, unsigned (&words)[8])
{
    unsigned row_bytes = 256 >> (descriptor >> 62);
    unsigned address = (descriptor & 0x3FFF) * 16 + row / 8 * (descriptor >> 32 & 0x3FFF) * 16 +
                       row % 8 * row_bytes;
    for (int half = 0; half < 2; half++)
        __builtin_memcpy(
            words + 4 * half,
            standin_module.dynamic_shared + standin_swizzled(address + 16 * half, row_bytes), 16);
}

// wgmma, with PTX's fragment of the sums.
template <class T, class Sum, int COUNT>
__attribute__((noinline)) void standin_wgmma(Sum (&sums)[COUNT], unsigned long long rows,
                                             unsigned long long columns)
{
    unsigned lane = threadIdx.x % 32, left[8], right[8];
    for (unsigned i = 0; i < COUNT; i++) {
        standin_read_row(rows, threadIdx.x / 32 % 4 * 16 + i / 2 % 2 * 8 + lane / 4, left);
        standin_read_row(columns, i / 4 * 8 + lane % 4 * 2 + i % 2, right);
        for (int word = 0; word < 8; word++)
            standin_add_products<T>(sums[i], left[word], right[word]);
    }
}
#define multiply_slab standin_wgmma<Input>

template <int> void await_products_but_latest()
{
    standin_meet();
}

// clang-format off
inline void begin_products() {}
inline void end_products() {}
inline void publish_barriers() {}
inline void prefetch_map(const void *) {}
template <class Sum> void pin_sum(Sum &) {}
template <int> void raise_registers() {}
template <int> void lower_registers() {}
// clang-format on
