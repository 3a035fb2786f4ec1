/* The types that tensor cores multiply. A step's is that of its first input. */
#ifndef IG_BACKEND_CUDA_FAMILIES_TENSOR_CORES_H
#define IG_BACKEND_CUDA_FAMILIES_TENSOR_CORES_H

#include "backend/cuda/family.h"

bool ig_may_use_tensor_cores(const ig_proposal *proposal);
const char *ig_ptx_type(const ig_step *step);
/* As in ig_tactic_info. */
const char *ig_tensor_core_precision(const ig_step *step);
/* kernels/mma.cuh, for the step's type. */
void ig_write_mma(ig_emitter *e);

#endif
