/* Descriptors for Hopper's copy engine. */
#include "backend/cuda/runtime/device.h"

#include <inttypes.h>

#define MAX_RANK 5

/* The toolkit's own type asks for more alignment than ig_tensor_map has. */
typedef struct {
    _Alignas(128) ig_tensor_map map;
} aligned_map;

static CUtensorMapDataType element_type(ingot_dtype dtype)
{
    if (dtype == INGOT_FLOAT32) return CU_TENSOR_MAP_DATA_TYPE_TFLOAT32;
    if (dtype == INGOT_FLOAT16) return CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
    if (dtype == INGOT_BFLOAT16) return CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
    switch (ingot_dtype_size(dtype)) {
    case 1: return CU_TENSOR_MAP_DATA_TYPE_UINT8;
    case 2: return CU_TENSOR_MAP_DATA_TYPE_UINT16;
    case 4: return CU_TENSOR_MAP_DATA_TYPE_UINT32;
    default: return CU_TENSOR_MAP_DATA_TYPE_UINT64;
    }
}

/* -1 if there is none. */
static CUtensorMapSwizzle swizzle_mode(int bytes)
{
    switch (bytes) {
    case 0: return CU_TENSOR_MAP_SWIZZLE_NONE;
    case 32: return CU_TENSOR_MAP_SWIZZLE_32B;
    case 64: return CU_TENSOR_MAP_SWIZZLE_64B;
    case 128: return CU_TENSOR_MAP_SWIZZLE_128B;
    default: return -1;
    }
}

static ingot_status check_tensor(ig_device *device, const ig_cuda_tensor *tensor, int least_rank,
                                 ingot_error *error)
{
    if (!ig_driver_of(device)->cuTensorMapEncodeTiled || !ig_cuda_card_of(device)->hopper)
        return IG_FAIL(error, INGOT_INTERNAL, "%s has no tensor maps", device->name);
    if (tensor->rank < least_rank || tensor->rank > MAX_RANK ||
        swizzle_mode(tensor->swizzle_bytes) < 0)
        return IG_FAIL(error, INGOT_INTERNAL, "no tensor map has rank %d and a swizzle of %d bytes",
                       tensor->rank, tensor->swizzle_bytes);
    return INGOT_OK;
}

/* Drivers up to CUDA 13.1 set a bit that is wrong for a tensor of under 128 KiB. CUTLASS clears it
 * in both kinds of map. */
static ig_tensor_map mended(const ig_driver *driver, const ig_cuda_tensor *tensor,
                            const aligned_map *encoded)
{
    ig_tensor_map map = encoded->map;
    uint64_t span = tensor->dims[0] * ingot_dtype_size(tensor->dtype);
    for (int i = 1; i < tensor->rank; i++)
        span += (tensor->dims[i] - 1) * tensor->byte_strides[i - 1];
    if (driver->version <= 13010 && span < 128 * 1024) map.opaque[1] &= ~(UINT64_C(1) << 21);
    return map;
}

static void describe_tensor(const ig_cuda_tensor *tensor, ingot_error *error)
{
    ig_error_append(error, " for %s at %p, swizzle %d; size/byte stride",
                    ingot_dtype_name(tensor->dtype), tensor->data, tensor->swizzle_bytes);
    for (int i = 0; i < tensor->rank; i++)
        ig_error_append(error, " %" PRIu64 "/%" PRIu64, tensor->dims[i],
                        i ? tensor->byte_strides[i - 1] : ingot_dtype_size(tensor->dtype));
}

ingot_status ig_cuda_map_tiles(ig_device *device, const ig_cuda_tensor *tensor, const uint32_t *box,
                               ig_tensor_map *out, ingot_error *error)
{
    IG_TRY(check_tensor(device, tensor, 1, error));
    const ig_driver *driver = ig_driver_of(device);
    const uint32_t steps[MAX_RANK] = {1, 1, 1, 1, 1};
    aligned_map encoded = {0};
    ingot_status status =
        IG_DRIVER_CALL(driver, error, cuTensorMapEncodeTiled, &encoded, element_type(tensor->dtype),
                       tensor->rank, (void *)tensor->data, tensor->dims, tensor->byte_strides, box,
                       steps, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle_mode(tensor->swizzle_bytes),
                       CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    if (status == INGOT_OK) {
        *out = mended(driver, tensor, &encoded);
        return INGOT_OK;
    }
    describe_tensor(tensor, error);
    ig_error_append(error, "; box");
    for (int i = 0; i < tensor->rank; i++) ig_error_append(error, " %" PRIu32, box[i]);
    return status;
}

ingot_status ig_cuda_map_im2col(ig_device *device, const ig_cuda_tensor *tensor, const int *lower,
                                const int *upper, const uint32_t *steps, uint32_t channels,
                                uint32_t pixels, ig_tensor_map *out, ingot_error *error)
{
    IG_TRY(check_tensor(device, tensor, 3, error));
    const ig_driver *driver = ig_driver_of(device);
    int spatial_rank = tensor->rank - 2;
    uint32_t all_steps[MAX_RANK] = {1, 1, 1, 1, 1};
    memcpy(all_steps + 1, steps, spatial_rank * sizeof *steps);
    aligned_map encoded = {0};
    ingot_status status = IG_DRIVER_CALL(
        driver, error, cuTensorMapEncodeIm2col, &encoded, element_type(tensor->dtype), tensor->rank,
        (void *)tensor->data, tensor->dims, tensor->byte_strides, lower, upper, channels, pixels,
        all_steps, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle_mode(tensor->swizzle_bytes),
        CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    if (status == INGOT_OK) {
        *out = mended(driver, tensor, &encoded);
        return INGOT_OK;
    }
    describe_tensor(tensor, error);
    ig_error_append(error, "; %" PRIu32 " channels of %" PRIu32 " pixels; lower/upper/step",
                    channels, pixels);
    for (int i = 0; i < spatial_rank; i++)
        ig_error_append(error, " %d/%d/%" PRIu32, lower[i], upper[i], steps[i]);
    return status;
}
