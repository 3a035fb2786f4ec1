/* Ingot's own declarations of the driver and NVRTC, against the toolkit's where it is installed. */
#include "backend/cuda/runtime/abi.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>)
#include <cuda.h>
#include <nvrtc.h>
#endif

#if CUDA_VERSION >= 12000
#define SAME_TYPE(result, name, ...)                                                               \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), result(__VA_ARGS__)), #name);
#define DRIVER_CALL(...) SAME_TYPE(CUresult, __VA_ARGS__)
#define NVRTC_CALL(...) SAME_TYPE(nvrtcResult, __VA_ARGS__)
IG_DRIVER_CALLS(DRIVER_CALL)
IG_OPTIONAL_DRIVER_CALLS(DRIVER_CALL)
IG_NVRTC_CALLS(NVRTC_CALL)
IG_OPTIONAL_NVRTC_CALLS(NVRTC_CALL)

#define SAME_PLACE(ours, our_member, theirs, their_member)                                         \
    assert_int_equal(offsetof(ours, our_member), offsetof(theirs, their_member))
#define SAME_VALUE(name, value) assert_int_equal(name, value);

static void declarations_match_the_toolkit(void **state)
{
    (void)state;
    IG_CUDA_CONSTANTS(SAME_VALUE)
    assert_int_equal(sizeof(ig_launch_attribute), sizeof(CUlaunchAttribute));
    SAME_PLACE(ig_launch_attribute, value, CUlaunchAttribute, value.clusterDim.x);
    SAME_PLACE(ig_launch_attribute, value[2], CUlaunchAttribute, value.clusterDim.z);
    SAME_PLACE(ig_launch_attribute, value, CUlaunchAttribute,
               value.programmaticStreamSerializationAllowed);
    assert_int_equal(sizeof(ig_launch_config), sizeof(CUlaunchConfig));
    SAME_PLACE(ig_launch_config, grid, CUlaunchConfig, gridDimX);
    SAME_PLACE(ig_launch_config, block, CUlaunchConfig, blockDimX);
    SAME_PLACE(ig_launch_config, shared_bytes, CUlaunchConfig, sharedMemBytes);
    SAME_PLACE(ig_launch_config, stream, CUlaunchConfig, hStream);
    SAME_PLACE(ig_launch_config, attributes, CUlaunchConfig, attrs);
    SAME_PLACE(ig_launch_config, attribute_count, CUlaunchConfig, numAttrs);
    assert_int_equal(sizeof(CUtensorMap), 128);
}
#else
static void declarations_match_the_toolkit(void **state)
{
    (void)state;
    print_message("the headers of CUDA 12 or later are not installed\n");
    skip();
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(declarations_match_the_toolkit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
