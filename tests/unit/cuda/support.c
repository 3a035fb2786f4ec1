#include "unit/cuda/support.h"

#include <dlfcn.h>

#define STANDIN_DRIVER STANDIN_FOLDER "/libcuda-standin.so"

ingot_error last_error;

void assert_outcome(ingot_status got, ingot_status want, const char *words, const char *file,
                    int line)
{
    if (got == want && strstr(last_error.message, words)) return;
    fail_msg("%s:%d: wanted status %d and '%s', got %d and '%s'", file, line, want, words, got,
             last_error.message);
    abort(); /* not reached, which analysers cannot tell */
}

void use_standin(void)
{
    setenv("INGOT_CUDA_DRIVER", STANDIN_DRIVER, 1);
    setenv("INGOT_NVRTC", STANDIN_FOLDER "/libnvrtc-standin.so", 1);
}

ig_device *open_device(const char *cache_dir)
{
    ig_device *device = NULL;
    ASSERT_OK(ig_cuda_open(&(ig_device_options){.threads = 1, .cache_dir = cache_dir}, &device,
                           &last_error));
    return device;
}

int standin_live_objects(void)
{
    void *driver = dlopen(STANDIN_DRIVER, RTLD_NOW);
    assert_non_null(driver);
    int count = ((int (*)(void))dlsym(driver, "standin_live_objects"))();
    dlclose(driver);
    return count;
}

ig_cuda_function *load_kernel(ig_device *device, const char *source)
{
    ig_blob *code;
    ig_cuda_function *function;
    ASSERT_OK(ig_cuda_compile(device, source, &code, &last_error));
    ASSERT_OK(ig_cuda_function_load(device, (ig_bytes){code->data, code->size}, "k", 0, &function,
                                    &last_error));
    ig_blob_release(code);
    return function;
}

int rig_setup(void **state)
{
    static rig r;
    r = (rig){.device = open_device(NULL)};
    r.calls = r.device->calls;
    float values[RIG_FLOATS];
    for (int i = 0; i < RIG_FLOATS; i++) values[i] = (float)i;
    void *data;
    ASSERT_OK(r.calls->enter(r.device, &last_error));
    ASSERT_OK(r.calls->stream_create(r.device, &r.stream, &last_error));
    ASSERT_OK(r.calls->alloc(r.device, sizeof values, &data, &last_error));
    ASSERT_OK(
        r.calls->copy(r.device, data, values, sizeof values, IG_TO_DEVICE, r.stream, &last_error));
    ASSERT_OK(r.calls->synchronize(r.device, r.stream, &last_error));
    r.data = data;
    *state = &r;
    return 0;
}

int rig_teardown(void **state)
{
    rig *r = *state;
    ig_cuda_function_release(r->device, r->function);
    r->calls->free(r->device, r->data);
    r->calls->stream_free(r->device, r->stream);
    r->calls->leave(r->device);
    r->calls->close(r->device);
    /* On a real card the stand-in is not in use, and may not be there. */
    const char *driver = getenv("INGOT_CUDA_DRIVER");
    return driver && strcmp(driver, STANDIN_DRIVER) == 0 ? standin_live_objects() : 0;
}

void rig_load(rig *r, const char *source)
{
    r->function = load_kernel(r->device, source);
}

ingot_status rig_launch(const rig *r, unsigned blocks, unsigned threads, int n)
{
    ig_cuda_launch launch = {
        .function = r->function, .grid = {blocks, 1, 1}, .threads = threads, .overlap = true};
    return ig_cuda_run(r->device, &launch, &(kernel_arguments){r->data, n}, r->stream, &last_error);
}

ingot_status rig_read(const rig *r, float out[RIG_FLOATS])
{
    IG_TRY(r->calls->copy(r->device, out, r->data, RIG_FLOATS * sizeof *out, IG_TO_HOST, r->stream,
                          &last_error));
    return r->calls->synchronize(r->device, r->stream, &last_error);
}
