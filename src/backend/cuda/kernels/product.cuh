// What the product kernels share. A row is a pixel, or a row of a matrix; a column is a filter.
// The host writes live_lanes(), read_early(), compute() and store().

// `count` is at most live_lanes(o, column).
INLINE void finish(const Operands &o, int row, int column, int count, const float *sums)
{
    if (count <= 0) return;
    Early early;
    Result results[LANES];
    read_early(o, row, column, count, early);
    compute(o, row, column, count, early, sums, results);
    store(o, row, column, count, results);
}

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
