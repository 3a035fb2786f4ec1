// Hopper's barriers, copy engine, warpgroups and clusters. Addresses in shared memory are 32-bit.

struct __align__(64) TensorMap { u64 opaque[16]; };

// A depth-major tile of swizzled rows of ROW_BYTES, in groups of 8 that start `apart` rows apart.
// The swizzle goes by the address, so the tile may start at any row.
INLINE u64 tile_descriptor(u32 address, int apart = 8)
{
    const u64 swizzle = ROW_BYTES == 128 ? 1 : ROW_BYTES == 64 ? 2 : 3;
    return (address & 0x3FFFF) >> 4 | 1ull << 16 | (u64)(apart * ROW_BYTES / 16) << 32 |
           swizzle << 62;
}

#ifdef __CUDA_ARCH__ // a host brings its own

INLINE void barrier_init(u32 barrier, u32 arrivals)
{
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals)
                 : "memory");
}

// Lets the copy engine see the barriers that this thread has made.
INLINE void publish_barriers() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

INLINE void barrier_wait(u32 barrier, u32 phase)
{
    asm volatile(
        "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra again; }" ::
            "r"(barrier),
        "r"(phase)
        : "memory");
}

INLINE void barrier_arrive_for_warp(u32 barrier)
{
    if (threadIdx.x % 32 == 0)
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

INLINE void barrier_arrive_in_cluster(u32 barrier)
{
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(barrier) : "memory");
}

INLINE void barrier_expect(u32 barrier, u32 bytes)
{
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
}

// Of two warpgroups. One waits, and the other passes by.
INLINE void await_warpgroup(int name) { asm volatile("bar.sync %0, 256;" ::"r"(name) : "memory"); }
INLINE void release_warpgroup(int name)
{
    asm volatile("bar.arrive %0, 256;" ::"r"(name) : "memory");
}

INLINE void prefetch_map(const TensorMap *map)
{
    asm volatile("prefetch.tensormap [%0];" ::"l"(map));
}

INLINE void copy_bytes(u32 to, const void *from, u32 bytes, u32 barrier)
{
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
            "r"(to),
        "l"(from), "r"(bytes), "r"(barrier)
        : "memory");
}

// With PAIRED, the bytes go to both blocks of the cluster, and count on the barrier of each.
#define COPY_TENSOR(form, operands, ...)                                                           \
    if (PAIRED)                                                                                    \
        asm volatile("cp.async.bulk.tensor." form                                                  \
                     ".mbarrier::complete_tx::bytes.multicast::cluster " operands                  \
                     ", %3;" ::"r"(to),                                                            \
                     "l"(map), "r"(barrier), "h"((u16)3), __VA_ARGS__                              \
                     : "memory");                                                                  \
    else                                                                                           \
        asm volatile("cp.async.bulk.tensor." form ".mbarrier::complete_tx::bytes " operands        \
                     ";" ::"r"(to),                                                                \
                     "l"(map), "r"(barrier), "h"((u16)1), __VA_ARGS__                              \
                     : "memory")

template <bool PAIRED>
INLINE void copy_rows(u32 to, const TensorMap *map, int channel, int row, u32 barrier)
{
    COPY_TENSOR("2d.shared::cluster.global", "[%0], [%1, {%4, %5}], [%2]", "r"(channel), "r"(row));
}

template <bool PAIRED = false>
INLINE void copy_box(u32 to, const TensorMap *map, int channel, const Corner &corner, u32 barrier)
{
    COPY_TENSOR("5d.shared::cluster.global", "[%0], [%1, {%4, %5, %6, %7, %8}], [%2]", "r"(channel),
                "r"(corner.at[2]), "r"(corner.at[1]), "r"(corner.at[0]), "r"(corner.image));
}

// The copy engine walks the pixels from `corner`, and does the padding and striding.
template <bool PAIRED>
INLINE void copy_im2col_2d(u32 to, const TensorMap *map, int channel, const Corner &corner, u16 dy,
                           u16 dx, u32 barrier)
{
    COPY_TENSOR("4d.shared::cluster.global.im2col", "[%0], [%1, {%4, %5, %6, %7}], [%2], {%8, %9}",
                "r"(channel), "r"(corner.at[2]), "r"(corner.at[1]), "r"(corner.image), "h"(dx),
                "h"(dy));
}

template <bool PAIRED>
INLINE void copy_im2col_3d(u32 to, const TensorMap *map, int channel, const Corner &corner, u16 dz,
                           u16 dy, u16 dx, u32 barrier)
{
    COPY_TENSOR("5d.shared::cluster.global.im2col",
                "[%0], [%1, {%4, %5, %6, %7, %8}], [%2], {%9, %10, %11}", "r"(channel),
                "r"(corner.at[2]), "r"(corner.at[1]), "r"(corner.at[0]), "r"(corner.image), "h"(dx),
                "h"(dy), "h"(dz));
}

template <int COUNT> INLINE void raise_registers()
{
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
}

template <int COUNT> INLINE void lower_registers()
{
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}

INLINE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
INLINE void end_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int BATCHES> INLINE void await_products_but_latest()
{
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(BATCHES) : "memory");
}

// Keeps the compiler from moving a use of the sums across the wgmma fences and waits.
INLINE void pin_sum(float &sum) { asm volatile("" : "+f"(sum)::"memory"); }
INLINE void pin_sum(i32 &sum) { asm volatile("" : "+r"(sum)::"memory"); }

INLINE void cluster_arrive() { asm volatile("barrier.cluster.arrive;" ::: "memory"); }
INLINE void cluster_wait() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

INLINE u32 in_block_of_cluster(u32 address, u32 block)
{
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(block));
    return address;
}

INLINE void write_in_cluster(u32 to, const Words<4> &words)
{
    asm volatile("st.shared::cluster.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(to), "r"(words.at[0]),
                 "r"(words.at[1]), "r"(words.at[2]), "r"(words.at[3])
                 : "memory");
}

INLINE Words<4> read_shared(u32 from)
{
    Words<4> words;
    asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words.at[0]), "=r"(words.at[1]), "=r"(words.at[2]), "=r"(words.at[3])
                 : "r"(from)
                 : "memory");
    return words;
}

#endif
