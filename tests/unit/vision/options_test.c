/* Options, class names and input shapes, none of which depend on the device. */
#include "unit/vision/support.h"
#include "vision/names.h"

static void names_are_python_literals(void **state)
{
    (void)state;
    class_names names = {0};
    OK(ig_vision_parse_names(
        &names, "{0: 'a, b', 3: \"it's\",\n '1': 'caf\\xe9 \\'\\\\\\ud83d\\ude00',}", &err));
    assert_int_equal(names.count, 4);
    assert_string_equal(names.items[0], "a, b");
    assert_string_equal(names.items[1], "caf\xC3\xA9 '\\\xF0\x9F\x98\x80");
    assert_null(names.items[2]);
    assert_string_equal(names.items[3], "it's");
    OK(ig_vision_parse_names(&names, " ['x', \"\"] ", &err));
    const char *const broken[] = {
        "x",         "{0: 'a'",   "{0 'a'}", "{-1: 'a'}",          "['a' 'b']", "['a\\",
        "['\\u12']", "['\\x00']", "['a'] b", "{99999999999: 'a'}", "{'0: 'a'}", "["};
    for (size_t i = 0; i < IG_COUNT(broken); i++)
        FAILS(ig_vision_parse_names(&names, broken[i], &err), INGOT_INVALID_FILE, "not a dict");
    assert_int_equal(names.count, 2);
    ig_vision_free_names(&names);
}

static void names_that_are_set_win(void **state)
{
    fixture *f = *state;
    make_pixel_detector(f, SHAPE(1, 3, 8, 8), -1);
    add_metadata(f, "names", "{0: 'dot'}");
    OK(create(f, INGOT_TASK_DETECT));
    assert_string_equal(ingot_vision_class_name(f->vision, 0), "dot");
    assert_null(ingot_vision_class_name(f->vision, 1));
    assert_null(ingot_vision_class_name(f->vision, -1));
    assert_string_equal(f->log, "");
    OK(ingot_vision_options_set_class_names(f->options, (const char *[]){"a", "b"}, 2, &err));
    OK(create(f, INGOT_TASK_DETECT));
    assert_string_equal(ingot_vision_class_name(f->vision, 0), "a");
    assert_non_null(strstr(f->log, "2 class names, but the model has 1"));
}

static void expect_shape(fixture *f, ingot_vision_task task, ingot_shape wanted)
{
    ingot_shape shape;
    OK(ingot_vision_input_shape(f->network, task, f->options, &shape, &err));
    assert_int_equal(shape.rank, wanted.rank);
    assert_memory_equal(shape.dims, wanted.dims, wanted.rank * sizeof *wanted.dims);
}

static void the_shape_to_build_for(void **state)
{
    fixture *f = *state;
    begin_model(f, INGOT_FLOAT32, SHAPE(ANY, ANY, ANY, ANY));
    expect_shape(f, INGOT_TASK_SEGMENT, SHAPE(ANY, 3, ANY, ANY));
    OK(ingot_vision_options_set_batch(f->options, 4, &err));
    OK(ingot_vision_options_set_size(f->options, 64, 32, 16, &err));
    expect_shape(f, INGOT_TASK_SEGMENT, SHAPE(4, 3, 32, 64));
    expect_shape(f, INGOT_TASK_DETECT, SHAPE(4, 3, ANY, ANY));
    begin_model(f, INGOT_FLOAT32, SHAPE(ANY, ANY, ANY, ANY, 1));
    expect_shape(f, INGOT_TASK_SEGMENT_VOLUME, SHAPE(4, 16, 32, 64, 1));

    ingot_shape shape;
    begin_model(f, INGOT_FLOAT32, SHAPE(1, 3, 32, 64));
    FAILS(ingot_vision_input_shape(f->network, INGOT_TASK_DETECT, f->options, &shape, &err),
          INGOT_INVALID_ARGUMENT, "a batch of 4 is set, but the model's is fixed at 1");
    begin_model(f, INGOT_FLOAT32, SHAPE(1, 5, 32, 64));
    FAILS(ingot_vision_input_shape(f->network, INGOT_TASK_DETECT, NULL, &shape, &err),
          INGOT_UNSUPPORTED, "is [1, 5, 32, 64]");
}

#define REFUSES(setter, words, ...)                                                                \
    FAILS(ingot_vision_options_set_##setter(f->options, __VA_ARGS__, &err),                        \
          INGOT_INVALID_ARGUMENT, words)

static void bad_options_are_refused(void **state)
{
    fixture *f = *state;
    REFUSES(min_score, "is 25, but must be from 0 to 1", 25);
    REFUSES(max_iou, "nan", NAN);
    REFUSES(batch, "the batch is 0", 0);
    REFUSES(size, "height", 64, 0, 0);
    REFUSES(scale, "not 0", 0);
    REFUSES(std, "over 0", (float[]){1, 0, 1});
    REFUSES(mean, "finite", (float[]){1, INFINITY, 1});
    REFUSES(colour_order, "RGB, BGR or grey", INGOT_PIXELS_NV12);
    REFUSES(anchors, "are 3 numbers", (float[]){1, 2, 3}, 3);
    REFUSES(layout, "the layout is 99", 99);
    REFUSES(class_names, "NULL", NULL, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(names_are_python_literals),
                                       TEST(names_that_are_set_win), TEST(the_shape_to_build_for),
                                       TEST(bad_options_are_refused)};
    return run_on_the_cpu(tests, IG_COUNT(tests));
}
