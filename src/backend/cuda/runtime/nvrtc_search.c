/* Finding an NVRTC that knows the card, and whose code the driver can load. */
#include "backend/cuda/runtime/library.h"
#include "backend/cuda/runtime/nvrtc.h"
#include "base/text.h"

#include <dlfcn.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#define REQUIRED(name, ...) {#name, offsetof(ig_nvrtc, name), true},
#define OPTIONAL(name, ...) {#name, offsetof(ig_nvrtc, name), false},
static const ig_library_call calls[] = {IG_NVRTC_CALLS(REQUIRED) IG_OPTIONAL_NVRTC_CALLS(OPTIONAL)};

static const char *const file_names[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2",
                                         "libnvrtc.so.10.2", "libnvrtc.so"};

#define PYPI_FOLDERS "/lib/python*/site-packages/nvidia/*/lib"
static const struct {
    const char *variable; /* names the root; NULL for that of the file system */
    const char *pattern;
} places[] = {
    {"CUDA_HOME", "/lib64"},          {"CUDA_HOME", "/lib"},
    {"CUDA_PATH", "/lib64"},          {"CUDA_PATH", "/lib"},
    {NULL, "/usr/local/cuda*/lib64"}, {"VIRTUAL_ENV", PYPI_FOLDERS},
    {"CONDA_PREFIX", PYPI_FOLDERS},   {"CONDA_PREFIX", "/lib"},
};

typedef struct {
    const ig_cuda_card *card;
    int driver_version;
    ig_nvrtc best;
    ingot_error refusal; /* why the last one that opened will not do */
} search;

/* The newest that is no newer than the card's; 0 if there is none. */
static int nearest_architecture(const ig_nvrtc *nvrtc, int architecture)
{
    const int newest_in_10_2 = 75;
    if (!nvrtc->nvrtcGetNumSupportedArchs || !nvrtc->nvrtcGetSupportedArchs)
        return architecture < newest_in_10_2 ? architecture : newest_in_10_2;
    int known[256], count = 0, nearest = 0;
    if (nvrtc->nvrtcGetNumSupportedArchs(&count) != NVRTC_SUCCESS || count > (int)IG_COUNT(known) ||
        nvrtc->nvrtcGetSupportedArchs(known) != NVRTC_SUCCESS)
        return 0;
    for (int i = 0; i < count; i++)
        if (known[i] <= architecture && known[i] > nearest) nearest = known[i];
    return nearest;
}

static ingot_status aim(ig_nvrtc *nvrtc, const ig_cuda_card *card, int driver_version,
                        ingot_error *error)
{
    int architecture = nearest_architecture(nvrtc, card->architecture);
    if (!architecture)
        return IG_FAIL(error, INGOT_UNAVAILABLE, "it no longer compiles for sm_%d",
                       card->architecture);
    nvrtc->makes_cubin =
        architecture == card->architecture && nvrtc->nvrtcGetCUBINSize && nvrtc->nvrtcGetCUBIN;
    if (card->hopper && (nvrtc->major < 12 || !nvrtc->makes_cubin))
        return IG_FAIL(error, INGOT_UNAVAILABLE, "this card needs version 12 or later");
    /* A driver loads the cubins of its whole major version, but no PTX newer than itself. */
    int needed = nvrtc->major * 1000 + (nvrtc->makes_cubin ? 0 : nvrtc->minor * 10);
    if (driver_version && driver_version < needed)
        return IG_FAIL(error, INGOT_UNAVAILABLE,
                       "it is too new for the driver, which has CUDA %d.%d", driver_version / 1000,
                       driver_version % 1000 / 10);
    snprintf(nvrtc->architecture_option, sizeof nvrtc->architecture_option, "-arch=%s_%d%s",
             nvrtc->makes_cubin ? "sm" : "compute", architecture, card->hopper ? "a" : "");
    return INGOT_OK;
}

/* `error` learns why the file does not open. An unsuitable NVRTC stays loaded, since it leaks each
 * time that it is unloaded. */
static void consider(search *s, const char *path, ingot_error *error)
{
    ig_nvrtc found = {0};
    if (s->best.makes_cubin ||
        ig_library_open(path, calls, IG_COUNT(calls), &found, &found.handle, error) != INGOT_OK)
        return;
    found.nvrtcVersion(&found.major, &found.minor);
    if (aim(&found, s->card, s->driver_version, &s->refusal) != INGOT_OK)
        ig_error_prefix(&s->refusal, "%s is version %d.%d", path, found.major, found.minor);
    else if (!s->best.handle || found.makes_cubin)
        s->best = found;
}

static void search_place(search *s, const char *root, const char *pattern)
{
    for (size_t i = 0; i < IG_COUNT(file_names) && !s->best.makes_cubin; i++) {
        ig_text path = {0};
        for (const char *c = root; *c; c++)
            ig_text_printf(&path, "%s%c", strchr("*?[\\", *c) ? "\\" : "", *c);
        ig_text_printf(&path, "%s/%s", pattern, file_names[i]);
        glob_t matches = {0};
        if (!path.failed && glob(path.data, 0, NULL, &matches) == 0)
            for (size_t j = 0; j < matches.gl_pathc; j++) consider(s, matches.gl_pathv[j], NULL);
        globfree(&matches);
        ig_text_free(&path);
    }
}

/* In the Python package, Ingot is in ingot/lib or ingot/bin, and NVIDIA's packages are beside that.
 */
static void search_beside_package(search *s)
{
    Dl_info own;
    char root[PATH_MAX];
    if (!dladdr(places, &own) || !own.dli_fname || *own.dli_fname != '/') return;
    snprintf(root, sizeof root, "%s", own.dli_fname);
    char *package = dirname(dirname(root)), *name = strrchr(package, '/');
    if (name && strcmp(name, "/ingot") == 0) search_place(s, package, "/../nvidia/*/lib");
}

static void search_everywhere(search *s)
{
    search_beside_package(s);
    for (size_t i = 0; i < IG_COUNT(file_names); i++) consider(s, file_names[i], NULL);
    for (size_t i = 0; i < IG_COUNT(places); i++) {
        const char *root = places[i].variable ? ig_setting(places[i].variable) : "";
        if (root) search_place(s, root, places[i].pattern);
    }
}

/* NVRTC opens this library by its bare name, which fails off the loader's path unless it is
 * already loaded. */
static void preload_builtins(const ig_nvrtc *nvrtc)
{
    char folder[PATH_MAX], path[PATH_MAX + 64];
    if (dlinfo(nvrtc->handle, RTLD_DI_ORIGIN, folder) != 0) return;
    snprintf(path, sizeof path, "%s/libnvrtc-builtins.so.%d.%d", folder, nvrtc->major,
             nvrtc->minor);
    dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

static const char *package_for(const ig_cuda_card *card, int driver_version)
{
    if (driver_version && driver_version < 12000) return "nvidia-cuda-nvrtc-cu11";
    bool takes_13 = card->architecture >= 75 && (!driver_version || driver_version >= 13000);
    return takes_13 ? "nvidia-cuda-nvrtc" : "nvidia-cuda-nvrtc-cu12";
}

ingot_status ig_nvrtc_open(const ig_cuda_card *card, int driver_version, ig_nvrtc *out,
                           ingot_error *error)
{
    search s = {.card = card, .driver_version = driver_version};
    const char *chosen = ig_setting("INGOT_NVRTC");
    if (chosen)
        consider(&s, chosen, &s.refusal);
    else
        search_everywhere(&s);
    if (!s.best.handle)
        return IG_FAIL(error, INGOT_UNAVAILABLE,
                       "no NVRTC, which building for a GPU needs: %s; install the CUDA toolkit or "
                       "run `pip install %s` in an active virtual environment, and %s",
                       s.refusal.status != INGOT_OK ? s.refusal.message
                                                    : "libnvrtc.so was not found",
                       package_for(card, driver_version),
                       chosen ? "correct or unset INGOT_NVRTC"
                              : "set INGOT_NVRTC to the library if it is still not found");
    preload_builtins(&s.best);
    *out = s.best;
    return INGOT_OK;
}
