/* Batches of matrices, as kernels take them. */
#ifndef IG_BACKEND_CUDA_FAMILIES_MATRICES_H
#define IG_BACKEND_CUDA_FAMILIES_MATRICES_H

#include "backend/cuda/family.h"
#include "backend/cuda/kernels/arguments.cuh"

ig_matrix_operand ig_matrix_operand_of(const ig_tensor *tensor, int outer_axis, int depth_axis);
/* Of the result. Fails where that or the `depth` is too large for the kernels' 32 bits. */
ingot_status ig_bind_matrix_batch(const ig_binding *binding, int64_t depth, ig_matrix_batch *batch,
                                  ingot_error *error);

#endif
