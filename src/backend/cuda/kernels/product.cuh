// What the product kernels share. A row is a pixel, or a row of a matrix; a column is a filter.
// The host writes live_lanes(), read_early(), compute() and store().

// Takes those of the rows that come before `end`; `row_of` gives the i-th. `count` is at most
// live_lanes(o, column). Several rows are read before any is stored, to be in flight together.
template <int ROWS, class RowOf>
INLINE void finish(const Operands &o, RowOf row_of, int end, int column, int count,
                   const float (&sums)[ROWS][LANES])
{
    enum { AT_ONCE = sizeof(Early) > 32 ? 1 : sizeof(Early) > 8 || ROWS < 8 ? 4 : 8 };
    if (count <= 0) return;
    UNROLLED_FOR (int first = 0; first < ROWS; first += AT_ONCE) {
        Early early[AT_ONCE];
        UNROLLED_FOR (int i = 0; i < AT_ONCE; i++)
            if (first + i < ROWS)
                read_early(o, row_of(first + i), column, row_of(first + i) < end ? count : 0,
                           early[i]);
        UNROLLED_FOR (int i = 0; i < AT_ONCE; i++) {
            if (first + i >= ROWS || row_of(first + i) >= end) continue;
            Result results[LANES];
            compute(o, row_of(first + i), column, count, early[i], sums[first + i], results);
            store(o, row_of(first + i), column, count, results);
        }
    }
}

// Rows in runs of NEIGHBOURS, which start APART apart.
template <int NEIGHBOURS = 1, int APART = 1> struct RowsFrom {
    int first;
    __device__ __forceinline__ int operator()(int i) const
    {
        return first + i / NEIGHBOURS * APART + i % NEIGHBOURS;
    }
};

// Where the first tap of an output pixel lies in the input.
struct Corner {
    int image, at[3];
};

INLINE Corner corner_of(const ig_conv_geometry &g, u32 pixel)
{
    Corner corner;
    UNROLLED_FOR (int s = 2; s >= 0; s--) {
        corner.at[s] = (int)(pixel % g.out[s]) * g.stride[s] - g.before[s];
        pixel /= g.out[s];
    }
    corner.image = pixel;
    return corner;
}
