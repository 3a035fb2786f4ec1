// Keys as ig_rank_key makes them, sorted by a whole block.

enum { SHARED_KEYS = 2048 };

INLINE u64 rank_key(float value, u32 index)
{
    u32 bits = value == 0 ? 0 : __float_as_uint(value);
    bits = value != value ? 0 : bits >> 31 ? ~bits : bits | 0x80000000u;
    return (u64)bits << 32 | ~index;
}

INLINE u32 key_index(u64 key) { return ~(u32)key; }

// Bitonic, largest first. `keys` has room up to a power of 2. Returns where the sorted ones are.
INLINE const u64 *sort_keys(u64 *keys, int count)
{
    __shared__ u64 near[SHARED_KEYS];
    int size = 1;
    while (size < count) size *= 2;
    u64 *sorted = size <= SHARED_KEYS ? near : keys;
    for (int i = threadIdx.x; i < size; i += THREADS) sorted[i] = i < count ? keys[i] : 0;
    __syncthreads();
    for (int half_run = 1; half_run < size; half_run *= 2)
        for (int gap = half_run; gap > 0; gap /= 2) {
            for (int pair = threadIdx.x; pair < size / 2; pair += THREADS) {
                int low = 2 * pair - (pair & (gap - 1));
                u64 first = sorted[low], second = sorted[low + gap];
                if ((first < second) == ((pair & half_run) != 0)) continue;
                sorted[low] = second;
                sorted[low + gap] = first;
            }
            __syncthreads();
        }
    return sorted;
}
