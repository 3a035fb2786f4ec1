#include "backend/cpu/conv_tactics.h"

#include "backend/cpu/taps.h"
#include "backend/cpu/winograd.h"
#include "backend/cpu/words.h"

#include <math.h>

enum {
    FEWEST_WINOGRAD_CHANNELS = 16,
    MOST_PLANAR_FILTERS = 12,
    MOST_PLANAR_DEPTH = 2048,
    MOST_PLANAR_REACH = 256
};

/* Sums that become integers are a quantized model's, and must be exact. */
static bool wants_exact_sums(ig_program epilogue)
{
    for (const ig_instr *instr = epilogue.instrs; instr < epilogue.instrs + epilogue.count; instr++)
        if (instr->op == IG_CAST && !ig_dtype_is_float(instr->type) &&
            epilogue.instrs[instr->args[0]].op == IG_ACC)
            return true;
    return false;
}

static int64_t filters_of(const ig_step *step)
{
    return ig_fixed_size(step->graph, step->node->inputs[1], 0);
}

static int64_t channels_of(const ig_step *step)
{
    return ig_fixed_size(step->graph, step->node->inputs[1], 1);
}

static bool suits_winograd(const ig_step *step)
{
    const ig_window *window = &step->node->conv.window;
    if (window->rank < 2) return false;
    for (int axis = window->rank - 2; axis < window->rank; axis++)
        if (window->taps[axis] != IG_WINOGRAD_TAPS || window->stride[axis] != 1 ||
            window->dilation[axis] > INT32_MAX)
            return false;
    return channels_of(step) >= FEWEST_WINOGRAD_CHANNELS &&
           !wants_exact_sums(step->node->epilogue) &&
           ig_dtype_is_float(step->node->outputs[0]->type.dtype);
}

static bool suits_planar(const ig_step *step)
{
    const ig_window *window = &step->node->conv.window;
    int last = window->rank - 1;
    return last >= 0 && window->stride[last] == 1 &&
           window->dilation[last] <= MOST_PLANAR_REACH / window->taps[last] &&
           filters_of(step) <= MOST_PLANAR_FILTERS && channels_of(step) > 0 &&
           channels_of(step) <= MOST_PLANAR_DEPTH / ig_window_taps(window);
}

bool ig_tactic_suits(const ig_step *step, int tactic)
{
    const ig_node *node = step->node;
    if (tactic == IG_USUAL) return true;
    if (tactic < 0 || tactic >= IG_CONV_TACTICS || node->op != IG_OP_CONV ||
        node->conv.groups != 1 || node->conv.transposed)
        return false;
    const ingot_dtype dtype = node->inputs[0]->type.dtype;
    if (tactic == IG_PLANAR) return dtype == INGOT_FLOAT32 && suits_planar(step);
    return (dtype == INGOT_FLOAT32 || dtype == INGOT_BFLOAT16) && suits_winograd(step);
}

const ig_family *ig_conv_family_for(const ig_step *step, int tactic)
{
    switch (tactic) {
    case IG_PLANAR: return &ig_planar_family;
    case IG_WINOGRAD_2: return &ig_winograd_2_family;
    case IG_WINOGRAD_4: return &ig_winograd_4_family;
    default: return ig_is_depthwise(step) ? &ig_depthwise_family : &ig_conv_family;
    }
}

/* Costs are in the time of one vector's multiply-add. */
static const double cost_to_fetch_a_byte = 0.5, cost_to_spread = 8, cost_to_gather = 6,
                    cost_to_turn_a_float = 2, cost_of_a_tap = 4;
/* Winograd's weights are several times the model's. Past so many bytes, they must save as much time
 * as this many more tiles would take. */
static const double free_weight_bytes = 18 << 20, tiles_for_memory = 40;

/* Weights come from memory while the tiles pass over them. */
static double cost_of_product(const ig_isa *isa, const ig_step *step, double tiles, int64_t depth)
{
    ig_panel panel = ig_choose_panel(&isa->panels, filters_of(step));
    double vectors = (double)ig_round_up(filters_of(step), panel.width) / isa->lanes;
    return (double)depth * vectors *
           hypot(tiles * 100 / panel.kernels->efficiency,
                 cost_to_fetch_a_byte * isa->lanes * sizeof(float));
}

static double cost_of_usual(const ig_isa *isa, const ig_step *step, const int64_t *dim_values)
{
    int64_t taps = ig_window_taps(&step->node->conv.window);
    double pixels = ig_count_tiles(step, dim_values, 0, 1);
    const ig_word_isa *words = ig_words_for(isa, step);
    int64_t depth = taps * (words ? ig_group_words(words, step) : channels_of(step));
    return cost_of_product(isa, step, pixels, depth) + pixels * (double)taps * cost_of_a_tap;
}

static double cost_of_planar(const ig_isa *isa, const ig_step *step, const int64_t *dim_values)
{
    const ig_window *window = &step->node->conv.window;
    int64_t filters = filters_of(step), taps = ig_window_taps(window), turned = channels_of(step);
    for (int axis = 0; axis < window->rank - 1; axis++)
        turned *= axis == window->rank - 2 ? ig_min(window->stride[axis], window->taps[axis])
                                           : window->taps[axis];
    double vectors =
        ig_count_tiles(step, dim_values, 1, isa->planar_pixels) * isa->planar_pixels / isa->lanes;
    return vectors * (double)(taps * channels_of(step) * (filters + 2)) +
           ig_count_tiles(step, dim_values, 0, 1) * (double)(turned + filters) *
               cost_to_turn_a_float;
}

static double cost_of_winograd(const ig_isa *isa, const ig_step *step, const int64_t *dim_values,
                               int side)
{
    ig_winograd_layout layout = ig_lay_out_winograd(isa, step, side);
    double tiles = ig_count_tiles(step, dim_values, 2, side);
    double transforms =
        cost_to_spread * (double)(layout.slices * ig_ceil_div(layout.channels, isa->lanes)) +
        cost_to_gather * (double)ig_ceil_div(layout.filters, isa->lanes);
    double costly_vectors = fmax((double)ig_winograd_bytes(&layout) - free_weight_bytes, 0) /
                            (double)(isa->lanes * sizeof(float));
    return layout.points * (cost_of_product(isa, step, tiles, layout.depth) + tiles * transforms) +
           tiles_for_memory * costly_vectors;
}

ig_conv_tactic ig_best_tactic(const ig_isa *isa, const ig_step *step, const int64_t *dim_values)
{
    /* Later tactics cost memory and accuracy, so each must be clearly faster. */
    const double margin = 1.15;
    ig_conv_tactic best = IG_USUAL;
    double least = INFINITY;
    const ig_word_isa *words = ig_words_for(isa, step);
    if (words && words->panels.multiply_squares) return best; /* no vector comes near */
    for (ig_conv_tactic tactic = IG_PLANAR; tactic < IG_CONV_TACTICS; tactic++) {
        if (!ig_tactic_suits(step, (int)tactic)) continue;
        if (best == IG_USUAL) least = cost_of_usual(isa, step, dim_values);
        double cost = tactic == IG_PLANAR ? cost_of_planar(isa, step, dim_values)
                                          : cost_of_winograd(isa, step, dim_values,
                                                             tactic == IG_WINOGRAD_2 ? 2 : 4);
        if (margin * cost < least) best = tactic, least = cost;
    }
    return best;
}
