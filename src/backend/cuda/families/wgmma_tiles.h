/* The tiles of kernels/conv_wgmma.cu, and what each is likely to cost. */
#ifndef IG_BACKEND_CUDA_FAMILIES_WGMMA_TILES_H
#define IG_BACKEND_CUDA_FAMILIES_WGMMA_TILES_H

#include "backend/cuda/runtime.h"

/* As the kernel's Tile. `resident` blocks share a multiprocessor. */
typedef struct {
    int groups, slabs, columns, resident, split;
    bool turns, paired;
} ig_wgmma_tile;

/* Plans store indices into this table, which has 31 entries at most. */
extern const ig_wgmma_tile ig_wgmma_tiles[];
extern const int ig_wgmma_tile_count;

typedef struct {
    int64_t pixels, filters, steps;
    int row_bytes;
    int column_multiple; /* of a tile that may be used */
} ig_wgmma_problem;

int ig_wgmma_rows(const ig_wgmma_tile *tile);
int ig_wgmma_threads(const ig_wgmma_tile *tile);
/* For each thread that multiplies, once the others have given theirs up; 0 if they need not. */
int ig_wgmma_registers(const ig_wgmma_tile *tile);
int ig_wgmma_stages(const ig_wgmma_tile *tile, const ig_cuda_card *card, int row_bytes);
int ig_wgmma_shared_bytes(const ig_wgmma_tile *tile, const ig_cuda_card *card, int row_bytes);
int64_t ig_wgmma_tiles_needed(const ig_wgmma_tile *tile, const ig_wgmma_problem *problem);

/* Of the tiles with a bit in `choices`, the one that should be fastest; -1 if none can be used. */
int ig_wgmma_cheapest(unsigned choices, const ig_cuda_card *card, const ig_wgmma_problem *problem);

#endif
