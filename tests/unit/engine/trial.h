/* Building a network through the public layers, and running it on the fixture's device. */
#ifndef UNIT_ENGINE_TRIAL_H
#define UNIT_ENGINE_TRIAL_H

#include "support.h"

#define SHAPE(...)                                                                                 \
    ((ingot_shape){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})

typedef struct {
    fixture *f;
    ingot_network *net;
    ig_tensor inputs[KIT_MAX_INPUTS], outputs[KIT_MAX_INPUTS];
    int input_count, output_count;
    uint64_t seed;
} trial;

trial begin(void **state);
/* With a dynamic first axis; seeded where `data` is NULL. */
ingot_tensor *input(trial *t, ingot_dtype dtype, ingot_shape shape, const void *data);
void output(trial *t, ingot_tensor *x);
void run(trial *t);
void expect_reference(trial *t, double tolerance);
void expect_values(const ig_tensor *y, const double *wanted, int64_t count);
#define EXPECT(y, ...)                                                                             \
    expect_values(y, (double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double))

#endif
