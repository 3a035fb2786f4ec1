// A merge sort of the rows of `keys`. `sort_runs` orders runs of up to a tile in shared memory, and
// each `merge_runs` doubles their width. A run keeps only its first `kept` entries.
// No two entries are equal, since the index decides last, so the result is that of a stable sort.

struct __align__(2 * sizeof(Key)) Entry
{
    Key key;
    u32 index;
};
static_assert(sizeof(Entry) == 2 * sizeof(Key), "the host sizes the workspace");

#define NO_INDEX 0xFFFFFFFFu

INLINE Key key_at(const Arguments &a, i64 row, i64 i, int column)
{
    const Key sign = (Key)1 << (8 * sizeof(Bits) - 1);
    const Key infinity = (sign - 1) >> FRACTION_BITS << FRACTION_BITS;
    Key key = element<Bits>(a.v.keys, row, i, column), magnitude = key & ~sign;
    if (FRACTION_BITS)
        key = magnitude > infinity ? ~(Key)0 : key & sign ? sign - magnitude : sign + magnitude;
    else
        key = IS_BOOL ? (Key)(key != 0) : IS_SIGNED ? key ^ sign : key;
    return DESCENDING ? ~key : key;
}

INLINE bool precedes(const Arguments &a, i64 row, const Entry &x, const Entry &y)
{
    if (x.key != y.key) return x.key < y.key;
    if (TUPLES && x.index != NO_INDEX && y.index != NO_INDEX)
        for (int column = 1; column < a.v.keys.dims[2]; column++) {
            Key first = key_at(a, row, x.index, column), second = key_at(a, row, y.index, column);
            if (first != second) return first < second;
        }
    return x.index < y.index;
}

// The last pass of a sort has no `to`, and writes the result.
INLINE void put(const Arguments &a, i64 row, i64 at, const Entry &entry)
{
    if (a.v.to)
        ((Entry *)a.v.to)[row * a.v.keys.dims[1] + at] = entry;
    else
        element<int>(a.v.tensors[1], row, at) = (int)entry.index;
}

struct Place {
    i64 row, start, at; // `start` is that of the run
    bool exists;
};

// Of one of the slots, where each run has `slots_a_run`.
INLINE Place place_of(const ig_sort_pass &p, i64 slot, i64 slots_a_run)
{
    i64 run = slot / slots_a_run;
    Place place;
    place.row = run / p.runs;
    place.start = run % p.runs * p.width;
    place.at = place.start + slot % slots_a_run;
    place.exists = place.row < p.keys.dims[0] && place.at < p.keys.dims[1];
    return place;
}

// Bitonic. Short rows share a tile.
extern "C" __global__ void __launch_bounds__(THREADS) sort_runs(const Arguments a)
{
    __shared__ Entry tile[TILE];
    let_next_kernel_start();
    await_earlier_kernels();
    const int width = (int)a.v.width;
    const i64 first_slot = (i64)blockIdx.x * TILE;
    for (int slot = threadIdx.x; slot < TILE; slot += THREADS) {
        Place place = place_of(a.v, first_slot + slot, width);
        bool has_key = place.exists && a.v.keys.dims[2] > 0;
        tile[slot].key = has_key ? key_at(a, place.row, place.at, 0) : ~(Key)0;
        tile[slot].index = place.exists ? (u32)place.at : NO_INDEX;
    }
    __syncthreads();
    for (int size = 2; size <= width; size *= 2)
        for (int gap = size / 2; gap > 0; gap /= 2) {
            for (int pair = threadIdx.x; pair < TILE / 2; pair += THREADS) {
                int low = 2 * pair - (pair & (gap - 1));
                i64 row = TUPLES ? place_of(a.v, first_slot + low, width).row : 0;
                Entry first = tile[low], second = tile[low + gap];
                bool falls = size < width && (low & size) != 0;
                if (precedes(a, row, second, first) == falls) continue;
                tile[low] = second;
                tile[low + gap] = first;
            }
            __syncthreads();
        }
    for (int slot = threadIdx.x; slot < TILE; slot += THREADS) {
        Place place = place_of(a.v, first_slot + slot, width);
        if (place.exists && place.at - place.start < a.v.kept)
            put(a, place.row, place.at, tile[slot]);
    }
}

// A thread an entry, which finds how many of the other run's come before it.
extern "C" __global__ void __launch_bounds__(THREADS) merge_runs(const Arguments a)
{
    let_next_kernel_start();
    await_earlier_kernels();
    const i64 length = a.v.keys.dims[1], held = smaller(a.v.width, a.v.kept);
    Place place = place_of(a.v, (i64)blockIdx.x * THREADS + threadIdx.x, held);
    if (!place.exists) return;
    const Entry *entries = (const Entry *)a.v.from + place.row * length;
    const Entry own = entries[place.at];
    i64 other = place.start ^ a.v.width, low = 0, high = smaller(held, length - other);
    while (low < high) {
        i64 middle = (low + high) / 2;
        if (precedes(a, place.row, entries[other + middle], own))
            low = middle + 1;
        else
            high = middle;
    }
    i64 rank = place.at - place.start + low;
    if (rank < a.v.kept) put(a, place.row, smaller(place.start, other) + rank, own);
}
