/* Tensor maps, within the limits that the driver documents. hopper.cuh reads them. */
#include "standin/driver.h"

STANDIN_EXPORT(cuTensorMapEncodeTiled, CUtensorMap *, CUtensorMapDataType, uint32_t, void *,
               const uint64_t *, const uint64_t *, const uint32_t *, const uint32_t *,
               CUtensorMapInterleave, CUtensorMapSwizzle, CUtensorMapL2promotion,
               CUtensorMapFloatOOBfill)
STANDIN_EXPORT(cuTensorMapEncodeIm2col, CUtensorMap *, CUtensorMapDataType, uint32_t, void *,
               const uint64_t *, const uint64_t *, const int *, const int *, uint32_t, uint32_t,
               const uint32_t *, CUtensorMapInterleave, CUtensorMapSwizzle, CUtensorMapL2promotion,
               CUtensorMapFloatOOBfill)

enum { MAX_RANK = 5, ALIGNMENT = 16, MAX_BOX_SIDE = 256, MAX_PIXELS = 1024, MAX_STEP = 8 };

#define REQUIRE(condition)                                                                         \
    if (!(condition)) return refuse(CUDA_ERROR_INVALID_VALUE, "a tensor map needs %s", #condition)

static CUresult describe(standin_tensor_map *map, CUtensorMapDataType type, uint32_t rank,
                         const void *data, const uint64_t *dims, const uint64_t *byte_strides,
                         uint32_t channels, CUtensorMapSwizzle swizzle)
{
    bool is_tf32 = type == CU_TENSOR_MAP_DATA_TYPE_TFLOAT32;
    unsigned element = type == CU_TENSOR_MAP_DATA_TYPE_UINT8 ? 1 : is_tf32 ? 4 : 2;
    *map = (standin_tensor_map){data,
                                .byte_strides = {element},
                                .dims = {1, 1, 1, 1, 1},
                                .box = {(unsigned short)channels, 1, 1, 1, 1},
                                .swizzle_bytes = (unsigned char)(ALIGNMENT << swizzle),
                                .rounds_to_tf32 = is_tf32};
    REQUIRE(rank <= MAX_RANK && (uintptr_t)data % ALIGNMENT == 0);
    REQUIRE(channels * element == map->swizzle_bytes);
    for (uint32_t axis = 0; axis < rank; axis++) {
        REQUIRE(dims[axis] > 0 && dims[axis] <= UINT32_MAX);
        map->dims[axis] = (unsigned)dims[axis];
        if (axis == 0) continue;
        REQUIRE(byte_strides[axis - 1] % ALIGNMENT == 0 && byte_strides[axis - 1] >> 40 == 0);
        map->byte_strides[axis] = byte_strides[axis - 1];
    }
    return CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *out, CUtensorMapDataType type, uint32_t rank,
                                void *data, const uint64_t *dims, const uint64_t *byte_strides,
                                const uint32_t *box, const uint32_t *steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
{
    (void)promotion;
    standin_tensor_map *map = out;
    REQUIRE(!interleave && !fill);
    TRY(describe(map, type, rank, data, dims, byte_strides, box[0], swizzle));
    for (uint32_t axis = 0; axis < rank; axis++) {
        REQUIRE(box[axis] > 0 && box[axis] <= MAX_BOX_SIDE && steps[axis] == 1);
        map->box[axis] = (unsigned short)box[axis];
    }
    return CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap *out, CUtensorMapDataType type, uint32_t rank,
                                 void *data, const uint64_t *dims, const uint64_t *byte_strides,
                                 const int *lower, const int *upper, uint32_t channels,
                                 uint32_t pixels, const uint32_t *steps,
                                 CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                 CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
{
    (void)promotion;
    standin_tensor_map *map = out;
    REQUIRE(!interleave && !fill && rank >= 4 && pixels <= MAX_PIXELS);
    TRY(describe(map, type, rank, data, dims, byte_strides, channels, swizzle));
    map->box[1] = (unsigned short)pixels;
    int limit = rank == MAX_RANK ? 16 : 128;
    for (uint32_t s = 0; s < rank - 2; s++) {
        REQUIRE(lower[s] >= -limit && lower[s] < limit && upper[s] >= -limit && upper[s] < limit);
        REQUIRE(steps[1 + s] > 0 && steps[1 + s] <= MAX_STEP);
        map->lower[s] = (short)lower[s];
        map->upper[s] = (short)upper[s];
        map->steps[s] = (unsigned char)steps[1 + s];
    }
    return CUDA_SUCCESS;
}
