#include "rig.h"

#include <float.h>
#include <pthread.h>
#include <stdlib.h>

static void the_environment_caps_the_instruction_set(void **state)
{
    (void)state;
    ig_device *device = rig_open("baseline", 1);
    assert_string_equal(device->plan_key, "cpu-baseline");
    device->calls->close(device);

    ig_isa uncapped, highest, middle;
    assert_int_equal(ig_choose_isa(NULL, &uncapped, NULL), INGOT_OK);
    assert_int_equal(ig_choose_isa("amx", &highest, NULL), INGOT_OK);
    assert_int_equal(ig_choose_isa("avx2", &middle, NULL), INGOT_OK);
    assert_string_equal(uncapped.name, highest.name);
    assert_ptr_equal(uncapped.integers, highest.integers);
    assert_int_equal(middle.lanes, uncapped.lanes > 8 ? 8 : uncapped.lanes);
    assert_int_equal(middle.integers->word_channels, 2);
}

static void an_unknown_instruction_set_is_an_error(void **state)
{
    (void)state;
    setenv("INGOT_CPU_ISA", "AVX3", 1);
    ig_device *device = NULL;
    ingot_error error;
    assert_int_equal(ig_cpu_open(&(ig_device_options){.threads = 1}, &device, &error),
                     INGOT_INVALID_ARGUMENT);
    assert_null(device);
    assert_string_equal(
        error.message,
        "INGOT_CPU_ISA is 'AVX3', but must be baseline, avx2, avxvnni, avx512 or amx");
}

static void long_sums_stay_accurate(void **state)
{
    (void)state;
    const int64_t shapes[][2] = {{2000003, 1}, {300000, 8}};
    for (size_t i = 0; i < IG_COUNT(shapes); i++) {
        rig r;
        rig_begin(&r, i);
        r.centre = 10.1;
        ig_value *x = rig_input(&r, INGOT_FLOAT32, 2, shapes[i]);
        rig_check(&r, ig_reduce_axes(&r.b, IG_REDUCE_SUM, x, 1, false), 1e-6);
        rig_end(&r);
    }
}

enum { CALLERS = 3, POINTS = 100000 };

/* Each caller gets a step of its own for x * factor, all on one device. */
static void bind_scaling(rig *r, ig_device *device, double factor, rig_step *steps, int count)
{
    ig_value *x = rig_input(r, INGOT_FLOAT32, 1, (int64_t[]){POINTS});
    ig_expr e = {.b = &r->b};
    ig_reg size = ig_expr_with(&e, IG_ADD, ig_expr_unary(&e, IG_ABS, ig_expr_load(&e, x)), 1);
    const ig_node *node = ig_map(&e, ig_expr_with(&e, IG_MUL, size, factor), &x->type)->node;
    ig_tensor input;
    rig_lay_out(r, node, &input);
    for (int i = 0; i < count; i++) steps[i] = rig_bind(r, device, node, &input);
}

static float result_at(const rig_step *step, int64_t i)
{
    return ((const float *)step->result.data)[i * step->result.strides[0]];
}

static void denormals_are_flushed_only_within_a_launch(void **state)
{
    (void)state;
    for (int threads = 1; threads <= 2; threads++) {
        rig r;
        rig_step step;
        rig_begin(&r, 1);
        ig_device *device = rig_open("", threads);
        bind_scaling(&r, device, FLT_MIN / 8, &step, 1);
        assert_int_equal(rig_launch(&step), INGOT_OK);
        for (int64_t i = 0; i < POINTS; i++) assert_true(result_at(&step, i) == 0);
        volatile float smallest = FLT_MIN;
        assert_true(smallest / 8 > 0);
        rig_unbind(&step);
        device->calls->close(device);
        rig_end(&r);
    }
}

static void *launch_often(void *step)
{
    for (int i = 0; i < 5; i++)
        if (rig_launch(step) != INGOT_OK) return NULL;
    return step;
}

static void threads_may_share_a_device(void **state)
{
    (void)state;
    rig r;
    rig_step steps[CALLERS];
    pthread_t callers[CALLERS];
    rig_begin(&r, 2);
    ig_device *device = rig_open("", 2);
    bind_scaling(&r, device, 3, steps, CALLERS);
    for (int i = 0; i < CALLERS; i++)
        assert_int_equal(pthread_create(&callers[i], NULL, launch_often, &steps[i]), 0);
    for (int i = 0; i < CALLERS; i++) {
        void *finished = NULL;
        pthread_join(callers[i], &finished);
        assert_non_null(finished);
        for (int64_t k = 0; k < POINTS; k++)
            assert_true(result_at(&steps[i], k) >= 3 &&
                        result_at(&steps[i], k) == result_at(&steps[0], k));
    }
    for (int i = 0; i < CALLERS; i++) rig_unbind(&steps[i]);
    device->calls->close(device);
    rig_end(&r);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_environment_caps_the_instruction_set),
        cmocka_unit_test(an_unknown_instruction_set_is_an_error),
        cmocka_unit_test(long_sums_stay_accurate),
        cmocka_unit_test(denormals_are_flushed_only_within_a_launch),
        cmocka_unit_test(threads_may_share_a_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
