/* The epilogue of a product, as kernels/product.cuh calls it. */
#ifndef IG_BACKEND_CUDA_EMIT_EPILOGUE_H
#define IG_BACKEND_CUDA_EMIT_EPILOGUE_H

#include "backend/cuda/emit/emitter.h"

/* Also defines `Input`, and includes the products' headers. Where there are several results, the
 * columns of each start at a multiple of `padding`. A thread's first column is a multiple of
 * `column_multiple`, which divides the lanes. */
void ig_emit_product_epilogue(ig_emitter *e, int padding, int column_multiple);

#endif
