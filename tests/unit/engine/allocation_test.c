#include "unit/common/allocations.h"
#include "unit/engine/support.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_repeated_run_allocates_nothing),
        TEST(any_allocation_may_fail),
    };
    return run_on_each_device(tests, IG_COUNT(tests));
}
