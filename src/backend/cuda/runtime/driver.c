#include "backend/cuda/runtime/driver.h"

#include "backend/cuda/runtime/library.h"

#define REQUIRED(name, ...) {#name, offsetof(ig_driver, name), true},
#define OPTIONAL(name, ...) {#name, offsetof(ig_driver, name), false},
static const ig_library_call calls[] = {IG_DRIVER_CALLS(REQUIRED) IG_SUPERSEDED_DRIVER_CALLS(
    REQUIRED) IG_OPTIONAL_DRIVER_CALLS(OPTIONAL)};

void ig_driver_describe(const ig_driver *driver, const char *call, CUresult result,
                        ingot_status status, ingot_error *error)
{
    const char *name = NULL, *text = NULL;
    if (driver->cuGetErrorName(result, &name) == CUDA_SUCCESS &&
        driver->cuGetErrorString(result, &text) == CUDA_SUCCESS)
        ig_error_set(error, status, "%s failed with %s (%s)", call, name, text);
    else
        ig_error_set(error, status, "%s failed with CUDA error %d", call, result);
}

static ingot_status load(ig_driver *driver, ingot_error *error)
{
    const char *chosen = ig_setting("INGOT_CUDA_DRIVER");
    void *handle;
    if (ig_library_open(chosen ? chosen : "libcuda.so.1", calls, IG_COUNT(calls), driver, &handle,
                        error) == INGOT_OK)
        return INGOT_OK;
    ig_error_prefix(error, "no NVIDIA driver");
    ig_error_append(error, "; %s",
                    chosen ? "set INGOT_CUDA_DRIVER to the driver's libcuda.so.1, or unset it"
                           : "install one for CUDA 10.2 or later, or start the container with "
                             "`--gpus all`");
    return INGOT_UNAVAILABLE;
}

ingot_status ig_driver_open(ig_driver *driver, ingot_error *error)
{
    IG_TRY(load(driver, error));
    CUresult result = driver->cuInit(0);
    /* A driver that does not start still tells its version. */
    ingot_status status = IG_DRIVER_CALL(driver, error, cuDriverGetVersion, &driver->version);
    if (result == CUDA_SUCCESS) return status;
    ig_driver_describe(driver, "cuInit", result, INGOT_UNAVAILABLE, error);
    if (result == CUDA_ERROR_NO_DEVICE) {
        ig_error_prefix(error, "no NVIDIA GPU");
        ig_error_append(error, "; check that `nvidia-smi` lists one, and that "
                               "CUDA_VISIBLE_DEVICES does not hide it");
    } else {
        ig_error_prefix(error, "the NVIDIA driver does not start");
        ig_error_append(error, "; check that `nvidia-smi` works, and restart the machine if the "
                               "driver was just updated");
    }
    return INGOT_UNAVAILABLE;
}
