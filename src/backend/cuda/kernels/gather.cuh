// What the convolutions share that gather their own pixels. Depth runs over (tap, channel), with a
// group's channels padded to whole units of UNIT; a step is four units, one for each of four
// neighbouring threads. Only the last CHECKED_AXES axes can lead outside the input.

struct Arguments {
    ig_gather_arguments gather;
    Operands o;
};

// A block's work: a tile of one group, and a part of its depth.
struct Share {
    int first_row, first_column, group, part, first_step, steps;
};

INLINE Share share_of_block(const ig_gather_arguments &w)
{
    u32 rows = (w.conv.g.pixels + TILE_ROWS - 1) / TILE_ROWS,
        columns = (w.conv.g.packed_filters + TILE_COLUMNS - 1) / TILE_COLUMNS;
    u32 plane = blockIdx.x / columns / rows, part = plane % w.parts;
    u32 steps = (u32)w.steps / w.parts, longer = (u32)w.steps % w.parts;
    return {(int)(blockIdx.x / columns % rows * TILE_ROWS),
            (int)(blockIdx.x % columns * TILE_COLUMNS),
            (int)(plane / w.parts),
            (int)part,
            (int)(part * steps + smaller(part, longer)),
            (int)(steps + (part < longer))};
}

enum { ROWS_AT_ONCE = THREADS / 4, ROW_READS = TILE_ROWS / ROWS_AT_ONCE };

// A thread's unit of each of its rows, step after step.
struct Gather {
    const ig_conv_geometry &g;
    const Input *origins[ROW_READS];
    Corner corners[ROW_READS];
    int padded_channels, channel, tap[3];
    i64 tap_offset;

    __device__ __forceinline__ Gather(const ig_conv_arguments &conv, const Share &share) : g(conv.g)
    {
        UNROLLED_FOR (int r = 0; r < ROW_READS; r++) {
            int row = share.first_row + threadIdx.x / 4 + r * ROWS_AT_ONCE;
            corners[r] = corner_of(g, smaller(row, g.pixels - 1));
            origins[r] = (const Input *)conv.x + share.group * g.channels +
                         corners[r].image * g.image_stride;
            UNROLLED_FOR (int s = 0; s < 3; s++) origins[r] += corners[r].at[s] * g.in_strides[s];
        }
        u32 units = (g.channels + UNIT - 1) / UNIT, unit = 4 * share.first_step + threadIdx.x % 4;
        u32 flat_tap = unit / units;
        padded_channels = units * UNIT;
        channel = unit % units * UNIT;
        tap[2] = flat_tap % g.taps[2];
        tap[1] = flat_tap / g.taps[2] % g.taps[1];
        tap[0] = flat_tap / g.taps[2] / g.taps[1];
        find_tap();
    }

    __device__ __forceinline__ void find_tap()
    {
        tap_offset = 0;
        UNROLLED_FOR (int s = 3 - CHECKED_AXES; s < 3; s++)
            tap_offset += tap[s] * g.dilation[s] * g.in_strides[s];
    }

    __device__ __forceinline__ const Input *address(int r) const
    {
        return origins[r] + (tap_offset + channel);
    }

    // The elements that are there; the rest of the unit is zero.
    __device__ __forceinline__ int count(int r) const
    {
        bool inside = tap[0] < g.taps[0];
        UNROLLED_FOR (int s = 3 - CHECKED_AXES; s < 3; s++)
            inside &= (u32)(corners[r].at[s] + tap[s] * g.dilation[s]) < (u32)g.in[s];
        return !inside ? 0 : WHOLE_UNITS ? UNIT : smaller<int>(UNIT, g.channels - channel);
    }

    __device__ __forceinline__ void advance()
    {
        ROLLED_FOR (channel += 4 * UNIT; channel >= padded_channels; channel -= padded_channels) {
            if (++tap[2] == g.taps[2]) tap[2] = 0, tap[1]++;
            if (tap[1] == g.taps[1]) tap[1] = 0, tap[0]++;
            find_tap();
        }
    }
};

template <int ROWS, class RowOf>
INLINE void finish_group(const Arguments &a, int group, RowOf row_of, int column,
                         Sum (&sums)[ROWS][LANES])
{
    const ig_conv_geometry &g = a.gather.conv.g;
    const int columns = a.gather.groups * g.packed_filters, at = group * g.packed_filters + column;
    const Scaling scaling(a.gather.conv, columns, at);
    float values[ROWS][LANES];
    UNROLLED_FOR (int r = 0; r < ROWS; r++) {
        if (HAS_OFFSETS) {
            Lanes<i32> offsets =
                read_lanes<LANES>(offsets_of(a.gather.conv, columns, row_of(r)) + at, 1, LANES);
            EACH_LANE (l) sums[r][l] += offsets.get(l);
        }
        EACH_LANE (l) values[r][l] = scaling(sums[r][l], l);
    }
    int filter = group * g.filters + column, count = live_lanes(a.o, filter);
    finish(a.o, row_of, g.pixels, filter, GROUPED ? smaller(count, g.filters - column) : count,
           values);
}

struct __align__(16) Partial { Sum at[LANES]; };

INLINE Partial *partial_at(const ig_gather_arguments &w, int part, int row, int group, int column)
{
    i64 pixel = (i64)part * w.conv.g.pixels + row;
    return (Partial *)(w.partials + (pixel * w.groups + group) * w.conv.g.packed_filters + column);
}

template <int ROWS, class RowOf>
INLINE void deliver(const Arguments &a, const Share &share, RowOf row_of, int column,
                    Sum (&sums)[ROWS][LANES])
{
    const ig_gather_arguments &w = a.gather;
    if (column >= w.conv.g.packed_filters) return;
    if (w.parts == 1) return finish_group(a, share.group, row_of, column, sums);
    UNROLLED_FOR (int r = 0; r < ROWS; r++)
        if (row_of(r) < w.conv.g.pixels)
            *partial_at(w, share.part, row_of(r), share.group,
                        column) = {{sums[r][0], sums[r][1], sums[r][2], sums[r][3]}};
}

// The second launch, where the depth is shared. It adds in a fixed order.
extern "C" __global__ void __launch_bounds__(THREADS) add_parts(const Arguments a)
{
    let_next_kernel_start();
    const ig_gather_arguments &w = a.gather;
    u32 item = blockIdx.x * THREADS + threadIdx.x, columns = w.conv.g.packed_filters / LANES;
    int column = item % columns * LANES, group = item / columns % w.groups,
        row = item / columns / w.groups;
    if (row >= w.conv.g.pixels) return;
    await_earlier_kernels();
    Sum sums[1][LANES] = {};
#pragma unroll 4
    for (int part = 0; part < w.parts; part++) {
        Partial partial = *partial_at(w, part, row, group, column);
        EACH_LANE (l) sums[0][l] += partial.at[l];
    }
    finish_group(a, group, RowsFrom<>{row}, column, sums);
}
