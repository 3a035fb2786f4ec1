#include "backend/cuda/families/wgmma_tiles.h"

#include "base/sizes.h"

#include <math.h>

enum {
    MAX_STAGES = 12,
    RESERVED_SHARED_BYTES = 1024,
    REGISTER_FILE = 65536,
    FEEDER_REGISTERS = 40
};

const ig_wgmma_tile ig_wgmma_tiles[] = {
    {2, 1, 256, 1, 1, false, false}, {2, 2, 128, 1, 1, true, false},
    {2, 1, 256, 1, 1, true, false},  {2, 4, 64, 1, 1, true, false},
    {2, 1, 128, 1, 1, false, false}, {1, 2, 64, 3, 1, false, false},
    {1, 1, 128, 3, 1, false, false}, {1, 1, 64, 2, 1, false, false},
    {1, 1, 64, 4, 1, false, false},  {1, 1, 32, 2, 1, false, false},
    {1, 2, 32, 4, 1, false, false},  {3, 1, 128, 1, 1, false, false},
    {2, 1, 64, 2, 1, false, false},  {2, 1, 96, 1, 1, false, false},
    {1, 1, 96, 2, 1, false, false},  {1, 1, 64, 2, 4, false, false},
    {1, 1, 32, 2, 2, false, false},  {1, 1, 32, 2, 4, false, false},
    {1, 1, 128, 1, 2, false, false}, {2, 1, 128, 1, 2, false, false},
    {3, 1, 192, 1, 1, false, false}, {2, 1, 192, 1, 1, false, false},
    {2, 3, 128, 1, 1, true, false},  {3, 1, 192, 1, 1, false, true},
    {2, 3, 128, 1, 1, true, true},   {2, 2, 192, 1, 1, true, true},
    {2, 1, 256, 1, 1, false, true},  {2, 2, 128, 1, 1, true, true},
    {2, 2, 128, 1, 1, false, true},
};
const int ig_wgmma_tile_count = IG_COUNT(ig_wgmma_tiles);

int ig_wgmma_rows(const ig_wgmma_tile *tile)
{
    return 64 * tile->slabs * (tile->turns ? 1 : tile->groups);
}

static bool needs_registers(const ig_wgmma_tile *tile)
{
    return tile->slabs * tile->columns / 2 > 64;
}

int ig_wgmma_threads(const ig_wgmma_tile *tile)
{
    return 128 * tile->groups + (needs_registers(tile) ? 128 : 32);
}

int ig_wgmma_registers(const ig_wgmma_tile *tile)
{
    if (!needs_registers(tile)) return 0;
    int at_launch = REGISTER_FILE / (tile->resident * ig_wgmma_threads(tile)) / 8 * 8;
    return (at_launch * (tile->groups + 1) - FEEDER_REGISTERS) / tile->groups / 8 * 8;
}

static int stage_bytes(const ig_wgmma_tile *tile, int row_bytes)
{
    return (ig_wgmma_rows(tile) + tile->columns) * row_bytes + 16; /* with its two barriers */
}

static int partial_bytes(const ig_wgmma_tile *tile)
{
    return ig_wgmma_rows(tile) * tile->columns * (int)sizeof(float) / tile->split *
           (tile->split - 1);
}

int ig_wgmma_stages(const ig_wgmma_tile *tile, const ig_cuda_card *card, int row_bytes)
{
    int room =
        (card->block_shared_bytes + RESERVED_SHARED_BYTES) / tile->resident - RESERVED_SHARED_BYTES;
    return (int)ig_min(MAX_STAGES, (room - partial_bytes(tile)) / stage_bytes(tile, row_bytes));
}

int ig_wgmma_shared_bytes(const ig_wgmma_tile *tile, const ig_cuda_card *card, int row_bytes)
{
    return ig_wgmma_stages(tile, card, row_bytes) * stage_bytes(tile, row_bytes) +
           partial_bytes(tile);
}

int64_t ig_wgmma_tiles_needed(const ig_wgmma_tile *tile, const ig_wgmma_problem *problem)
{
    return ig_ceil_div(problem->pixels, ig_wgmma_rows(tile)) *
           ig_ceil_div(problem->filters, tile->columns);
}

/* In cycles; infinite if the tile cannot be used. */
static double cost_of(const ig_wgmma_tile *tile, const ig_cuda_card *card,
                      const ig_wgmma_problem *problem)
{
    if (tile->columns % problem->column_multiple) return INFINITY;
    if (problem->steps < 2 * (tile->split - 1) + 1) return INFINITY;
    if (tile->paired && ig_ceil_div(problem->filters, tile->columns) % 2) return INFINITY;
    if (tile->columns == 192 && problem->filters <= 128) return INFINITY;
    double rows = ig_wgmma_rows(tile), columns = tile->columns;
    double rounds = (double)ig_ceil_div(ig_wgmma_tiles_needed(tile, problem) * tile->split,
                                        card->multiprocessors);
    double at_once = fmin(rounds, tile->resident),
           overlapped = tile->turns ? fmin(rounds, 2) : at_once;
    /* A step waits for the tensor cores, for its bytes from L2, or for a free stage's round trip.
     */
    double multiplying =
        rows / 64 * fmax(columns / 2, (64 + columns) / 4) * problem->row_bytes / 32;
    double loading = (rows / (tile->paired ? 2 : 1) + columns) * problem->row_bytes / 48;
    double waiting = fmax(900.0 / ig_wgmma_stages(tile, card, problem->row_bytes), 120) / at_once;
    double depth = (double)ig_ceil_div(problem->steps, tile->split) *
                   fmax(fmax(multiplying, loading), waiting);
    double epilogue = 300 + rows * columns / 12;
    double each = overlapped > 1 ? fmax(depth, epilogue / overlapped) + 0.2 * fmin(depth, epilogue)
                                 : depth + epilogue;
    return (rounds - 1) * each + depth + epilogue +
           (tile->split > 1 ? 1500 * rounds / at_once : 0) + (tile->paired ? 3000 : 2500);
}

int ig_wgmma_cheapest(unsigned choices, const ig_cuda_card *card, const ig_wgmma_problem *problem)
{
    int best = -1;
    double least = INFINITY;
    for (int i = 0; i < ig_wgmma_tile_count; i++) {
        double cost = choices >> i & 1 ? cost_of(&ig_wgmma_tiles[i], card, problem) : INFINITY;
        if (cost < least) best = i;
        least = fmin(least, cost);
    }
    return best;
}
