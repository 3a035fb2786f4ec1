/* A pointwise layer with so few channels and filters that a vector holds several pixels. */
#ifndef IG_BACKEND_CPU_SIMD_NARROW_H
#define IG_BACKEND_CPU_SIMD_NARROW_H

#include "backend/cpu/simd/finish.h"

enum { NARROW_VECTORS = 8, MOST_NARROW_CHANNELS = LANES / 2 };

/* Lane by lane of the results. */
typedef struct {
    ivec first_channels; /* where their pixels start in a vector of the input */
    vec biases, weights[MOST_NARROW_CHANNELS];
} narrow_lanes;

INLINE void lay_out_lanes(const ig_narrow_block *block, int64_t together, narrow_lanes *lanes)
{
    int32_t starts[LANES] = {0}, filters[LANES] = {0};
    for (int64_t pixel = 0, lane = 0; pixel < together; pixel++) {
        for (int64_t filter = 0; filter < block->filters; filter++, lane++) {
            starts[lane] = (int32_t)(pixel * block->channels);
            filters[lane] = (int32_t)filter;
        }
    }
    ivec filter_of;
    memcpy(&filter_of, filters, sizeof filter_of);
    memcpy(&lanes->first_channels, starts, sizeof starts);
    lanes->biases = shuffled(load(block->panel), filter_of);
    for (int64_t k = 0; k < block->channels; k++)
        lanes->weights[k] = shuffled(load(block->panel + (1 + k) * LANES), filter_of);
}

/* Each of `rows` vectors has `together` pixels. So have the destination's rows. */
INLINE void multiply_narrow(const ig_narrow_block *block, const narrow_lanes *lanes,
                            const float *pixels, const int rows, int64_t together,
                            const ig_destination *to)
{
    const int vectors = 1;
    const int64_t floats = together * block->channels, results = together * block->filters;
    vec x[NARROW_VECTORS], sums[NARROW_VECTORS][1];
    EACH_SUM(r, v)
    {
        x[r] = load_up_to(pixels + r * floats, floats);
        sums[r][v] = lanes->biases;
    }
    ivec channel = lanes->first_channels;
    for (int64_t k = 0; k < block->channels; k++, channel += 1) {
        const vec weights = lanes->weights[k];
        EACH_SUM(r, v) sums[r][v] = multiply_add(shuffled(x[r], channel), weights, sums[r][v]);
    }
    if (finishes_in_registers(to)) {
        FINISH_IN_REGISTERS(*to, sums, rows, results);
        return;
    }
    EACH_SUM(r, v) x[r] = sums[r][v];
    finish_rows(to, (const float *)x, LANES, (ig_extent){rows, results});
}

static void narrow_block(const ig_narrow_block *shared)
{
    const ig_narrow_block block = *shared; /* so that no store can alias it */
    const int64_t together = LANES / ig_max(block.channels, block.filters);
    narrow_lanes lanes;
    lay_out_lanes(&block, together, &lanes);
    ig_destination to = block.to;
    to.stride *= together;
    to.residual_stride *= together;
    for (int64_t done = 0, count = 0; done < block.count; done += count) {
        const float *pixels = block.pixels + done * block.channels;
        ig_move_destination(&to, &block.to, done, 0);
        count = NARROW_VECTORS * together;
        if (done + count <= block.count) {
            multiply_narrow(&block, &lanes, pixels, NARROW_VECTORS, together, &to);
        } else {
            count = ig_min(together, block.count - done);
            multiply_narrow(&block, &lanes, pixels, 1, count, &to);
        }
    }
}

#endif
