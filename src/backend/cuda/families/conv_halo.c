/* kernels/conv_halo.cu */
#include "backend/cuda/families/im2col.h"
#include "backend/cuda/families/wgmma.h"
#include "backend/cuda/sources.h"
#include "base/sizes.h"

#include <stdio.h>

enum {
    SIDE = 8,
    MAX_PATCH_SIDE = 16,
    BARRIER_BYTES = 16,
    MAX_PATCH_STAGES = 4,
    MIN_WEIGHT_STAGES = 4,
    MAX_WEIGHT_STAGES = 18,
    NARROW_FILTERS = 64
};
enum { TILE };

/* Each has a whole warpgroup of feeders. Plans store indices into this table. */
static const ig_wgmma_tile tiles[] = {
    {2, 8, 32, 1, 1, .turns = true},   {2, 4, 64, 1, 1, .turns = true},
    {2, 2, 128, 1, 1, .turns = true},  {2, 1, 256, 1, 1, .turns = false},
    {2, 2, 128, 1, 1, .turns = false}, {2, 5, 32, 1, 1, .turns = true},
    {2, 3, 64, 1, 1, .turns = true},
};

typedef struct {
    int64_t width, height, pitch; /* of one patch, in pixels and then in bytes */
    int64_t patch_stages, weight_stages, shared_bytes;
} layout;

static int64_t patch_side(const ig_window *window, int axis)
{
    return SIDE + (ig_window_at(window, window->taps, axis) - 1) *
                      ig_window_at(window, window->dilation, axis);
}

static layout layout_of(const ig_step *step, const ig_cuda_card *card, const ig_wgmma_tile *tile)
{
    int64_t row_bytes = ig_wgmma_problem_of(step, 1).row_bytes, room = card->block_shared_bytes;
    layout l = {.width = patch_side(&step->node->conv.window, 2),
                .height = patch_side(&step->node->conv.window, 1)};
    l.pitch = ig_round_up(l.width * l.height, SIDE) * row_bytes;
    int64_t patches = ig_wgmma_rows(tile) / 64 * l.pitch + BARRIER_BYTES,
            weights = tile->columns * row_bytes + BARRIER_BYTES;
    l.patch_stages = ig_min(MAX_PATCH_STAGES, (room - MIN_WEIGHT_STAGES * weights) / patches);
    /* Wide tiles use up their weights faster than their patches. */
    if (tile->columns > NARROW_FILTERS) l.patch_stages = ig_min(l.patch_stages, 2);
    l.weight_stages = ig_min(MAX_WEIGHT_STAGES, (room - l.patch_stages * patches) / weights);
    l.shared_bytes = l.patch_stages * patches + l.weight_stages * weights;
    return l;
}

static bool reuses_pixels(const ig_step *step)
{
    const ig_window *window = &step->node->conv.window;
    for (int s = 0; s < window->rank; s++)
        if (window->stride[s] != 1) return false;
    int64_t width = patch_side(window, 2), height = patch_side(window, 1);
    int64_t taps = ig_window_at(window, window->taps, 1) * ig_window_at(window, window->taps, 2);
    return window->rank >= 2 && width <= MAX_PATCH_SIDE && height <= MAX_PATCH_SIDE &&
           taps * SIDE * SIDE >= 2 * width * height && ig_im2col_fits(step);
}

static int64_t square_count(const ig_node *node, const int64_t *dim_values)
{
    const ig_type *type = &node->outputs[0]->type;
    int64_t width = ig_max(dim_values[type->dims[type->rank - 1]], 1),
            height = ig_max(dim_values[type->dims[type->rank - 2]], 1);
    return ig_ceil_div(ig_conv_pixels(node, dim_values) / width, height) *
           ig_ceil_div(width, SIDE) * ig_ceil_div(height, SIDE);
}

static void propose(ig_proposal *p)
{
    if (!ig_wgmma_applies(p) || !reuses_pixels(p->step)) return;
    const ig_node *node = p->step->node;
    int64_t filters = ig_wgmma_problem_of(p->step, 1).filters,
            squares = square_count(node, p->dim_values);
    /* Squares that hang over the edge are wasted work. */
    double filled = (double)ig_conv_pixels(node, p->dim_values) / (double)(squares * SIDE * SIDE);
    bool leads = filters <= NARROW_FILTERS && filled > 0.8;
    for (int i = 0; i < (int)IG_COUNT(tiles); i++) {
        const ig_wgmma_tile *tile = &tiles[i];
        int64_t count = squares * 64 / ig_wgmma_rows(tile) * ig_ceil_div(filters, tile->columns);
        bool suits = tile->columns < 2 * filters && tile->columns >= ig_min(filters, 128);
        bool worthwhile = filled > 0.7 && 2 * count >= p->card->multiprocessors;
        if (layout_of(p->step, p->card, tile).patch_stages < 2 || !suits ||
            !(worthwhile || p->step->every_tactic))
            continue;
        ig_propose(p, i);
        if (!leads || count < 2 * (int64_t)p->card->multiprocessors) continue;
        ig_prefer_latest(p);
        leads = false;
    }
}

static void describe(const ig_step *step, const ig_tactic *tactic, ig_tactic_info *info)
{
    const ig_wgmma_tile *tile = &tiles[tactic->knobs[TILE]];
    info->precision = ig_tensor_core_precision(step);
    snprintf(info->name, sizeof info->name, "wgmma halo %dx%d%s", ig_wgmma_rows(tile),
             tile->columns, tile->turns ? " turns" : "");
}

static void write_source(ig_emitter *e, const ig_cuda_card *card, const ig_tactic *tactic)
{
    const ig_wgmma_tile *tile = &tiles[tactic->knobs[TILE]];
    layout l = layout_of(e->step, card, tile);
    ig_define(e, "PATCH_WIDTH", (int)l.width);
    ig_define(e, "PATCH_HEIGHT", (int)l.height);
    ig_write_wgmma(e, tile, 1);
    ig_include(e, ig_cuda_source_conv_halo);
    const int own[] = {(int)l.patch_stages, (int)l.weight_stages, (int)l.pitch};
    ig_write_wgmma_entry(e, tile, own, (int)l.shared_bytes);
}

static ingot_status bind(ig_binding *b, ingot_error *error)
{
    const ig_cuda_card *card = ig_cuda_card_of(b->device);
    const ig_wgmma_tile *tile = &tiles[b->tactic->knobs[TILE]];
    ig_wgmma_fixed *a = b->arguments;
    ig_wgmma_problem problem;
    IG_TRY(ig_bind_wgmma(b, &problem, error));
    problem.pixels = square_count(b->step->node, b->operands->dim_values) * SIDE * SIDE;
    int64_t needed = ig_wgmma_tiles_needed(tile, &problem);
    a->wgmma.column_tiles = (int)ig_ceil_div(problem.filters, tile->columns);
    a->wgmma.tiles = (int)ig_min(needed, INT32_MAX);
    b->blocks = needed > INT32_MAX ? needed : ig_min(needed, card->multiprocessors);
    b->threads = (unsigned)ig_wgmma_threads(tile);
    layout l = layout_of(b->step, card, tile);
    return ig_patch_map(b, &a->wgmma.conv.g, (int)l.width, (int)l.height, problem.row_bytes, &a->x,
                        error);
}

const ig_cuda_family ig_cuda_conv_halo = {
    .propose = propose,
    .describe = describe,
    .write = write_source,
    .packed_bytes = ig_wgmma_packed_bytes,
    .pack = ig_wgmma_pack,
    .fixed_argument_bytes = IG_WGMMA_FIXED_BYTES,
    .bind = bind,
    .tile_count = IG_COUNT(tiles),
};
