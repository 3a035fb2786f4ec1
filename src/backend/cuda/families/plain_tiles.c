#include "backend/cuda/families/plain_tiles.h"

#include "backend/cuda/emit/epilogue.h"
#include "backend/cuda/sources.h"
#include "base/sizes.h"

#include <math.h>
#include <stdio.h>

enum { ROWS, COLUMNS };

static const int tiles[][2] = {{128, 64}, {64, 64}, {128, 32}, {256, 16}, {512, 8}};

static int64_t tile_count(const int *tile, int64_t batch, int64_t rows, int64_t columns)
{
    return batch * ig_ceil_div(rows, tile[ROWS]) * ig_ceil_div(columns, tile[COLUMNS]);
}

void ig_propose_plain_tiles(ig_proposal *proposal, int64_t batch, int64_t rows, int64_t columns,
                            int most)
{
    double costs[IG_COUNT(tiles)];
    for (size_t i = 0; i < IG_COUNT(tiles); i++) {
        /* Bringing in a row of x costs about as much as 16 of its products. */
        int64_t waves = ig_ceil_div(tile_count(tiles[i], batch, rows, columns),
                                    proposal->card->multiprocessors);
        costs[i] = (double)waves * (tiles[i][ROWS] + 16) * (tiles[i][COLUMNS] + 16);
    }
    if (most && proposal->step->every_tactic) most = IG_COUNT(tiles);
    for (; most > 0; most--) {
        size_t best = 0;
        for (size_t i = 1; i < IG_COUNT(tiles); i++)
            if (costs[i] < costs[best]) best = i;
        ig_propose(proposal, tiles[best][ROWS], tiles[best][COLUMNS], 0);
        costs[best] = INFINITY;
    }
}

void ig_describe_plain_tile(const ig_step *step, const ig_tactic *tactic, ig_tactic_info *info)
{
    (void)step;
    snprintf(info->name, sizeof info->name, "plain %dx%d", tactic->knobs[ROWS],
             tactic->knobs[COLUMNS]);
}

void ig_write_plain_tile(ig_emitter *e, const ig_tactic *tactic, int column_multiple)
{
    e->lanes = IG_PLAIN_LANES;
    ig_define(e, "THREADS", IG_PLAIN_THREADS);
    ig_define(e, "TILE_ROWS", tactic->knobs[ROWS]);
    ig_define(e, "TILE_COLUMNS", tactic->knobs[COLUMNS]);
    ig_emit_product_epilogue(e, IG_PLAIN_LANES, column_multiple);
    ig_include(e, ig_cuda_source_tiles);
}

void ig_bind_plain_tile(ig_binding *binding, int64_t batch, int64_t rows, int64_t columns)
{
    binding->blocks = tile_count(binding->tactic->knobs, batch, rows, columns);
    binding->threads = IG_PLAIN_THREADS;
}
