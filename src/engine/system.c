/* A survey of the machine's devices. */
#include "engine/arguments.h"
#include "engine/device.h"

#include <stdlib.h>
#include <string.h>

struct ingot_system {
    ig_arena arena;
    bool out_of_memory;
    ingot_system_info info;
    ingot_gpu_info *gpus;
};

static const char *keep(ingot_system *system, const char *text)
{
    const char *copy = ig_arena_string(&system->arena, text, strlen(text));
    system->out_of_memory |= !copy;
    return copy;
}

static ingot_status any_device(ig_device *device, void *user, ingot_error *error)
{
    (void)device, (void)user, (void)error;
    return INGOT_OK;
}

static ingot_status open_device(const ingot_options *options, ig_device_choice kind, int index,
                                ig_device **out, ingot_error *error)
{
    ingot_options chosen = *options;
    chosen.shared_device = NULL;
    chosen.device = kind;
    chosen.device_index = index;
    return ig_choose_device(&chosen, any_device, NULL, out, error);
}

static ingot_status survey_gpu(ingot_system *system, const ingot_options *options, int index,
                               ingot_error *error)
{
    ig_device *device;
    ingot_gpu_info info = {0};
    IG_TRY(open_device(options, IG_CHOOSE_CUDA, index, &device, error));
    info.name = keep(system, device->name);
    info.peak = device->peak;
    if (ig_cuda_check_compiler(device, error) != INGOT_OK)
        info.why_no_nvrtc = keep(system, error->message);
    ingot_status status = ig_cuda_survey(device, &info, error);
    ig_device_release(device);
    if (status == INGOT_OK) system->gpus[index] = info;
    return status;
}

static ingot_status survey(ingot_system *system, const ingot_options *options, ingot_error *error)
{
    ingot_system_info *info = &system->info;
    char room[PATH_MAX];
    ig_device *cpu;
    IG_TRY(open_device(options, IG_CHOOSE_CPU, 0, &cpu, error));
    info->cpu_name = keep(system, cpu->name);
    info->threads = cpu->threads;
    ig_device_release(cpu);
    info->cache_dir = keep(system, ig_cache_folder(options, room));

    ingot_error reason = {0};
    int count;
    if (ig_cuda_count_cards(&info->driver_version, &count, &reason) != INGOT_OK)
        info->why_no_gpu = keep(system, reason.message);
    system->gpus = IG_ARENA_NEW(&system->arena, ingot_gpu_info, count);
    if (!system->gpus) return IG_NO_MEMORY(error);
    info->gpu_count = (size_t)count;
    for (int i = 0; i < count; i++)
        if (survey_gpu(system, options, i, &reason) != INGOT_OK)
            system->gpus[i].why_unusable = keep(system, reason.message);
    return system->out_of_memory ? IG_NO_MEMORY(error) : INGOT_OK;
}

ingot_status ingot_system_survey(const ingot_options *options, ingot_system **out,
                                 ingot_error *error)
{
    IG_REQUIRE(error, out);
    *out = NULL;
    ingot_system *system = calloc(1, sizeof *system);
    if (!system) return IG_NO_MEMORY(error);
    ingot_status status = survey(system, ig_options_or_defaults(options), error);
    if (status == INGOT_OK)
        *out = system;
    else
        ingot_system_free(system);
    return status;
}

void ingot_system_free(ingot_system *system)
{
    if (system) ig_arena_free(&system->arena);
    free(system);
}

const ingot_system_info *ingot_system_get_info(const ingot_system *system)
{
    return system ? &system->info : NULL;
}

const ingot_gpu_info *ingot_system_gpu(const ingot_system *system, size_t index)
{
    return system && index < system->info.gpu_count ? &system->gpus[index] : NULL;
}
