#ifndef UNIT_ENGINE_SUPPORT_H
#define UNIT_ENGINE_SUPPORT_H

#include "engine/context.h"
#include "harness/kit.h"
#include "ingot/ingot.h"
#include "unit/common/devices.h"

#include <stdlib.h>
#include <string.h>

/* Each test has a fresh fixture, and all that is in it is freed afterwards. */
#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)
int set_up(void **state);
int tear_down(void **state);

enum { CHANNELS = 8 };

typedef struct {
    ig_arena arena;
    bool gpu, standin;
    char folder[64], path[128]; /* an empty folder, and a name in it */
    ig_text log;                /* a line a message, starting with its level's number */
    ingot_options *options;     /* for the device, in FP32, with that log */
    /* x0 [batch, CHANNELS, height, 4] through three layers, the first named "hidden", to y0. */
    ingot_network *network;
    ingot_engine *engine;
    ingot_context *context;
} fixture;

ingot_options *options_for(fixture *f, const char *device);
/* Ends a graph, and makes it the fixture's network. */
void use_graph(fixture *f, kit *k);
ingot_shape input_shape(int64_t batch, int64_t height);
/* Each replaces the fixture's engine and context. */
void build(fixture *f);
ingot_status load(fixture *f, const ingot_options *options);

/* A seeded input, and the reference's result for it. */
typedef struct {
    ingot_shape shape;
    float *input, *output; /* the output is room for a run's */
    size_t input_bytes, output_bytes;
    ig_tensor wanted;
} sample;

sample make_sample(fixture *f, ingot_shape shape, uint64_t seed);
/* Sets the shape and binds host memory. */
ingot_status bind_sample(ingot_context *context, const sample *s, ingot_error *error);
bool output_is_right(const sample *s);
void check_run(fixture *f, int64_t batch, int64_t height);

ig_bytes read_file(fixture *f, const char *path);
void write_file(const char *path, const void *data, size_t size);
bool logged(const fixture *f, ingot_log_level level, const char *words);

/* An ONNX model of one Relu from "x" to "y", both float32 [n, 3], with the metadata a = b. */
extern const ig_bytes relu_model;

#endif
