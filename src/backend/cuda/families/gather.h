/* The host's side of kernels/gather.cuh. */
#ifndef IG_BACKEND_CUDA_FAMILIES_GATHER_H
#define IG_BACKEND_CUDA_FAMILIES_GATHER_H

#include "backend/cuda/families/conv.h"
#include "backend/cuda/families/tiles.h"

typedef struct {
    const ig_tile_set *set;
    ig_conv_sizes sizes;
    int64_t unit, units; /* the elements of a unit, and the units of a tap */
    int64_t steps;
} ig_gather;

ig_gather ig_gather_of(const ig_step *step, const ig_tile_set *set, int padding, int unit);
/* What the start of each group is a multiple of, up to 4, where groups have this size. */
int ig_group_multiple(const ig_conv_sizes *sizes, int64_t group_size);
void ig_propose_gather(ig_proposal *proposal, const ig_gather *gather, int most);
/* All that comes before the kernel's own files, and the entries. */
void ig_write_gather(ig_emitter *e, const ig_gather *gather, const ig_tactic *tactic,
                     int shared_bytes);
size_t ig_gather_workspace_bytes(const ig_gather *gather, const ig_tactic *tactic,
                                 const int64_t *dim_values);
ingot_status ig_bind_gather(ig_binding *binding, const ig_gather *gather, ingot_error *error);

#endif
