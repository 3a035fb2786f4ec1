/* When Winograd's convolution pays, and its weights. */
#include "backend/cpu/winograd.h"

#include <math.h>

enum { TAPS = 3, FEWEST_CHANNELS = 16 };

/* Sums that become integers are a quantized model's, and must be exact. */
static bool wants_exact_sums(ig_program epilogue)
{
    for (const ig_instr *instr = epilogue.instrs; instr < epilogue.instrs + epilogue.count; instr++)
        if (instr->op == IG_CAST && !ig_dtype_is_float(instr->type) &&
            epilogue.instrs[instr->args[0]].op == IG_ACC)
            return true;
    return false;
}

bool ig_suits_winograd(const ig_step *step)
{
    const ig_node *node = step->node;
    if (node->op != IG_OP_CONV || node->conv.groups != 1 || node->conv.window.rank < 2 ||
        node->conv.transposed || node->output_count != 1 ||
        node->inputs[0]->type.dtype != INGOT_FLOAT32)
        return false;
    const ig_window *window = &node->conv.window;
    for (int axis = window->rank - 2; axis < window->rank; axis++)
        if (window->taps[axis] != TAPS || window->stride[axis] != 1 ||
            window->dilation[axis] > INT32_MAX)
            return false;
    return ig_fixed_size(step->graph, node->inputs[1], 1) >= FEWEST_CHANNELS &&
           ig_dtype_is_float(node->outputs[0]->type.dtype) && !wants_exact_sums(node->epilogue);
}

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

/* In the time of one vector's multiply-add. A side of 0 is the plain product. */
static double cost_of(const ig_isa *isa, const ig_step *step, const int64_t *dim_values, int side)
{
    /* To transform a vector at one point; and to bring a byte of weights in from memory. */
    const double spread = 8, gather = 6, fetch = 0.25;
    const ig_window *window = &step->node->conv.window;
    const ig_type *type = &step->node->outputs[0]->type;
    ig_winograd_layout layout = ig_lay_out_winograd(isa, step, side);
    double tiles = (double)dim_values[type->dims[0]], points = side ? layout.points : TAPS * TAPS;
    for (int axis = 0; axis < window->rank; axis++) {
        int64_t size = dim_values[type->dims[2 + axis]];
        bool is_tiled = side && axis >= window->rank - 2;
        tiles *= (double)(is_tiled ? ig_winograd_tiles(size, window->dilation[axis], side) : size);
    }
    double vectors = (double)(layout.panels * layout.panel.width) / isa->lanes;
    double products = points * (double)layout.depth * vectors;
    double transforms =
        spread * (double)(layout.slices * ig_ceil_div(layout.channels, isa->lanes)) +
        gather * vectors;
    return products * hypot(tiles, fetch * isa->lanes * sizeof(float)) +
           (side ? tiles * points * transforms : 0);
}

int ig_best_winograd_side(const ig_isa *isa, const ig_step *step, const int64_t *dim_values)
{
    /* A larger side costs memory and accuracy, so it must be clearly faster. */
    const double margin = 1.1;
    if (!ig_suits_winograd(step)) return 0;
    int best = 0;
    for (int side = 2; side <= 4; side += 2)
        if (margin * cost_of(isa, step, dim_values, side) < cost_of(isa, step, dim_values, best))
            best = side;
    return best;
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
