/* What the convolution families share: sizes, the order of the filters, and the arguments. */
#ifndef IG_BACKEND_CUDA_FAMILIES_CONV_H
#define IG_BACKEND_CUDA_FAMILIES_CONV_H

#include "backend/cuda/families/tensor_cores.h"
#include "backend/cuda/kernels/arguments.cuh"

typedef struct {
    const ig_step *step;
    int64_t groups, channels, filters, taps; /* channels and filters are those of one group */
    int64_t padding;        /* each result's filters are padded to a multiple of it */
    int64_t packed_filters; /* of one group, with that padding */
    size_t element_bytes;   /* of x */
} ig_conv_sizes;

ig_conv_sizes ig_conv_sizes_of(const ig_step *step, int padding);
/* Where one of a group's filters is among the packed ones. */
int64_t ig_packed_filter(const ig_conv_sizes *sizes, int64_t filter);
float ig_conv_weight(const ig_conv_sizes *sizes, int64_t group, int64_t filter, int64_t channel,
                     int64_t tap);
/* Rounded to TF32 where x is FP32. */
float ig_tensor_core_weight(const ig_conv_sizes *sizes, int64_t group, int64_t filter,
                            int64_t channel, int64_t tap);
/* The type in which tensor cores take the weights. */
ingot_dtype ig_packed_dtype(const ig_step *step);

/* The size of the window on one of the three axes that kernels have. */
int64_t ig_window_at(const ig_window *window, const int64_t *values, int axis);
int64_t ig_conv_pixels(const ig_node *node, const int64_t *dim_values);
ingot_status ig_bind_conv(const ig_binding *binding, const ig_conv_sizes *sizes,
                          ig_conv_arguments *arguments, ingot_error *error);

#endif
