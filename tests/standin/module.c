/* Modules, which are shared objects, and the limits on a launch. */
#include "standin/driver.h"

#include <dlfcn.h>
#include <elf.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct CUmod_st {
    object base;
    void *library;
};

static void *load_library(const void *image, size_t size)
{
    /* The loader tells libraries apart by their paths. */
    static unsigned serial;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/ingot-standin-%u-XXXXXX", standin_temporary_folder(), serial++);
    int file = mkstemp(path);
    if (file < 0) return NULL;
    bool written = write(file, image, size) == (ssize_t)size;
    void *library = close(file) == 0 && written ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    unlink(path);
    return library;
}

CUresult cuModuleLoadData(CUmodule *out, const void *image)
{
    BEGIN_CALL();
    if (strncmp(image, ELFMAG, SELFMAG) != 0) return CUDA_ERROR_INVALID_IMAGE;
    const Elf64_Ehdr *header = image;
    if (header->e_machine == EM_CUDA) return CUDA_ERROR_NO_BINARY_FOR_GPU;
    /* The linker puts the section headers last. */
    void *library =
        load_library(image, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
    if (!library) {
        const char *cause = dlerror();
        return refuse(CUDA_ERROR_INVALID_IMAGE, "%s",
                      cause ? cause : "cannot write a temporary file");
    }
    *out = object_create(MODULE, sizeof **out);
    if (!*out) {
        dlclose(library);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    (*out)->library = library;
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module)
{
    BEGIN_FREEING();
    TRY(object_check(MODULE, module));
    for (object *each = objects[FUNCTION], *next; each; each = next) {
        next = each->next;
        if (((CUfunction)each)->module == module) object_free(FUNCTION, each);
    }
    dlclose(module->library);
    object_free(MODULE, module);
    return CUDA_SUCCESS;
}

static int static_shared_bytes(const standin_state *state, const standin_kernel *kernel)
{
    return (int)(state->shared_end - state->shared_begin) / kernel->neighbours;
}

CUresult cuModuleGetFunction(CUfunction *out, CUmodule module, const char *name)
{
    BEGIN_CALL();
    TRY(object_check(MODULE, module));
    char symbol[256];
    snprintf(symbol, sizeof symbol, "standin_kernel_%s", name);
    const standin_kernel *kernel = dlsym(module->library, symbol);
    standin_state *state = dlsym(module->library, "standin_module");
    if (!kernel || !state) return CUDA_ERROR_NOT_FOUND;
    /* The start of the arrays is aligned, which may add a little. */
    int shared_bytes = static_shared_bytes(state, kernel) / 128 * 128;
    if (shared_bytes > SHARED_BYTES || kernel->argument_bytes > MAX_ARGUMENT_BYTES)
        return refuse(CUDA_ERROR_INVALID_VALUE,
                      "%s has %d bytes of shared memory and %u of arguments", name, shared_bytes,
                      kernel->argument_bytes);
    CUfunction function = *out = object_create(FUNCTION, sizeof *function);
    if (!function) return CUDA_ERROR_OUT_OF_MEMORY;
    function->module = module;
    function->state = state;
    function->kernel = kernel;
    snprintf(function->name, sizeof function->name, "%s", name);
    return CUDA_SUCCESS;
}

int most_shared_bytes(void)
{
    if (standin_architecture() == 90) return HOPPER_SHARED_BYTES;
    return standin_architecture() >= 80 ? MMA_SHARED_BYTES : SHARED_BYTES;
}

static int dynamic_shared_limit(CUfunction function)
{
    int limit = most_shared_bytes() - static_shared_bytes(function->state, function->kernel);
    return limit > 0 ? limit : 0;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    BEGIN_CALL();
    TRY(object_check(FUNCTION, function));
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        return CUDA_ERROR_INVALID_VALUE;
    *value = dynamic_shared_limit(function);
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    int limit;
    TRY(cuFuncGetAttribute(&limit, attribute, function));
    return value <= limit ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static bool is_within(standin_dim3 size, unsigned x, unsigned y, unsigned z)
{
    return size.x && size.y && size.z && size.x <= x && size.y <= y && size.z <= z;
}

/* `launch` lacks its function and arguments. */
static CUresult launch_kernel(work launch, CUfunction function, CUstream stream, void **parameters,
                              void **extra)
{
    BEGIN_CALL();
    TRY(object_check(FUNCTION, function));
    if (!parameters || extra) return CUDA_ERROR_INVALID_VALUE;
    launch.function = function;
    launch.from = parameters[0];
    launch.bytes = function->kernel->argument_bytes;
    unsigned threads = launch.block.x * launch.block.y * launch.block.z;
    if (!is_within(launch.grid, INT_MAX, 65535, 65535) ||
        !is_within(launch.block, MAX_THREADS, MAX_THREADS, 64) || threads > MAX_THREADS ||
        threads > function->kernel->max_threads || launch.cluster - 1 >= STANDIN_MAX_CLUSTER ||
        launch.grid.x % launch.cluster ||
        launch.shared_bytes > (unsigned)dynamic_shared_limit(function))
        return CUDA_ERROR_INVALID_VALUE;
    return submit(stream, &launch);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra)
{
    work launch = {.grid = {grid_x, grid_y, grid_z},
                   .block = {block_x, block_y, block_z},
                   .shared_bytes = shared_bytes,
                   .cluster = 1};
    return launch_kernel(launch, function, stream, parameters, extra);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters,
                          void **extra)
{
    work launch = {.grid = {config->grid[0], config->grid[1], config->grid[2]},
                   .block = {config->block[0], config->block[1], config->block[2]},
                   .shared_bytes = config->shared_bytes,
                   .cluster = 1};
    for (unsigned i = 0; i < config->attribute_count; i++)
        if (config->attributes[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            launch.cluster = config->attributes[i].value[0];
    return launch_kernel(launch, function, config->stream, parameters, extra);
}
