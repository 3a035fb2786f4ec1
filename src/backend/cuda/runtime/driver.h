/* The NVIDIA driver, opened at run time. */
#ifndef IG_BACKEND_CUDA_RUNTIME_DRIVER_H
#define IG_BACKEND_CUDA_RUNTIME_DRIVER_H

#include "backend/cuda/runtime/abi_types.h"
#include "base/error.h"

typedef struct {
    IG_DRIVER_CALLS(IG_CALL_SLOT)
    IG_SUPERSEDED_DRIVER_CALLS(IG_CALL_SLOT)
    IG_OPTIONAL_DRIVER_CALLS(IG_CALL_SLOT)
    int version; /* of CUDA, such as 12040 for 12.4 */
} ig_driver;

/* Opens $INGOT_CUDA_DRIVER or libcuda.so.1, which then stays loaded, and starts it. */
ingot_status ig_driver_open(ig_driver *driver, ingot_error *error);
/* Names the call, and gives the driver's own words for its result. */
void ig_driver_describe(const ig_driver *driver, const char *call, CUresult result,
                        ingot_status status, ingot_error *error);

static inline ingot_status ig_driver_check(const ig_driver *driver, const char *call,
                                           CUresult result, ingot_error *error)
{
    if (result == CUDA_SUCCESS) return INGOT_OK;
    ingot_status status =
        result == CUDA_ERROR_OUT_OF_MEMORY ? INGOT_OUT_OF_MEMORY : INGOT_DEVICE_ERROR;
    ig_driver_describe(driver, call, result, status, error);
    return status;
}

#define IG_DRIVER_CALL(driver, error, call, ...)                                                   \
    ig_driver_check(driver, #call, (driver)->call(__VA_ARGS__), error)

#endif
