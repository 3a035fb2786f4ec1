/* What the tests of the CUDA runtime share. */
#ifndef TESTS_UNIT_CUDA_SUPPORT_H
#define TESTS_UNIT_CUDA_SUPPORT_H

#include "backend/cuda/runtime.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* Of the last call that a test made. */
extern ingot_error last_error;

#define ASSERT_OK(call) assert_outcome(call, INGOT_OK, "", __FILE__, __LINE__)
#define ASSERT_FAILS(call, status, words) assert_outcome(call, status, words, __FILE__, __LINE__)
void assert_outcome(ingot_status got, ingot_status want, const char *words, const char *file,
                    int line);

/* The start of a kernel `k`. */
#define KERNEL                                                                                     \
    "struct Arguments { float *data; int n; };\n"                                                  \
    "extern \"C\" __global__ void __launch_bounds__(256) k(const Arguments a)\n"

typedef struct {
    float *data;
    int n;
} kernel_arguments;

void use_standin(void);
ig_device *open_device(const char *cache_dir);
int standin_live_objects(void);
ig_cuda_function *load_kernel(ig_device *device, const char *source);

enum { RIG_FLOATS = 1000 };

/* An entered device with a stream, and RIG_FLOATS of memory that hold 0, 1, 2... */
typedef struct {
    ig_device *device;
    const ig_device_calls *calls;
    void *stream;
    float *data;
    ig_cuda_function *function; /* from rig_load */
} rig;

/* Fixtures for cmocka, whose state is the rig. */
int rig_setup(void **state);
int rig_teardown(void **state);
#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)

void rig_load(rig *r, const char *source);
ingot_status rig_launch(const rig *r, unsigned blocks, unsigned threads, int n);
ingot_status rig_read(const rig *r, float out[RIG_FLOATS]);

#endif
