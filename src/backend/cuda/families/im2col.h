/* A convolution's input as Hopper's copy engine reads it. */
#ifndef IG_BACKEND_CUDA_FAMILIES_IM2COL_H
#define IG_BACKEND_CUDA_FAMILIES_IM2COL_H

#include "backend/cuda/families/conv.h"

/* Whether the window's strides, padding and reach fit the fields of a tensor map. */
bool ig_im2col_fits(const ig_step *step);
/* For loads of `rows` pixels by `row_bytes`. `load` gets the IG_LOAD_ kind that the kernel must
 * use. */
ingot_status ig_im2col_map(const ig_binding *binding, const ig_conv_geometry *g, int rows,
                           int row_bytes, ig_tensor_map *map, int *load, ingot_error *error);
/* For loads of `width` by `height` pixels of a plane, by `row_bytes`. The map has five axes. */
ingot_status ig_patch_map(const ig_binding *binding, const ig_conv_geometry *g, int width,
                          int height, int row_bytes, ig_tensor_map *map, ingot_error *error);

#endif
