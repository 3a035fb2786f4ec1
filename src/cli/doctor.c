/* `ingot doctor`. Each finding goes into the JSON report and, as a line, into the text. */
#include "commands.h"
#include "destination.h"
#include "media/video.h"

#include <ftw.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    bool prints;
    cJSON *report;
    ingot_error failure; /* of a device that should have worked */
} doctor;

CLI_PRINTF(3) static void say(const doctor *d, const char *label, const char *format, ...)
{
    if (!d->prints) return;
    char line[sizeof(ingot_error) + 256];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    printf("%-11s", label);
    cli_print_name(line);
    putchar('\n');
}

static cli_phrase version_phrase(int version)
{
    cli_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%d.%d", version / 1000, version % 1000 / 10);
    return phrase;
}

/* ---- A trial of a device ---- */

typedef struct {
    ingot_options *options;
    ingot_network *network;
    ingot_engine *engine;
    ingot_context *context;
} trial;

static ingot_status square_numbers(trial *t, const char *device, ingot_error *error)
{
    const float x[] = {1, -2, 3, 0.5F};
    float y[CLI_COUNT(x)] = {0};
    CLI_TRY(ingot_options_create(&t->options, error));
    CLI_TRY(ingot_options_set_device(t->options, device, error));
    CLI_TRY(ingot_options_set_cache_dir(t->options, "", error));
    CLI_TRY(ingot_network_create(&t->network, error));
    ingot_tensor_info info = {.name = "x", .dtype = INGOT_FLOAT32, .shape = {1, {CLI_COUNT(x)}}};
    ingot_tensor *input = ingot_add_input(t->network, &info);
    ingot_network_add_output(t->network, "y",
                             ingot_add_binary(t->network, INGOT_MUL, input, input));
    CLI_TRY(ingot_engine_build(t->network, t->options, &t->engine, error));
    CLI_TRY(ingot_context_create(t->engine, &t->context, error));
    CLI_TRY(ingot_context_bind_input(t->context, 0, x, sizeof x, INGOT_MEMORY_HOST, error));
    CLI_TRY(ingot_context_bind_output(t->context, 0, y, sizeof y, INGOT_MEMORY_HOST, error));
    CLI_TRY(ingot_context_run(t->context, error));
    for (size_t i = 0; i < CLI_COUNT(x); i++)
        if (y[i] != x[i] * x[i]) return CLI_FAIL(error, "%g squared came out as %g", x[i], y[i]);
    return INGOT_OK;
}

static void try_device(doctor *d, const char *device, cJSON *entry)
{
    trial t = {0};
    ingot_error error = {0};
    bool works = square_numbers(&t, device, &error) == INGOT_OK;
    ingot_context_free(t.context);
    ingot_engine_free(t.engine);
    ingot_network_free(t.network);
    ingot_options_free(t.options);
    cJSON_AddBoolToObject(entry, "works", works);
    say(d, "", "%s", works ? "a tiny network builds and runs" : "A TINY NETWORK FAILS");
    if (!works) cli_error_set(&d->failure, "a tiny network fails on %s: %s", device, error.message);
}

/* ---- The CPU ---- */

/* The first value of that key in /proc/cpuinfo, to be freed; NULL if there is none. */
static char *cpu_fact(const char *key)
{
    FILE *file = fopen("/proc/cpuinfo", "r");
    char *line = NULL, *value = NULL;
    for (size_t room = 0; file && !value && getline(&line, &room, file) > 0;) {
        const char *colon = strstr(line, ": ");
        if (colon && strncmp(line, key, strlen(key)) == 0)
            value = strndup(colon + 2, strcspn(colon + 2, "\n"));
    }
    free(line);
    if (file) fclose(file);
    return value;
}

static void list_features(const doctor *d, cJSON *entry)
{
    static const char of_interest[] = " fma f16c avx2 avx_vnni avx512f avx512bw avx512_vnni "
                                      "avx512_bf16 amx_tile asimd asimdhp asimddp i8mm sve ";
    char *all = cpu_fact("flags"), *rest, found[sizeof of_interest] = "";
    if (!all) all = cpu_fact("Features");
    cJSON *list = cJSON_AddArrayToObject(entry, "features");
    for (char *word = all ? strtok_r(all, " ", &rest) : NULL; word;
         word = strtok_r(NULL, " ", &rest)) {
        const char *known = strstr(of_interest, word);
        if (!known || known[-1] != ' ' || known[strlen(word)] != ' ') continue;
        cli_json_add_text(list, NULL, word);
        snprintf(found + strlen(found), sizeof found - strlen(found), " %s", word);
    }
    free(all);
    say(d, "", "features:%s", *found ? found : " no vector extensions");
}

static void examine_cpu(doctor *d, const ingot_system_info *info)
{
    static const int levels[] = {_SC_LEVEL1_DCACHE_SIZE, _SC_LEVEL2_CACHE_SIZE,
                                 _SC_LEVEL3_CACHE_SIZE};
    cJSON *entry = cJSON_AddObjectToObject(d->report, "cpu");
    char *model = cpu_fact("model name");
    cli_json_add_text(entry, "name", info->cpu_name);
    if (model) cli_json_add_text(entry, "model", model);
    cJSON_AddNumberToObject(entry, "threads", info->threads);
    say(d, "cpu", "%s, %d thread%s%s%s", info->cpu_name, info->threads, cli_plural(info->threads),
        model ? ", " : "", model ? model : "");
    free(model);
    list_features(d, entry);
    cJSON *caches = cJSON_AddArrayToObject(entry, "cache_bytes");
    long kib[CLI_COUNT(levels)];
    for (size_t i = 0; i < CLI_COUNT(levels); i++) {
        long bytes = sysconf(levels[i]);
        kib[i] = bytes > 0 ? bytes / 1024 : 0;
        cli_json_add(caches, NULL, cJSON_CreateNumber(1024.0 * (double)kib[i]));
    }
    if (kib[0]) say(d, "", "L1 %ld KiB, L2 %ld KiB, L3 %ld KiB", kib[0], kib[1], kib[2]);
    try_device(d, "cpu", entry);
}

/* ---- GPUs ---- */

static void examine_gpu(doctor *d, const ingot_gpu_info *gpu, const char *device, cJSON *entry)
{
    if (gpu->why_unusable) {
        cli_json_add_text(entry, "problem", gpu->why_unusable);
        say(d, device, "UNUSABLE: %s", gpu->why_unusable);
        return;
    }
    bool tensor_cores = gpu->peak.fp16_flops > gpu->peak.fp32_flops;
    cli_json_add_text(entry, "name", gpu->name);
    cJSON_AddNumberToObject(entry, "compute_capability", gpu->compute_capability);
    cJSON_AddNumberToObject(entry, "multiprocessors", gpu->multiprocessors);
    cJSON_AddNumberToObject(entry, "memory_bytes", (double)gpu->memory_bytes);
    cJSON_AddNumberToObject(entry, "free_bytes", (double)gpu->free_bytes);
    cJSON_AddBoolToObject(entry, "uses_tensor_cores", tensor_cores);
    say(d, device, "%s, sm_%d, %d multiprocessors, %s free of %s", gpu->name,
        gpu->compute_capability, gpu->multiprocessors,
        cli_amount_phrase((double)gpu->free_bytes, "B").text,
        cli_amount_phrase((double)gpu->memory_bytes, "B").text);
    say(d, "", "Ingot uses %s", tensor_cores ? "its tensor cores" : "no tensor cores on it");
    if (gpu->why_no_nvrtc) {
        cli_json_add_text(entry, "problem", gpu->why_no_nvrtc);
        say(d, "", "it can run only engines that are built already: %s", gpu->why_no_nvrtc);
        return;
    }
    const char *path = gpu->nvrtc_path ? gpu->nvrtc_path : "";
    cli_json_add_text(entry, "nvrtc", version_phrase(gpu->nvrtc_version).text);
    cli_json_add_text(entry, "nvrtc_path", path);
    say(d, "", "NVRTC %s, %s", version_phrase(gpu->nvrtc_version).text, path);
    try_device(d, device, entry);
}

static void examine_gpus(doctor *d, const ingot_system *system)
{
    const ingot_system_info *info = ingot_system_get_info(system);
    if (info->driver_version) {
        cli_json_add_text(d->report, "driver", version_phrase(info->driver_version).text);
        say(d, "driver", "for CUDA %s", version_phrase(info->driver_version).text);
    }
    if (info->why_no_gpu) {
        cli_json_add_text(d->report, "why_no_gpu", info->why_no_gpu);
        say(d, "gpu", "none, so models run on the CPU: %s", info->why_no_gpu);
    }
    cJSON *list = cJSON_AddArrayToObject(d->report, "gpus");
    for (size_t i = 0; i < info->gpu_count; i++) {
        char device[32];
        snprintf(device, sizeof device, "cuda:%zu", i);
        examine_gpu(d, ingot_system_gpu(system, i), device,
                    cli_json_add(list, NULL, cJSON_CreateObject()));
    }
}

/* ---- The rest ---- */

static struct {
    size_t files;
    double bytes;
} cached; /* nftw passes nothing of the caller's */

static int count_file(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)path, (void)place;
    if (kind != FTW_F) return 0;
    cached.files++;
    cached.bytes += (double)info->st_size;
    return 0;
}

static void examine_cache(const doctor *d, const char *folder)
{
    enum { OPEN_FOLDERS = 8 };
    static const char remedy[] = "so every build starts afresh; set INGOT_CACHE_DIR to a folder";
    cJSON *entry = cJSON_AddObjectToObject(d->report, "cache");
    ingot_error problem = {.message = "there is none"};
    bool usable = *folder && cli_check_output_folder(folder, &problem) == INGOT_OK;
    char inside[PATH_MAX]; /* the folder itself may be a link */
    snprintf(inside, sizeof inside, "%s/.", folder);
    if (usable) nftw(inside, count_file, OPEN_FOLDERS, FTW_PHYS);
    cli_json_add_text(entry, "folder", folder);
    cJSON_AddNumberToObject(entry, "files", (double)cached.files);
    cJSON_AddNumberToObject(entry, "bytes", cached.bytes);
    if (usable) {
        say(d, "cache", "%s: %zu file%s, %s", folder, cached.files, cli_plural(cached.files),
            cli_amount_phrase(cached.bytes, "B").text);
    } else {
        cli_json_add_text(entry, "problem", problem.message);
        say(d, "cache", "%s, %s", problem.message, remedy);
    }
}

static void examine_video(const doctor *d)
{
    const char *reason = ig_why_no_video();
    if (reason) cli_json_add_text(d->report, "why_no_video", reason);
    say(d, "video", "%s", reason ? reason : "can be read and written");
}

static void list_settings(const doctor *d)
{
    static const char *const prefixes[] = {"INGOT_",
                                           "CUDA_VISIBLE_DEVICES=", "CUDA_HOME=", "CUDA_PATH="};
    cJSON *list = cJSON_AddArrayToObject(d->report, "settings");
    for (char **setting = environ; *setting; setting++)
        for (size_t i = 0; i < CLI_COUNT(prefixes); i++) {
            if (strncmp(*setting, prefixes[i], strlen(prefixes[i])) != 0) continue;
            say(d, cJSON_GetArraySize(list) ? "" : "settings", "%s", *setting);
            cli_json_add_text(list, NULL, *setting);
        }
}

ingot_status cli_doctor(cli_session *session, ingot_error *error)
{
    ingot_system *system;
    CLI_TRY(ingot_system_survey(session->arguments->options, &system, error));
    doctor d = {.prints = !session->arguments->json, .report = cli_json_begin()};
    cli_json_add_text(d.report, "version", ingot_version());
    say(&d, "ingot", "%s", ingot_version());
    examine_cpu(&d, ingot_system_get_info(system));
    examine_gpus(&d, system);
    examine_cache(&d, ingot_system_get_info(system)->cache_dir);
    examine_video(&d);
    list_settings(&d);
    ingot_system_free(system);
    ingot_status status = d.prints ? INGOT_OK : cli_json_write(stdout, d.report, error);
    cJSON_Delete(d.report);
    return d.failure.status == INGOT_OK ? status : CLI_FAIL(error, "%s", d.failure.message);
}
