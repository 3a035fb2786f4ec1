// Attention with mma.sync, whose scores never leave the registers. A warp takes 16 queries, and
// goes through the keys and values KEYS at a time, rescaling its sums as the largest score grows.
// A key has KEY_BYTES and a value VALUE_BYTES. The host writes query_count(),
// key_count(), queries_of(), keys_of(), values_of(), and score() or else SCALE.

enum {
    KEY_STEPS = (KEY_BYTES + 63) / 64,
    VALUE_STEPS = (VALUE_BYTES + 31) / 32,
    VALUES_AT = KEYS * KEY_PITCH,
    STAGE_BYTES = VALUES_AT + KEYS * VALUE_PITCH
};

#define MINUS_INFINITY __uint_as_float(0xFF800000u)

// A thread has two neighbouring columns of every 8, in two rows that are 8 apart. The last sums
// are those of a column of ones, and so the totals of the weights.
struct Rows {
    int batch, first;
    Sixteen queries[KEY_STEPS][2];
    float largest[2], sums[2 * VALUE_STEPS + 1][2][LANES];
};

// Rows past the end, and the bytes that fill the last step, are zero.
template <int BYTES, int PADDED_BYTES, int PITCH>
INLINE void fetch(char *to, const Matrix &from, int first, int end)
{
    enum { UNITS = PADDED_BYTES / 16 };
    UNROLLED_FOR (int i = 0; i < (KEYS * UNITS + THREADS - 1) / THREADS; i++) {
        int row = (threadIdx.x + i * THREADS) / UNITS,
            byte = (threadIdx.x + i * THREADS) % UNITS * 16;
        if (row >= KEYS) break;
        Copy copy;
        copy.start(to + row * PITCH + byte,
                   (const char *)(from.data + first * from.stride + row * from.stride) + byte,
                   first + row < end && byte < BYTES ? 16 : 0);
        copy.land(to + row * PITCH + byte);
    }
}

INLINE float power_of_two(float x)
{
#if ARCHITECTURE
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#else
    return exp2f(x);
#endif
}

// A mask may be so large that only the difference is safe to scale.
INLINE float weight_of(float score, float base)
{
    const float log2_e = 1.44269504f;
#ifdef SCALE
    return power_of_two(fmaf(score, SCALE * log2_e, -base * (SCALE * log2_e)));
#else
    return power_of_two((score - base) * log2_e);
#endif
}

// The depth is in the order that makes a thread's share of a key 16 neighbouring bytes.
INLINE void read_queries(const Operands &o, Rows &rows)
{
    const Matrix queries = queries_of(o, rows.batch);
    UNROLLED_FOR (int h = 0; h < 2; h++)
        UNROLLED_FOR (int step = 0; step < KEY_STEPS; step++) {
            int row = rows.first + 8 * h, byte = 64 * step + threadIdx.x % 4 * 16;
            Sixteen words = {};
            if (row < query_count(o) && byte < KEY_BYTES)
                words =
                    *(const Sixteen *)((const char *)(queries.data + row * queries.stride) + byte);
            UNROLLED_FOR (int w = 0; w < 4; w++)
                rows.queries[step][w / 2].at[w % 2 * 2 + h] = words.at[w];
        }
}

typedef float Scores[KEYS / 8][2][LANES];

// Where the number of keys is fixed, the compiler drops the work for those that are not there.
#define EACH_EIGHT_KEYS(n, keys)                                                                   \
    UNROLLED_FOR (int n = 0; n < KEYS / 8; n++)                                                    \
        if (8 * n < keys)

INLINE void find_scores(const Operands &o, const char *stage, int first_key, int keys,
                        const Rows &rows, Scores &scores)
{
    const int lane = threadIdx.x % 32;
    EACH_EIGHT_KEYS(n, keys)
    {
        UNROLLED_FOR (int step = 0; step < KEY_STEPS; step++) {
            Sixteen key = *(const Sixteen *)(stage + (8 * n + lane / 4) * KEY_PITCH + 64 * step +
                                             lane % 4 * 16);
            UNROLLED_FOR (int k = 0; k < 2; k++)
                mma(scores[n][0][0], scores[n][0][1], scores[n][1][0], scores[n][1][1],
                    rows.queries[step][k], key.at[2 * k], key.at[2 * k + 1]);
        }
        int key = 8 * n + lane % 4 * LANES,
            count = 8 * n + 8 <= keys ? LANES : smaller(keys - key, LANES);
        UNROLLED_FOR (int h = 0; h < 2; h++) {
#ifndef SCALE
            score(o, rows.batch, smaller(rows.first + 8 * h, query_count(o) - 1),
                  count > 0 ? first_key + key : 0, count, scores[n][h], scores[n][h]);
#endif
            EACH_LANE (l)
                if (l >= count) scores[n][h][l] = MINUS_INFINITY;
        }
    }
}

INLINE void turn_into_weights(Rows &rows, int keys, Scores &scores)
{
    UNROLLED_FOR (int h = 0; h < 2; h++) {
        float largest = rows.largest[h];
        EACH_EIGHT_KEYS(n, keys)
        {
            largest = fmaxf(largest, fmaxf(scores[n][h][0], scores[n][h][1]));
        }
        UNROLLED_FOR (int flip = 1; flip < 4; flip *= 2)
            largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, flip));
        float base = largest == MINUS_INFINITY ? 0 : largest; // all may be masked so far
        float shrink = weight_of(rows.largest[h] - base, 0);
        rows.largest[h] = largest;
        UNROLLED_FOR (int n = 0; n <= 2 * VALUE_STEPS; n++)
            EACH_LANE (l) rows.sums[n][h][l] *= shrink;
        EACH_EIGHT_KEYS(n, keys)
        {
            EACH_LANE (l) scores[n][h][l] = weight_of(scores[n][h][l], base);
        }
    }
}

INLINE u32 pair_of(const float (&values)[LANES])
{
    Lanes<Input> pair = {};
    pack(pair, &values[0]);
    return pair.words[0];
}

INLINE void add_values(float (&sums)[2][LANES], const Sixteen &weights, u32 early, u32 late)
{
    mma(sums[0][0], sums[0][1], sums[1][0], sums[1][1], weights, early, late);
}

INLINE void take_keys(const Operands &o, const char *stage, int first_key, int keys, Rows &rows)
{
    const int lane = threadIdx.x % 32;
    Scores scores = {};
    find_scores(o, stage, first_key, keys, rows, scores);
    turn_into_weights(rows, keys, scores);
    UNROLLED_FOR (int k = 0; k < KEYS / 16; k++) {
        if (16 * k >= keys) break;
        Sixteen weights;
        UNROLLED_FOR (int w = 0; w < 4; w++) weights.at[w] = pair_of(scores[2 * k + w / 2][w % 2]);
        UNROLLED_FOR (int step = 0; step < VALUE_STEPS; step++) {
            Sixteen values =
                read_transposed(stage + VALUES_AT + (16 * k + lane % 16) * VALUE_PITCH + 32 * step +
                                lane / 16 * 16);
            add_values(rows.sums[2 * step], weights, values.at[0], values.at[1]);
            add_values(rows.sums[2 * step + 1], weights, values.at[2], values.at[3]);
        }
        add_values(rows.sums[2 * VALUE_STEPS], weights, PAIR_OF_ONES, PAIR_OF_ONES);
    }
}

INLINE void finish_rows(const Operands &o, Rows &rows)
{
    UNROLLED_FOR (int h = 0; h < 2; h++) {
        if (rows.first + 8 * h >= query_count(o)) break;
        float scale = key_count(o) ? __fdividef(1, rows.sums[2 * VALUE_STEPS][h][0]) : 0;
        int row = rows.batch * query_count(o) + rows.first + 8 * h;
        UNROLLED_FOR (int n = 0; n < VALUE_BYTES / 16; n++) {
            const float results[1][LANES] = {
                {rows.sums[n][h][0] * scale, rows.sums[n][h][1] * scale}};
            finish(o, RowsFrom<>{row}, row + 1, 8 * n + threadIdx.x % 4 * LANES, LANES, results);
        }
    }
}

INLINE void fetch_keys(const Operands &o, int batch, int first, char *stage)
{
    if (first >= key_count(o)) return;
    fetch<KEY_BYTES, 64 * KEY_STEPS, KEY_PITCH>(stage, keys_of(o, batch), first, key_count(o));
    fetch<VALUE_BYTES, 32 * VALUE_STEPS, VALUE_PITCH>(stage + VALUES_AT, values_of(o, batch), first,
                                                      key_count(o));
}

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS) attention(const Operands o)
{
    DYNAMIC_SHARED(ring);
    let_next_kernel_start();
    const u32 blocks = (query_count(o) + THREADS / 2 - 1) / (THREADS / 2);
    const int first_row = (blockIdx.x % blocks * THREADS + threadIdx.x) / 32 * 16;
    const int whole = key_count(o) / KEYS, rest = key_count(o) % KEYS;
    const bool has_rows = first_row < query_count(o);
    Rows rows = {(int)(blockIdx.x / blocks), first_row + (int)threadIdx.x % 32 / 4};
    rows.largest[0] = rows.largest[1] = MINUS_INFINITY;
    await_earlier_kernels();
    UNROLLED_FOR (int i = 0; i < STAGES - 1; i++) {
        fetch_keys(o, rows.batch, i * KEYS, ring + i * STAGE_BYTES);
        end_batch_of_copies();
    }
    read_queries(o, rows);

    ROLLED_FOR (u32 i = 0; i < whole; i++) {
        await_copies_but_latest<STAGES - 2>();
        __syncthreads();
        fetch_keys(o, rows.batch, (i + STAGES - 1) * KEYS,
                   ring + (i + STAGES - 1) % STAGES * STAGE_BYTES);
        end_batch_of_copies();
        if (has_rows) take_keys(o, ring + i % STAGES * STAGE_BYTES, i * KEYS, KEYS, rows);
    }
    if (rest) {
        await_copies_but_latest<0>();
        __syncthreads();
        if (has_rows) take_keys(o, ring + whole % STAGES * STAGE_BYTES, whole * KEYS, rest, rows);
    }
    finish_rows(o, rows);
}
