#ifndef UNIT_VISION_SUPPORT_H
#define UNIT_VISION_SUPPORT_H

#include "base/error.h"
#include "ingot/vision.h"
#include "unit/common/devices.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)
int set_up(void **state);
int tear_down(void **state);

#define SHAPE(...)                                                                                 \
    ((ingot_shape){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})
#define ANY INGOT_DYNAMIC

typedef struct {
    ingot_network *network; /* the model being made */
    ingot_engine *engine;
    ingot_vision_options *options;
    ingot_vision *vision;
    char log[1024];
} fixture;

/* Starts a model, and gives its input. */
ingot_tensor *begin_model(fixture *f, ingot_dtype dtype, ingot_shape shape);
void add_metadata(fixture *f, const char *key, const char *value);
/* An output that is the same for any input; NULL values are zeroes. */
void add_fixed_output(fixture *f, const char *name, ingot_dtype dtype, ingot_shape shape,
                      const float *values);
/* A detector in the YOLOv8 layout with a box on each pixel, which scores its red. Its stride is 4.
 * With `boxes` other than -1, it takes only inputs of so many pixels. */
void make_pixel_detector(fixture *f, ingot_shape shape, int64_t boxes);

/* Builds the model if it is new, and replaces the fixture's vision. */
ingot_status create(fixture *f, ingot_vision_task task);
const ingot_frame_result *run_one(fixture *f, ingot_frame frame);
/* Black RGB, of up to 64 x 64. */
ingot_frame black_frame(int width, int height);

void assert_near(double got, double wanted, double tolerance);
void assert_box(const ingot_frame_result *result, size_t index, ingot_detection wanted);
void assert_assumed(const fixture *f, const char *words);

#endif
