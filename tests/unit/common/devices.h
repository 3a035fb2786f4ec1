/* Running tests of the public API on each device. */
#ifndef UNIT_COMMON_DEVICES_H
#define UNIT_COMMON_DEVICES_H

#include "ingot/types.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Of the last call that was given it. */
extern ingot_error err;
void expect_outcome(ingot_status got, ingot_status wanted, const char *words, int line);
#define OK(call) expect_outcome(call, INGOT_OK, "", __LINE__)
#define FAILS(call, status, words) expect_outcome(call, status, words, __LINE__)

/* Runs the tests on each of $INGOT_TEST_DEVICES ("cpu,standin" by default; "cuda" is a real card).
 */
int run_on_each_device(const struct CMUnitTest *tests, size_t count);
int run_on_the_cpu(const struct CMUnitTest *tests, size_t count);
bool testing_on(const char *device);

/* Around each test. The second counts what the stand-in driver still holds. */
void begin_on_device(void);
int end_on_device(void);

#endif
