/* The choice of tactics, on a CPU whose kernels are made up and whose clock they alone move. */
#include "unit/engine/support.h"

#include <math.h>
#include <stdio.h>

typedef enum { WORKS, FAILS_TO_COMPILE, FAILS_TO_LOAD, FAILS_TO_LAUNCH } fate;

typedef struct {
    int microseconds;
    fate fate;
    int packing_id;
} script;

struct ig_kernel {
    int tactic;
};

static struct {
    const script *scripts;
    size_t count;
    double now, marks[2];
    int launches[IG_MAX_TACTICS];
    atomic_int compilations, packings;
} fake;

static size_t propose(ig_device *device, const ig_step *step, const int64_t *values, ig_tactic *out)
{
    (void)device, (void)step, (void)values;
    for (size_t i = 0; i < fake.count; i++) out[i] = (ig_tactic){.family = (int32_t)i};
    return fake.count;
}

static ig_tactic_info describe(ig_device *device, const ig_step *step, const ig_tactic *tactic)
{
    (void)device, (void)step;
    ig_tactic_info info = {.precision = "fp32",
                           .packing_id = fake.scripts[tactic->family].packing_id};
    snprintf(info.name, sizeof info.name, "number %d", tactic->family);
    return info;
}

static ingot_status meet_fate(int tactic, fate here, ingot_error *error)
{
    if (fake.scripts[tactic].fate != here) return INGOT_OK;
    return IG_FAIL(error, INGOT_DEVICE_ERROR, "as scripted");
}

static ingot_status compile(ig_device *device, const ig_step *step, const ig_tactic *tactic,
                            ig_blob **code, ingot_error *error)
{
    (void)device, (void)step;
    fake.compilations++;
    IG_TRY(meet_fate(tactic->family, FAILS_TO_COMPILE, error));
    *code = kit_need(ig_blob_create(1));
    return INGOT_OK;
}

static size_t packed_bytes(ig_device *device, const ig_step *step, const ig_tactic *tactic)
{
    (void)device, (void)step, (void)tactic;
    return sizeof(int);
}

static void pack(ig_device *device, const ig_step *step, const ig_tactic *tactic, void *packed)
{
    (void)device, (void)step;
    fake.packings++;
    *(int *)packed = fake.scripts[tactic->family].packing_id;
}

static ingot_status load_kernel(ig_device *device, const ig_step *step, const ig_tactic *tactic,
                                ig_bytes code, ig_kernel **out, ingot_error *error)
{
    (void)device, (void)step, (void)code;
    IG_TRY(meet_fate(tactic->family, FAILS_TO_LOAD, error));
    *out = kit_need(malloc(sizeof **out));
    (*out)->tactic = tactic->family;
    return INGOT_OK;
}

static void unload(ig_device *device, ig_kernel *kernel)
{
    (void)device;
    free(kernel);
}

static size_t workspace_bytes(const ig_kernel *kernel, const int64_t *values)
{
    (void)values;
    return 100 * (size_t)(kernel->tactic + 1);
}

static size_t launch_bytes(const ig_kernel *kernel)
{
    (void)kernel;
    return 0;
}

static ingot_status bind(const ig_kernel *kernel, const ig_operands *operands, void *launch,
                         ingot_error *error)
{
    (void)launch, (void)error;
    assert_int_equal(*(const int *)operands->packed, fake.scripts[kernel->tactic].packing_id);
    memset(operands->workspace, 0, workspace_bytes(kernel, NULL));
    const ig_tensor *x = operands->inputs;
    assert_ptr_not_equal(x->data, operands->outputs->data);
    for (int64_t i = 0; i < ig_tensor_count(x); i++) {
        float size = fabsf(((const float *)x->data)[i]);
        assert_true(size > 1e-3F && size < 2);
    }
    return INGOT_OK;
}

static ingot_status launch(const ig_kernel *kernel, const void *state, void *stream,
                           ingot_error *error)
{
    (void)state, (void)stream;
    fake.launches[kernel->tactic]++;
    fake.now += fake.scripts[kernel->tactic].microseconds * 1e-3;
    return meet_fate(kernel->tactic, FAILS_TO_LAUNCH, error);
}

static ingot_status event_record(ig_device *device, ig_event *event, void *stream,
                                 ingot_error *error)
{
    (void)device, (void)event, (void)stream, (void)error;
    fake.marks[0] = fake.marks[1];
    fake.marks[1] = fake.now;
    return INGOT_OK;
}

static ingot_status event_wait(ig_device *device, ig_event *start, ig_event *end,
                               double *milliseconds, ingot_error *error)
{
    (void)device, (void)start, (void)end, (void)error;
    *milliseconds = fake.marks[1] - fake.marks[0];
    return INGOT_OK;
}

static const ig_kernel_calls fake_kernels = {
    propose,         describe,     compile, packed_bytes,    pack, load_kernel, unload,
    workspace_bytes, launch_bytes, bind,    .launch = launch};

/* With no compiling and no timing. The fake's counts stay as they were. */
static void expect_refit_to_keep(fixture *f, const ig_graph *graph, const ig_plan *plan)
{
    __typeof__(fake) before = fake;
    ig_range bytes;
    ig_plan *refitted;
    OK(ig_plan_build(graph, &f->options->recipe, plan, plan->device, f->options, &bytes, &err));
    OK(ig_plan_load(bytes, plan->device, INGOT_PRECISION_FP32, &refitted, &err));
    assert_int_equal(refitted->variants[0].loaded[1].tactic.family,
                     plan->variants[0].loaded[1].tactic.family);
    assert_int_equal(fake.compilations, before.compilations);
    assert_memory_equal(fake.launches, before.launches, sizeof before.launches);
    ig_plan_free(refitted);
    ig_blob_release(bytes.blob);
    fake = before;
}

/* Builds a plan of two steps that have one signature, and gives their tactic. */
static ingot_status choose(fixture *f, bool symbolic, const script *scripts, size_t count,
                           int *chosen)
{
    memset(&fake, 0, sizeof fake);
    fake.scripts = scripts;
    fake.count = count;
    kit k;
    kit_begin(&k, symbolic, INGOT_FLOAT32);
    for (int i = 0; i < 2; i++)
        kit_output(&k, kit_relu(&k, kit_input(&k, INGOT_FLOAT32, "?70001")));
    use_graph(f, &k);
    ig_device *device;
    OK(ig_cpu_open(&(ig_device_options){.threads = 1}, &device, &err));
    ig_device_calls calls = *device->calls;
    calls.event_record = event_record;
    calls.event_wait = event_wait;
    device->calls = &calls;
    device->kernels = &fake_kernels;
    ig_range bytes = {0};
    ig_plan *plan = NULL;
    ingot_status status =
        ig_plan_build(k.b->graph, &f->options->recipe, NULL, device, f->options, &bytes, &err);
    if (status == INGOT_OK) {
        OK(ig_plan_load(bytes, device, INGOT_PRECISION_FP32, &plan, &err));
        assert_int_equal(plan->variants[0].step_count, 2);
        *chosen = plan->variants[0].loaded[0].tactic.family;
        assert_int_equal(plan->variants[0].loaded[1].tactic.family, *chosen);
        expect_refit_to_keep(f, k.b->graph, plan);
    }
    ig_plan_free(plan);
    ig_blob_release(bytes.blob);
    calls.close(device);
    return status;
}

static void the_fastest_wins_and_clear_losers_leave_early(void **state)
{
    fixture *f = *state;
    const script scripts[] = {{120, WORKS, 1}, {900, WORKS, 1}, {100, WORKS, 2}, {104, WORKS, 0}};
    int chosen = -1;
    OK(choose(f, false, scripts, IG_COUNT(scripts), &chosen));
    assert_int_equal(chosen, 2);
    assert_int_equal(fake.compilations, IG_COUNT(scripts));
    assert_int_equal(fake.packings, 3 + 2); /* for the timing, then for the plan */
    assert_true(fake.launches[1] == 2 && fake.launches[0] < fake.launches[2]);
    assert_true(logged(f, INGOT_LOG_DEBUG, "number 2 takes 100.00 us (chosen)"));
}

static void a_tie_goes_to_the_better_guess(void **state)
{
    const script scripts[] = {{1002, WORKS, 0}, {1000, WORKS, 0}};
    int chosen = -1;
    OK(choose(*state, false, scripts, IG_COUNT(scripts), &chosen));
    assert_int_equal(chosen, 0);
}

static void symbolic_steps_take_the_first_untimed(void **state)
{
    const script scripts[] = {{500, WORKS, 0}, {1, WORKS, 0}};
    int chosen = -1;
    OK(choose(*state, true, scripts, IG_COUNT(scripts), &chosen));
    assert_true(chosen == 0 && fake.compilations == 1 && fake.launches[0] == 0);
}

static void broken_tactics_are_left_out_until_none_is_left(void **state)
{
    fixture *f = *state;
    const script scripts[] = {
        {1, FAILS_TO_COMPILE, 1}, {1, FAILS_TO_LOAD, 1}, {1, FAILS_TO_LAUNCH, 1}, {50, WORKS, 1}};
    int chosen = -1;
    OK(choose(f, false, scripts, IG_COUNT(scripts), &chosen));
    assert_int_equal(chosen, 3);
    assert_true(logged(f, INGOT_LOG_WARNING, "number 2 failed"));
    FAILS(choose(f, false, scripts, 3, &chosen), INGOT_DEVICE_ERROR,
          "node 'test' (Test): tactic number 0 failed: as scripted");
    FAILS(choose(f, false, scripts, 0, &chosen), INGOT_UNSUPPORTED, "no kernel");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_fastest_wins_and_clear_losers_leave_early),
        TEST(a_tie_goes_to_the_better_guess),
        TEST(symbolic_steps_take_the_first_untimed),
        TEST(broken_tactics_are_left_out_until_none_is_left),
    };
    setenv("INGOT_TEST_DEVICES", "cpu", 1);
    return run_on_each_device(tests, IG_COUNT(tests));
}
