#include "unit/engine/support.h"

#include "engine/network.h"

#include <pthread.h>

static void fix_shape(fixture *f, ingot_shape shape)
{
    OK(ingot_options_set_shape(f->options, "x0", &shape, &err));
}

static ingot_status try_build(fixture *f)
{
    return ingot_engine_build(f->network, f->options, &f->engine, &err);
}

static void a_model_in_memory_runs_and_describes_itself(void **state)
{
    fixture *f = *state;
    ingot_network_free(f->network);
    OK(ingot_network_load_memory(relu_model.data, relu_model.size, &f->network, &err));
    assert_string_equal(ingot_network_input(f->network, 0)->name, "x");
    assert_null(ingot_network_output(f->network, ingot_network_output_count(f->network)));
    build(f);
    const ingot_tensor_info *output = ingot_engine_output(f->engine, 0);
    assert_true(output->shape.dims[0] == INGOT_DYNAMIC && output->shape.dims[1] == 3);
    assert_string_equal(output->dim_names[0], "n");
    assert_null(output->dim_names[1]);
    const char *key, *value;
    assert_true(ingot_engine_metadata(f->engine, 0, &key, &value));
    assert_true(strcmp(key, "a") == 0 && strcmp(value, "b") == 0);
    assert_false(ingot_engine_metadata(f->engine, 1, &key, &value));
    size_t index;
    FAILS(ingot_engine_find_output(f->engine, "x", &index, &err), INGOT_INVALID_ARGUMENT,
          "the outputs are: 'y'");
    sample s = make_sample(f, (ingot_shape){2, {5, 3}}, 1);
    OK(bind_sample(f->context, &s, &err));
    OK(ingot_context_run(f->context, &err));
    assert_true(output_is_right(&s));
}

static void fixed_shapes_need_no_setting(void **state)
{
    fixture *f = *state;
    fix_shape(f, input_shape(2, 5));
    build(f);
    ingot_shape shape;
    OK(ingot_context_output_shape(f->context, 0, &shape, &err));
    assert_memory_equal(shape.dims, ((int64_t[]){2, 3, 3, 4}), 4 * sizeof(int64_t));
    assert_memory_equal(ingot_engine_output(f->engine, 0)->shape.dims, shape.dims,
                        4 * sizeof(int64_t));
    check_run(f, 2, 5);
    shape = input_shape(3, 5);
    FAILS(ingot_context_set_shape(f->context, 0, &shape, &err), INGOT_INVALID_ARGUMENT, "x0");
}

static void only_fixed_shapes_are_timed(void **state)
{
    fixture *f = *state;
    if (!f->gpu) skip();                                   /* a CPU has one tactic for each step */
    OK(ingot_options_set_cache_dir(f->options, "", &err)); /* which may hold the timings */
    fix_shape(f, input_shape(INGOT_DYNAMIC, 5));
    build(f);
    assert_false(logged(f, INGOT_LOG_DEBUG, "(chosen)"));
    check_run(f, 3, 5);
    fix_shape(f, input_shape(2, 5));
    build(f);
    assert_true(logged(f, INGOT_LOG_DEBUG, "(chosen)"));
    check_run(f, 2, 5);
}

static void an_inner_tensor_becomes_the_output(void **state)
{
    fixture *f = *state;
    OK(ingot_options_add_output(f->options, "hidden", &err));
    FAILS(ingot_options_add_output(f->options, "hidden", &err), INGOT_INVALID_ARGUMENT, "twice");
    build(f);
    assert_int_equal(ingot_engine_output_count(f->engine), 1);
    assert_string_equal(ingot_engine_output(f->engine, 0)->name, "hidden");
    ig_graph *reference = f->network->graph;
    reference->outputs[0].value = reference->names[0].value;
    check_run(f, 1, 4);
}

static void unknown_names_list_the_real_ones(void **state)
{
    fixture *f = *state;
    OK(ingot_options_add_output(f->options, "logits", &err));
    FAILS(try_build(f), INGOT_INVALID_ARGUMENT, "no tensor named 'logits'");
    assert_non_null(strstr(err.message, "'y0'"));
    OK(ingot_options_set_shape(f->options, "image", &(ingot_shape){0}, &err));
    FAILS(try_build(f), INGOT_INVALID_ARGUMENT, "no input named 'image'; the inputs are: 'x0'");
    assert_null(f->engine);
}

static void bad_options_are_refused(void **state)
{
    fixture *f = *state;
    static const char *const devices[] = {
        "", "gpu", "cuda:", "cuda:-1", "cuda:1x", "cuda:99999999999"};
    for (size_t i = 0; i < IG_COUNT(devices); i++)
        FAILS(ingot_options_set_device(f->options, devices[i], &err), INGOT_INVALID_ARGUMENT,
              "is not a device");
    FAILS(ingot_options_set_threads(f->options, -1, &err), INGOT_INVALID_ARGUMENT, "threads");
    FAILS(ingot_options_set_io_type(f->options, INGOT_INT32, &err), INGOT_INVALID_ARGUMENT,
          "int32");
    FAILS(ingot_options_set_shape(f->options, "x0", &(ingot_shape){.rank = 9}, &err),
          INGOT_INVALID_ARGUMENT, "rank 9");
    FAILS(ingot_options_set_shape(f->options, "x0", &(ingot_shape){1, {-2}}, &err),
          INGOT_INVALID_ARGUMENT, "-2");
    FAILS(ingot_engine_build(NULL, NULL, &f->engine, &err), INGOT_INVALID_ARGUMENT, "network");
    fix_shape(f, (ingot_shape){4, {1, CHANNELS + 1, 5, 4}});
    FAILS(try_build(f), INGOT_INVALID_ARGUMENT, "x0");
}

typedef struct {
    pthread_t thread;
    int calls_left;
} countdown;

static bool count_down(void *user, const char *stage, size_t done, size_t total)
{
    countdown *c = user;
    assert_true(pthread_equal(c->thread, pthread_self()) && *stage && done <= total);
    return c->calls_left-- > 0;
}

static void a_build_can_be_cancelled_at_any_point(void **state)
{
    fixture *f = *state;
    fix_shape(f, input_shape(2, 5));
    countdown c = {.thread = pthread_self()};
    ingot_options_set_progress(f->options, count_down, &c);
    int allowed = 0;
    ingot_status status;
    while (c.calls_left = allowed++, (status = try_build(f)) != INGOT_OK)
        FAILS(status, INGOT_CANCELLED, "cancelled");
    assert_true(allowed > 4);
}

static void auto_says_what_it_picks(void **state)
{
    fixture *f = *state;
    if (!f->gpu) setenv("INGOT_CUDA_DRIVER", "/absent/libcuda.so", 1);
    OK(ingot_options_set_device(f->options, "auto", &err));
    build(f);
    if (!f->gpu) unsetenv("INGOT_CUDA_DRIVER");
    assert_int_equal(ingot_engine_get_info(f->engine)->device_kind,
                     f->gpu ? INGOT_DEVICE_CUDA : INGOT_DEVICE_CPU);
    assert_true(logged(f, INGOT_LOG_INFO, f->gpu ? "using cuda:0" : "/absent/libcuda.so"));
}

static void a_gpu_without_nvrtc_loads_but_cannot_build(void **state)
{
    fixture *f = *state;
    if (!f->standin) skip();
    build(f);
    OK(ingot_engine_save(f->engine, f->path, &err));
    setenv("INGOT_NVRTC", "/absent/libnvrtc.so", 1);
    OK(load(f, f->options));
    check_run(f, 1, 3);
    ingot_engine *engine;
    FAILS(ingot_engine_build(f->network, f->options, &engine, &err), INGOT_UNAVAILABLE, "NVRTC");
    OK(ingot_options_set_device(f->options, "auto", &err));
    build(f);
    assert_int_equal(ingot_engine_get_info(f->engine)->device_kind, INGOT_DEVICE_CPU);
    assert_true(logged(f, INGOT_LOG_INFO, "NVRTC"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_model_in_memory_runs_and_describes_itself),
        TEST(fixed_shapes_need_no_setting),
        TEST(only_fixed_shapes_are_timed),
        TEST(an_inner_tensor_becomes_the_output),
        TEST(unknown_names_list_the_real_ones),
        TEST(bad_options_are_refused),
        TEST(a_build_can_be_cancelled_at_any_point),
        TEST(auto_says_what_it_picks),
        TEST(a_gpu_without_nvrtc_loads_but_cannot_build),
    };
    return run_on_each_device(tests, IG_COUNT(tests));
}
