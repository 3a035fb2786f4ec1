#include "unit/common/allocations.h"
#include "unit/engine/support.h"

#include <dlfcn.h>
#include <glob.h>

static void a_repeated_run_allocates_nothing(void **state)
{
    fixture *f = *state;
    build(f);
    sample samples[] = {make_sample(f, input_shape(2, 5), 1), make_sample(f, input_shape(2, 5), 2)};
    long before = 0;
    for (int turn = 0; turn < 8; turn++) {
        if (turn == 4) before = allocations;
        OK(bind_sample(f->context, &samples[turn % 2], &err));
        OK(ingot_context_run(f->context, &err));
    }
    assert_int_equal(allocations, before);
    assert_true(output_is_right(&samples[0]) && output_is_right(&samples[1]));
}

static ingot_status build_save_load_and_run(fixture *f, const sample *s)
{
    ingot_engine *built;
    IG_TRY(ingot_engine_build(f->network, f->options, &built, &err));
    ingot_status saved = ingot_engine_save(built, "/dev/null", &err);
    ingot_engine_free(built);
    IG_TRY(saved);
    IG_TRY(load(f, f->options));
    IG_TRY(bind_sample(f->context, s, &err));
    return ingot_context_run(f->context, &err);
}

static void any_allocation_may_fail(void **state)
{
    fixture *f = *state;
    if (f->gpu) skip(); /* hundreds of builds are quick only where nothing is compiled */
    sample s = make_sample(f, input_shape(2, 5), 1);
    ingot_options_set_log(f->options, NULL, NULL);
    OK(ingot_options_set_threads(f->options, 1, &err));
    OK(ingot_options_set_shape(f->options, "x0", &s.shape, &err));
    build(f);
    OK(ingot_engine_save(f->engine, f->path, &err));
    long turn = 0;
    for (bool reached = true; reached; turn++) {
        allocations = 0;
        failing = turn;
        ingot_status status = build_save_load_and_run(f, &s);
        failing = -1;
        reached = allocations > turn;
        if (status == INGOT_OK)
            assert_true(output_is_right(&s));
        else
            FAILS(status, INGOT_OUT_OF_MEMORY, "out of memory");
    }
    assert_true(turn > 20);
}

static void any_allocation_of_the_device_may_fail(void **state)
{
    fixture *f = *state;
    if (!f->standin) skip();
    void *driver = kit_need(dlopen(STANDIN_DRIVER, RTLD_NOW));
    int (*fail_after)(int) = (int (*)(int))dlsym(driver, "standin_fail_allocation");
    sample s = make_sample(f, input_shape(1, 3), 1);
    OK(ingot_options_set_shape(f->options, "x0", &s.shape, &err));
    build(f);
    OK(ingot_engine_save(f->engine, f->path, &err));
    int turn = 0;
    for (bool reached = true; reached; turn++) {
        fail_after(turn);
        ingot_status status = build_save_load_and_run(f, &s);
        reached = fail_after(-1) < 0;
        if (status == INGOT_OK)
            assert_true(output_is_right(&s));
        else
            FAILS(status, INGOT_OUT_OF_MEMORY, "memory");
    }
    assert_true(turn > 4);
    dlclose(driver);
}

static void any_allocation_of_an_import_may_fail(void **state)
{
    if (((fixture *)*state)->gpu) skip();
    glob_t paths;
    assert_int_equal(glob(CASES "/*/model.{onnx,wts}", GLOB_BRACE, NULL, &paths), 0);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        for (long turn = 0, made = 1; made >= turn; turn++) {
            ingot_network *network;
            allocations = 0;
            failing = turn;
            ingot_status status = ingot_network_load(paths.gl_pathv[i], &network, &err);
            failing = -1;
            made = allocations;
            ingot_network_free(network);
            if (made <= turn) OK(status);
            if (status != INGOT_OK) FAILS(status, INGOT_OUT_OF_MEMORY, "out of memory");
        }
    }
    globfree(&paths);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_repeated_run_allocates_nothing),
        TEST(any_allocation_may_fail),
        TEST(any_allocation_of_the_device_may_fail),
        TEST(any_allocation_of_an_import_may_fail),
    };
    return run_on_each_device(tests, IG_COUNT(tests));
}
