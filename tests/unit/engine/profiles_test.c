#include "engine/step.h"
#include "unit/engine/support.h"

/* Each pair is a batch and a height. */
static ingot_status set_range(fixture *f, const int64_t sizes[3][2])
{
    ingot_shape_range range = {input_shape(sizes[0][0], sizes[0][1]),
                               input_shape(sizes[1][0], sizes[1][1]),
                               input_shape(sizes[2][0], sizes[2][1])};
    return ingot_options_set_shape_range(f->options, "x0", &range, &err);
}

#define RANGE(f, ...) set_range(f, (const int64_t[3][2]){__VA_ARGS__})

static ingot_status set_shape(fixture *f, int64_t batch, int64_t height)
{
    ingot_shape shape = input_shape(batch, height);
    return ingot_context_set_shape(f->context, 0, &shape, &err);
}

static ingot_status try_build(fixture *f)
{
    ingot_engine *engine;
    ingot_status status = ingot_engine_build(f->network, f->options, &engine, &err);
    ingot_engine_free(engine);
    return status;
}

static void profiles_share_weights_and_are_chosen_by_shape(void **state)
{
    fixture *f = *state;
    build(f);
    size_t weights = ingot_engine_get_info(f->engine)->weight_bytes;
    OK(RANGE(f, {1, 4}, {2, 4}, {3, 4}));
    OK(ingot_options_next_profile(f->options, &err));
    OK(RANGE(f, {1, 6}, {1, 8}, {1, 20}));
    build(f);
    OK(ingot_engine_save(f->engine, f->path, &err));
    OK(load(f, f->options));
    if (!f->gpu) assert_true(ingot_engine_get_info(f->engine)->weight_bytes <= weights);
    assert_int_equal(ingot_engine_profile_count(f->engine), 2);
    assert_int_equal(ingot_engine_profile(f->engine, 1, 0)->max.dims[2], 20);
    assert_null(ingot_engine_profile(f->engine, 2, 0));
    static const int64_t sizes[][3] = {{2, 4, 1}, {3, 4, 0}, {1, 8, 1}, {1, 20, 0}, {1, 4, 0}};
    for (size_t i = 0; i < IG_COUNT(sizes); i++) {
        check_run(f, sizes[i][0], sizes[i][1]);
        assert_int_equal(ig_step_is_static(f->context->runner->variant->steps), sizes[i][2]);
    }
    FAILS(set_shape(f, 2, 8), INGOT_INVALID_ARGUMENT,
          "input 'x0' has shape [2, 8, 8, 4]; profile 0 takes [1 to 3, 8, 4, 4]; "
          "profile 1 takes [1, 8, 6 to 20, 4]");
}

static void a_context_reserves_for_the_max_shapes(void **state)
{
    fixture *f = *state;
    OK(RANGE(f, {1, 3}, {1, 3}, {4, 30}));
    build(f);
    check_run(f, 1, 3);
    size_t reserved = f->context->scratch.size;
    check_run(f, 4, 30);
    assert_int_equal(f->context->scratch.size, reserved);
}

static void a_profile_without_shapes_takes_the_rest(void **state)
{
    fixture *f = *state;
    OK(RANGE(f, {2, 5}, {2, 5}, {2, 5}));
    OK(ingot_options_next_profile(f->options, &err));
    build(f);
    check_run(f, 2, 5);
    check_run(f, 3, 7);
    assert_int_equal(ingot_engine_input(f->engine, 0)->shape.dims[0], INGOT_DYNAMIC);
    assert_int_equal(ingot_engine_profile(f->engine, 1, 0)->opt.dims[0], INGOT_DYNAMIC);
}

static void bad_ranges_are_explained(void **state)
{
    fixture *f = *state;
    FAILS(RANGE(f, {4, 3}, {2, 3}, {1, 3}), INGOT_INVALID_ARGUMENT, "min is above max on axis 0");
    FAILS(RANGE(f, {1, 3}, {1, 9}, {1, 5}), INGOT_INVALID_ARGUMENT, "opt is above max on axis 2");
    FAILS(RANGE(f, {-1, 3}, {1, 3}, {1, 3}), INGOT_INVALID_ARGUMENT, "all three or none");
    OK(RANGE(f, {1, 1}, {1, 3}, {1, 5}));
    FAILS(try_build(f), INGOT_INVALID_ARGUMENT, "at the min shapes of profile 0: node 'first'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(profiles_share_weights_and_are_chosen_by_shape),
        TEST(a_context_reserves_for_the_max_shapes),
        TEST(a_profile_without_shapes_takes_the_rest),
        TEST(bad_ranges_are_explained),
    };
    return run_on_each_device(tests, IG_COUNT(tests));
}
