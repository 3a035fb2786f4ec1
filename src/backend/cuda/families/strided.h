/* The host's side of kernels/strided.cuh: kernels that take whole tensors of rank 4 at most. */
#ifndef IG_BACKEND_CUDA_FAMILIES_STRIDED_H
#define IG_BACKEND_CUDA_FAMILIES_STRIDED_H

#include "backend/cuda/family.h"
#include "backend/cuda/kernels/arguments.cuh"

/* `fixed` names the type of the fixed arguments, which has a member `tensors`. */
void ig_write_strided(ig_emitter *e, const char *fixed);
/* The inputs, then the results. */
void ig_bind_strided(const ig_binding *b, ig_strided *tensors);

#endif
