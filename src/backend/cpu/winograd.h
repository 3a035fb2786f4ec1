/* Winograd's convolution, for windows whose last two axes have 3 taps at stride 1.
 *
 * A tile of side x side results reads span x span pixels, where span is side + 2. Those are spread
 * to as many points, each point is a matrix product of tiles by filters, and the sums are gathered
 * into the results. A side of 4 takes a quarter of the multiplications, and four times the weights.
 * The taps of a third axis count as further channels. */
#ifndef IG_BACKEND_CPU_WINOGRAD_H
#define IG_BACKEND_CPU_WINOGRAD_H

#include "backend/cpu/product.h"

#define IG_WINOGRAD_TAPS 3

/* Packed weights are a pixel of zeroes, then the panels. A panel is its biases, then
 * [point][depth][filter]. */
typedef struct {
    int side, points;
    int64_t filters, channels, slices;
    int64_t depth; /* channels of all slices */
    ig_panel panel;
    int64_t panels, zero_floats, panel_floats;
} ig_winograd_layout;

ig_winograd_layout ig_lay_out_winograd(const ig_isa *isa, const ig_step *step, int side);
size_t ig_winograd_bytes(const ig_winograd_layout *layout);
void ig_pack_winograd(const ig_isa *isa, const ig_step *step, int side, float *packed);

/* Along an axis. With dilation, that many tiles interleave. */
static inline int64_t ig_winograd_tiles(int64_t results, int64_t dilation, int side)
{
    int64_t reach = side * dilation;
    return results / reach * dilation + ig_min(results % reach, dilation);
}

/* A conv's results, in units of `side` along each of the last `tiled` axes. Only squares
 * interleave. */
double ig_count_tiles(const ig_step *step, const int64_t *dim_values, int tiled, int side);

#endif
