/* A CUDA device, as the files of this folder see it. */
#ifndef IG_BACKEND_CUDA_RUNTIME_DEVICE_H
#define IG_BACKEND_CUDA_RUNTIME_DEVICE_H

#include "backend/cuda/runtime/driver.h"
#include "backend/cuda/runtime/nvrtc.h"

#include <pthread.h>
#include <string.h>

typedef struct {
    ig_device base;
    ig_cuda_card card;
    ig_driver driver; /* zeroes if offline */
    CUdevice handle;
    CUcontext context; /* NULL if offline */
    char *cache_dir;

    /* The trees are those of tsearch. Each of their entries starts with its digest. */
    pthread_mutex_t compiler_lock;
    ig_nvrtc nvrtc;
    void *compiled;
    pthread_mutex_t module_lock;
    void *modules;
} ig_cuda_device;

static inline ig_cuda_device *ig_cuda_device_of(ig_device *device)
{
    return (ig_cuda_device *)device;
}

static inline const ig_driver *ig_driver_of(ig_device *device)
{
    return &ig_cuda_device_of(device)->driver;
}

static inline int ig_compare_digests(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(ig_digest));
}

extern const ig_device_calls ig_cuda_device_calls;

void ig_cuda_close(ig_device *device);
void ig_cuda_forget_compiled(ig_cuda_device *cuda);

#endif
