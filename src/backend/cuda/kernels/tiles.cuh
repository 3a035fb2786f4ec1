// A matrix product on plain cores: a block takes TILE_ROWS by TILE_COLUMNS, DEPTH at a time.
// A thread keeps SPAN rows of LANES (4) columns in each of BANDS, and reads the next slice while
// it works on this one. Where a Sum is an integer, each operand holds four bytes.

enum {
    DEPTH = 16,
    BAND_COLUMNS = TILE_COLUMNS / BANDS,
    COLUMN_THREADS = BAND_COLUMNS / LANES,
    SPAN = TILE_ROWS * COLUMN_THREADS / THREADS,
    PITCH = 4, // keeps transposing writes off one bank
    RESIDENT_BLOCKS = THREADS == 128 ? 3 : 2
};

struct __align__(16) Slices
{
    Sum left[DEPTH][TILE_ROWS + PITCH], right[DEPTH][TILE_COLUMNS + PITCH];
};

struct __align__(16) Four { Sum at[4]; };

typedef Sum Sums[BANDS][SPAN][LANES];

INLINE float multiply_add(float left, float right, float sum) { return fmaf(left, right, sum); }

INLINE i32 multiply_add(i32 pixels, i32 filters, i32 sum)
{
#if QUANTIZED && ARCHITECTURE >= 61
    if ((Input)-1 < 0)
        asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(pixels), "r"(filters));
    else
        asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(pixels), "r"(filters));
#elif QUANTIZED
    UNROLLED_FOR (int shift = 0; shift < 32; shift += 8)
        sum += (Input)(pixels >> shift) * (i8)(filters >> shift);
#endif
    return sum;
}

INLINE int first_row_of_thread() { return threadIdx.x / COLUMN_THREADS * SPAN; }
INLINE int first_column_of_thread(int band)
{
    return band * BAND_COLUMNS + threadIdx.x % COLUMN_THREADS * LANES;
}

INLINE void multiply_slices(const Slices &slices, Sums &sums)
{
    UNROLLED_FOR (int k = 0; k < DEPTH; k++) {
        Four right[BANDS];
        UNROLLED_FOR (int b = 0; b < BANDS; b++)
            right[b] = *(const Four *)&slices.right[k][first_column_of_thread(b)];
        UNROLLED_FOR (int r = 0; r < SPAN; r += 4) {
            Four left = *(const Four *)&slices.left[k][first_row_of_thread() + r];
            UNROLLED_FOR (int i = 0; i < 4; i++)
                UNROLLED_FOR (int b = 0; b < BANDS; b++)
                    EACH_LANE (l)
                        sums[b][r + i][l] =
                            multiply_add(left.at[i], right[b].at[l], sums[b][r + i][l]);
        }
    }
}

// A Loader has read(), of its next slices into registers, and write(slices).
template <class Loader> INLINE void multiply(Loader &loader, int steps, Sums &sums)
{
    enum { BUFFERS = 2 * sizeof(Slices) <= 48 * 1024 ? 2 : 1 };
    __shared__ Slices slices[BUFFERS];
    if (steps > 0) loader.read();
    ROLLED_FOR (int step = 0; step < steps; step++) {
        loader.write(slices[step % BUFFERS]);
        __syncthreads();
        if (step + 1 < steps) loader.read();
        multiply_slices(slices[step % BUFFERS], sums);
        if (BUFFERS == 1) __syncthreads();
    }
}
