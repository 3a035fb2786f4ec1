/* The layouts of boxes. Models take 32 x 32 and frames are 64 x 32, so a frame's pixel is half of
 * the model's, and 8 of the model's lie above the frame. */
#include "unit/vision/support.h"

static const ingot_detection best = {10, 6, 30, 26, 0.72F, 1}, second = {40, 0, 64, 12, 0.5F, 0};

/* Two to keep, one that the first suppresses, one like it of another class, and two too weak. */
static const float with_objectness[8][7] = {
    {26, 10, 12, 8, 1, 0.5F, 0.2F},  {10, 16, 10, 10, 0.9F, 0.1F, 0.8F},
    {11, 16, 10, 10, 0.8F, 0, 0.8F}, {10, 17, 10, 10, 0.5F, 0.8F, 0},
    {20, 20, 4, 4, 0.2F, 1, 1},      {20, 20, 4, 4, 0.9F, 0.2F, 0.1F},
};
static const float as_corners[4][6] = {{20, 6, 40, 14, 0.5F, 0},
                                       {5, 11, 15, 21, 0.72F, 1},
                                       {5, 11, 15, 21, 0.3F, 1},
                                       {1, 1, 9, 9, 0.1F, 0}};

static void begin(fixture *f, int64_t batch)
{
    begin_model(f, INGOT_FLOAT32, SHAPE(batch, 3, 32, 32));
}

static const ingot_frame_result *expect(fixture *f, ingot_box_layout layout, size_t count)
{
    OK(create(f, INGOT_TASK_DETECT));
    assert_int_equal(ingot_vision_get_info(f->vision)->layout, layout);
    assert_assumed(f, ingot_box_layout_name(layout));
    const ingot_frame_result *result = run_one(f, black_frame(64, 32));
    assert_int_equal(result->detection_count, count);
    assert_box(result, 0, best);
    if (count > 1) assert_box(result, 1, second);
    return result;
}

static void yolov5_with_heads_beside(void **state)
{
    fixture *f = *state;
    begin(f, 1);
    add_fixed_output(f, "head", INGOT_FLOAT16, SHAPE(1, 2, 2, 2, 7), NULL);
    add_fixed_output(f, "output", INGOT_FLOAT16, SHAPE(1, 8, 7), *with_objectness);
    assert_false(expect(f, INGOT_LAYOUT_YOLOV5, 3)->cut);
    assert_int_equal(ingot_vision_get_info(f->vision)->class_count, 2);

    ingot_vision_options_set_per_class(f->options, false);
    OK(ingot_vision_options_set_max_detections(f->options, 2, &err));
    assert_false(expect(f, INGOT_LAYOUT_YOLOV5, 2)->cut);
    OK(ingot_vision_options_set_max_iou(f->options, 0.9F, &err));
    OK(ingot_vision_options_set_max_detections(f->options, 1, &err));
    assert_true(expect(f, INGOT_LAYOUT_YOLOV5, 1)->cut);

    OK(ingot_vision_options_set_min_score(f->options, 0.8F, &err));
    OK(create(f, INGOT_TASK_DETECT));
    assert_int_equal(run_one(f, black_frame(64, 32))->detection_count, 0);
}

/* With `extra` fields of ones after the classes. */
static void add_yolov8_output(fixture *f, int extra, bool transposed)
{
    enum { BOXES = 21 };
    float table[BOXES * 8] = {0};
    int fields = 6 + extra;
    for (int box = 0; box < 8; box++) {
        const float *row = with_objectness[box];
        for (int i = 0; i < fields; i++)
            table[transposed ? box * fields + i : i * BOXES + box] = i < 4   ? row[i]
                                                                     : i < 6 ? row[4] * row[i + 1]
                                                                             : 1;
    }
    add_fixed_output(f, "output0", INGOT_FLOAT32,
                     transposed ? SHAPE(1, BOXES, fields) : SHAPE(1, fields, BOXES), table);
}

static void yolov8_and_its_exports_for_masks_and_poses(void **state)
{
    fixture *f = *state;
    begin(f, 1);
    add_yolov8_output(f, 0, false);
    expect(f, INGOT_LAYOUT_YOLOV8, 3);

    begin(f, 1);
    add_yolov8_output(f, 2, false);
    add_fixed_output(f, "output1", INGOT_FLOAT32, SHAPE(1, 2, 8, 8), NULL);
    expect(f, INGOT_LAYOUT_YOLOV8, 3);
    FAILS(create(f, INGOT_TASK_SEGMENT), INGOT_UNSUPPORTED, "a mask for each detection");

    begin(f, 1);
    add_yolov8_output(f, 2, false);
    add_metadata(f, "task", "pose");
    add_metadata(f, "names", "['a', 'b']");
    expect(f, INGOT_LAYOUT_YOLOV8, 3);

    begin(f, 1);
    add_yolov8_output(f, 0, true);
    OK(ingot_vision_options_set_layout(f->options, INGOT_LAYOUT_YOLOV8, &err));
    expect(f, INGOT_LAYOUT_YOLOV8, 3);
}

static void raw_heads(void **state)
{
    fixture *f = *state;
    float fine[2][4][4][7] = {0}, coarse[1][2][2][7] = {0};
    /* Sigmoids of 0.375, 0.25, 0.5, 0.5, 0.9 and 0.8; then of 0.3125, 0.5625, 0.5, 0.5 and 1. */
    const float first[] = {logf(0.6F), -logf(3), 0, 0, logf(9), -9, logf(4)};
    const float other[] = {logf(9 / 7.0F), logf(9 / 7.0F), 0, 0, 30, 0, -9};
    memcpy(fine[1][2][1], first, sizeof first);
    memcpy(coarse[0][0][1], other, sizeof other);
    begin(f, 1);
    add_fixed_output(f, "coarse", INGOT_FLOAT32, SHAPE(1, 1, 2, 2, 7), ***coarse);
    add_fixed_output(f, "fine", INGOT_FLOAT32, SHAPE(1, 2, 4, 4, 7), ***fine);
    FAILS(create(f, INGOT_TASK_DETECT), INGOT_INVALID_ARGUMENT, "need 3 anchors, and 0 are set");
    OK(ingot_vision_options_set_anchors(f->options, (float[]){3, 3, 10, 10, 12, 8}, 6, &err));
    OK(ingot_vision_options_set_min_score(f->options, 0.3F, &err));
    expect(f, INGOT_LAYOUT_YOLOV5_RAW, 2);
    OK(ingot_vision_options_set_min_score(f->options, 0, &err)); /* whose logit is infinite */
    OK(ingot_vision_options_set_max_detections(f->options, 2, &err));
    assert_true(expect(f, INGOT_LAYOUT_YOLOV5_RAW, 2)->cut);
}

static void raw_heads_of_a_dynamic_size(void **state)
{
    fixture *f = *state;
    ingot_tensor *x = begin_model(f, INGOT_FLOAT32, SHAPE(ANY, ANY, ANY, 3));
    ingot_network *net = f->network;
    ingot_tensor *head = ingot_add_reshape(
        net, ingot_add_concat(net, (ingot_tensor *[]){x, x}, 2, 3), &SHAPE(0, 0, 0, 1, 6));
    ingot_network_add_output(net, "head", ingot_add_transpose(net, head, (int[]){0, 3, 1, 2, 4}));
    add_metadata(f, "stride", "4");
    add_metadata(f, "imgsz", "[8, 8]");
    OK(ingot_vision_options_set_anchors(f->options, (float[]){1, 1}, 2, &err));
    OK(ingot_vision_options_set_min_score(f->options, 0.5F, &err));
    OK(create(f, INGOT_TASK_DETECT));
    uint8_t pixels[4][8][3] = {[2][5] = {0, 255, 255}};
    const ingot_frame_result *result = run_one(f, (ingot_frame){pixels, .width = 8, .height = 4});
    float high = 1 / (1 + expf(-1)), y = 1.5F + 2 * high, half = 2 * high * high;
    assert_int_equal(result->detection_count, 1);
    assert_box(result, 0,
               (ingot_detection){5.5F - half, y - 0.5F, 5.5F + half, y + 0.5F, high * high, 0});
}

static void end_to_end_keeps_what_overlaps(void **state)
{
    fixture *f = *state;
    begin(f, 1);
    add_fixed_output(f, "output0", INGOT_FLOAT32, SHAPE(1, 4, 6), *as_corners);
    FAILS(create(f, INGOT_TASK_DETECT), INGOT_INVALID_ARGUMENT, "set the layout to yolov5 (");
    OK(ingot_vision_options_set_layout(f->options, INGOT_LAYOUT_END_TO_END, &err));
    expect(f, INGOT_LAYOUT_END_TO_END, 3);
    OK(ingot_vision_options_set_layout(f->options, INGOT_LAYOUT_FOUR_TENSORS, &err));
    FAILS(create(f, INGOT_TASK_DETECT), INGOT_INVALID_ARGUMENT, "are 'output0' [1, 4, 6]");
}

static void rows_that_name_their_frame(void **state)
{
    fixture *f = *state;
    const float rows[3][7] = {
        {0, 20, 6, 40, 14, 0, 0.5F}, {2, 20, 6, 40, 14, 0, 0.5F}, {0, 5, 11, 15, 21, 1, 0.72F}};
    begin(f, 3);
    add_fixed_output(f, "output", INGOT_FLOAT32, SHAPE(3, 7), *rows);
    expect(f, INGOT_LAYOUT_YOLOV7_END_TO_END, 2);
    const ingot_frame frames[] = {black_frame(64, 32), black_frame(64, 32), black_frame(64, 32)};
    const ingot_vision_result *result;
    OK(ingot_vision_run(f->vision, frames, 3, &result, &err));
    assert_int_equal(result->frames[1]->detection_count, 0);
    assert_int_equal(result->frames[2]->detection_count, 1);
    assert_box(result->frames[2], 0, second);
}

static void four_tensors(void **state)
{
    fixture *f = *state;
    begin(f, 1);
    add_fixed_output(f, "det_classes", INGOT_INT32, SHAPE(1, 3), (float[]){0, 1, 1});
    add_fixed_output(f, "num_dets", INGOT_INT32, SHAPE(1, 1), (float[]){2});
    add_fixed_output(f, "det_boxes", INGOT_FLOAT32, SHAPE(1, 3, 4),
                     (float[]){20, 6, 40, 14, 5, 11, 15, 21, 1, 1, 9, 9});
    add_fixed_output(f, "det_scores", INGOT_FLOAT32, SHAPE(1, 3), (float[]){0.5F, 0.72F, 0.9F});
    expect(f, INGOT_LAYOUT_FOUR_TENSORS, 2);
}

static void shapes_and_metadata_tell_the_layout(void **state)
{
    fixture *f = *state;
    if (testing_on("standin")) skip(); /* which would compile each, and the choice is the host's */
    const struct {
        int64_t rows, columns;
        const char *names, *key, *value;
        ingot_box_layout layout;
        const char *refusal;
    } cases[] = {
        {63, 6, "{0: 'a'}", "stride", "32", INGOT_LAYOUT_YOLOV5, NULL},
        {63, 6, "{0: 'a'}", "task", "detect", INGOT_LAYOUT_END_TO_END, NULL},
        {63, 6, "{0: 'a', 1: 'b'}", "", "", INGOT_LAYOUT_END_TO_END, NULL},
        {63, 6, "", "end2end", "True", INGOT_LAYOUT_END_TO_END, NULL},
        {63, 6, "", "args", "{'half': False, 'nms': True}", INGOT_LAYOUT_END_TO_END, NULL},
        {84, 21, "", "", "", INGOT_LAYOUT_YOLOV8, NULL},
        {21, 7, "['a', 'b', 'c']", "", "", INGOT_LAYOUT_YOLOV8, NULL},
        {21, 7, "['a', 'b']", "", "", INGOT_LAYOUT_YOLOV5, NULL},
        {21, 7, "", "", "", 0, "ambiguous"},
        {4, 100, "", "", "", 0, "no known layout"},
        {6, 21, "", "task", "obb", 0, "oriented boxes"},
    };
    for (size_t i = 0; i < IG_COUNT(cases); i++) {
        begin(f, 1);
        add_fixed_output(f, "y", INGOT_FLOAT32, SHAPE(1, cases[i].rows, cases[i].columns), NULL);
        add_metadata(f, "names", cases[i].names);
        add_metadata(f, cases[i].key, cases[i].value);
        ingot_status status = create(f, INGOT_TASK_DETECT);
        if (cases[i].refusal) {
            assert_int_not_equal(status, INGOT_OK);
            assert_non_null(strstr(err.message, cases[i].refusal));
        } else {
            OK(status);
            assert_int_equal(ingot_vision_get_info(f->vision)->layout, cases[i].layout);
        }
    }
}

static void expect_the_red_pixel(fixture *f)
{
    uint8_t wide[3][16][3] = {[1][12] = {255}}, tall[16][5][3] = {[2][4] = {255}};
    const ingot_frame frames[] = {{wide, .width = 16, .height = 3},
                                  {tall, .width = 5, .height = 16}};
    const ingot_detection wanted[] = {{12, 1, 13, 2, 1, 0}, {4, 2, 5, 3, 1, 0}};
    const ingot_vision_result *both;
    OK(ingot_vision_run(f->vision, frames, 2, &both, &err));
    for (int i = 0; i < 2; i++) assert_box(both->frames[i], 0, wanted[i]);
    for (int i = 0; i < 2; i++) assert_box(run_one(f, frames[i]), 0, wanted[i]);
}

static void a_dynamic_size_gets_a_rectangle(void **state)
{
    fixture *f = *state;
    make_pixel_detector(f, SHAPE(ANY, 3, ANY, ANY), -1);
    OK(ingot_vision_options_set_size(f->options, 16, 16, 0, &err));
    OK(ingot_vision_options_set_batch(f->options, 2, &err));
    OK(create(f, INGOT_TASK_DETECT));
    assert_assumed(f, "a multiple of 4");
    expect_the_red_pixel(f);

    /* With a red fill, each pixel of the padding is a detection. */
    OK(ingot_vision_options_set_fill(f->options, 255, &err));
    OK(create(f, INGOT_TASK_DETECT));
    assert_int_equal(run_one(f, black_frame(16, 5))->detection_count, 16 * 3);
    OK(ingot_vision_options_set_fit(f->options, INGOT_FIT_FULL_LETTERBOX, &err));
    OK(create(f, INGOT_TASK_DETECT));
    assert_int_equal(run_one(f, black_frame(16, 5))->detection_count, 16 * 11);
}

static void a_model_that_refuses_rectangles_gets_the_square(void **state)
{
    fixture *f = *state;
    make_pixel_detector(f, SHAPE(ANY, 3, ANY, ANY), 256);
    FAILS(create(f, INGOT_TASK_DETECT), INGOT_INVALID_ARGUMENT, "640, 640]; set the size");
    OK(ingot_vision_options_set_size(f->options, 16, 16, 0, &err));
    OK(create(f, INGOT_TASK_DETECT));
    assert_assumed(f, "refuses a smaller rectangle");
    expect_the_red_pixel(f);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(yolov5_with_heads_beside),
        TEST(yolov8_and_its_exports_for_masks_and_poses),
        TEST(raw_heads),
        TEST(raw_heads_of_a_dynamic_size),
        TEST(end_to_end_keeps_what_overlaps),
        TEST(rows_that_name_their_frame),
        TEST(four_tensors),
        TEST(shapes_and_metadata_tell_the_layout),
        TEST(a_dynamic_size_gets_a_rectangle),
        TEST(a_model_that_refuses_rectangles_gets_the_square),
    };
    return run_on_each_device(tests, IG_COUNT(tests));
}
