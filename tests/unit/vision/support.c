#include "unit/vision/support.h"

#include "engine/network.h"

#include <stdio.h>

static void keep_message(void *user, ingot_log_level level, const char *message)
{
    fixture *f = user;
    size_t used = strlen(f->log);
    snprintf(f->log + used, sizeof f->log - used, "%d %s\n", level, message);
}

int set_up(void **state)
{
    fixture *f = *state = calloc(1, sizeof *f);
    if (!f) return 1;
    begin_on_device();
    OK(ingot_vision_options_create(&f->options, &err));
    OK(ingot_vision_options_set_cache_dir(f->options, KERNEL_CACHE, &err));
    ingot_vision_options_set_log(f->options, keep_message, f);
    return 0;
}

static void drop_model(fixture *f)
{
    /* The wrong way round, which is allowed. */
    ingot_network_free(f->network);
    ingot_engine_free(f->engine);
    ingot_vision_free(f->vision);
    f->engine = NULL;
    f->vision = NULL;
}

int tear_down(void **state)
{
    fixture *f = *state;
    drop_model(f);
    ingot_vision_options_free(f->options);
    free(f);
    return end_on_device();
}

ingot_tensor *begin_model(fixture *f, ingot_dtype dtype, ingot_shape shape)
{
    static const char *const names[] = {"a", "b", "c", "d", "e"};
    drop_model(f);
    OK(ingot_network_create(&f->network, &err));
    ingot_tensor_info info = {"images", dtype, shape, {NULL}};
    for (size_t axis = 0; axis < IG_COUNT(names); axis++)
        if (shape.dims[axis] == ANY) info.dim_names[axis] = names[axis];
    return ingot_add_input(f->network, &info);
}

void add_metadata(fixture *f, const char *key, const char *value)
{
    ig_add_metadata(&f->network->builder, key, value);
}

void add_fixed_output(fixture *f, const char *name, ingot_dtype dtype, ingot_shape shape,
                      const float *values)
{
    static const float zeroes[4096];
    ingot_tensor *x =
        ingot_add_constant(f->network, INGOT_FLOAT32, &shape, values ? values : zeroes);
    ingot_network_add_output(f->network, name, ingot_add_cast(f->network, x, dtype));
}

void make_pixel_detector(fixture *f, ingot_shape shape, int64_t boxes)
{
    ingot_tensor *images = begin_model(f, INGOT_FLOAT32, shape);
    ingot_network *net = f->network;
    ingot_tensor *red = ingot_add_slice(net, images, 1, 0, 1), *fields[5] = {[4] = red};
    ingot_tensor *half = ingot_add_scalar(net, INGOT_FLOAT32, 0.5);
    for (int side = 0; side < 2; side++) {
        ingot_tensor *index = ingot_add_indices(net, red, 3 - side, INGOT_FLOAT32);
        fields[side] = ingot_add_binary(net, INGOT_ADD, index, half);
        fields[side + 2] =
            ingot_add_binary(net, INGOT_MAX, red, ingot_add_scalar(net, INGOT_FLOAT32, 1));
    }
    ingot_tensor *table = ingot_add_concat(net, fields, 5, 1);
    ingot_network_add_output(net, "boxes", ingot_add_reshape(net, table, &SHAPE(0, 5, boxes)));
    add_metadata(f, "stride", "4");
    OK(ingot_vision_options_set_fill(f->options, 0, &err));
}

ingot_status create(fixture *f, ingot_vision_task task)
{
    ingot_vision_free(f->vision);
    f->vision = NULL;
    if (!f->engine) {
        ingot_options *options;
        OK(ingot_options_create(&options, &err));
        OK(ingot_options_set_device(options, testing_on("cpu") ? "cpu" : "cuda", &err));
        OK(ingot_options_set_threads(options, 3, &err));
        OK(ingot_options_set_cache_dir(options, KERNEL_CACHE, &err));
        OK(ingot_engine_build(f->network, options, &f->engine, &err));
        ingot_options_free(options);
    }
    return ingot_vision_create(f->engine, task, f->options, &f->vision, &err);
}

const ingot_frame_result *run_one(fixture *f, ingot_frame frame)
{
    const ingot_vision_result *result;
    OK(ingot_vision_run(f->vision, &frame, 1, &result, &err));
    assert_int_equal(result->count, 1);
    assert_int_equal(result->frames[0]->width, frame.width);
    assert_int_equal(result->frames[0]->height, frame.height);
    return result->frames[0];
}

ingot_frame black_frame(int width, int height)
{
    static const uint8_t black[64 * 64 * 3];
    return (ingot_frame){.data = black, .width = width, .height = height};
}

void assert_near(double got, double wanted, double tolerance)
{
    if (!(fabs(got - wanted) <= tolerance)) fail_msg("got %g, wanted %g", got, wanted);
}

void assert_box(const ingot_frame_result *result, size_t index, ingot_detection wanted)
{
    assert_true(index < result->detection_count);
    const ingot_detection *got = &result->detections[index];
    assert_int_equal(got->class_id, wanted.class_id);
    assert_near(got->score, wanted.score, 2e-3);
    assert_near(got->left, wanted.left, 1e-2);
    assert_near(got->top, wanted.top, 1e-2);
    assert_near(got->right, wanted.right, 1e-2);
    assert_near(got->bottom, wanted.bottom, 1e-2);
}

void assert_assumed(const fixture *f, const char *words)
{
    const char *all = ingot_vision_get_info(f->vision)->assumptions;
    if (!strstr(all, words)) fail_msg("\"%s\" is not among:\n%s", words, all);
}
