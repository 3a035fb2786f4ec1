/* What the driver is told for Hopper's features, which the stand-in lacks: the calls are mocks. */
#include "backend/cuda/runtime/device.h"
#include "unit/cuda/support.h"

#define SMALL_TENSOR_BIT (UINT64_C(1) << 21)

static struct {
    unsigned attribute_count;
    ig_launch_attribute attributes[2];
    CUtensorMapDataType type;
    CUtensorMapSwizzle swizzle;
    uint32_t steps[5];
} told;

static CUresult mock_launch(const CUlaunchConfig *config, CUfunction function, void **parameters,
                            void **extra)
{
    assert_true(function && parameters && !extra && config->grid[0] == 4 && config->block[0] == 32);
    told.attribute_count = config->attribute_count;
    memcpy(told.attributes, config->attributes, config->attribute_count * sizeof *told.attributes);
    return CUDA_SUCCESS;
}

static CUresult mock_tiles(CUtensorMap *map, CUtensorMapDataType type, uint32_t rank, void *data,
                           const uint64_t *dims, const uint64_t *strides, const uint32_t *box,
                           const uint32_t *steps, CUtensorMapInterleave interleave,
                           CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                           CUtensorMapFloatOOBfill fill)
{
    assert_true(data && dims && box && !interleave && !fill && (uintptr_t)map % 128 == 0);
    assert_int_equal(promotion, CU_TENSOR_MAP_L2_PROMOTION_L2_128B);
    told.type = type;
    told.swizzle = swizzle;
    memcpy(told.steps, steps, rank * sizeof *steps);
    memset(map, 0xFF, sizeof(ig_tensor_map));
    return strides[0] % 16 ? 1 : CUDA_SUCCESS;
}

static CUresult mock_im2col(CUtensorMap *map, CUtensorMapDataType type, uint32_t rank, void *data,
                            const uint64_t *dims, const uint64_t *strides, const int *lower,
                            const int *upper, uint32_t channels, uint32_t pixels,
                            const uint32_t *steps, CUtensorMapInterleave interleave,
                            CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                            CUtensorMapFloatOOBfill fill)
{
    assert_true(lower[0] == -1 && upper[0] == -3 && channels == 64 && pixels == 128);
    return mock_tiles(map, type, rank, data, dims, strides, &channels, steps, interleave, swizzle,
                      promotion, fill);
}

static ig_driver *become_hopper(const rig *r)
{
    ig_cuda_device *cuda = ig_cuda_device_of(r->device);
    cuda->card.hopper = true;
    cuda->driver.version = 13000;
    cuda->driver.cuLaunchKernelEx = mock_launch;
    cuda->driver.cuTensorMapEncodeTiled = mock_tiles;
    cuda->driver.cuTensorMapEncodeIm2col = mock_im2col;
    return &cuda->driver;
}

static ingot_status launch_with(const rig *r, unsigned cluster, bool overlap)
{
    ig_cuda_launch launch = {r->function, {4, 1, 1}, 32, 0, cluster, overlap};
    told.attribute_count = 0;
    return ig_cuda_run(r->device, &launch, &(kernel_arguments){0}, r->stream, &last_error);
}

static void launches_carry_their_attributes(void **state)
{
    rig *r = *state;
    rig_load(r, KERNEL "{}");
    ASSERT_FAILS(launch_with(r, 2, false), INGOT_INTERNAL, "no clusters");
    become_hopper(r);
    ASSERT_OK(launch_with(r, 1, false));
    assert_int_equal(told.attribute_count, 0);
    ASSERT_OK(launch_with(r, 0, true));
    assert_int_equal(told.attribute_count, 1);
    assert_int_equal(told.attributes[0].id, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
    assert_int_equal(told.attributes[0].value[0], 1);
    ASSERT_OK(launch_with(r, 2, true));
    assert_int_equal(told.attribute_count, 2);
    ASSERT_OK(launch_with(r, 2, false));
    assert_int_equal(told.attribute_count, 1);
    assert_int_equal(told.attributes[0].id, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
    assert_memory_equal(told.attributes[0].value, ((unsigned[]){2, 1, 1}), 3 * sizeof(unsigned));
}

static void maps_of_small_tensors_are_mended(void **state)
{
    rig *r = *state;
    ig_cuda_tensor tensor = {r->data, INGOT_FLOAT32, 2, {32, 1023}, {128}, 128};
    const uint32_t box[] = {32, 8};
    ig_tensor_map map;
    ASSERT_FAILS(ig_cuda_map_tiles(r->device, &tensor, box, &map, &last_error), INGOT_INTERNAL,
                 "no tensor maps");
    ig_driver *driver = become_hopper(r);
    const struct {
        int version;
        uint64_t rows, word;
    } cases[] = {
        {13010, 1023, ~SMALL_TENSOR_BIT}, {13010, 1024, UINT64_MAX}, {13020, 1023, UINT64_MAX}};
    for (size_t i = 0; i < IG_COUNT(cases); i++) {
        driver->version = cases[i].version;
        tensor.dims[1] = cases[i].rows;
        ASSERT_OK(ig_cuda_map_tiles(r->device, &tensor, box, &map, &last_error));
        assert_int_equal(map.opaque[1], cases[i].word);
    }
    assert_int_equal(told.type, CU_TENSOR_MAP_DATA_TYPE_TFLOAT32);
    assert_int_equal(told.swizzle, CU_TENSOR_MAP_SWIZZLE_128B);
    tensor.byte_strides[0] = 130;
    ASSERT_FAILS(ig_cuda_map_tiles(r->device, &tensor, box, &map, &last_error), INGOT_DEVICE_ERROR,
                 "32/4 1023/130; box 32 8");
}

static void im2col_steps_over_the_spatial_axes(void **state)
{
    rig *r = *state;
    become_hopper(r);
    ig_cuda_tensor tensor = {r->data, INGOT_FLOAT16, 4, {64, 5, 6, 1}, {128, 640, 3840}, 64};
    const int lower[] = {-1, -2}, upper[] = {-3, -4};
    const uint32_t steps[] = {2, 3};
    ig_tensor_map map;
    ASSERT_OK(
        ig_cuda_map_im2col(r->device, &tensor, lower, upper, steps, 64, 128, &map, &last_error));
    assert_memory_equal(told.steps, ((uint32_t[]){1, 2, 3, 1}), 4 * sizeof(uint32_t));
    assert_int_equal(map.opaque[1], ~SMALL_TENSOR_BIT);
    tensor.byte_strides[0] = 130;
    ASSERT_FAILS(
        ig_cuda_map_im2col(r->device, &tensor, lower, upper, steps, 64, 128, &map, &last_error),
        INGOT_DEVICE_ERROR, "64 channels of 128 pixels; lower/upper/step -1/-3/2 -2/-4/3");
}

int main(void)
{
    use_standin();
    const struct CMUnitTest tests[] = {
        RIG_TEST(launches_carry_their_attributes),
        RIG_TEST(maps_of_small_tensors_are_mended),
        RIG_TEST(im2col_steps_over_the_spatial_axes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
