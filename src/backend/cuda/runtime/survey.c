/* Facts about the driver, a card and its NVRTC, for people. */
#include "backend/cuda/runtime/device.h"

#include <dlfcn.h>

ingot_status ig_cuda_count_cards(int *driver_version, int *count, ingot_error *error)
{
    ig_driver driver = {0};
    ingot_status status = ig_driver_open(&driver, error);
    *driver_version = driver.version;
    *count = 0;
    IG_TRY(status);
    IG_TRY(IG_DRIVER_CALL(&driver, error, cuDeviceGetCount, count));
    if (*count > 0) return INGOT_OK;
    return IG_FAIL(error, INGOT_UNAVAILABLE,
                   "the driver sees no GPU; check that `nvidia-smi` lists one, and that "
                   "CUDA_VISIBLE_DEVICES does not hide it");
}

ingot_status ig_cuda_survey(ig_device *device, ingot_gpu_info *info, ingot_error *error)
{
    const ig_cuda_device *cuda = ig_cuda_device_of(device);
    Dl_info library;
    info->compute_capability = cuda->card.architecture;
    info->multiprocessors = cuda->card.multiprocessors;
    if (cuda->nvrtc.handle) {
        info->nvrtc_version = cuda->nvrtc.major * 1000 + cuda->nvrtc.minor * 10;
        if (dladdr((void *)cuda->nvrtc.nvrtcVersion, &library))
            info->nvrtc_path = library.dli_fname;
    }
    IG_TRY(device->calls->enter(device, error));
    ingot_status status = IG_DRIVER_CALL(&cuda->driver, error, cuMemGetInfo_v2, &info->free_bytes,
                                         &info->memory_bytes);
    device->calls->leave(device);
    return status;
}
