/* The host's side of kernels/sums.cuh: what packed weights begin with. That is the FP32 bias,
 * [group][packed filter], and for a quantized convolution its scales and its offsets. */
#ifndef IG_BACKEND_CUDA_FAMILIES_SUMS_H
#define IG_BACKEND_CUDA_FAMILIES_SUMS_H

#include "backend/cuda/families/conv.h"

size_t ig_header_bytes(const ig_conv_sizes *sizes);
void ig_pack_header(const ig_conv_sizes *sizes, void *packed);
/* Points the arguments at the header's parts, and at the weights after it. */
void ig_bind_packed(const ig_conv_sizes *sizes, const void *packed, ig_conv_arguments *arguments);
/* After the product's epilogue. */
void ig_write_sums(ig_emitter *e);

#endif
