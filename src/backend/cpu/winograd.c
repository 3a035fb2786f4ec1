/* The weights of Winograd's convolution. */
#include "backend/cpu/winograd.h"

enum { TAPS = IG_WINOGRAD_TAPS };

ig_winograd_layout ig_lay_out_winograd(const ig_isa *isa, const ig_step *step, int side)
{
    const ig_window *window = &step->node->conv.window;
    const ig_value *weights = step->node->inputs[1];
    ig_winograd_layout layout = {.side = side,
                                 .points = (side + 2) * (side + 2),
                                 .filters = ig_fixed_size(step->graph, weights, 0),
                                 .channels = ig_fixed_size(step->graph, weights, 1),
                                 .slices = window->rank > 2 ? window->taps[0] : 1};
    layout.depth = layout.slices * layout.channels;
    layout.panel = ig_choose_panel(&isa->panels, layout.filters);
    layout.panels = ig_ceil_div(layout.filters, layout.panel.width);
    layout.zero_floats = ig_round_up(layout.channels, IG_LINE_FLOATS);
    layout.panel_floats = (1 + layout.points * layout.depth) * layout.panel.width;
    return layout;
}

size_t ig_winograd_bytes(const ig_winograd_layout *layout)
{
    return (layout->zero_floats + layout->panels * layout->panel_floats) * sizeof(float);
}

/* What each tap adds to each point, in the order of simd/winograd.h. */
typedef struct {
    double of[IG_WINOGRAD_SPAN][TAPS];
} tap_shares;

static tap_shares shares_for(int side)
{
    const double near = side == 2 ? 1 : IG_WINOGRAD_NEAR;
    const double points[] = {0, near, -near, IG_WINOGRAD_FAR, -IG_WINOGRAD_FAR};
    tap_shares shares = {0};
    for (int p = 0; p <= side; p++) {
        double share = 1;
        for (int q = 0; q <= side; q++)
            if (q != p) share /= points[p] - points[q];
        for (int tap = 0; tap < TAPS; tap++, share *= points[p]) shares.of[p][tap] = share;
    }
    shares.of[side + 1][TAPS - 1] = 1;
    return shares;
}

/* One channel of a panel. `taps` is [y][x][filter]; points run down, then across. */
static void transform_taps(const ig_winograd_layout *layout, const tap_shares *shares,
                           float taps[TAPS][TAPS][IG_MAX_PANEL_WIDTH], int64_t count, float *to)
{
    for (int x = 0; x < layout->side + 2; x++) {
        const double *s = shares->of[x];
        double across[TAPS][IG_MAX_PANEL_WIDTH];
        for (int y = 0; y < TAPS; y++)
            for (int64_t f = 0; f < count; f++)
                across[y][f] = s[0] * taps[y][0][f] + s[1] * taps[y][1][f] + s[2] * taps[y][2][f];
        for (int y = 0; y < layout->side + 2; y++, to += layout->depth * layout->panel.width) {
            s = shares->of[y];
            for (int64_t f = 0; f < count; f++)
                to[f] = (float)(s[0] * across[0][f] + s[1] * across[1][f] + s[2] * across[2][f]);
        }
    }
}

void ig_pack_winograd(const ig_isa *isa, const ig_step *step, int side, float *packed)
{
    const ig_winograd_layout layout = ig_lay_out_winograd(isa, step, side);
    const tap_shares shares = shares_for(side);
    const int64_t width = layout.panel.width, filter_floats = layout.depth * TAPS * TAPS;
    float *panel = packed + layout.zero_floats;
    for (int64_t first = 0; first < layout.filters; first += width, panel += layout.panel_floats) {
        int64_t count = ig_min(width, layout.filters - first);
        ig_pack_floats(isa, (ig_tile){panel, 0, 1}, step->node->inputs[2], first,
                       (ig_tile){NULL, 0, 1}, (ig_extent){1, count});
        for (int64_t k = 0; k < layout.depth; k++) {
            float taps[TAPS][TAPS][IG_MAX_PANEL_WIDTH];
            int64_t plane = k % layout.channels * layout.slices + k / layout.channels;
            ig_pack_floats(isa, (ig_tile){taps, IG_MAX_PANEL_WIDTH, 1}, step->node->inputs[1],
                           first * filter_floats + plane * TAPS * TAPS,
                           (ig_tile){NULL, 1, filter_floats}, (ig_extent){TAPS * TAPS, count});
            transform_taps(&layout, &shares, taps, count, panel + (1 + k) * width);
        }
    }
}

double ig_count_tiles(const ig_step *step, const int64_t *dim_values, int tiled, int side)
{
    const ig_window *window = &step->node->conv.window;
    const ig_type *type = &step->node->outputs[0]->type;
    double tiles = (double)dim_values[type->dims[0]];
    for (int axis = 0; axis < window->rank; axis++) {
        int64_t size = dim_values[type->dims[2 + axis]];
        if (axis >= window->rank - tiled)
            size = ig_winograd_tiles(size, tiled > 1 ? window->dilation[axis] : 1, side);
        tiles *= (double)size;
    }
    return tiles;
}
