/* Launches, streams and graphs: on the stand-in, or on the card if $INGOT_TEST_DEVICES names cuda.
 */
#include "unit/cuda/support.h"

#include <math.h>
#include <pthread.h>

/* Hopper may start a kernel early. */
#define AFTER_EARLIER_KERNELS                                                                      \
    "\n#if __CUDA_ARCH__ == 900\nasm volatile(\"griddepcontrol.wait;\" ::: \"memory\");\n#endif\n"

static const char add_source[] =
    KERNEL "{" AFTER_EARLIER_KERNELS
           "int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < 1000) a.data[i] += a.n; }";

static void assert_added(const rig *r, int amount)
{
    float got[RIG_FLOATS];
    ASSERT_OK(rig_read(r, got));
    for (int i = 0; i < RIG_FLOATS; i++) assert_true(got[i] == (float)(i + amount));
}

static void barriers_order_shared_memory(void **state)
{
    rig *r = *state;
    rig_load(r, KERNEL "{ __shared__ float s[100]; float *mine = a.data + blockIdx.x * 100;"
                       "for (int turn = 0; turn < a.n; turn++) {"
                       "  s[threadIdx.x] = mine[threadIdx.x]; __syncthreads();"
                       "  mine[threadIdx.x] = s[(threadIdx.x + 1) % 100]; __syncthreads(); } }");
    ASSERT_OK(rig_launch(r, 10, 100, 7));
    float got[RIG_FLOATS];
    ASSERT_OK(rig_read(r, got));
    for (int i = 0; i < RIG_FLOATS; i++) assert_int_equal((int)got[i], i - i % 100 + (i + 7) % 100);
}

static void shuffles_cross_a_warp(void **state)
{
    rig *r = *state;
    rig_load(r, KERNEL "{ int i = blockIdx.x * blockDim.x + threadIdx.x;"
                       "float sum = a.data[i]; long long wide = (long long)i << 33;"
                       "for (int flip = 16; flip; flip /= 2) {"
                       "  sum += __shfl_xor_sync(~0u, sum, flip);"
                       "  wide += __shfl_xor_sync(~0u, wide, flip); }"
                       "a.data[i] = sum + (float)(wide >> 33); }");
    ASSERT_OK(rig_launch(r, 2, 96, 0));
    float got[RIG_FLOATS];
    ASSERT_OK(rig_read(r, got));
    for (int i = 0; i < 192; i++) assert_int_equal((int)got[i], 2 * (32 * (i - i % 32) + 496));
}

static void intrinsics_give_their_values(void **state)
{
    rig *r = *state;
    rig_load(r,
             "#if 0\nextern \"C\" __global__ void absent(int a) {}\n#endif\n"
             "template <class T> __device__ __forceinline__ T twice(T x) { return x + x; }\n" KERNEL
             "{ float *__restrict__ d = a.data; d[0] = __umulhi(1u << 31, a.n);"
             "d[1] = __uint_as_float(__float_as_uint(d[1]) + (1 << 23));"
             "d[2] = twice(__longlong_as_double(0x4008000000000000ll));"
             "d[3] = fmaf(d[3], 2, __fdividef(3, 2)); d[4] = erff(d[4]) + __expf(0) + floor(2.5);"
             "d[5] = min(a.n, 3) + fmodf(d[5], 3); }");
    ASSERT_OK(rig_launch(r, 1, 1, 10));
    float got[RIG_FLOATS];
    ASSERT_OK(rig_read(r, got));
    const float want[] = {5, 2, 6, 7.5F, 4, 5};
    for (size_t i = 0; i < IG_COUNT(want); i++) assert_true(fabsf(got[i] - want[i]) < 1e-5F);
}

static void a_graph_keeps_its_arguments(void **state)
{
    rig *r = *state;
    rig_load(r, add_source);
    ig_recording *recording;
    ASSERT_OK(r->calls->record_begin(r->device, r->stream, &last_error));
    assert_true(r->calls->is_recording(r->device, r->stream));
    ASSERT_OK(rig_launch(r, 4, 256, 1));
    ASSERT_OK(rig_launch(r, 4, 256, 10));
    ASSERT_OK(r->calls->record_end(r->device, r->stream, &recording, &last_error));
    assert_false(r->calls->is_recording(r->device, r->stream));
    assert_added(r, 0);
    for (int i = 0; i < 3; i++)
        ASSERT_OK(r->calls->replay(r->device, recording, r->stream, &last_error));
    assert_added(r, 33);
    r->calls->recording_free(r->device, recording);
}

static void a_spoilt_capture_ends(void **state)
{
    rig *r = *state;
    ig_recording *recording;
    ASSERT_OK(r->calls->record_begin(r->device, r->stream, &last_error));
    ASSERT_FAILS(r->calls->synchronize(r->device, r->stream, &last_error), INGOT_DEVICE_ERROR,
                 "cuStreamSynchronize failed with CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED");
    ASSERT_FAILS(r->calls->record_end(r->device, r->stream, &recording, &last_error),
                 INGOT_DEVICE_ERROR, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED");
    assert_null(recording);
    assert_false(r->calls->is_recording(r->device, r->stream));
    assert_added(r, 0);
}

static void events_order_and_time_streams(void **state)
{
    rig *r = *state;
    rig_load(r, add_source);
    rig other = *r;
    ig_event *start, *end;
    ASSERT_OK(r->calls->stream_create(r->device, &other.stream, &last_error));
    ASSERT_OK(r->calls->event_create(r->device, &start, &last_error));
    ASSERT_OK(r->calls->event_create(r->device, &end, &last_error));
    ASSERT_OK(r->calls->event_record(r->device, start, r->stream, &last_error));
    ASSERT_OK(rig_launch(r, 4, 256, 5));
    ASSERT_OK(r->calls->event_record(r->device, end, r->stream, &last_error));
    ASSERT_OK(r->calls->stream_wait(r->device, other.stream, end, &last_error));
    assert_added(&other, 5);
    double milliseconds = -1;
    ASSERT_OK(r->calls->event_wait(r->device, NULL, end, NULL, &last_error));
    ASSERT_OK(r->calls->event_wait(r->device, start, end, &milliseconds, &last_error));
    assert_true(milliseconds >= 0);
    r->calls->event_free(r->device, start);
    r->calls->event_free(r->device, end);
    r->calls->stream_free(r->device, other.stream);
}

static void memory_is_copied_on_the_device(void **state)
{
    rig *r = *state;
    rig other = *r;
    void *data;
    size_t bytes = RIG_FLOATS * sizeof(float);
    ASSERT_OK(r->calls->alloc(r->device, bytes, &data, &last_error));
    assert_int_equal((uintptr_t)data % IG_DEVICE_ALIGNMENT, 0);
    ASSERT_OK(
        r->calls->copy(r->device, data, r->data, bytes, IG_ON_DEVICE, r->stream, &last_error));
    other.data = data;
    assert_added(&other, 0);
    r->calls->free(r->device, data);
    ASSERT_OK(r->calls->alloc(r->device, 0, &data, &last_error));
    r->calls->free(r->device, data);
    ASSERT_FAILS(r->calls->alloc(r->device, (size_t)1 << 40, &data, &last_error),
                 INGOT_OUT_OF_MEMORY, "1048576.0 MiB were asked for");
}

static void bad_loads_and_launches_are_named(void **state)
{
    rig *r = *state;
    rig_load(r, add_source);
    ASSERT_FAILS(rig_launch(r, 1, 512, 0), INGOT_DEVICE_ERROR, "kernel 'k' (1x1x1 blocks of 512");
    ASSERT_FAILS(rig_launch(r, 0, 32, 0), INGOT_DEVICE_ERROR, "CUDA_ERROR_INVALID_VALUE");
    ig_blob *blob;
    ig_cuda_function *function;
    ASSERT_OK(ig_cuda_compile(r->device, add_source, &blob, &last_error));
    ig_bytes code = {blob->data, blob->size};
    ASSERT_FAILS(ig_cuda_function_load(r->device, code, "other", 0, &function, &last_error),
                 INGOT_DEVICE_ERROR, "cannot load kernel 'other'");
    ASSERT_FAILS(ig_cuda_function_load(r->device, code, "k", 1 << 20, &function, &last_error),
                 INGOT_DEVICE_ERROR, "1048576 bytes of shared memory");
    ASSERT_FAILS(
        ig_cuda_function_load(r->device, (ig_bytes){"no code", 7}, "k", 0, &function, &last_error),
        INGOT_UNAVAILABLE, "not for this card and driver");
    ig_blob_release(blob);
    ASSERT_OK(rig_launch(r, 4, 256, 2));
    assert_added(r, 2);
}

enum { WORKERS = 4, ROUNDS = 20, SHARE = RIG_FLOATS / WORKERS };

static ingot_status add_to_share(const rig *r)
{
    ig_cuda_launch launch = {.function = r->function, .grid = {1, 1, 1}, .threads = SHARE};
    kernel_arguments arguments = {r->data, 1};
    ig_recording *recording;
    IG_TRY(r->calls->enter(r->device, NULL));
    IG_TRY(r->calls->record_begin(r->device, r->stream, NULL));
    IG_TRY(ig_cuda_run(r->device, &launch, &arguments, r->stream, NULL));
    IG_TRY(r->calls->record_end(r->device, r->stream, &recording, NULL));
    for (int i = 0; i < ROUNDS; i++)
        IG_TRY(r->calls->replay(r->device, recording, r->stream, NULL));
    IG_TRY(r->calls->synchronize(r->device, r->stream, NULL));
    r->calls->recording_free(r->device, recording);
    r->calls->leave(r->device);
    return INGOT_OK;
}

static void *run_worker(void *r)
{
    return add_to_share(r) == INGOT_OK ? r : NULL;
}

static void threads_share_a_device(void **state)
{
    rig *r = *state;
    rig_load(r, add_source);
    rig rigs[WORKERS];
    pthread_t workers[WORKERS];
    for (int i = 0; i < WORKERS; i++) {
        rigs[i] = *r;
        rigs[i].data += i * SHARE;
        ASSERT_OK(r->calls->stream_create(r->device, &rigs[i].stream, &last_error));
        assert_int_equal(pthread_create(&workers[i], NULL, run_worker, &rigs[i]), 0);
    }
    for (int i = 0; i < WORKERS; i++) {
        void *succeeded;
        pthread_join(workers[i], &succeeded);
        assert_non_null(succeeded);
        r->calls->stream_free(r->device, rigs[i].stream);
    }
    assert_added(r, ROUNDS);
}

int main(void)
{
    const char *devices = getenv("INGOT_TEST_DEVICES");
    if (!devices || !strstr(devices, "cuda")) use_standin();
    const struct CMUnitTest tests[] = {
        RIG_TEST(barriers_order_shared_memory),   RIG_TEST(shuffles_cross_a_warp),
        RIG_TEST(intrinsics_give_their_values),   RIG_TEST(a_graph_keeps_its_arguments),
        RIG_TEST(a_spoilt_capture_ends),          RIG_TEST(events_order_and_time_streams),
        RIG_TEST(memory_is_copied_on_the_device), RIG_TEST(bad_loads_and_launches_are_named),
        RIG_TEST(threads_share_a_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
