// Attention with mma.sync, whose scores never leave the registers. A warp takes 16 queries, and
// goes through the keys and values KEYS at a time, rescaling its sums as the largest score grows.
// A key has KEY_BYTES and a value VALUE_BYTES. The host writes score().

struct Arguments {
    ig_attention_arguments attention;
    Operands o;
};

enum {
    KEY_STEPS = (KEY_BYTES + 63) / 64,
    VALUE_STEPS = (VALUE_BYTES + 31) / 32,
    VALUES_AT = KEYS * KEY_PITCH,
    STAGE_BYTES = VALUES_AT + KEYS * VALUE_PITCH
};

#define MINUS_INFINITY __uint_as_float(0xFF800000u)

// A thread has two neighbouring columns of every 8, in two rows that are 8 apart.
struct Rows {
    int batch, first;
    Sixteen queries[KEY_STEPS][2];
    float largest[2], total[2], sums[2 * VALUE_STEPS][2][LANES];
};

// Rows past the end, and the bytes that fill the last step, are zero.
template <int BYTES, int PADDED_BYTES, int PITCH>
INLINE void fetch(char *to, const Input *from, i64 stride, int rows)
{
    for (int unit = threadIdx.x; unit < KEYS * PADDED_BYTES / 16; unit += blockDim.x) {
        int row = unit / (PADDED_BYTES / 16), byte = unit % (PADDED_BYTES / 16) * 16;
        Copy copy;
        copy.start(to + row * PITCH + byte, (const char *)(from + row * stride) + byte,
                   row < rows && byte < BYTES ? 16 : 0);
        copy.land(to + row * PITCH + byte);
    }
}

INLINE float exponential(float x)
{
#if ARCHITECTURE
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.44269504f));
    return x;
#else
    return expf(x);
#endif
}

// The depth is in the order that makes a thread's share of a key 16 neighbouring bytes.
INLINE void read_queries(const ig_attention_arguments &m, Rows &rows)
{
    const Input *queries = matrix_of(m.queries, m.batch, rows.batch);
    UNROLLED_FOR (int h = 0; h < 2; h++)
        UNROLLED_FOR (int step = 0; step < KEY_STEPS; step++) {
            int row = rows.first + 8 * h, byte = 64 * step + threadIdx.x % 4 * 16;
            Sixteen words = {};
            if (row < m.rows && byte < KEY_BYTES)
                words = *(const Sixteen *)((const char *)(queries + row * m.queries.outer_stride) +
                                           byte);
            UNROLLED_FOR (int w = 0; w < 4; w++)
                rows.queries[step][w / 2].at[w % 2 * 2 + h] = words.at[w];
        }
}

typedef float Scores[KEYS / 8][2][LANES];

template <bool WHOLE>
INLINE void find_scores(const Arguments &a, const char *stage, int first_key, const Rows &rows,
                        Scores &scores)
{
    const int lane = threadIdx.x % 32, length = a.attention.length;
    UNROLLED_FOR (int n = 0; n < KEYS / 8; n++) {
        float products[2][LANES] = {};
        if (WHOLE || first_key + 8 * n < length)
            UNROLLED_FOR (int step = 0; step < KEY_STEPS; step++) {
                Sixteen key = *(const Sixteen *)(stage + (8 * n + lane / 4) * KEY_PITCH +
                                                 64 * step + lane % 4 * 16);
                UNROLLED_FOR (int k = 0; k < 2; k++)
                    mma(products[0][0], products[0][1], products[1][0], products[1][1],
                        rows.queries[step][k], key.at[2 * k], key.at[2 * k + 1]);
            }
        int key = first_key + 8 * n + lane % 4 * LANES,
            count = WHOLE ? LANES : smaller(length - key, LANES);
        UNROLLED_FOR (int h = 0; h < 2; h++) {
            score(a.o, rows.batch, smaller(rows.first + 8 * h, a.attention.rows - 1),
                  count > 0 ? key : 0, count, products[h], scores[n][h]);
            EACH_LANE (l)
                if (l >= count) scores[n][h][l] = MINUS_INFINITY;
        }
    }
}

INLINE void turn_into_weights(Rows &rows, Scores &scores)
{
    UNROLLED_FOR (int h = 0; h < 2; h++) {
        float largest = rows.largest[h];
        UNROLLED_FOR (int n = 0; n < KEYS / 8; n++)
            EACH_LANE (l) largest = fmaxf(largest, scores[n][h][l]);
        UNROLLED_FOR (int flip = 1; flip < 4; flip *= 2)
            largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, flip));
        float base = largest == MINUS_INFINITY ? 0 : largest; // all may be masked so far
        float shrink = exponential(rows.largest[h] - base);
        rows.largest[h] = largest;
        rows.total[h] *= shrink;
        UNROLLED_FOR (int n = 0; n < 2 * VALUE_STEPS; n++)
            EACH_LANE (l) rows.sums[n][h][l] *= shrink;
        UNROLLED_FOR (int n = 0; n < KEYS / 8; n++)
            EACH_LANE (l) rows.total[h] += scores[n][h][l] = exponential(scores[n][h][l] - base);
    }
}

template <bool WHOLE>
INLINE void take_keys(const Arguments &a, const char *stage, int first_key, Rows &rows)
{
    const int lane = threadIdx.x % 32;
    Scores scores;
    find_scores<WHOLE>(a, stage, first_key, rows, scores);
    turn_into_weights(rows, scores);
    UNROLLED_FOR (int k = 0; k < KEYS / 16; k++) {
        if (!WHOLE && first_key + 16 * k >= a.attention.length) break;
        Sixteen weights;
        UNROLLED_FOR (int w = 0; w < 4; w++) {
            Lanes<Input> pair = {};
            pack(pair, (const float *)scores[2 * k + w / 2][w % 2]);
            weights.at[w] = pair.words[0];
        }
        UNROLLED_FOR (int step = 0; step < VALUE_STEPS; step++) {
            Sixteen values =
                read_transposed(stage + VALUES_AT + (16 * k + lane % 16) * VALUE_PITCH + 32 * step +
                                lane / 16 * 16);
            UNROLLED_FOR (int half = 0; half < 2; half++) {
                float(&sums)[2][LANES] = rows.sums[2 * step + half];
                mma(sums[0][0], sums[0][1], sums[1][0], sums[1][1], weights, values.at[2 * half],
                    values.at[2 * half + 1]);
            }
        }
    }
}

INLINE void finish_rows(const Arguments &a, Rows &rows)
{
    float scales[2];
    UNROLLED_FOR (int h = 0; h < 2; h++) {
        UNROLLED_FOR (int flip = 1; flip < 4; flip *= 2)
            rows.total[h] += __shfl_xor_sync(~0u, rows.total[h], flip);
        scales[h] = a.attention.length ? 1 / rows.total[h] : 0;
    }
    int matrix_row = rows.batch * a.attention.rows;
    UNROLLED_FOR (int n = 0; n < VALUE_BYTES / 16; n++) {
        UNROLLED_FOR (int h = 0; h < 2; h++)
            EACH_LANE (l) rows.sums[n][h][l] *= scales[h];
        finish(a.o, RowsFrom<1, 8>{matrix_row + rows.first}, matrix_row + a.attention.rows,
               8 * n + threadIdx.x % 4 * LANES, LANES, rows.sums[n]);
    }
}

extern "C" __global__ void __launch_bounds__(MOST_THREADS, RESIDENT_BLOCKS)
    attention(const Arguments a)
{
    DYNAMIC_SHARED(stages);
    let_next_kernel_start();
    const ig_attention_arguments &m = a.attention;
    u32 blocks = gridDim.x / m.batch.count;
    int first_row = (blockIdx.x % blocks * blockDim.x + threadIdx.x) / 32 * 16;
    Rows rows = {(int)(blockIdx.x / blocks), first_row + (int)threadIdx.x % 32 / 4};
    rows.largest[0] = rows.largest[1] = MINUS_INFINITY;
    const Input *keys = matrix_of(m.keys, m.batch, rows.batch),
                *values = matrix_of(m.values, m.batch, rows.batch);
    await_earlier_kernels();
    read_queries(m, rows);

    ROLLED_FOR (int next = 0; next < m.length + KEYS; next += KEYS) {
        await_copies_but_latest<0>();
        __syncthreads();
        if (next < m.length) {
            char *stage = stages + next / KEYS % 2 * STAGE_BYTES;
            fetch<KEY_BYTES, 64 * KEY_STEPS, KEY_PITCH>(stage, keys + next * m.keys.outer_stride,
                                                        m.keys.outer_stride, m.length - next);
            fetch<VALUE_BYTES, 32 * VALUE_STEPS, VALUE_PITCH>(
                stage + VALUES_AT, values + next * m.values.outer_stride, m.values.outer_stride,
                m.length - next);
            end_batch_of_copies();
        }
        if (next == 0 || first_row >= m.rows) continue;
        const char *stage = stages + (next / KEYS - 1) % 2 * STAGE_BYTES;
        if (next <= m.length)
            take_keys<true>(a, stage, next - KEYS, rows);
        else
            take_keys<false>(a, stage, next - KEYS, rows);
    }
    finish_rows(a, rows);
}
