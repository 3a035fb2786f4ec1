/* The stand-in must catch the mistakes that it is there for. */
#include "unit/cuda/support.h"

#include <math.h>

static void assert_faults(rig *r, const char *source, int n, const char *fault)
{
    rig_load(r, source);
    ASSERT_OK(rig_launch(r, 1, 64, n));
    ASSERT_FAILS(r->calls->synchronize(r->device, r->stream, &last_error), INGOT_DEVICE_ERROR,
                 fault);
}

static void a_read_past_the_end_faults(void **state)
{
    assert_faults(*state, KERNEL "{ __syncthreads(); a.data[0] = a.data[a.n + threadIdx.x]; }",
                  RIG_FLOATS, "ILLEGAL_ADDRESS");
}

static void a_write_just_past_the_end_faults(void **state)
{
    assert_faults(*state, KERNEL "{ a.data[a.n] = 0; }", RIG_FLOATS, "ILLEGAL_ADDRESS");
}

static void a_misaligned_vector_faults(void **state)
{
    assert_faults(*state,
                  "struct __align__(16) Four { float v[4]; };\n" KERNEL
                  "{ *(Four *)a.data = *(const Four *)(a.data + a.n); }",
                  6, "MISALIGNED_ADDRESS");
}

static void a_shuffle_that_lanes_skip_faults(void **state)
{
    assert_faults(*state,
                  KERNEL "{ if (threadIdx.x < a.n) __shfl_xor_sync(~0u, 1, 1); __syncthreads(); }",
                  5, "LAUNCH_FAILED");
}

static void unwritten_memory_is_nan(void **state)
{
    rig *r = *state;
    rig_load(r, "template <int N> __device__ float f(int n) { __shared__ float s[N];"
                "if (blockIdx.x == 0) s[n] = 8; __syncthreads(); return s[n]; }\n" KERNEL
                "{ a.data[blockIdx.x] = f<12288>(a.n); }");
    ASSERT_OK(rig_launch(r, 2, 1, 3));
    void *fresh;
    ASSERT_OK(r->calls->alloc(r->device, 4, &fresh, &last_error));
    ASSERT_OK(r->calls->copy(r->device, r->data + 2, fresh, 4, IG_ON_DEVICE, NULL, &last_error));
    r->calls->free(r->device, fresh);
    float got[RIG_FLOATS];
    ASSERT_OK(rig_read(r, got));
    assert_true(got[0] == 8 && isnan(got[1]) && isnan(got[2]));
}

static void copies_stay_inside_allocations(void **state)
{
    rig *r = *state;
    float host[2] = {0};
    ASSERT_FAILS(r->calls->copy(r->device, r->data + RIG_FLOATS - 1, host, sizeof host,
                                IG_TO_DEVICE, r->stream, &last_error),
                 INGOT_DEVICE_ERROR, "cuMemcpyHtoDAsync");
    ASSERT_FAILS(
        r->calls->copy(r->device, r->data, host, sizeof host, IG_ON_DEVICE, r->stream, &last_error),
        INGOT_DEVICE_ERROR, "cuMemcpyDtoDAsync");
}

static void calls_need_an_entered_device(void **state)
{
    rig *r = *state;
    ASSERT_OK(r->calls->enter(r->device, &last_error));
    r->calls->leave(r->device);
    ASSERT_OK(r->calls->synchronize(r->device, r->stream, &last_error));
    r->calls->leave(r->device);
    ASSERT_FAILS(r->calls->synchronize(r->device, r->stream, &last_error), INGOT_DEVICE_ERROR,
                 "INVALID_CONTEXT");
    ASSERT_OK(r->calls->enter(r->device, &last_error));
}

static void equal_code_is_loaded_once(void **state)
{
    rig *r = *state;
    const char *source = KERNEL "{ a.data[0] = a.n; }";
    int before = standin_live_objects();
    ig_cuda_function *first = load_kernel(r->device, source);
    rig_load(r, source);
    assert_int_equal(standin_live_objects(), before + 1);
    ig_cuda_function_release(r->device, first);
    ASSERT_OK(rig_launch(r, 1, 1, 9));
}

int main(void)
{
    use_standin();
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_read_past_the_end_faults),   RIG_TEST(a_write_just_past_the_end_faults),
        RIG_TEST(a_misaligned_vector_faults),   RIG_TEST(a_shuffle_that_lanes_skip_faults),
        RIG_TEST(unwritten_memory_is_nan),      RIG_TEST(copies_stay_inside_allocations),
        RIG_TEST(calls_need_an_entered_device), RIG_TEST(equal_code_is_loaded_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
