#include "unit/common/devices.h"

#include "harness/kit.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

ingot_error err;
static const char *device_under_test;

void expect_outcome(ingot_status got, ingot_status wanted, const char *words, int line)
{
    if (got == wanted && (got == INGOT_OK || (err.status == got && strstr(err.message, words))))
        return;
    fail_msg("line %d: wanted status %d with \"%s\", got %d with \"%s\"", line, wanted, words, got,
             got == INGOT_OK ? "" : err.message);
    abort(); /* not reached, which analysers cannot tell */
}

static int run_on(const char *list, const struct CMUnitTest *tests, size_t count)
{
    char *names = kit_need(strdup(list)), *rest = names;
    int failures = 0;
    while ((device_under_test = strsep(&rest, ",")))
        failures += _cmocka_run_group_tests(device_under_test, tests, count, NULL, NULL);
    free(names);
    return failures != 0;
}

int run_on_each_device(const struct CMUnitTest *tests, size_t count)
{
    const char *list = getenv("INGOT_TEST_DEVICES");
    return run_on(list && *list ? list : "cpu,standin", tests, count);
}

int run_on_the_cpu(const struct CMUnitTest *tests, size_t count)
{
    return run_on("cpu", tests, count);
}

bool testing_on(const char *device)
{
    return strcmp(device_under_test, device) == 0;
}

void begin_on_device(void)
{
    if (!testing_on("standin")) return;
    setenv("INGOT_CUDA_DRIVER", STANDIN_DRIVER, 1);
    setenv("INGOT_NVRTC", STANDIN_NVRTC, 1);
}

int end_on_device(void)
{
    if (!testing_on("standin")) return 0;
    unsetenv("INGOT_CUDA_DRIVER");
    unsetenv("INGOT_NVRTC");
    void *driver = kit_need(dlopen(STANDIN_DRIVER, RTLD_NOW));
    int count = ((int (*)(void))dlsym(driver, "standin_live_objects"))();
    dlclose(driver);
    return count;
}
