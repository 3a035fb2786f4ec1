#include "engine/options.h"

#include "engine/arguments.h"
#include "engine/device.h"
#include "engine/engine.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_THREADS = 1024, MAX_INDEX_DIGITS = 4 };

const char *ingot_version(void)
{
    return INGOT_VERSION;
}

ingot_status ingot_options_create(ingot_options **out, ingot_error *error)
{
    IG_REQUIRE(error, out);
    *out = calloc(1, sizeof **out);
    return *out ? INGOT_OK : IG_NO_MEMORY(error);
}

void ingot_options_free(ingot_options *options)
{
    if (!options) return;
    ig_recipe_free(&options->recipe);
    ig_device_release(options->shared_device);
    free(options->cache_dir);
    free(options->timing_cache);
    free(options);
}

/* N of "cuda:N", 0 for "cuda", else -1. */
static int cuda_index(const char *device)
{
    static const char prefix[] = "cuda:";
    if (strcmp(device, "cuda") == 0) return 0;
    if (strncmp(device, prefix, strlen(prefix)) != 0) return -1;
    const char *number = device + strlen(prefix);
    size_t digits = strspn(number, "0123456789");
    if (digits == 0 || digits > MAX_INDEX_DIGITS || number[digits]) return -1;
    return (int)strtol(number, NULL, 10);
}

ingot_status ingot_options_set_device(ingot_options *options, const char *device,
                                      ingot_error *error)
{
    IG_REQUIRE(error, options);
    IG_REQUIRE(error, device);
    int index = cuda_index(device);
    if (index >= 0)
        options->device = IG_CHOOSE_CUDA;
    else if (strcmp(device, "cpu") == 0)
        options->device = IG_CHOOSE_CPU;
    else if (strcmp(device, "auto") == 0)
        options->device = IG_CHOOSE_AUTO;
    else
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                       "'%s' is not a device: use auto, cpu, cuda or cuda:N", device);
    options->device_index = index < 0 ? 0 : index;
    return INGOT_OK;
}

ingot_status ingot_options_share_device(ingot_options *options, const ingot_engine *engine,
                                        ingot_error *error)
{
    IG_REQUIRE(error, options);
    ig_device_release(options->shared_device);
    options->shared_device = engine ? ig_device_retain(engine->device) : NULL;
    return INGOT_OK;
}

ingot_status ingot_options_set_threads(ingot_options *options, int threads, ingot_error *error)
{
    IG_REQUIRE(error, options);
    if (threads < 0 || threads > MAX_THREADS)
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                       "%d threads: use 1 to %d, or 0 for one a core", threads, MAX_THREADS);
    options->threads = threads;
    return INGOT_OK;
}

static ingot_status replace_path(char **kept, const char *path, ingot_error *error)
{
    char *copy = strdup(path);
    if (!copy) return IG_NO_MEMORY(error);
    free(*kept);
    *kept = copy;
    return INGOT_OK;
}

ingot_status ingot_options_set_cache_dir(ingot_options *options, const char *path,
                                         ingot_error *error)
{
    IG_REQUIRE(error, options);
    IG_REQUIRE(error, path);
    return replace_path(&options->cache_dir, path, error);
}

ingot_status ingot_options_set_timing_cache(ingot_options *options, const char *path,
                                            ingot_error *error)
{
    IG_REQUIRE(error, options);
    IG_REQUIRE(error, path);
    return replace_path(&options->timing_cache, path, error);
}

ingot_status ingot_options_set_optimization_level(ingot_options *options, int level,
                                                  ingot_error *error)
{
    IG_REQUIRE(error, options);
    if (level < IG_UNTIMED_LEVEL || level > IG_THOROUGH_LEVEL)
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                       "%d is not an optimization level: use %d to %d", level, IG_UNTIMED_LEVEL,
                       IG_THOROUGH_LEVEL);
    options->extra_level = level - IG_USUAL_LEVEL;
    return INGOT_OK;
}

void ingot_options_set_workspace_limit(ingot_options *options, size_t bytes)
{
    if (!options) return;
    options->workspace_limit = bytes;
    options->limits_workspace = bytes != SIZE_MAX;
}

void ingot_options_set_log(ingot_options *options, ingot_log_fn log, void *user)
{
    if (options) options->logger = (ig_logger){log, user};
}

void ingot_options_set_progress(ingot_options *options, ingot_progress_fn progress, void *user)
{
    if (!options) return;
    options->progress = progress;
    options->progress_user = user;
}

ingot_status ingot_options_set_precision(ingot_options *options, ingot_precision precision,
                                         ingot_error *error)
{
    IG_REQUIRE(error, options);
    return ig_recipe_set_precision(&options->recipe, precision, error);
}

ingot_status ingot_options_set_io_type(ingot_options *options, ingot_dtype dtype,
                                       ingot_error *error)
{
    IG_REQUIRE(error, options);
    return ig_recipe_set_io_type(&options->recipe, dtype, error);
}

ingot_status ingot_options_set_shape(ingot_options *options, const char *input,
                                     const ingot_shape *shape, ingot_error *error)
{
    IG_REQUIRE(error, options);
    IG_REQUIRE(error, input);
    IG_REQUIRE(error, shape);
    ingot_shape_range range = {*shape, *shape, *shape};
    return ig_recipe_set_range(&options->recipe, input, &range, error);
}

ingot_status ingot_options_set_shape_range(ingot_options *options, const char *input,
                                           const ingot_shape_range *range, ingot_error *error)
{
    IG_REQUIRE(error, options);
    IG_REQUIRE(error, input);
    IG_REQUIRE(error, range);
    return ig_recipe_set_range(&options->recipe, input, range, error);
}

ingot_status ingot_options_next_profile(ingot_options *options, ingot_error *error)
{
    IG_REQUIRE(error, options);
    return ig_recipe_next_profile(&options->recipe, error);
}

ingot_status ingot_options_add_output(ingot_options *options, const char *tensor,
                                      ingot_error *error)
{
    IG_REQUIRE(error, options);
    IG_REQUIRE(error, tensor);
    return ig_recipe_add_output(&options->recipe, tensor, error);
}

void ingot_options_set_strip(ingot_options *options, bool strip)
{
    if (options) options->recipe.strip = strip;
}

void ingot_options_set_rebuild(ingot_options *options, bool rebuild)
{
    if (options) options->rebuild = rebuild;
}

const ingot_options *ig_options_or_defaults(const ingot_options *options)
{
    static const ingot_options defaults;
    return options ? options : &defaults;
}

static bool folder_under(const char *variable, const char *name, char room[PATH_MAX])
{
    const char *parent = getenv(variable);
    return parent && *parent && snprintf(room, PATH_MAX, "%s/%s", parent, name) < PATH_MAX;
}

const char *ig_cache_folder(const ingot_options *options, char room[PATH_MAX])
{
    const char *chosen = options->cache_dir ? options->cache_dir : getenv("INGOT_CACHE_DIR");
    if (chosen) return chosen;
    if (folder_under("XDG_CACHE_HOME", "ingot", room)) return room;
    return folder_under("HOME", ".cache/ingot", room) ? room : "";
}

ingot_status ig_report_progress(const ingot_options *options, const char *stage, size_t done,
                                size_t total, ingot_error *error)
{
    if (!options->progress || options->progress(options->progress_user, stage, done, total))
        return INGOT_OK;
    return IG_FAIL(error, INGOT_CANCELLED, "the build was cancelled");
}
