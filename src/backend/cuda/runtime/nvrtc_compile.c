#include "backend/cuda/runtime/nvrtc.h"

#include <stdlib.h>
#include <string.h>

enum { OPTION_COUNT = 4 };

static void list_options(const ig_nvrtc *nvrtc, const char *options[OPTION_COUNT])
{
    options[0] = nvrtc->architecture_option;
    options[1] = nvrtc->major >= 11 ? "-std=c++17" : "-std=c++14";
    options[2] = "-default-device";
    options[3] = "-w"; /* unused variables of generated code would crowd out an error */
}

ig_digest ig_nvrtc_key(const ig_nvrtc *nvrtc, const char *source)
{
    const char *options[OPTION_COUNT];
    list_options(nvrtc, options);
    ig_digest parts[OPTION_COUNT + 2] = {{.low = nvrtc->major, .high = nvrtc->minor},
                                         ig_digest_of(source, strlen(source))};
    for (int i = 0; i < OPTION_COUNT; i++)
        parts[2 + i] = ig_digest_of(options[i], strlen(options[i]));
    return ig_digest_of(parts, sizeof parts);
}

/* `program` may be NULL. */
static ingot_status explain(const ig_nvrtc *nvrtc, nvrtcProgram program, nvrtcResult result,
                            ingot_error *error)
{
    if (result == NVRTC_ERROR_OUT_OF_MEMORY) return IG_NO_MEMORY(error);
    if (result == NVRTC_ERROR_BUILTIN_OPERATION_FAILURE)
        return IG_FAIL(
            error, INGOT_UNAVAILABLE,
            "NVRTC cannot load libnvrtc-builtins.so.%d.%d; put it beside libnvrtc.so, or "
            "install NVRTC again",
            nvrtc->major, nvrtc->minor);
    ig_error_set(error, INGOT_INTERNAL, "NVRTC %d.%d did not compile a kernel with %s (error %d)",
                 nvrtc->major, nvrtc->minor, nvrtc->architecture_option, result);
    size_t size = 0;
    if (program && nvrtc->nvrtcGetProgramLogSize(program, &size) == NVRTC_SUCCESS) {
        char *log = calloc(1, size + 1);
        if (log && nvrtc->nvrtcGetProgramLog(program, log) == NVRTC_SUCCESS && *log)
            ig_error_append(error, ":\n%s", log);
        free(log);
    }
    return INGOT_INTERNAL;
}

static nvrtcResult fetch_code(const ig_nvrtc *nvrtc, nvrtcProgram program, ig_blob **out)
{
    size_t size = 0;
    nvrtcResult result =
        (nvrtc->makes_cubin ? nvrtc->nvrtcGetCUBINSize : nvrtc->nvrtcGetPTXSize)(program, &size);
    if (result != NVRTC_SUCCESS) return result;
    ig_blob *code = ig_blob_create(size);
    if (!code) return NVRTC_ERROR_OUT_OF_MEMORY;
    result = (nvrtc->makes_cubin ? nvrtc->nvrtcGetCUBIN : nvrtc->nvrtcGetPTX)(program,
                                                                              (char *)code->data);
    if (result == NVRTC_SUCCESS)
        *out = code;
    else
        ig_blob_release(code);
    return result;
}

ingot_status ig_nvrtc_compile(const ig_nvrtc *nvrtc, const char *source, ig_blob **code,
                              ingot_error *error)
{
    nvrtcProgram program;
    nvrtcResult result = nvrtc->nvrtcCreateProgram(&program, source, "kernel.cu", 0, NULL, NULL);
    if (result != NVRTC_SUCCESS) return explain(nvrtc, NULL, result, error);
    const char *options[OPTION_COUNT];
    list_options(nvrtc, options);
    result = nvrtc->nvrtcCompileProgram(program, OPTION_COUNT, options);
    if (result == NVRTC_SUCCESS) result = fetch_code(nvrtc, program, code);
    ingot_status status =
        result == NVRTC_SUCCESS ? INGOT_OK : explain(nvrtc, program, result, error);
    nvrtc->nvrtcDestroyProgram(&program);
    return status;
}
