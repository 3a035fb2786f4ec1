// Greedy NMS, a block an image. Candidates are sorted, then taken a batch at a time: all threads
// test the batch against the boxes kept so far and against itself, and one settles it in order.
// The workspace holds the boxes kept, then the keys.

enum { BATCH = 256, WORDS = BATCH / 32, PARTS = THREADS / BATCH, SCORES_AT_ONCE = 8 };

struct Box {
    float at[4], area;
    int kind;
};
static_assert(sizeof(Box) == IG_NMS_BOX_BYTES, "the host sizes the workspace");

INLINE Box box_at(const Arguments &a, int index)
{
    Box box;
    UNROLLED_FOR (int axis = 0; axis < 2; axis++) {
        float first = GET(0, blockIdx.x, index, axis), second = GET(0, blockIdx.x, index, 2 + axis);
        box.at[axis] = CENTRED ? first - second / 2 : first;
        box.at[2 + axis] = CENTRED ? first + second / 2 : second;
    }
    box.area = __fmul_rn(box.at[2] - box.at[0], box.at[3] - box.at[1]);
    box.kind = GET(2, blockIdx.x, index);
    return box;
}

// Products are never fused with sums, so that every back end keeps the same boxes.
INLINE bool clash(const Box &first, const Box &second, float max_iou)
{
    if (first.kind != second.kind) return false;
    float shared =
        __fmul_rn(fmaxf(0, fminf(first.at[2], second.at[2]) - fmaxf(first.at[0], second.at[0])),
                  fmaxf(0, fminf(first.at[3], second.at[3]) - fmaxf(first.at[1], second.at[1])));
    return (shared > 0 || max_iou < 0) && shared / (first.area + second.area - shared) > max_iou;
}

INLINE int gather_candidates(const Arguments &a, u64 *keys)
{
    __shared__ int count;
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    float min_score = GET(3, 0);
    for (int first = threadIdx.x; first < SIZE(1, 1); first += SCORES_AT_ONCE * THREADS) {
        float scores[SCORES_AT_ONCE];
        UNROLLED_FOR (int i = 0; i < SCORES_AT_ONCE; i++)
            scores[i] = GET(1, blockIdx.x, smaller(first + i * THREADS, SIZE(1, 1) - 1));
        UNROLLED_FOR (int i = 0; i < SCORES_AT_ONCE; i++)
            if (first + i * THREADS < SIZE(1, 1) && scores[i] > min_score)
                keys[atomicAdd(&count, 1)] = rank_key(scores[i], first + i * THREADS);
    }
    __syncthreads();
    return count;
}

struct Batch {
    Box boxes[BATCH];
    u32 clashes[BATCH][WORDS + 1]; // with later boxes of the batch; the odd pitch spreads the banks
    u8 dropped[PARTS][BATCH];      // by a box that was kept before
    u32 alive[WORDS];
    int survivors[BATCH], survivor_count;
};

INLINE void compare(Batch &batch, int count, const Box *kept, int kept_count, float max_iou)
{
    int own = threadIdx.x % BATCH, part = threadIdx.x / BATCH;
    bool dropped = own >= count;
    Box box = batch.boxes[dropped ? 0 : own];
    for (int k = part; k < kept_count && !dropped; k += PARTS)
        dropped = clash(kept[k], box, max_iou);
    batch.dropped[part][own] = dropped;
    for (int word = part; word < WORDS; word += PARTS) {
        u32 bits = 0;
        for (int other = 32 * word;
             !dropped && word >= own / 32 && other < smaller(32 * word + 32, count); other++)
            bits |= (u32)(other > own && clash(box, batch.boxes[other], max_iou)) << other % 32;
        batch.clashes[own][word] = bits;
    }
    __syncthreads();
    if (threadIdx.x >= BATCH) return;
    u32 alive = 1;
    UNROLLED_FOR (int p = 0; p < PARTS; p++) alive &= !batch.dropped[p][own];
    alive <<= own % 32;
    UNROLLED_FOR (int flip = 1; flip < 32; flip *= 2) alive |= __shfl_xor_sync(~0u, alive, flip);
    if (own % 32 == 0) batch.alive[own / 32] = alive;
}

INLINE void settle(Batch &batch)
{
    u32 alive[WORDS];
    int count = 0;
    UNROLLED_FOR (int word = 0; word < WORDS; word++) alive[word] = batch.alive[word];
    UNROLLED_FOR (int word = 0; word < WORDS; word++)
        while (alive[word]) {
            int box = 32 * word + __ffs(alive[word]) - 1;
            batch.survivors[count++] = box;
            alive[word] &= alive[word] - 1;
            UNROLLED_FOR (int later = word; later < WORDS; later++)
                alive[later] &= ~batch.clashes[box][later];
        }
    batch.survivor_count = count;
}

extern "C" __global__ void __launch_bounds__(THREADS) run(const Arguments a)
{
    __shared__ Batch batch;
    let_next_kernel_start();
    await_earlier_kernels();
    const int limit = SIZE(5, 1), own = threadIdx.x;
    Box *kept = (Box *)((char *)a.v.workspace + blockIdx.x * a.v.workspace_stride);
    u64 *keys = (u64 *)(kept + smaller(limit, SIZE(1, 1)));
    int candidates = gather_candidates(a, keys), kept_count = 0;
    const u64 *sorted = sort_keys(keys, candidates);
    float max_iou = GET(4, 0);

    for (int first = 0; first < candidates && kept_count <= limit; first += BATCH) {
        int count = smaller<int>(BATCH, candidates - first);
        if (own < count) batch.boxes[own] = box_at(a, key_index(sorted[first + own]));
        __syncthreads();
        compare(batch, count, kept, kept_count, max_iou);
        __syncthreads();
        if (own == 0) settle(batch);
        __syncthreads();
        if (own < batch.survivor_count && kept_count + own < limit) {
            kept[kept_count + own] = batch.boxes[batch.survivors[own]];
            SET(5, (int)key_index(sorted[first + batch.survivors[own]]), blockIdx.x,
                kept_count + own);
        }
        kept_count += batch.survivor_count;
        __syncthreads();
    }
    for (int i = kept_count + own; i < limit; i += THREADS) SET(5, -1, blockIdx.x, i);
    if (own != 0) return;
    SET(6, smaller(kept_count, limit), blockIdx.x);
    SET(7, kept_count > limit, blockIdx.x);
}
