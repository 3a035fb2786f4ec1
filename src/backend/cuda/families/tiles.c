#include "backend/cuda/families/tiles.h"

#include "backend/cuda/emit/epilogue.h"
#include "base/sizes.h"

#include <math.h>
#include <stdio.h>

enum { MAX_PARTS = 16, MIN_PART_STEPS = 4 };

/* Plans store indices into these. */
static const ig_tile plain_tiles[IG_PLAIN_TILE_COUNT] = {
    {128, 128, 256, 2}, {128, 64, 128, 2}, {64, 128, 128, 2}, {128, 64, 256, 1},
    {64, 64, 256, 1},   {128, 32, 256, 1}, {256, 16, 256, 1}, {512, 8, 256, 1}};
static const ig_tile mma_tiles[IG_MMA_TILE_COUNT] = {
    {128, 128, 128, 2}, {256, 128, 256, 2}, {256, 64, 128, 2}, {128, 64, 128, 1},
    {64, 128, 128, 1},  {64, 64, 128, 1},   {128, 32, 128, 1}, {32, 64, 128, 1}};

const ig_tile_set ig_plain_tiles = {"plain", plain_tiles, IG_PLAIN_TILE_COUNT, 16, 7};
const ig_tile_set ig_mma_tiles = {"mma", mma_tiles, IG_MMA_TILE_COUNT, 48, 70};

int64_t ig_tile_count(const ig_tile *tile, const ig_tiled_problem *problem)
{
    return problem->batch * ig_ceil_div(problem->rows, tile->rows) *
           ig_ceil_div(problem->columns, tile->columns);
}

/* In cycles. */
static double cost_of(const ig_tile_set *set, const ig_tile *tile, const ig_tiled_problem *problem,
                      int parts, int multiprocessors)
{
    const double least_step = 250, launch = 4000;
    double blocks = (double)ig_ceil_div(ig_tile_count(tile, problem) * parts, multiprocessors);
    double step = (tile->rows + set->loading) * (tile->columns + set->loading) / set->rate;
    double results = blocks * tile->rows * tile->columns;
    /* A block that has its multiprocessor to itself waits with nothing else to do. */
    double cost =
        (double)ig_ceil_div(problem->steps, parts) * fmax((blocks + 0.3) * step, least_step) +
        results / 12;
    return parts > 1 ? cost + launch + results / 4 : cost;
}

static int best_parts(const ig_proposal *p, const ig_tile_set *set, const ig_tile *tile,
                      const ig_tiled_problem *problem, double *cost)
{
    int best = 1;
    *cost = cost_of(set, tile, problem, 1, p->card->multiprocessors);
    for (int parts = 2;
         problem->may_split && parts <= MAX_PARTS && parts * MIN_PART_STEPS <= problem->steps;
         parts++) {
        double own = cost_of(set, tile, problem, parts, p->card->multiprocessors);
        if (own < *cost) best = parts;
        *cost = fmin(*cost, own);
    }
    return best;
}

void ig_propose_tiles(ig_proposal *proposal, const ig_tile_set *set,
                      const ig_tiled_problem *problem, int most)
{
    bool every = most && proposal->step->every_tactic, first = true;
    for (unsigned left = (1u << set->count) - 1; left && (most-- > 0 || every);) {
        int first_left = __builtin_ctz(left), best = first_left, parts = 1;
        double least = INFINITY, cost;
        for (int i = 0; i < set->count; i++) {
            int own_parts = best_parts(proposal, set, &set->tiles[i], problem, &cost);
            if (!(left >> i & 1) || (i > first_left && cost >= least)) continue;
            best = i;
            parts = own_parts;
            least = cost;
        }
        left &= ~(1u << best);
        ig_propose(proposal, best, parts);
        /* It is the same code, so a second opinion costs no compilation. */
        if (parts > 1 || (every && problem->may_split && problem->steps > 1))
            ig_propose(proposal, best, parts > 1 ? parts / 2 : 2);
        if (parts > 1 && first) ig_propose(proposal, best, 1); /* needs no workspace */
        first = false;
    }
}

void ig_describe_tile(const ig_tile_set *set, const ig_tactic *tactic, ig_tactic_info *info)
{
    const ig_tile *tile = &set->tiles[tactic->knobs[IG_TILE]];
    int used = snprintf(info->name, sizeof info->name, "%s %dx%d w%d", set->name, tile->rows,
                        tile->columns, tile->threads / 32);
    if (tactic->knobs[IG_PARTS] > 1)
        snprintf(info->name + used, sizeof info->name - (size_t)used, " split%d",
                 tactic->knobs[IG_PARTS]);
}

void ig_write_tile(ig_emitter *e, const ig_tile *tile, int padding, int column_multiple)
{
    e->lanes = IG_TILE_LANES;
    ig_define(e, "THREADS", tile->threads);
    ig_define(e, "TILE_ROWS", tile->rows);
    ig_define(e, "TILE_COLUMNS", tile->columns);
    ig_define(e, "BANDS", tile->bands);
    ig_emit_product_epilogue(e, padding, column_multiple);
}
