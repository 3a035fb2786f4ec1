/* kernels/conv_wgmma.cu */
#include "backend/cuda/families/im2col.h"
#include "backend/cuda/families/wgmma.h"
#include "backend/cuda/sources.h"
#include "base/sizes.h"

#include <stdio.h>

enum { MOST_PROPOSED = 14 };
/* A bit for each tile that is compiled. Of several, the cost model picks one when shapes are set.
 */
enum { TILES };

/* For sizes that are not known yet: the best tiles from a few pixels up to very many. */
static unsigned tiles_for_any_size(const ig_cuda_card *card, ig_wgmma_problem problem)
{
    unsigned tiles = 0;
    for (int i = 0; i < IG_MAX_KERNEL_ENTRIES - 1; i++, problem.pixels *= 8)
        tiles |= 1u << ig_wgmma_cheapest(~0u, card, &problem);
    problem.pixels = INT32_MAX;
    return tiles | 1u << ig_wgmma_cheapest(~0u, card, &problem);
}

static void propose(ig_proposal *p)
{
    const ig_node *node = p->step->node;
    if (!ig_wgmma_applies(p) || !ig_im2col_fits(p->step)) return;
    ig_wgmma_problem problem = ig_wgmma_problem_of(p->step, ig_conv_pixels(node, p->dim_values));
    if (!ig_static_shape(p->step->graph->dims, &node->outputs[0]->type, NULL)) {
        ig_propose(p, (int32_t)tiles_for_any_size(p->card, problem));
        return;
    }
    unsigned left = ~0u;
    for (int count = 0; count < MOST_PROPOSED || p->step->every_tactic; count++) {
        int tile = ig_wgmma_cheapest(left, p->card, &problem);
        if (tile < 0) break;
        ig_propose(p, 1 << tile);
        left &= ~(1u << tile);
    }
}

static void describe(const ig_step *step, const ig_tactic *tactic, ig_tactic_info *info)
{
    unsigned tiles = (unsigned)tactic->knobs[TILES];
    info->precision = ig_tensor_core_precision(step);
    const ig_wgmma_tile *tile = &ig_wgmma_tiles[__builtin_ctz(tiles)];
    if (tiles & (tiles - 1))
        snprintf(info->name, sizeof info->name, "wgmma, one of %d tiles by size",
                 __builtin_popcount(tiles));
    else
        snprintf(info->name, sizeof info->name, "wgmma %dx%d g%d b%d%s%s", ig_wgmma_rows(tile),
                 tile->columns, tile->groups, tile->resident, tile->turns ? " turns" : "",
                 tile->paired       ? " paired"
                 : tile->split == 1 ? ""
                 : tile->split == 2 ? " split2"
                                    : " split4");
}

static void write_source(ig_emitter *e, const ig_cuda_card *card, const ig_tactic *tactic)
{
    int row_bytes = ig_wgmma_problem_of(e->step, 1).row_bytes;
    unsigned tiles = (unsigned)tactic->knobs[TILES];
    ig_write_wgmma(e, ig_wgmma_tiles, tiles);
    ig_include(e, ig_cuda_source_conv_wgmma);
    for (; tiles && e->entry_count < IG_MAX_KERNEL_ENTRIES; tiles &= tiles - 1) {
        const ig_wgmma_tile *tile = &ig_wgmma_tiles[__builtin_ctz(tiles)];
        const int own[] = {ig_wgmma_stages(tile, card, row_bytes), tile->split, tile->paired};
        ig_write_wgmma_entry(e, tile, own, ig_wgmma_shared_bytes(tile, card, row_bytes));
    }
}

static ingot_status bind(ig_binding *b, ingot_error *error)
{
    const ig_cuda_card *card = ig_cuda_card_of(b->device);
    ig_wgmma_fixed *a = b->arguments;
    ig_wgmma_problem problem;
    IG_TRY(ig_bind_wgmma(b, &problem, error));
    unsigned tiles = (unsigned)b->tactic->knobs[TILES];
    int chosen = ig_wgmma_cheapest(tiles, card, &problem);
    if (chosen < 0)
        return IG_FAIL(error, INGOT_INVALID_FILE,
                       "the plan names a tile that does not fit its layer");
    const ig_wgmma_tile *tile = &ig_wgmma_tiles[chosen];
    int64_t needed = ig_wgmma_tiles_needed(tile, &problem);
    a->wgmma.column_tiles = (int)ig_ceil_div(problem.filters, tile->columns);
    a->wgmma.tiles = (int)ig_min(needed, INT32_MAX);
    b->entry = __builtin_popcount(tiles & ((1u << chosen) - 1));
    int sharing = tile->paired ? 2 : 1;
    int64_t resident = (int64_t)(card->multiprocessors / sharing) * sharing * tile->resident;
    b->blocks =
        tile->split > 1 || needed > INT32_MAX ? needed * tile->split : ig_min(needed, resident);
    b->threads = (unsigned)ig_wgmma_threads(tile);
    b->cluster = (unsigned)(tile->split * sharing);
    return ig_im2col_map(b, &a->wgmma.conv.g, ig_wgmma_rows(tile) / sharing, problem.row_bytes,
                         &a->x, &a->wgmma.load, error);
}

const ig_cuda_family ig_cuda_conv_wgmma = {
    .propose = propose,
    .describe = describe,
    .write = write_source,
    .packed_bytes = ig_wgmma_packed_bytes,
    .pack = ig_wgmma_pack,
    .fixed_argument_bytes = IG_WGMMA_FIXED_BYTES,
    .bind = bind,
};
