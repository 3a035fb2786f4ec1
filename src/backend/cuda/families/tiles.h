/* The tiles of the products whose blocks load their own operands, and what each is likely to cost.
 */
#ifndef IG_BACKEND_CUDA_FAMILIES_TILES_H
#define IG_BACKEND_CUDA_FAMILIES_TILES_H

#include "backend/cuda/family.h"

enum { IG_TILE_LANES = 4, IG_PLAIN_TILE_COUNT = 8, IG_MMA_TILE_COUNT = 8 };
/* The knobs: an index into the set, and how many blocks share a tile's depth. */
enum { IG_TILE, IG_PARTS };

typedef struct {
    int rows, columns, threads, bands;
} ig_tile;

/* A step takes a multiprocessor (rows + loading) * (columns + loading) / rate cycles. */
typedef struct {
    const char *name;
    const ig_tile *tiles;
    int count;
    double loading, rate;
} ig_tile_set;

extern const ig_tile_set ig_plain_tiles, ig_mma_tiles;

typedef struct {
    int64_t batch, rows, columns, steps;
    bool may_split;
} ig_tiled_problem;

/* Proposes the `most` tiles that should be fastest. */
void ig_propose_tiles(ig_proposal *proposal, const ig_tile_set *set,
                      const ig_tiled_problem *problem, int most);
void ig_describe_tile(const ig_tile_set *set, const ig_tactic *tactic, ig_tactic_info *info);
/* The tile's sizes, and the epilogue. */
void ig_write_tile(ig_emitter *e, const ig_tile *tile, int padding, int column_multiple);
int64_t ig_tile_count(const ig_tile *tile, const ig_tiled_problem *problem);

#endif
