/* The host's side of kernels/wgmma.cuh. */
#ifndef IG_BACKEND_CUDA_FAMILIES_WGMMA_H
#define IG_BACKEND_CUDA_FAMILIES_WGMMA_H

#include "backend/cuda/families/conv.h"
#include "backend/cuda/families/wgmma_tiles.h"

typedef struct {
    ig_tensor_map x;
    ig_wgmma_arguments wgmma;
} ig_wgmma_fixed;

#define IG_WGMMA_FIXED_BYTES (offsetof(ig_wgmma_fixed, wgmma) + sizeof(ig_wgmma_arguments))

bool ig_wgmma_applies(const ig_proposal *proposal);
ig_wgmma_problem ig_wgmma_problem_of(const ig_step *step, int64_t pixels);
/* All that comes before the kernel's own file. `chosen` has a bit for each tile that is used. */
void ig_write_wgmma(ig_emitter *e, const ig_wgmma_tile *tiles, unsigned chosen);
/* `own` are the parameters of the kernel's Tile, after its Shape. */
void ig_write_wgmma_entry(ig_emitter *e, const ig_wgmma_tile *tile, const int own[3],
                          int shared_bytes);
size_t ig_wgmma_packed_bytes(const ig_step *step);
void ig_wgmma_pack(const ig_step *step, void *packed);
/* The arguments that do not depend on the tile. */
ingot_status ig_bind_wgmma(const ig_binding *binding, ig_wgmma_problem *problem,
                           ingot_error *error);

#endif
