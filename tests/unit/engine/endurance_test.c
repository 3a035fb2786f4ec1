/* Memory stays flat in a program that runs for long. */
#include "ingot/system.h"
#include "unit/engine/support.h"

#include <malloc.h>

#ifdef __SANITIZE_ADDRESS__
enum { RUNS = 1000, LOADS = 50 }; /* the sanitizer finds a leak by itself */
#else
enum { RUNS = 100000, LOADS = 1000 };
#endif
enum { BATCHES = 3, HEIGHTS = 7, SHAPES = BATCHES * HEIGHTS, WARM_UP_SHARE = 5 };
/* A real driver keeps pools of its own. Both are less than one small block a turn. */
enum { HOST_SLACK = 16 << 10, DRIVER_SLACK = 2 << 20 };

typedef struct {
    size_t host_bytes, free_device_bytes;
} usage;

static usage usage_now(const fixture *f)
{
    usage now = {0};
    if (f->gpu) {
        ingot_system *system;
        OK(ingot_system_survey(f->options, &system, &err));
        now.free_device_bytes = ingot_system_gpu(system, 0)->free_bytes;
        ingot_system_free(system);
    }
    struct mallinfo2 heap = mallinfo2();
    now.host_bytes = heap.uordblks + heap.hblkhd;
    return now;
}

static void check_flat(const fixture *f, usage before)
{
    usage after = usage_now(f);
    size_t driver = f->gpu && !f->standin ? DRIVER_SLACK : 0;
    assert_in_range(after.host_bytes, 0, before.host_bytes + HOST_SLACK + driver);
    assert_in_range(before.free_device_bytes, 0, after.free_device_bytes + driver);
}

static void many_runs_at_changing_shapes(void **state)
{
    fixture *f = *state;
    if (f->standin) { /* it is too slow for the usual network */
        kit k;
        kit_begin(&k, true, INGOT_FLOAT32);
        kit_output(&k, kit_relu(&k, kit_input(&k, INGOT_FLOAT32, "?1 8 ?2 4")));
        use_graph(f, &k);
    }
    build(f);
    sample samples[SHAPES];
    for (int i = 0; i < SHAPES; i++)
        samples[i] = make_sample(f, input_shape(1 + i % BATCHES, 3 + i % HEIGHTS), i);
    usage before = {0};
    for (int run = 0; run < RUNS; run++) {
        if (run == RUNS / WARM_UP_SHARE) before = usage_now(f);
        const sample *s = &samples[run / 3 % SHAPES]; /* long enough for a GPU to record it */
        OK(bind_sample(f->context, s, &err));
        OK(ingot_context_run(f->context, &err));
        assert_true(output_is_right(s));
    }
    check_flat(f, before);
}

static void many_loads_and_frees(void **state)
{
    fixture *f = *state;
    sample s = make_sample(f, input_shape(1, 3), 1);
    build(f);
    OK(ingot_engine_save(f->engine, f->path, &err));
    /* Without another engine, each turn would end the driver's context and start a new one. */
    ingot_engine *other;
    OK(ingot_engine_load(f->path, f->options, &other, &err));
    usage before = {0};
    for (int turn = 0; turn < LOADS; turn++) {
        if (turn == LOADS / WARM_UP_SHARE) before = usage_now(f);
        OK(load(f, f->options));
        OK(bind_sample(f->context, &s, &err));
        OK(ingot_context_run(f->context, &err));
        assert_true(output_is_right(&s));
    }
    check_flat(f, before);
    ingot_engine_free(other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(many_runs_at_changing_shapes),
                                       TEST(many_loads_and_frees)};
    return run_on_each_device(tests, IG_COUNT(tests));
}
