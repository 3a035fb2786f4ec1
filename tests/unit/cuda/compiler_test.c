/* Finding the driver and NVRTC, compiling, and the cache of code. */
#include "backend/cuda/runtime/nvrtc.h"
#include "unit/cuda/support.h"

#include <elf.h>
#include <ftw.h>
#include <glob.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const char source[] = KERNEL "{ a.data[threadIdx.x] = a.n; }";
static const ig_device_options first_card = {.threads = 1};
static char folder[32];

/* Each test works in a folder of its own. */
static int set_up(void **state)
{
    (void)state;
    use_standin();
    setenv("INGOT_STANDIN_LOG", "log", 1);
    snprintf(folder, sizeof folder, "/tmp/ingot-test-XXXXXX");
    return !mkdtemp(folder) || chdir(folder) != 0;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info, (void)type, (void)place;
    return remove(path);
}

static int tear_down(void **state)
{
    (void)state;
    return chdir("/") != 0 || nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0;
}

static int compilations(void)
{
    struct stat info;
    return stat("log", &info) == 0 ? (int)(info.st_size / strlen("compiled\n")) : 0;
}

static void compile_on_new_device(const char *text)
{
    ig_device *device = open_device("cache");
    ASSERT_OK(device->calls->enter(device, &last_error));
    ig_cuda_function_release(device, load_kernel(device, text));
    device->calls->leave(device);
    device->calls->close(device);
}

static void truncate_only_match(const char *pattern, off_t size)
{
    glob_t files;
    assert_int_equal(glob(pattern, 0, NULL, &files), 0);
    assert_int_equal(files.gl_pathc, 1);
    assert_int_equal(truncate(files.gl_pathv[0], size), 0);
    globfree(&files);
}

static void code_is_cached_on_disk(void **state)
{
    (void)state;
    compile_on_new_device(source);
    compile_on_new_device(source);
    assert_int_equal(compilations(), 1);
    truncate_only_match("cache/kernels/*", 1000);
    compile_on_new_device(source);
    compile_on_new_device(source);
    assert_int_equal(compilations(), 2);
    compile_on_new_device(KERNEL "{}");
    assert_int_equal(compilations(), 3);
}

static void *compile_source(void *device)
{
    ig_blob *code = NULL;
    ig_cuda_compile(device, source, &code, NULL);
    return code;
}

static void threads_compile_a_source_once(void **state)
{
    (void)state;
    ig_device *device = open_device(NULL);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, compile_source, device), 0);
    for (int i = 0; i < 4; i++) {
        void *code;
        pthread_join(threads[i], &code);
        assert_non_null(code);
        ig_blob_release(code);
    }
    assert_int_equal(compilations(), 1);
    device->calls->close(device);
}

static void a_bad_source_gives_its_log_and_is_dumped(void **state)
{
    (void)state;
    ig_device *device = open_device("cache");
    ig_blob *code, *dump;
    const char *bad = KERNEL "{ undeclared = 1; }";
    setenv("INGOT_DUMP_KERNELS", "dump", 1);
    for (int i = 0; i < 2; i++)
        ASSERT_FAILS(ig_cuda_compile(device, bad, &code, &last_error), INGOT_INTERNAL,
                     "kernel.cu:3");
    unsetenv("INGOT_DUMP_KERNELS");
    glob_t files;
    assert_int_equal(glob("dump/*.cu", 0, NULL, &files), 0);
    ASSERT_OK(ig_blob_map(files.gl_pathv[0], &dump, &last_error));
    assert_int_equal(dump->size, strlen(bad));
    assert_memory_equal(dump->data, bad, dump->size);
    ig_blob_release(dump);
    globfree(&files);
    device->calls->close(device);
}

static void assert_no_device(const char *variable, const char *value, const char *words)
{
    ig_device *device;
    setenv(variable, value, 1);
    ingot_status status = ig_cuda_open(&first_card, &device, &last_error);
    unsetenv(variable);
    use_standin();
    ASSERT_FAILS(status, INGOT_UNAVAILABLE, words);
}

static void what_is_missing_is_named(void **state)
{
    (void)state;
    assert_no_device("INGOT_CUDA_DRIVER", "./absent.so", "no NVIDIA driver: ./absent.so");
    assert_no_device("INGOT_CUDA_DRIVER", "libm.so.6", "libm.so.6 has no cu");
    assert_no_device("INGOT_STANDIN_NO_CARD", "1", "no NVIDIA GPU");
    ig_device *device;
    ASSERT_FAILS(ig_cuda_open(&(ig_device_options){.index = 3, .threads = 1}, &device, &last_error),
                 INGOT_UNAVAILABLE, "no GPU cuda:3: the driver sees 1");
    setenv("INGOT_NVRTC", "./absent.so", 1);
    device = open_device(NULL);
    assert_string_equal(device->plan_key, "cuda-sm_61");
    ASSERT_FAILS(ig_cuda_check_compiler(device, &last_error), INGOT_UNAVAILABLE, "./absent.so");
    assert_non_null(strstr(last_error.message, "pip install nvidia-cuda-nvrtc-cu12"));
    device->calls->close(device);
}

static void nvrtc_must_suit_the_card_and_driver(void **state)
{
    (void)state;
    ig_nvrtc nvrtc;
    ASSERT_FAILS(ig_nvrtc_open(&(ig_cuda_card){.architecture = 53}, 0, &nvrtc, &last_error),
                 INGOT_UNAVAILABLE, "no longer compiles for sm_53");
    ASSERT_FAILS(ig_nvrtc_open(&(ig_cuda_card){.architecture = 61}, 11040, &nvrtc, &last_error),
                 INGOT_UNAVAILABLE, "too new for the driver, which has CUDA 11.4");
    ASSERT_OK(ig_nvrtc_open(&(ig_cuda_card){.architecture = 75}, 0, &nvrtc, &last_error));
    assert_string_equal(nvrtc.architecture_option, "-arch=compute_61");
}

static ig_blob *compile_offline(ig_cuda_card card, const char *text)
{
    ig_device *device;
    ig_blob *code = NULL;
    ASSERT_OK(ig_cuda_open_offline(&card, &first_card, &device, &last_error));
    if (ig_cuda_check_compiler(device, &last_error) == INGOT_OK) {
        ASSERT_OK(ig_cuda_compile(device, text, &code, &last_error));
        ASSERT_FAILS(device->calls->enter(device, &last_error), INGOT_UNAVAILABLE, "offline");
    }
    device->calls->close(device);
    return code;
}

static void the_real_nvrtc_compiles_offline(void **state)
{
    (void)state;
    unsetenv("INGOT_NVRTC");
    ig_blob *cubin = compile_offline((ig_cuda_card){.architecture = 90, .hopper = true},
                                     KERNEL "{ asm volatile(\"wgmma.fence.sync.aligned;\"); }");
    if (!cubin) {
        print_message("%s\n", last_error.message);
        skip();
        return;
    }
    assert_int_equal(((const Elf64_Ehdr *)cubin->data)->e_machine, EM_CUDA);
    ig_blob_release(cubin);
    ig_blob *ptx = compile_offline((ig_cuda_card){.architecture = 999}, source);
    assert_true(ptx && strstr((const char *)ptx->data, ".entry k"));
    ig_blob_release(ptx);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(code_is_cached_on_disk),
        TEST(threads_compile_a_source_once),
        TEST(a_bad_source_gives_its_log_and_is_dumped),
        TEST(what_is_missing_is_named),
        TEST(nvrtc_must_suit_the_card_and_driver),
        TEST(the_real_nvrtc_compiles_offline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
