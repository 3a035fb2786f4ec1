#include "unit/engine/support.h"

#include <pthread.h>

static ingot_status run(fixture *f)
{
    return ingot_context_run(f->context, &err);
}

static void shapes_grow_shrink_and_come_back(void **state)
{
    fixture *f = *state;
    build(f);
    static const int64_t sizes[][2] = {{1, 3}, {3, 9}, {1, 4}, {3, 9}, {2, 20}, {1, 3}};
    for (size_t i = 0; i < IG_COUNT(sizes); i++) check_run(f, sizes[i][0], sizes[i][1]);
    size_t bytes;
    OK(ingot_context_activation_bytes(f->context, &bytes, &err));
    assert_true(bytes > 0 && bytes < f->context->scratch.size);
}

static void an_empty_batch_runs_nothing(void **state)
{
    fixture *f = *state;
    build(f);
    ingot_shape shape = input_shape(0, 5);
    OK(ingot_context_set_shape(f->context, 0, &shape, &err));
    for (int i = 0; i < 3; i++) OK(run(f));
    OK(ingot_context_output_shape(f->context, 0, &shape, &err));
    assert_int_equal(shape.dims[0], 0);
    check_run(f, 1, 5);
}

static void wrong_shapes_name_the_tensor_or_the_node(void **state)
{
    fixture *f = *state;
    build(f);
    FAILS(run(f), INGOT_INVALID_ARGUMENT, "input 'x0' has the dynamic shape");
    const ingot_shape wrong[] = {{2, {1, CHANNELS}},
                                 {4, {1, CHANNELS + 1, 5, 4}},
                                 input_shape(INGOT_DYNAMIC, 5),
                                 input_shape(INT64_MAX, 5),
                                 {.rank = 99}};
    for (size_t i = 0; i < IG_COUNT(wrong); i++)
        FAILS(ingot_context_set_shape(f->context, 0, &wrong[i], &err), INGOT_INVALID_ARGUMENT,
              "x0");
    FAILS(ingot_context_set_shape(f->context, 1, wrong, &err), INGOT_INVALID_ARGUMENT,
          "no input 1");
    check_run(f, 1, 5);
    ingot_shape under_the_window = input_shape(1, 1);
    OK(ingot_context_set_shape(f->context, 0, &under_the_window, &err));
    FAILS(run(f), INGOT_INVALID_ARGUMENT, "'first'");
    check_run(f, 1, 5);
}

static void bad_bindings_name_the_tensor(void **state)
{
    fixture *f = *state;
    build(f);
    ingot_context *c = f->context;
    sample s = make_sample(f, input_shape(2, 5), 1);
    OK(ingot_context_set_shape(c, 0, &s.shape, &err));
    FAILS(run(f), INGOT_INVALID_ARGUMENT, "input 'x0' is not bound");
    OK(ingot_context_bind_input(c, 0, s.input, s.input_bytes, INGOT_MEMORY_HOST, &err));
    FAILS(run(f), INGOT_INVALID_ARGUMENT, "output 'y0' is not bound");
    OK(ingot_context_bind_output(c, 0, s.output, s.output_bytes - 1, INGOT_MEMORY_HOST, &err));
    FAILS(run(f), INGOT_INVALID_ARGUMENT, "output 'y0' needs 288 bytes");
    OK(ingot_context_bind_output(c, 0, s.input + 4, s.output_bytes, INGOT_MEMORY_HOST, &err));
    FAILS(run(f), INGOT_INVALID_ARGUMENT, "output 'y0' overlaps that of input 'x0'");
    FAILS(ingot_context_bind_input(c, 0, NULL, 4, INGOT_MEMORY_HOST, &err), INGOT_INVALID_ARGUMENT,
          "'x0'");
    FAILS(ingot_context_bind_output(c, 1, s.output, 4, INGOT_MEMORY_HOST, &err),
          INGOT_INVALID_ARGUMENT, "no output 1");
    check_run(f, 2, 5);
}

/* A sample in device memory, `skew` bytes from the start of an allocation. */
typedef struct {
    sample s;
    char *allocation, *input, *output;
} resident;

static resident make_resident(fixture *f, uint64_t seed, size_t skew)
{
    resident r = {.s = make_sample(f, input_shape(2, 5), seed)};
    void *allocation;
    OK(ingot_device_alloc(f->engine, skew + r.s.input_bytes + r.s.output_bytes, &allocation, &err));
    r.allocation = allocation;
    r.input = r.allocation + skew;
    r.output = r.input + r.s.input_bytes;
    OK(ingot_device_write(f->engine, r.input, r.s.input, r.s.input_bytes, &err));
    return r;
}

static void enqueue(fixture *f, const resident *r, void *stream)
{
    ingot_context *c = f->context;
    OK(ingot_context_set_shape(c, 0, &r->s.shape, &err));
    OK(ingot_context_bind_input(c, 0, r->input, r->s.input_bytes, INGOT_MEMORY_DEVICE, &err));
    OK(ingot_context_bind_output(c, 0, r->output, r->s.output_bytes, INGOT_MEMORY_DEVICE, &err));
    OK(ingot_context_enqueue(c, stream, &err));
}

static void check_resident(fixture *f, const resident *r)
{
    OK(ingot_device_read(f->engine, r->s.output, r->output, r->s.output_bytes, &err));
    assert_true(output_is_right(&r->s));
    OK(ingot_device_write(f->engine, r->output, r->s.output, r->s.output_bytes, &err));
}

static int recordings(const fixture *f)
{
    int count = 0;
    for (int i = 0; i < IG_REPLAY_CACHE_SIZE; i++)
        count += f->context->runner->segments[0].replays.entries[i].batch.recording != NULL;
    return count;
}

static void misaligned_memory_is_staged(void **state)
{
    fixture *f = *state;
    build(f);
    static const size_t skews[] = {0, 1, 4, 16};
    for (size_t i = 0; i < IG_COUNT(skews); i++) {
        resident r = make_resident(f, i, skews[i]);
        enqueue(f, &r, NULL);
        check_resident(f, &r);
        ingot_device_free(f->engine, r.allocation);
    }
}

static void a_kept_output_is_read_after_the_run(void **state)
{
    fixture *f = *state;
    build(f);
    ingot_context *c = f->context;
    const void *data;
    static const int64_t sizes[][2] = {{2, 5}, {3, 9}, {0, 4}, {2, 5}};
    for (size_t i = 0; i < IG_COUNT(sizes); i++) {
        sample s = make_sample(f, input_shape(sizes[i][0], sizes[i][1]), i);
        OK(bind_sample(c, &s, &err));
        FAILS(ingot_context_output_data(c, 0, &data, &err), INGOT_INVALID_ARGUMENT,
              "'y0' is neither kept");
        OK(ingot_context_keep_output(c, 0, &err));
        FAILS(ingot_context_output_data(c, 0, &data, &err), INGOT_INVALID_ARGUMENT,
              "no run has ended");
        for (int turn = 0; turn < 3; turn++) OK(run(f));
        OK(ingot_context_read_output(c, 0, s.output, s.output_bytes, INGOT_MEMORY_HOST, &err));
        assert_true(output_is_right(&s));
        memset(s.output, 0, s.output_bytes);
        OK(ingot_context_output_data(c, 0, &data, &err));
        OK(ingot_device_read(f->engine, s.output, data, s.output_bytes, &err));
        assert_true(output_is_right(&s));
    }
    FAILS(ingot_context_keep_output(c, 1, &err), INGOT_INVALID_ARGUMENT, "no output 1");
    check_run(f, 2, 5);
}

static void a_kept_output_takes_the_room_of_a_spent_tensor(void **state)
{
    fixture *f = *state;
    build(f);
    sample s = make_sample(f, input_shape(2, 5), 1);
    size_t bound, kept;
    OK(bind_sample(f->context, &s, &err));
    OK(ingot_context_activation_bytes(f->context, &bound, &err));
    OK(ingot_context_keep_output(f->context, 0, &err));
    OK(ingot_context_activation_bytes(f->context, &kept, &err));
    assert_int_equal(kept, bound);
    OK(run(f));
    assert_int_equal(f->context->ports[1].staging.size, 0);
}

static void repeated_bindings_are_replayed(void **state)
{
    fixture *f = *state;
    build(f);
    resident all[IG_REPLAY_CACHE_SIZE + 3];
    for (size_t i = 0; i < IG_COUNT(all); i++) all[i] = make_resident(f, i, 0);
    for (int turn = 0; turn < 6; turn++) {
        enqueue(f, &all[turn % 2], NULL);
        check_resident(f, &all[turn % 2]);
        assert_int_equal(recordings(f), f->gpu ? ig_min(ig_max(turn - 1, 0), 2) : 0);
    }
    /* More than the cache holds, and then back to the first. */
    for (size_t turn = 0; turn < 2 * IG_COUNT(all) + 2; turn++) {
        enqueue(f, &all[turn / 2 % IG_COUNT(all)], NULL);
        check_resident(f, &all[turn / 2 % IG_COUNT(all)]);
    }
    assert_int_equal(recordings(f), f->gpu ? IG_REPLAY_CACHE_SIZE : 0);
    /* Growing moves the scratch memory that the recordings used. */
    check_run(f, 4, 12);
    enqueue(f, &all[0], NULL);
    check_resident(f, &all[0]);
    for (size_t i = 0; i < IG_COUNT(all); i++) ingot_device_free(f->engine, all[i].allocation);
}

static void runs_on_two_streams_keep_apart(void **state)
{
    fixture *f = *state;
    build(f);
    ig_device *device = f->engine->device;
    resident all[] = {make_resident(f, 1, 0), make_resident(f, 2, 0)};
    ig_queue queues[2];
    OK(device->calls->enter(device, &err));
    for (int i = 0; i < 2; i++) OK(ig_queue_open(device, &queues[i], &err));
    for (int turn = 0; turn < 12; turn++) enqueue(f, &all[turn % 2], queues[turn % 2].stream);
    ingot_context_free(f->context); /* waits */
    f->context = NULL;
    for (int i = 0; i < 2; i++) {
        check_resident(f, &all[i]);
        ingot_device_free(f->engine, all[i].allocation);
        ig_queue_close(&queues[i]);
    }
    device->calls->leave(device);
}

static void a_caller_may_capture_a_run(void **state)
{
    fixture *f = *state;
    if (!f->gpu) skip();
    build(f);
    ig_device *device = f->engine->device;
    const ig_device_calls *calls = device->calls;
    resident r = make_resident(f, 1, 0);
    ig_queue queue;
    ig_recording *recording;
    OK(calls->enter(device, &err));
    OK(ig_queue_open(device, &queue, &err));
    for (int i = 0; i < 3; i++) enqueue(f, &r, NULL);
    check_resident(f, &r);
    OK(calls->record_begin(device, queue.stream, &err));
    enqueue(f, &r, queue.stream);
    sample larger = make_sample(f, input_shape(4, 9), 1);
    OK(bind_sample(f->context, &larger, &err));
    FAILS(ingot_context_enqueue(f->context, queue.stream, &err), INGOT_INVALID_ARGUMENT,
          "before the capture");
    OK(calls->record_end(device, queue.stream, &recording, &err));
    OK(calls->replay(device, recording, queue.stream, &err));
    ig_queue_close(&queue);
    check_resident(f, &r);
    calls->recording_free(device, recording);
    calls->leave(device);
    ingot_device_free(f->engine, r.allocation);
}

typedef struct {
    const ingot_engine *engine;
    sample s;
    int right_runs;
} worker;

enum { WORKERS = 8, RUNS = 5 };

static void *work(void *user)
{
    worker *w = user;
    ingot_context *context;
    if (ingot_context_create(w->engine, &context, NULL) != INGOT_OK) return NULL;
    for (int i = 0; i < RUNS && bind_sample(context, &w->s, NULL) == INGOT_OK; i++)
        w->right_runs += ingot_context_run(context, NULL) == INGOT_OK && output_is_right(&w->s);
    ingot_context_free(context);
    return NULL;
}

static void threads_share_an_engine(void **state)
{
    fixture *f = *state;
    build(f);
    worker workers[WORKERS];
    pthread_t threads[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        workers[i] =
            (worker){f->engine, make_sample(f, input_shape(i + 1, f->standin ? 3 : 99 - i), i), 0};
    for (int i = 0; i < WORKERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
    for (int i = 0; i < WORKERS; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < WORKERS; i++) assert_int_equal(workers[i].right_runs, RUNS);
}

static void layers_are_described_and_timed(void **state)
{
    fixture *f = *state;
    build(f);
    sample s = make_sample(f, input_shape(2, 5), 1);
    OK(bind_sample(f->context, &s, &err));
    size_t count = ingot_context_layer_count(f->context);
    double *times = KIT_NEW(&f->arena, double, count), flops = 0, whole = 0;
    OK(ingot_context_time_layers(f->context, times, &err));
    assert_true(output_is_right(&s));
    const ingot_layer_info *layer = NULL;
    for (size_t i = 0; i < count; i++) {
        OK(ingot_context_layer(f->context, i, &layer, &err));
        assert_true(times[i] > 0 && layer->bytes > 0 && *layer->tactic);
        assert_string_equal(layer->precision, "fp32");
        if (strcmp(layer->kind, "conv") == 0 && flops == 0)
            assert_non_null(strstr(layer->nodes, "first"));
        flops += layer->flops;
    }
    assert_true(flops == 2.0 * (2 * 3 * 4) * (CHANNELS * 3 * 16 + 16 * 16 + 16 * 3));
    FAILS(ingot_context_layer(f->context, count, &layer, &err), INGOT_INVALID_ARGUMENT, "no layer");
    FAILS(ingot_context_time(f->context, 0, &whole, &err), INGOT_INVALID_ARGUMENT, "0 runs");
    OK(ingot_context_time(f->context, 2, &whole, &err));
    assert_true(whole > 0 && output_is_right(&s));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(shapes_grow_shrink_and_come_back),
        TEST(an_empty_batch_runs_nothing),
        TEST(wrong_shapes_name_the_tensor_or_the_node),
        TEST(bad_bindings_name_the_tensor),
        TEST(misaligned_memory_is_staged),
        TEST(a_kept_output_is_read_after_the_run),
        TEST(a_kept_output_takes_the_room_of_a_spent_tensor),
        TEST(repeated_bindings_are_replayed),
        TEST(runs_on_two_streams_keep_apart),
        TEST(a_caller_may_capture_a_run),
        TEST(threads_share_an_engine),
        TEST(layers_are_described_and_timed),
    };
    return run_on_each_device(tests, IG_COUNT(tests));
}
