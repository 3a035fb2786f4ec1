#include "unit/common/allocations.h"
#include "unit/vision/support.h"

static void a_steady_stream_allocates_nothing(void **state)
{
    fixture *f = *state;
    make_pixel_detector(f, SHAPE(2, 3, 8, 8), -1);
    OK(create(f, INGOT_TASK_DETECT));
    ingot_frame frames[7];
    long before = 0;
    for (int turn = 0; turn < 12; turn++) {
        for (int i = 0; i < 7; i++) frames[i] = black_frame(1 + (turn + i) % 3 * 20, 30);
        if (turn == 4) before = allocations;
        const ingot_vision_result *result;
        OK(ingot_vision_run(f->vision, frames, 7, &result, &err));
    }
    assert_int_equal(allocations, before);
}

static void any_allocation_may_fail(void **state)
{
    fixture *f = *state;
    if (!testing_on("cpu")) skip(); /* many builds are quick only where nothing is compiled */
    make_pixel_detector(f, SHAPE(1, 3, 8, 8), -1);
    add_metadata(f, "names", "{0: 'dot'}");
    OK(create(f, INGOT_TASK_DETECT));
    const ingot_frame red = {(uint8_t[]){255, 0, 0}, .width = 1, .height = 1};
    long turn = 0;
    for (bool reached = true; reached; turn++) {
        const ingot_vision_result *result = NULL;
        allocations = 0;
        failing = turn;
        ingot_status status = create(f, INGOT_TASK_DETECT);
        if (status == INGOT_OK) status = ingot_vision_run(f->vision, &red, 1, &result, &err);
        failing = -1;
        reached = allocations > turn;
        if (result)
            assert_int_equal(result->frames[0]->detection_count, 64);
        else
            FAILS(status, INGOT_OUT_OF_MEMORY, "out of memory");
    }
    assert_true(turn > 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_steady_stream_allocates_nothing),
        TEST(any_allocation_may_fail),
    };
    return run_on_each_device(tests, IG_COUNT(tests));
}
