/* What the CUDA kernel families need of the card, the driver and NVRTC. */
#ifndef IG_BACKEND_CUDA_RUNTIME_H
#define IG_BACKEND_CUDA_RUNTIME_H

#include "backend/backend.h"

typedef struct {
    int architecture; /* such as 90 */
    int multiprocessors;
    int block_shared_bytes; /* the most that a block may ask for */
    bool hopper;            /* wgmma, tensor maps, clusters and launch overlap can all be used */
    int features;           /* the architecture whose instructions the kernels keep to */
} ig_cuda_card;

/* Sets `features`, and takes from the card what the tier lacks. */
void ig_cuda_hold_to_tier(ig_cuda_card *card, ingot_cuda_tier tier);
/* Whether mma.sync multiplies this type; FP32 stands for TF32. */
bool ig_has_mma(const ig_cuda_card *card, ingot_dtype dtype);
ig_target ig_cuda_target(const ig_cuda_card *card);

const ig_cuda_card *ig_cuda_card_of(const ig_device *device);
/* A device that can propose, describe, compile and pack for a card, with no driver. */
ingot_status ig_cuda_open_offline(const ig_cuda_card *card, const ig_device_options *options,
                                  ig_device **out, ingot_error *error);

extern const ig_kernel_calls ig_cuda_kernel_calls;

/* Code for the device's card, cached in memory and on disk. Threads that ask for one source at once
 * compile it once. */
ingot_status ig_cuda_compile(ig_device *device, const char *source, ig_blob **code,
                             ingot_error *error);

/* A kernel of the code, allowed `shared_bytes` of dynamic shared memory. The device loads equal
 * code once, and keeps it until each of its functions is released. */
typedef struct ig_cuda_function ig_cuda_function;
ingot_status ig_cuda_function_load(ig_device *device, ig_bytes code, const char *name,
                                   int shared_bytes, ig_cuda_function **out, ingot_error *error);
void ig_cuda_function_release(ig_device *device, ig_cuda_function *function);

typedef struct {
    const ig_cuda_function *function;
    unsigned grid[3], threads, shared_bytes;
    unsigned cluster; /* blocks along x; 0 or 1 for none */
    bool overlap;     /* may start before the last kernel ends; ignored except on Hopper */
} ig_cuda_launch;

/* Every kernel takes one struct by value. */
ingot_status ig_cuda_run(ig_device *device, const ig_cuda_launch *launch, const void *arguments,
                         void *stream, ingot_error *error);

typedef struct {
    _Alignas(64) uint64_t opaque[16];
} ig_tensor_map;

/* A tensor as the copy engine sees it, innermost axis first. Reads outside it give zeroes. */
typedef struct {
    const void *data;
    ingot_dtype dtype; /* FP32 is rounded to TF32 as it is loaded */
    int rank;
    uint64_t dims[5];
    uint64_t byte_strides[4]; /* of axes 1 and up */
    int swizzle_bytes;        /* 32, 64 or 128; or 0 */
} ig_cuda_tensor;

ingot_status ig_cuda_map_tiles(ig_device *device, const ig_cuda_tensor *tensor, const uint32_t *box,
                               ig_tensor_map *out, ingot_error *error);
/* The tensor is [channels, spatial axes..., batch]. `lower`, `upper` and `steps` have an entry for
 * each spatial axis. */
ingot_status ig_cuda_map_im2col(ig_device *device, const ig_cuda_tensor *tensor, const int *lower,
                                const int *upper, const uint32_t *steps, uint32_t channels,
                                uint32_t pixels, ig_tensor_map *out, ingot_error *error);

#endif
