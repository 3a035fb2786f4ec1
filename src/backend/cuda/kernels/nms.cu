// Greedy NMS, a block an image. Candidates are sorted, then taken a batch at a time: all threads
// test the batch against the boxes kept so far and against itself, and one settles it in order.
// The workspace holds the boxes kept, room for the best keys if there can be many, then the keys.

enum { BATCH = 256, WORDS = BATCH / 32, PARTS = THREADS / BATCH, SCORES_AT_ONCE = 8 };
enum { ROWS_AT_ONCE = 2 * THREADS, WANTED = 1024 };

struct Box {
    float at[4], area;
    int kind;
};
static_assert(sizeof(Box) == IG_NMS_BOX_BYTES, "the host sizes the workspace");

INLINE Box box_at(const Arguments &a, int index)
{
    Box box;
    int row = index / SIZE(0, 2), label = index % SIZE(0, 2);
    UNROLLED_FOR (int axis = 0; axis < 2; axis++) {
        float first = GET(0, blockIdx.x, row, label, axis),
              second = GET(0, blockIdx.x, row, label, 2 + axis);
        box.at[axis] = CENTRED ? first - second / 2 : first;
        box.at[2 + axis] = CENTRED ? first + second / 2 : second;
    }
    box.area = __fmul_rn(box.at[2] - box.at[0], box.at[3] - box.at[1]);
    box.kind = GET(2, blockIdx.x, row, label);
    return box;
}

struct Rule {
    float max_iou, distance_power;
};

// As ig_box_distance.
INLINE float box_distance(const float *a, const float *b)
{
    float apart = 0, diagonal = 0;
    UNROLLED_FOR (int axis = 0; axis < 2; axis++) {
        float gap = (a[axis] + a[2 + axis] - (b[axis] + b[2 + axis])) / 2;
        float side = fmaxf(a[2 + axis], b[2 + axis]) - fminf(a[axis], b[axis]);
        apart += __fmul_rn(gap, gap);
        diagonal += __fmul_rn(side, side);
    }
    return diagonal > 0 ? apart / diagonal : 0;
}

// Products are never fused with sums, so that every back end keeps the same boxes.
INLINE bool clash(const Box &first, const Box &second, Rule rule)
{
    if (first.kind != second.kind) return false;
    float shared =
        __fmul_rn(fmaxf(0, fminf(first.at[2], second.at[2]) - fmaxf(first.at[0], second.at[0])),
                  fmaxf(0, fminf(first.at[3], second.at[3]) - fmaxf(first.at[1], second.at[1])));
    if (!(shared > 0 || rule.max_iou < 0)) return false;
    float iou = shared / (first.area + second.area - shared);
    if (BY_DISTANCE && iou > rule.max_iou)
        iou -= powf(box_distance(first.at, second.at), rule.distance_power);
    return iou > rule.max_iou;
}

// Where one step leads from each score to the next, no division is needed to find them.
template <bool EVEN> INLINE void gather_scores(const Arguments &a, u64 *keys, int *count)
{
    const int labels = SIZE(1, 2), total = SIZE(1, 1) * labels;
    float min_score = GET(3, 0);
    for (int first = threadIdx.x; first < total; first += SCORES_AT_ONCE * THREADS) {
        float scores[SCORES_AT_ONCE];
        UNROLLED_FOR (int i = 0; i < SCORES_AT_ONCE; i++) {
            u32 at = smaller(first + i * THREADS, total - 1);
            u32 row = !EVEN ? at / labels : labels == 1 ? at : 0;
            scores[i] = GET(1, blockIdx.x, row, at - row * labels);
        }
        UNROLLED_FOR (int i = 0; i < SCORES_AT_ONCE; i++)
            if (first + i * THREADS < total && scores[i] > min_score)
                keys[atomicAdd(count, 1)] = rank_key(scores[i], first + i * THREADS);
    }
}

// Lists the boxes that the mask lets in, a run at a time, and shares their scores among the
// threads.
INLINE void gather_masked_scores(const Arguments &a, u64 *keys, int *count)
{
    __shared__ unsigned short rows[ROWS_AT_ONCE];
    __shared__ int row_count;
    const u32 labels = SIZE(1, 2);
    float min_score = GET(3, 0);
    for (int start = 0; start < SIZE(1, 1); start += ROWS_AT_ONCE) {
        if (threadIdx.x == 0) row_count = 0;
        __syncthreads();
        UNROLLED_FOR (int i = 0; i < ROWS_AT_ONCE / THREADS; i++) {
            int row = i * THREADS + threadIdx.x;
            if (start + row < SIZE(1, 1) && GET(5, blockIdx.x, start + row))
                rows[atomicAdd(&row_count, 1)] = row;
        }
        __syncthreads();
        const int total = row_count * labels;
        for (int first = threadIdx.x; first < total; first += SCORES_AT_ONCE * THREADS) {
            float scores[SCORES_AT_ONCE];
            u32 numbers[SCORES_AT_ONCE];
            UNROLLED_FOR (int i = 0; i < SCORES_AT_ONCE; i++) {
                u32 at = smaller(first + i * THREADS, total - 1), row = start + rows[at / labels];
                scores[i] = GET(1, blockIdx.x, row, at % labels);
                numbers[i] = row * labels + at % labels;
            }
            UNROLLED_FOR (int i = 0; i < SCORES_AT_ONCE; i++)
                if (first + i * THREADS < total && scores[i] > min_score)
                    keys[atomicAdd(count, 1)] = rank_key(scores[i], numbers[i]);
        }
        __syncthreads();
    }
}

INLINE int gather_candidates(const Arguments &a, u64 *keys)
{
    __shared__ int count;
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    const auto &strides = a.v.tensors[1].strides;
    if (a.v.tensors[5].strides[1] != 0 || (SIZE(1, 1) > 0 && !GET(5, blockIdx.x, 0)))
        gather_masked_scores(a, keys, &count);
    else if (SIZE(1, 2) == 1 || strides[1] == SIZE(1, 2) * strides[2])
        gather_scores<true>(a, keys, &count);
    else
        gather_scores<false>(a, keys, &count);
    __syncthreads();
    return count;
}

// A low threshold lets in far more candidates than are ever looked at. A sample gives a key that
// about WANTED of them reach, and those go to `best`. Returns their number, or 0 if they do not
// fit.
INLINE int pick_best(const u64 *keys, int count, u64 *best)
{
    __shared__ int picked;
    if (threadIdx.x == 0) picked = 0;
    best[threadIdx.x] = keys[(i64)threadIdx.x * count / THREADS];
    __syncthreads();
    const u64 least = sort_keys(best, THREADS)[1 + THREADS * WANTED / count];
#pragma unroll 8
    for (int i = threadIdx.x; i < count; i += THREADS) {
        u64 key = keys[i];
        int at = key >= least ? atomicAdd(&picked, 1) : IG_NMS_BEST_KEYS;
        if (at < IG_NMS_BEST_KEYS) best[at] = key;
    }
    __syncthreads();
    return picked <= IG_NMS_BEST_KEYS ? picked : 0;
}

struct Batch {
    Box boxes[BATCH];
    u32 clashes[BATCH][WORDS + 1]; // with later boxes of the batch; the odd pitch spreads the banks
    u8 dropped[PARTS][BATCH];      // by a box that was kept before
    u32 alive[WORDS];
    int survivors[BATCH], survivor_count;
};

INLINE void compare(Batch &batch, int count, const Box *kept, int kept_count, Rule rule)
{
    int own = threadIdx.x % BATCH, part = threadIdx.x / BATCH;
    bool dropped = own >= count;
    Box box = batch.boxes[dropped ? 0 : own];
    for (int k = part; k < kept_count && !dropped; k += PARTS) dropped = clash(kept[k], box, rule);
    batch.dropped[part][own] = dropped;
    for (int word = part; word < WORDS; word += PARTS) {
        u32 bits = 0;
        for (int other = 32 * word;
             !dropped && word >= own / 32 && other < smaller(32 * word + 32, count); other++)
            bits |= (u32)(other > own && clash(box, batch.boxes[other], rule)) << other % 32;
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

INLINE void settle(Batch &batch, int most)
{
    u32 alive[WORDS];
    int count = 0;
    UNROLLED_FOR (int word = 0; word < WORDS; word++) alive[word] = batch.alive[word];
    UNROLLED_FOR (int word = 0; word < WORDS; word++)
        while (alive[word] && count < most) {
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
    const int limit = SIZE(6, 1), own = threadIdx.x;
    Box *kept = (Box *)((char *)a.v.workspace + blockIdx.x * a.v.workspace_stride);
    const int scores = SIZE(1, 1) * SIZE(1, 2);
    u64 *best = (u64 *)(kept + smaller(limit, scores));
    u64 *keys = best + (scores > IG_NMS_BEST_KEYS ? IG_NMS_BEST_KEYS : 0);
    int candidates = gather_candidates(a, keys), kept_count = 0;
    int ranked = candidates > IG_NMS_BEST_KEYS ? pick_best(keys, candidates, best) : 0;
    if (ranked <= limit) best = keys, ranked = candidates;
    const u64 *sorted = sort_keys(best, ranked);
    const Rule rule = {GET(4, 0), a.v.distance_power};
    if (rule.max_iou >= NO_SUPPRESSION) {
        kept_count = candidates;
        for (int i = own; i < smaller(candidates, limit); i += THREADS)
            SET(6, (int)key_index(sorted[i]), blockIdx.x, i);
        candidates = 0;
    }

    for (int first = 0, count; first < candidates && kept_count <= limit; first += count) {
        if (first == ranked) sorted = sort_keys(keys, ranked = candidates);
        count = smaller<int>(BATCH, ranked - first);
        if (own < count) batch.boxes[own] = box_at(a, key_index(sorted[first + own]));
        __syncthreads();
        compare(batch, count, kept, kept_count, rule);
        __syncthreads();
        if (own == 0) settle(batch, limit + 1 - kept_count);
        __syncthreads();
        if (own < batch.survivor_count && kept_count + own < limit) {
            kept[kept_count + own] = batch.boxes[batch.survivors[own]];
            SET(6, (int)key_index(sorted[first + batch.survivors[own]]), blockIdx.x,
                kept_count + own);
        }
        kept_count += batch.survivor_count;
        __syncthreads();
    }
    for (int i = kept_count + own; i < limit; i += THREADS) SET(6, -1, blockIdx.x, i);
    if (own != 0) return;
    SET(7, smaller(kept_count, limit), blockIdx.x);
    SET(8, kept_count > limit, blockIdx.x);
}
