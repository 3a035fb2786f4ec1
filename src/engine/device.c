#include "engine/device.h"

#include "base/clock.h"
#include "engine/parallel.h"

ig_device *ig_device_retain(ig_device *device)
{
    device->sharers++;
    return device;
}

void ig_device_release(ig_device *device)
{
    if (device && device->sharers-- == 0) device->calls->close(device);
}

static ingot_status check_or_close(ig_device **device, ig_device_check check, void *user,
                                   ingot_error *error)
{
    ingot_status status = check(*device, user, error);
    if (status == INGOT_OK) return INGOT_OK;
    ig_device_release(*device);
    *device = NULL;
    return status;
}

static ingot_status open_gpu(const ig_device_options *settings, ig_device **out, ingot_error *error)
{
    double started = ig_seconds();
    IG_TRY(ig_cuda_open(settings, out, error));
    (*out)->driver_seconds = ig_seconds() - started;
    return INGOT_OK;
}

static ingot_status choose_automatically(const ig_device_options *settings, const ig_logger *logger,
                                         ig_device_check check, void *user, ig_device **out,
                                         ingot_error *error)
{
    ingot_error no_gpu = {0};
    if (open_gpu(settings, out, &no_gpu) == INGOT_OK) {
        ingot_status status = check_or_close(out, check, user, &no_gpu);
        if (status == INGOT_OK) {
            ig_log(logger, INGOT_LOG_INFO, "using cuda:%d, %s", (*out)->index, (*out)->name);
            return INGOT_OK;
        }
        if (status != INGOT_UNAVAILABLE) return IG_FAIL(error, status, "%s", no_gpu.message);
    }
    IG_TRY(ig_cpu_open(settings, out, error));
    (*out)->why_no_gpu = no_gpu;
    ingot_status status = check_or_close(out, check, user, error);
    if (status == INGOT_OK)
        ig_log(logger, INGOT_LOG_INFO, "using the CPU, %s, since no GPU is usable: %s",
               (*out)->name, no_gpu.message);
    else if (status == INGOT_UNAVAILABLE)
        ig_error_append(error, " (no GPU is usable: %s)", no_gpu.message);
    return status;
}

ingot_status ig_choose_device(const ingot_options *options, ig_device_check check, void *user,
                              ig_device **out, ingot_error *error)
{
    if (options->shared_device) {
        *out = ig_device_retain(options->shared_device);
        return check_or_close(out, check, user, error);
    }
    char room[PATH_MAX];
    ig_device_options settings = {
        .index = options->device_index,
        .threads = options->threads ? options->threads : ig_core_count(),
        .cache_dir = ig_cache_folder(options, room),
    };
    if (options->device != IG_CHOOSE_CPU) IG_TRY(ig_chosen_tier(options, &settings.tier, error));
    if (options->device == IG_CHOOSE_AUTO)
        return choose_automatically(&settings, &options->logger, check, user, out, error);
    IG_TRY((options->device == IG_CHOOSE_CUDA ? open_gpu : ig_cpu_open)(&settings, out, error));
    return check_or_close(out, check, user, error);
}

ingot_status ig_can_build(ig_device *device, void *unused, ingot_error *error)
{
    (void)unused;
    return device->kind == INGOT_DEVICE_CUDA ? ig_cuda_check_compiler(device, error) : INGOT_OK;
}

ingot_status ig_area_reserve(ig_device *device, ig_area *area, size_t size, ingot_error *error)
{
    if (size <= area->size) return INGOT_OK;
    ig_area_free(device, area);
    void *data;
    IG_TRY(device->calls->alloc(device, size, &data, error));
    *area = (ig_area){data, size};
    return INGOT_OK;
}

void ig_area_free(ig_device *device, ig_area *area)
{
    if (area->data) device->calls->free(device, area->data);
    *area = (ig_area){0};
}

ingot_status ig_copy_now(ig_device *device, void *to, const void *from, size_t bytes,
                         ig_copy_kind kind, ingot_error *error)
{
    if (bytes == 0) return INGOT_OK;
    IG_TRY(device->calls->copy(device, to, from, bytes, kind, NULL, error));
    return device->calls->synchronize(device, NULL, error);
}
