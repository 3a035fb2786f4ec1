/* The public layers: against values worked out by hand, and the kernels against the reference. */
#include "trial.h"

#include <math.h>

static void moves_and_arithmetic(void **state)
{
    trial t = begin(state);
    ingot_tensor *x = input(&t, INGOT_FLOAT32, SHAPE(2, 3), (float[]){1, 2, 3, 4, 5, 6});
    ingot_tensor *picks =
        ingot_add_constant(t.net, INGOT_INT32, &SHAPE(1, 3), (int32_t[]){2, -1, 9});
    ingot_tensor *parts[] = {ingot_add_slice(t.net, x, -1, 1, -1),
                             ingot_add_reduce(t.net, INGOT_REDUCE_SUM, x, 1),
                             ingot_add_take(t.net, x, picks, 1)};
    output(&t, ingot_add_reshape(t.net, ingot_add_concat(t.net, parts, 3, 1), &SHAPE(0, 2, -1)));
    ingot_tensor *large =
        ingot_add_binary(t.net, INGOT_GREATER, x, ingot_add_size(t.net, x, 0, INGOT_FLOAT32));
    ingot_tensor *mixed = ingot_add_select(t.net, large, ingot_add_unary(t.net, INGOT_NEG, x),
                                           ingot_add_indices(t.net, x, 1, INGOT_FLOAT32));
    output(&t, ingot_add_transpose(t.net, ingot_add_cast(t.net, mixed, INGOT_INT8), (int[]){1, 0}));
    assert_int_equal(ingot_tensor_shape(t.net, parts[0]).dims[0], INGOT_DYNAMIC);
    assert_int_equal(ingot_tensor_shape(t.net, parts[0]).dims[1], 2);
    run(&t);
    EXPECT(&t.outputs[0], 2, 3, 6, 3, 1, 3, 5, 6, 15, 6, 4, 6);
    EXPECT(&t.outputs[1], 0, -4, 1, -5, -3, -6);
}

static void the_first_error_sticks(void **state)
{
    trial t = begin(state);
    ingot_tensor *x = input(&t, INGOT_FLOAT32, SHAPE(2, 3), NULL);
    ingot_engine *engine;
    FAILS(ingot_engine_build(t.net, t.f->options, &engine, &err), INGOT_INVALID_ARGUMENT,
          "no outputs");
    assert_null(ingot_add_softmax(t.net, x, 2));
    assert_null(ingot_add_top_k(t.net, x, 1).values);
    output(&t, NULL);
    FAILS(ingot_engine_build(t.net, t.f->options, &engine, &err), INGOT_INVALID_ARGUMENT,
          "(softmax): there is no axis 2");

    t = begin(state);
    assert_null(ingot_add_top_k(t.net, input(&t, INGOT_FLOAT32, SHAPE(2, 3), NULL), 4).indices);
    FAILS(ingot_network_status(t.net, &err), INGOT_INVALID_ARGUMENT,
          "k is more than the axis holds");
    t = begin(state);
    assert_null(ingot_add_slice(t.net, input(&t, INGOT_FLOAT32, SHAPE(2, 3), NULL), 1, 2, 2));
    FAILS(ingot_network_status(t.net, &err), INGOT_INVALID_ARGUMENT, "past the end");
}

static void an_engine_keeps_the_network_as_it_was_built(void **state)
{
    trial t = begin(state);
    ingot_tensor *x = input(&t, INGOT_FLOAT16, SHAPE(2, 3), NULL);
    output(&t, ingot_add_top_k(t.net, x, 2).indices);
    build(t.f);
    output(&t, x);
    OK(ingot_engine_save(t.f->engine, t.f->path, &err));
    setenv("INGOT_CPU_ISA", "baseline", 1);
    OK(load(t.f, options_for(t.f, "cpu")));
    assert_true(ingot_engine_get_info(t.f->engine)->rebuilt || !t.f->gpu);
    assert_int_equal(ingot_engine_output_count(t.f->engine), 1);
}

static void the_first_of_equals_wins_and_nan_loses(void **state)
{
    trial t = begin(state);
    ingot_tensor *x = input(&t, INGOT_FLOAT32, SHAPE(3, 4),
                            (float[]){NAN, 2, 5, 5, -0.0f, 0, -1, NAN, 7, 8, 9, 6});
    ingot_tensor *mask = ingot_add_binary(
        t.net, INGOT_LESS,
        ingot_add_indices(t.net,
                          ingot_add_reshape(t.net, ingot_add_slice(t.net, x, 1, 0, 1), &SHAPE(-1)),
                          0, INGOT_INT32),
        ingot_add_scalar(t.net, INGOT_INT32, 2));
    ingot_choice best = ingot_add_masked_max(t.net, x, mask);
    output(&t, best.values);
    output(&t, best.indices);
    output(&t, ingot_add_top_k(t.net, x, 4).indices);
    output(&t, ingot_add_argmax(t.net, x, 1));
    run(&t);
    EXPECT(&t.outputs[0], 5, 0, -INFINITY);
    EXPECT(&t.outputs[1], 2, 0, 0);
    EXPECT(&t.outputs[2], 2, 3, 1, 0, 0, 1, 2, 3, 2, 1, 0, 3);
    EXPECT(&t.outputs[3], 2, 0, 2);
    expect_reference(&t, 0);
}

static void long_and_strided_rows_are_ranked(void **state)
{
    trial t = begin(state);
    ingot_tensor *x = input(&t, INGOT_FLOAT16, SHAPE(2, 3, 2500), NULL);
    ingot_choice top = ingot_add_top_k(t.net, x, 600),
                 best = ingot_add_masked_max(t.net, ingot_add_transpose(t.net, x, (int[]){0, 2, 1}),
                                             NULL);
    output(&t, top.values);
    output(&t, top.indices);
    output(&t, best.values);
    output(&t, best.indices);
    run(&t);
    expect_reference(&t, 0);
}

static void resampling_fuses_with_argmax(void **state)
{
    trial t = begin(state);
    ingot_tensor *x = input(&t, INGOT_FLOAT32, SHAPE(1, 2, 1, 2), (float[]){0, 8, 3, 3});
    ingot_tensor *region = input(&t, INGOT_FLOAT32, SHAPE(4), (float[]){0, 0, 2, 1}),
                 *size = input(&t, INGOT_UINT8, SHAPE(0, 1, 4), NULL);
    output(&t, ingot_add_argmax(t.net, ingot_add_resample(t.net, x, region, size), 1));
    output(&t, ingot_add_resample(t.net, x, region, size));
    run(&t);
    EXPECT(&t.outputs[0], 1, 1, 0, 0);
    EXPECT(&t.outputs[1], 0, 2, 6, 8, 3, 3, 3, 3);
    assert_int_equal(ingot_context_layer_count(t.f->context), 3);
}

static void add_nms(trial *t, ingot_tensor *boxes, ingot_box_format format, ingot_tensor *scores,
                    ingot_tensor *classes, double min_score, int64_t limit)
{
    ingot_kept_boxes kept = ingot_add_nms(t->net, boxes, format, scores, classes,
                                          ingot_add_scalar(t->net, INGOT_FLOAT32, min_score),
                                          ingot_add_scalar(t->net, INGOT_FLOAT32, 0.5), limit);
    output(t, kept.indices);
    output(t, kept.counts);
    output(t, kept.cut);
}

static void nms_keeps_what_it_should(void **state)
{
    trial t = begin(state);
    /* Box 1 hides 0 but not 2, which is of another class, nor 3, whose IoU is just 0.5. */
    ingot_tensor *boxes =
        input(&t, INGOT_FLOAT32, SHAPE(1, 5, 4),
              (float[]){0, 0, 4, 3, 0, 0, 4, 4, 0, 0, 4, 4, 0, 0, 4, 2, 9, 9, 10, 10});
    ingot_tensor *scores =
        input(&t, INGOT_FLOAT32, SHAPE(1, 5), (float[]){0.8f, 0.9f, 0.9f, 0.7f, 0.25f});
    ingot_tensor *classes = input(&t, INGOT_INT32, SHAPE(1, 5), (int32_t[]){0, 0, 1, 0, 0});
    add_nms(&t, boxes, INGOT_BOX_CORNERS, scores, classes, 0.25, 4);
    add_nms(&t, boxes, INGOT_BOX_CORNERS, scores, NULL, 0, 2);
    run(&t);
    EXPECT(&t.outputs[0], 1, 2, 3, -1);
    EXPECT(&t.outputs[1], 3);
    EXPECT(&t.outputs[2], 0);
    EXPECT(&t.outputs[3], 1, 3);
    EXPECT(&t.outputs[4], 2);
    EXPECT(&t.outputs[5], 1);
    expect_reference(&t, 0);
}

/* FP16 scores have many ties. The last picture has no candidate. */
static void check_random_nms(void **state, int64_t count, int64_t limit, double least_size)
{
    trial t = begin(state);
    ingot_tensor *boxes = input(&t, INGOT_FLOAT16, SHAPE(2, count, 4), NULL),
                 *scores = input(&t, INGOT_FLOAT16, SHAPE(2, count), NULL);
    ingot_tensor *classes = input(&t, INGOT_INT32, SHAPE(2, count), NULL);
    for (int64_t i = 0; i < 2 * count; i++) {
        for (int64_t at = 4 * i + 2; at < 4 * i + 4; at++)
            ig_set_real(t.inputs[0].data, INGOT_FLOAT16, at,
                        least_size * (1.5 + ig_get_real(t.inputs[0].data, INGOT_FLOAT16, at) / 2));
        if (i >= count) ig_set_real(t.inputs[1].data, INGOT_FLOAT16, i, i % 2 ? NAN : -2);
        ((int32_t *)t.inputs[2].data)[i] = (int32_t)(i % 3);
    }
    add_nms(&t, boxes, INGOT_BOX_CENTRE, scores, classes, -2, limit);
    add_nms(&t, boxes, INGOT_BOX_CENTRE, scores, NULL, 0.5, 20);
    run(&t);
    expect_reference(&t, 0);
    const int32_t *counts = t.outputs[1].data;
    assert_true(count == 0 || (counts[0] > 0 && counts[0] < count));
    assert_int_equal(counts[1], 0);
    EXPECT(&t.outputs[2], 0, 0);
}

static void nms_matches_the_reference(void **state)
{
    check_random_nms(state, 0, 3, 1);
    check_random_nms(state, 700, 700, 0.3);
    check_random_nms(state, 30000, 1000, 1.2);
}

static int64_t upload(const trial *t, const void *bytes, size_t size, void **device)
{
    OK(ingot_device_alloc(t->f->engine, size, device, &err));
    OK(ingot_device_write(t->f->engine, *device, bytes, size, &err));
    return (int64_t)(uintptr_t)*device;
}

/* The rows' addresses count from the start of `bytes`, plus 1. */
static void run_frames(trial *t, const uint8_t *bytes, size_t size, ingot_frame_row *rows,
                       int64_t count)
{
    void *device;
    build(t->f);
    int64_t bases[] = {upload(t, bytes, size, &device), (int64_t)(uintptr_t)bytes};
    ingot_engine *owner = t->f->engine;
    t->f->engine = NULL;
    for (int pass = 0; pass < 2; pass++) {
        for (int64_t i = 0; i < count; i++) {
            ingot_frame_row *row =
                memcpy((ingot_frame_row *)t->inputs[0].data + i, &rows[i], sizeof *rows);
            if (row->pixels) row->pixels += bases[pass] - 1;
            if (row->chroma) row->chroma += bases[pass] - 1;
        }
        if (pass == 0) run(t);
    }
    ingot_device_free(owner, device);
    ingot_engine_free(owner);
}

static void a_frame_is_scaled_placed_and_converted(void **state)
{
    trial t = begin(state);
    const uint8_t bytes[] = {0, 10, 20, 100, 110, 120, /* NV12 red */ 81, 81, 81, 81, 90, 240};
    ingot_frame_row rows[] = {{1, 6, 0, 0, 2, 1, INGOT_PIXELS_BGR, 1, 0, 4, 1},
                              {7, 2, 11, 2, 2, 2, INGOT_PIXELS_NV12, -1, 0, 3, 1}};
    ingot_tensor *table = input(&t, INGOT_INT64, SHAPE(2, INGOT_FRAME_FIELDS), NULL),
                 *size = input(&t, INGOT_UINT8, SHAPE(0, 1, 5), NULL);
    output(&t,
           ingot_add_frames(
               t.net, table, size,
               &(ingot_frame_target){
                   INGOT_PIXELS_RGB, INGOT_UINT8, {1, 1, 2}, {0, 1, 0}, 9, INGOT_SAMPLE_EDGES}));
    run_frames(&t, bytes, sizeof bytes, rows, 2);
    EXPECT(&t.outputs[0], 9, 20, 45, 95, 120, 10, 11, 36, 86, 111, 18, 0, 50, 150, 200, 254, 254, 9,
           9, 9, 1, 1, 10, 10, 10, 0, 0, 18, 18, 18);
}

static void frames_of_every_format_match_the_reference(void **state)
{
    trial t = begin(state);
    uint8_t bytes[6000];
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (uint8_t)(i * i * 2654435761u >> 13);
    ingot_frame_row rows[] = {{1, 150, 0, 0, 50, 40, INGOT_PIXELS_RGB, 0, 3, 131, 11},
                              {2, 40, 0, 0, 13, 7, INGOT_PIXELS_BGR, -5, -6, 150, 33},
                              {4, 301, 0, 0, 300, 9, INGOT_PIXELS_GREY, 7, 0, 70, 19},
                              {1, 32, 999, 34, 30, 20, INGOT_PIXELS_NV12, 1, 1, 99, 9},
                              {3, 9, 200, 10, 9, 5, INGOT_PIXELS_NV12_BT709, 0, 0, 131, 19},
                              {1, 2, 50, 2, 1, 1, INGOT_PIXELS_NV12_FULL, 4, 4, 5, 5},
                              {0}};
    ingot_tensor *table = input(&t, INGOT_INT64, SHAPE(IG_COUNT(rows), INGOT_FRAME_FIELDS), NULL),
                 *size = input(&t, INGOT_UINT8, SHAPE(0, 19, 131), NULL);
    ingot_frame_target target = {INGOT_PIXELS_BGR, INGOT_FLOAT16, {0.004f, 0.005f, 0.006f},
                                 {0, -0.5f, 1},    114,           INGOT_SAMPLE_EDGES};
    output(&t, ingot_add_transpose(t.net, ingot_add_frames(t.net, table, size, &target),
                                   (int[]){0, 2, 3, 1}));
    target.channels = INGOT_PIXELS_GREY;
    target.dtype = INGOT_FLOAT32;
    target.sampling = INGOT_SAMPLE_CORNERS;
    output(&t, ingot_add_frames(t.net, table, size, &target));
    run_frames(&t, bytes, sizeof bytes, rows, IG_COUNT(rows));
    assert_int_equal(ingot_context_layer_count(t.f->context), 2);
    expect_reference(&t, 1e-4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(moves_and_arithmetic),
        TEST(the_first_error_sticks),
        TEST(an_engine_keeps_the_network_as_it_was_built),
        TEST(the_first_of_equals_wins_and_nan_loses),
        TEST(long_and_strided_rows_are_ranked),
        TEST(resampling_fuses_with_argmax),
        TEST(nms_keeps_what_it_should),
        TEST(nms_matches_the_reference),
        TEST(a_frame_is_scaled_placed_and_converted),
        TEST(frames_of_every_format_match_the_reference),
    };
    return run_on_each_device(tests, IG_COUNT(tests));
}
