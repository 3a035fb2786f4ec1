/* Loading and launching kernels. */
#include "backend/cuda/runtime/device.h"

#include <search.h>
#include <stdlib.h>

/* CUDA graphs hold overlapped launches from this driver on. */
#define OVERLAP_DRIVER_VERSION 12030

typedef struct {
    ig_digest key;
    CUmodule handle;
    size_t users;
} shared_module;

struct ig_cuda_function {
    CUfunction handle;
    shared_module *module;
    char name[];
};

static bool rejects_code(CUresult result)
{
    return result == CUDA_ERROR_INVALID_IMAGE || result == CUDA_ERROR_NO_BINARY_FOR_GPU ||
           result == CUDA_ERROR_INVALID_PTX || result == CUDA_ERROR_JIT_COMPILER_NOT_FOUND ||
           result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION || result == CUDA_ERROR_INVALID_SOURCE;
}

static ingot_status load_code(const ig_driver *driver, ig_bytes code, CUmodule *out,
                              ingot_error *error)
{
    /* The driver is told no size, so it gets a copy that is aligned and terminated. */
    ig_blob *image = ig_blob_create(code.size + 1);
    if (!image) return IG_NO_MEMORY(error);
    if (code.size) memcpy(image->data, code.data, code.size);
    CUresult result = driver->cuModuleLoadData(out, image->data);
    ig_blob_release(image);
    if (!rejects_code(result)) return ig_driver_check(driver, "cuModuleLoadData", result, error);
    ig_driver_describe(driver, "cuModuleLoadData", result, INGOT_UNAVAILABLE, error);
    ig_error_prefix(error, "the code is not for this card and driver (CUDA %d.%d)",
                    driver->version / 1000, driver->version % 1000 / 10);
    ig_error_append(error, "; build the engine on this machine, or update the driver");
    return INGOT_UNAVAILABLE;
}

static void release_module(ig_cuda_device *cuda, shared_module *module)
{
    if (--module->users) return;
    tdelete(module, &cuda->modules, ig_compare_digests);
    cuda->driver.cuModuleUnload(module->handle);
    free(module);
}

static ingot_status acquire_module(ig_cuda_device *cuda, ig_bytes code, shared_module **out,
                                   ingot_error *error)
{
    ig_digest key = ig_digest_of(code.data, code.size);
    shared_module **node = tfind(&key, &cuda->modules, ig_compare_digests);
    if (node) {
        *out = *node;
        (*out)->users++;
        return INGOT_OK;
    }
    shared_module *module = malloc(sizeof *module);
    if (!module) return IG_NO_MEMORY(error);
    *module = (shared_module){.key = key, .users = 1};
    ingot_status status = load_code(&cuda->driver, code, &module->handle, error);
    if (status != INGOT_OK) {
        free(module);
        return status;
    }
    if (!tsearch(module, &cuda->modules, ig_compare_digests)) {
        release_module(cuda, module);
        return IG_NO_MEMORY(error);
    }
    *out = module;
    return INGOT_OK;
}

static ingot_status find_kernel(const ig_driver *driver, ig_cuda_function *function,
                                int shared_bytes, ingot_error *error)
{
    IG_TRY(IG_DRIVER_CALL(driver, error, cuModuleGetFunction, &function->handle,
                          function->module->handle, function->name));
    /* The limit only ever rises, because others may be using the same kernel. */
    const CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    int allowed;
    IG_TRY(IG_DRIVER_CALL(driver, error, cuFuncGetAttribute, &allowed, limit, function->handle));
    if (shared_bytes <= allowed) return INGOT_OK;
    ingot_status status =
        IG_DRIVER_CALL(driver, error, cuFuncSetAttribute, function->handle, limit, shared_bytes);
    if (status != INGOT_OK) ig_error_prefix(error, "%d bytes of shared memory", shared_bytes);
    return status;
}

ingot_status ig_cuda_function_load(ig_device *device, ig_bytes code, const char *name,
                                   int shared_bytes, ig_cuda_function **out, ingot_error *error)
{
    ig_cuda_device *cuda = ig_cuda_device_of(device);
    size_t name_size = strlen(name) + 1;
    ig_cuda_function *function = calloc(1, sizeof *function + name_size);
    if (!function) return IG_NO_MEMORY(error);
    memcpy(function->name, name, name_size);
    pthread_mutex_lock(&cuda->module_lock);
    ingot_status status = acquire_module(cuda, code, &function->module, error);
    if (status == INGOT_OK) status = find_kernel(&cuda->driver, function, shared_bytes, error);
    pthread_mutex_unlock(&cuda->module_lock);
    if (status == INGOT_OK) {
        *out = function;
    } else {
        ig_error_prefix(error, "cannot load kernel '%s'", name);
        ig_cuda_function_release(device, function);
    }
    return status;
}

void ig_cuda_function_release(ig_device *device, ig_cuda_function *function)
{
    if (!function) return;
    ig_cuda_device *cuda = ig_cuda_device_of(device);
    pthread_mutex_lock(&cuda->module_lock);
    if (function->module) release_module(cuda, function->module);
    pthread_mutex_unlock(&cuda->module_lock);
    free(function);
}

static ingot_status start(const ig_cuda_device *cuda, const ig_cuda_launch *launch,
                          void **parameters, void *stream, ingot_error *error)
{
    const ig_driver *driver = &cuda->driver;
    const unsigned *grid = launch->grid;
    CUfunction kernel = launch->function->handle;
    bool clustered = launch->cluster > 1;
    bool overlapped =
        launch->overlap && cuda->card.hopper && driver->version >= OVERLAP_DRIVER_VERSION;
    if (!clustered && !overlapped)
        return IG_DRIVER_CALL(driver, error, cuLaunchKernel, kernel, grid[0], grid[1], grid[2],
                              launch->threads, 1, 1, launch->shared_bytes, stream, parameters,
                              NULL);
    if (!cuda->card.hopper) return IG_FAIL(error, INGOT_INTERNAL, "this card has no clusters");

    ig_launch_attribute attributes[] = {
        {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, {launch->cluster, 1, 1}},
        {CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, {1}},
    };
    ig_launch_config config = {.grid = {grid[0], grid[1], grid[2]},
                               .block = {launch->threads, 1, 1},
                               .shared_bytes = launch->shared_bytes,
                               .stream = stream,
                               .attributes = clustered ? attributes : attributes + 1,
                               .attribute_count = clustered + overlapped};
    return IG_DRIVER_CALL(driver, error, cuLaunchKernelEx, &config, kernel, parameters, NULL);
}

ingot_status ig_cuda_run(ig_device *device, const ig_cuda_launch *launch, const void *arguments,
                         void *stream, ingot_error *error)
{
    void *parameters[] = {(void *)arguments};
    ingot_status status = start(ig_cuda_device_of(device), launch, parameters, stream, error);
    if (status != INGOT_OK)
        ig_error_prefix(error,
                        "kernel '%s' (%ux%ux%u blocks of %u threads, %u bytes of shared memory, "
                        "clusters of %u)",
                        launch->function->name, launch->grid[0], launch->grid[1], launch->grid[2],
                        launch->threads, launch->shared_bytes,
                        launch->cluster ? launch->cluster : 1);
    return status;
}
