// A matrix product on plain cores: a block takes TILE_ROWS by TILE_COLUMNS, DEPTH at a time.
// A thread keeps SPAN rows of LANES (4) columns, and reads the next slice while it works on this
// one.

enum {
    DEPTH = 16,
    COLUMN_THREADS = TILE_COLUMNS / LANES,
    SPAN = TILE_ROWS * COLUMN_THREADS / THREADS,
    PITCH = 4 // keeps transposing writes off one bank
};

struct __align__(16) Slices
{
    float left[DEPTH][TILE_ROWS + PITCH], right[DEPTH][TILE_COLUMNS + PITCH];
};

struct __align__(16) Four { float at[4]; };

INLINE int first_row_of_thread() { return threadIdx.x / COLUMN_THREADS * SPAN; }
INLINE int first_column_of_thread() { return threadIdx.x % COLUMN_THREADS * LANES; }

// A Loader has read(first depth), into its registers, and write(slices).
template <class Loader> INLINE void multiply(Loader &loader, int depth, float (&sums)[SPAN][LANES])
{
    __shared__ Slices slices;
    if (depth > 0) loader.read(0);
    for (int first = 0; first < depth; first += DEPTH) {
        loader.write(slices);
        __syncthreads();
        if (first + DEPTH < depth) loader.read(first + DEPTH);
        UNROLLED_FOR (int k = 0; k < DEPTH; k++) {
            Four right = *(const Four *)&slices.right[k][first_column_of_thread()];
            UNROLLED_FOR (int r = 0; r < SPAN; r += 4) {
                Four left = *(const Four *)&slices.left[k][first_row_of_thread() + r];
                UNROLLED_FOR (int i = 0; i < 4; i++)
                    EACH_LANE (l) sums[r + i][l] = fmaf(left.at[i], right.at[l], sums[r + i][l]);
            }
        }
        __syncthreads();
    }
}
