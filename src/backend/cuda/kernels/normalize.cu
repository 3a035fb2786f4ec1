// Softmax, or normalization by mean and variance. An item is a row to normalize; without ROWS, it
// is LANES neighbouring ones. A team of TEAM threads shares its steps, HELD for each at a time, so
// a row of one such chunk is read once. With SPLIT, several blocks share an item, in three
// launches. The host writes item_count(), step_count(), load(), compute() and store().

struct Arguments {
    ig_normalize_arguments split;
    Operands o;
};

enum {
    TEAMS = THREADS / TEAM,
    RESULTS = ROWS ? 1 : LANES,
    NEXT_MEMBER = ROWS ? 1 : TEAMS,
    CHUNK = TEAM * HELD
};

#define MINUS_INFINITY __uint_as_float(0xFF800000u)

// For a softmax the largest element and the sum of the exponentials from there. Otherwise the mean
// and the sum of the squared distances from it, which unlike raw squares does not cancel.
struct Summary {
    float count, centre[RESULTS], spread[RESULTS];
};

struct Chunk {
    Lanes<Input> values[HELD];
    int counts[HELD];
};

struct Role {
    Item item;
    Item steps; // 0 past the last item
    int member;
};

INLINE Summary empty_summary()
{
    Summary summary = {};
    UNROLLED_FOR (int r = 0; r < RESULTS; r++) summary.centre[r] = SOFTMAX ? MINUS_INFINITY : 0;
    return summary;
}

// All elements so far may be masked.
INLINE float exponent_base(float largest) { return largest == MINUS_INFINITY ? 0 : largest; }

INLINE void merge(Summary &into, const Summary &other)
{
    float count = into.count + other.count;
    float weight = into.count == 0 ? 1 : __fdividef(other.count, count);
    UNROLLED_FOR (int r = 0; r < RESULTS; r++) {
        if (SOFTMAX) {
            float largest = fmaxf(into.centre[r], other.centre[r]), base = exponent_base(largest);
            into.spread[r] = into.spread[r] * expf(into.centre[r] - base) +
                             other.spread[r] * expf(other.centre[r] - base);
            into.centre[r] = largest;
        } else {
            float distance = other.centre[r] - into.centre[r];
            into.spread[r] += other.spread[r] + into.count * weight * distance * distance;
            into.centre[r] += weight * distance;
        }
    }
    into.count = count;
}

#define EACH_VALUE(chunk, h, l)                                                                    \
    UNROLLED_FOR (int h = 0; h < HELD; h++)                                                        \
        EACH_LANE (l)                                                                              \
            if (ROWS ? l < chunk.counts[h] : chunk.counts[h] > 0)

INLINE Summary summary_of(const Chunk &chunk)
{
    Summary s = empty_summary();
    UNROLLED_FOR (int h = 0; h < HELD; h++) s.count += ROWS ? chunk.counts[h] : chunk.counts[h] > 0;
    EACH_VALUE(chunk, h, l)
    {
        float &centre = s.centre[l % RESULTS], x = widen(chunk.values[h].get(l));
        centre = SOFTMAX ? fmaxf(centre, x) : centre + x;
    }
    if (!SOFTMAX) {
        float share = 1 / fmaxf(s.count, 1.0f);
        UNROLLED_FOR (int r = 0; r < RESULTS; r++) s.centre[r] *= share;
    }
    EACH_VALUE(chunk, h, l)
    {
        float centre = s.centre[l % RESULTS];
        float distance = widen(chunk.values[h].get(l)) - (SOFTMAX ? exponent_base(centre) : centre);
        s.spread[l % RESULTS] += SOFTMAX ? expf(distance) : distance * distance;
    }
    return s;
}

// Afterwards each member has the whole team's.
INLINE void merge_team(Summary &summary)
{
    enum { SPAN = TEAM * NEXT_MEMBER, WARP_APART = NEXT_MEMBER > 32 ? NEXT_MEMBER : 32 };
    UNROLLED_FOR (int flip = NEXT_MEMBER; flip < 32 && flip < SPAN; flip *= 2) {
        Summary other = {__shfl_xor_sync(~0u, summary.count, flip)};
        UNROLLED_FOR (int r = 0; r < RESULTS; r++) {
            other.centre[r] = __shfl_xor_sync(~0u, summary.centre[r], flip);
            other.spread[r] = __shfl_xor_sync(~0u, summary.spread[r], flip);
        }
        merge(summary, other);
    }
    if (SPAN <= WARP_APART) return;
    __shared__ Summary shared[SPAN > WARP_APART ? THREADS : 1];
    shared[threadIdx.x] = summary;
    __syncthreads();
    int first = threadIdx.x / SPAN * SPAN + threadIdx.x % NEXT_MEMBER;
    summary = shared[first];
    ROLLED_FOR (int at = WARP_APART; at < SPAN; at += WARP_APART)
        merge(summary, shared[first + at]);
}

INLINE void read_chunk(const Operands &o, const Role &role, Item index, Chunk &chunk)
{
    UNROLLED_FOR (int h = 0; h < HELD; h++) {
        Item step = index * CHUNK + h * TEAM + role.member;
        chunk.counts[h] = load(o, role.item, step, step < role.steps, chunk.values[h]);
    }
}

// Of every `parts`-th chunk from `part`. It goes backwards, to end with what is needed first: in
// registers, or at least in the cache.
INLINE Summary summarize(const Operands &o, const Role &role, Item part, Item parts, Chunk &chunk)
{
    Summary summary = empty_summary();
    Item chunks = (step_count(o) + CHUNK - 1) / CHUNK;
    ROLLED_FOR (Item left = (chunks + parts - 1 - part) / parts; left > 0; left--) {
        read_chunk(o, role, part + (left - 1) * parts, chunk);
        merge(summary, summary_of(chunk));
    }
    merge_team(summary);
    return summary;
}

INLINE void apply(const Operands &o, const Role &role, Item part, Item parts,
                  const Summary &summary, Chunk &chunk)
{
    float scales[RESULTS];
    UNROLLED_FOR (int r = 0; r < RESULTS; r++)
        scales[r] =
            SOFTMAX ? 1 / summary.spread[r] : rsqrtf(summary.spread[r] / summary.count + EPSILON);
    ROLLED_FOR (Item index = part; index * CHUNK < role.steps; index += parts) {
        if (SPLIT || index > 0) read_chunk(o, role, index, chunk);
        Item first = index * CHUNK + role.member;
        Result results[HELD][LANES];
        UNROLLED_FOR (int h = 0; h < HELD; h++) {
            float values[LANES];
            EACH_LANE (l) {
                float distance = widen(chunk.values[h].get(l)) - summary.centre[l % RESULTS];
                values[l] = (SOFTMAX ? expf(distance) : distance) * scales[l % RESULTS];
            }
            compute(o, role.item, smaller<Item>(first + h * TEAM, role.steps - 1), values,
                    results[h]);
        }
        UNROLLED_FOR (int h = 0; h < HELD; h++)
            if (chunk.counts[h] > 0) store(o, role.item, first + h * TEAM, results[h]);
    }
}

INLINE Role begin(const Operands &o, u32 block)
{
    let_next_kernel_start();
    await_earlier_kernels();
    Item item = (Item)block * TEAMS + (ROWS ? threadIdx.x / TEAM : threadIdx.x % TEAMS);
    return {item, item < item_count(o) ? step_count(o) : 0,
            (int)(threadIdx.x / NEXT_MEMBER % TEAM)};
}

#if !SPLIT

extern "C" __global__ void __launch_bounds__(THREADS) normalize(const Arguments a)
{
    Role role = begin(a.o, blockIdx.x);
    Chunk chunk;
    Summary summary = summarize(a.o, role, 0, 1, chunk);
    apply(a.o, role, 0, 1, summary, chunk);
}

#else

INLINE Summary &summary_at(const Arguments &a, const Role &role, u32 part)
{
    return ((Summary *)a.split.summaries)[(u64)part * item_count(a.o) + role.item];
}

extern "C" __global__ void __launch_bounds__(THREADS) sum_parts(const Arguments a)
{
    u32 parts = a.split.parts, part = blockIdx.x % parts;
    Role role = begin(a.o, blockIdx.x / parts);
    Chunk chunk;
    Summary summary = summarize(a.o, role, part, parts, chunk);
    if (role.steps && role.member == 0) summary_at(a, role, part) = summary;
}

extern "C" __global__ void __launch_bounds__(THREADS) merge_parts(const Arguments a)
{
    u32 parts = a.split.parts;
    Role role = begin(a.o, blockIdx.x);
    Summary summary = empty_summary();
#pragma unroll 4
    for (u32 part = role.member; part < (role.steps ? parts : 0); part += TEAM)
        merge(summary, summary_at(a, role, part));
    merge_team(summary);
    if (role.steps && role.member == 0) summary_at(a, role, parts) = summary;
}

extern "C" __global__ void __launch_bounds__(THREADS) normalize(const Arguments a)
{
    u32 parts = a.split.parts;
    Role role = begin(a.o, blockIdx.x / parts);
    Chunk chunk;
    if (role.steps)
        apply(a.o, role, blockIdx.x % parts, parts, Summary(summary_at(a, role, parts)), chunk);
}

#endif
