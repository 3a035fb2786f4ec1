/* The tiles of kernels/tiles.cuh, for the products that run on plain cores. */
#ifndef IG_BACKEND_CUDA_FAMILIES_PLAIN_TILES_H
#define IG_BACKEND_CUDA_FAMILIES_PLAIN_TILES_H

#include "backend/cuda/family.h"

enum { IG_PLAIN_LANES = 4, IG_PLAIN_THREADS = 256 };

/* Proposes the `most` tiles that waste least on `batch` products of this size. */
void ig_propose_plain_tiles(ig_proposal *proposal, int64_t batch, int64_t rows, int64_t columns,
                            int most);
void ig_describe_plain_tile(const ig_step *step, const ig_tactic *tactic, ig_tactic_info *info);
/* The epilogue and the tile's product; the kernel's own file comes next. */
void ig_write_plain_tile(ig_emitter *e, const ig_tactic *tactic, int column_multiple);
void ig_bind_plain_tile(ig_binding *binding, int64_t batch, int64_t rows, int64_t columns);

#endif
