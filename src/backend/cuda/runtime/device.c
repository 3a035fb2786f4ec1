/* Opening and closing a card. */
#include "backend/cuda/runtime/device.h"

#include "base/sizes.h"

#include <stdio.h>
#include <stdlib.h>

const ig_cuda_card *ig_cuda_card_of(const ig_device *device)
{
    return &((const ig_cuda_device *)device)->card;
}

void ig_cuda_hold_to_tier(ig_cuda_card *card, ingot_cuda_tier tier)
{
    static const struct {
        int features, shared_kilobytes;
    } limits[] = {
        [INGOT_TIER_MMA] = {86, 99}, [INGOT_TIER_TURING] = {75, 64}, [INGOT_TIER_PLAIN] = {61, 48}};
    card->features = card->architecture;
    if (tier == INGOT_TIER_BEST || card->architecture <= limits[tier].features) return;
    card->features = limits[tier].features;
    card->block_shared_bytes =
        (int)ig_min(card->block_shared_bytes, limits[tier].shared_kilobytes << 10);
    card->hopper = false;
}

bool ig_has_mma(const ig_cuda_card *card, ingot_dtype dtype)
{
    return card->features >= (dtype == INGOT_FLOAT16 || ig_dtype_is_byte(dtype) ? 75 : 80);
}

ingot_status ig_cuda_open_offline(const ig_cuda_card *card, const ig_device_options *options,
                                  ig_device **out, ingot_error *error)
{
    ig_cuda_device *cuda = malloc(sizeof *cuda);
    char *cache_dir = strdup(options->cache_dir ? options->cache_dir : "");
    if (!cuda || !cache_dir) {
        free(cuda);
        free(cache_dir);
        return IG_NO_MEMORY(error);
    }
    *cuda = (ig_cuda_device){
        .base = {.calls = &ig_cuda_device_calls,
                 .kernels = &ig_cuda_kernel_calls,
                 .kind = INGOT_DEVICE_CUDA,
                 .index = options->index,
                 .threads = options->threads,
                 .target = ig_cuda_target(card)},
        .card = *card,
        .cache_dir = cache_dir,
        .compiler_lock = PTHREAD_MUTEX_INITIALIZER,
        .module_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    snprintf(cuda->base.name, sizeof cuda->base.name, "sm_%d (offline)", card->architecture);
    bool held = card->features && card->features < card->architecture;
    snprintf(cuda->base.plan_key, sizeof cuda->base.plan_key, "cuda-sm_%d%s%s", card->architecture,
             card->hopper ? "a"
             : held       ? "-"
                          : "",
             held ? ig_tier_name(options->tier) : "");
    *out = &cuda->base;
    return INGOT_OK;
}

static ingot_status find_card(const ig_driver *driver, int index, CUdevice *out, ingot_error *error)
{
    int count = 0;
    IG_TRY(IG_DRIVER_CALL(driver, error, cuDeviceGetCount, &count));
    if (index < 0 || index >= count)
        return IG_FAIL(error, INGOT_UNAVAILABLE,
                       "there is no GPU cuda:%d: the driver sees %d, numbered from 0; `nvidia-smi "
                       "-L` lists them, and CUDA_VISIBLE_DEVICES may hide some",
                       index, count);
    return IG_DRIVER_CALL(driver, error, cuDeviceGet, out, index);
}

static ingot_status read_card(const ig_driver *driver, CUdevice handle, ingot_cuda_tier tier,
                              ig_cuda_card *card, ingot_error *error)
{
    int major = 0, minor = 0, usual_shared = 0, most_shared = 0;
    const struct {
        CUdevice_attribute attribute;
        int *value;
    } queries[] = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &card->multiprocessors},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, &usual_shared},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &most_shared},
    };
    for (size_t i = 0; i < IG_COUNT(queries); i++)
        IG_TRY(IG_DRIVER_CALL(driver, error, cuDeviceGetAttribute, queries[i].value,
                              queries[i].attribute, handle));
    card->architecture = major * 10 + minor;
    card->block_shared_bytes = most_shared > usual_shared ? most_shared : usual_shared;
    card->hopper = card->architecture == 90 && driver->cuLaunchKernelEx &&
                   driver->cuTensorMapEncodeTiled && driver->cuTensorMapEncodeIm2col;
    ig_cuda_hold_to_tier(card, tier);
    return INGOT_OK;
}

/* 0 where the driver does not tell. */
static double attribute_of(const ig_cuda_device *cuda, CUdevice_attribute attribute)
{
    int value = 0;
    return cuda->driver.cuDeviceGetAttribute(&value, attribute, cuda->handle) ? 0 : value;
}

/* Of a multiprocessor's tensor cores. Some GeForce cards have half of it when sums are FP32. */
static int fp16_flops_a_cycle(int architecture)
{
    if (architecture >= 90 && architecture < 110) return 4096;
    return architecture == 80 || architecture == 87 ? 2048 : 1024;
}

static ingot_peak_rates peak_rates(const ig_cuda_device *cuda)
{
    int architecture = cuda->card.architecture;
    int cores = architecture == 60 || (architecture >= 70 && architecture <= 80) ? 64 : 128;
    double cycles =
        1e3 * attribute_of(cuda, CU_DEVICE_ATTRIBUTE_CLOCK_RATE) * cuda->card.multiprocessors;
    double transfers = 2e3 * attribute_of(cuda, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
    double plain = 2 * cores * cycles, tensor = fp16_flops_a_cycle(architecture) * cycles;
    return (ingot_peak_rates){
        .bytes = transfers * attribute_of(cuda, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8,
        .fp32_flops = plain,
        .tf32_flops = ig_has_mma(&cuda->card, INGOT_FLOAT32) ? tensor / 2 : plain,
        .fp16_flops = ig_has_mma(&cuda->card, INGOT_FLOAT16) ? tensor : plain,
        .int8_flops = ig_has_mma(&cuda->card, INGOT_INT8) ? 2 * tensor
                      : cuda->card.features >= 61         ? 4 * plain
                                                          : plain,
    };
}

static ingot_status attach(ig_cuda_device *cuda, ingot_error *error)
{
    const ig_driver *driver = &cuda->driver;
    IG_TRY(IG_DRIVER_CALL(driver, error, cuDeviceGetName, cuda->base.name,
                          (int)sizeof cuda->base.name - 1, cuda->handle));
    CUcontext context;
    CUresult result = driver->cuDevicePrimaryCtxRetain(&context, cuda->handle);
    if (result == CUDA_SUCCESS) {
        cuda->context = context;
        return INGOT_OK;
    }
    ig_driver_describe(driver, "cuDevicePrimaryCtxRetain", result, INGOT_UNAVAILABLE, error);
    ig_error_prefix(error, "cannot use cuda:%d (%s)", cuda->base.index, cuda->base.name);
    ig_error_append(error, "; `nvidia-smi` shows whether another process holds it or its memory");
    return INGOT_UNAVAILABLE;
}

ingot_status ig_cuda_open(const ig_device_options *options, ig_device **out, ingot_error *error)
{
    ig_driver driver = {0};
    CUdevice handle = 0;
    ig_cuda_card card = {0};
    ig_device *device;
    IG_TRY(ig_driver_open(&driver, error));
    IG_TRY(find_card(&driver, options->index, &handle, error));
    IG_TRY(read_card(&driver, handle, options->tier, &card, error));
    IG_TRY(ig_cuda_open_offline(&card, options, &device, error));
    ig_cuda_device *cuda = ig_cuda_device_of(device);
    cuda->driver = driver;
    cuda->handle = handle;
    device->peak = peak_rates(cuda);
    ingot_status status = attach(cuda, error);
    if (status == INGOT_OK)
        *out = device;
    else
        ig_cuda_close(device);
    return status;
}

void ig_cuda_close(ig_device *device)
{
    ig_cuda_device *cuda = ig_cuda_device_of(device);
    const ig_driver *driver = &cuda->driver;
    if (cuda->context)
        (driver->cuDevicePrimaryCtxRelease_v2 ? driver->cuDevicePrimaryCtxRelease_v2
                                              : driver->cuDevicePrimaryCtxRelease)(cuda->handle);
    ig_cuda_forget_compiled(cuda);
    pthread_mutex_destroy(&cuda->compiler_lock);
    pthread_mutex_destroy(&cuda->module_lock);
    free(cuda->cache_dir);
    free(cuda);
}
