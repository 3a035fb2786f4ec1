#include "calibrate.h"

#include "cli/destination.h"
#include "samples.h"

#include <math.h>

enum { MOST_LAYERS_NAMED = 12 };

static const char *const choice_names[] = {"int8", "sensitive", "set", "no scale", "overflows"};

static ingot_status find_ranges(cli_session *session, ingot_error *error)
{
    const cli_arguments *arguments = session->arguments;
    cli_paths paths = arguments->calibration_paths;
    if (paths.count == 1 && ingot_is_calibration_cache(paths.items[0]))
        return ingot_calibration_load(session->network, paths.items[0], arguments->options,
                                      &session->calibration, error);
    cli_samples samples = {0};
    ingot_status status = cli_samples_open(&samples, session, paths, error);
    if (status == INGOT_OK)
        status = ingot_calibrate(session->network, &samples.samples, arguments->options,
                                 &session->calibration, error);
    cli_samples_close(&samples);
    cli_clear_progress();
    if (status == INGOT_OK) return INGOT_OK;
    return CLI_FAIL(error, "cannot calibrate on '%s': %s", paths.items[0], error->message);
}

static void note_float_layer(const ingot_calibrated_layer *layer)
{
    if (layer->choice == INGOT_LAYER_OVERFLOWS)
        cli_note("  '%s' stays in FP32: it holds %.3g", layer->name, layer->high);
    else if (layer->choice == INGOT_LAYER_SENSITIVE)
        cli_note("  '%s' stays float: alone, it makes an error of %.2g%%", layer->name,
                 100 * layer->error);
    else
        cli_note("  '%s' stays float: %s", layer->name,
                 layer->choice == INGOT_LAYER_SET_FLOAT ? "it is set so"
                                                        : "its input has no scale");
}

static void note_calibration(const ingot_calibration *calibration)
{
    const ingot_calibration_info *info = ingot_calibration_get_info(calibration);
    size_t floats = 0;
    for (size_t i = 0; i < info->layer_count; i++)
        floats += ingot_calibration_layer(calibration, i)->choice != INGOT_LAYER_INT8;
    if (info->precision == INGOT_PRECISION_FP16)
        cli_note("on %zu sample%s, %zu node%s came near or past the 65504 of FP16",
                 info->sample_count, cli_plural(info->sample_count), floats, cli_plural(floats));
    else
        cli_note("%zu of %zu layer%s in INT8", info->layer_count - floats, info->layer_count,
                 info->layer_count == 1 ? " is" : "s are");
    for (size_t i = 0, named = 0; i < info->layer_count && named < MOST_LAYERS_NAMED; i++) {
        const ingot_calibrated_layer *layer = ingot_calibration_layer(calibration, i);
        if (layer->choice != INGOT_LAYER_INT8) note_float_layer(layer);
        named += layer->choice != INGOT_LAYER_INT8;
    }
    if (floats > MOST_LAYERS_NAMED)
        cli_note("  and %zu more, which `build --json` lists", floats - MOST_LAYERS_NAMED);
    if (info->precision == INGOT_PRECISION_FP16) return;
    if (isnan(info->error))
        cli_note("the error is not known, since a cache has no samples; see `ingot verify`");
    else if (info->error > info->budget)
        cli_warn("the error is %.3g%%, over the budget of %.3g%%, because of layers set to int8",
                 100 * info->error, 100 * info->budget);
    else if (isinf(info->budget))
        cli_note("the error is %.3g%% on %zu sample%s", 100 * info->error, info->sample_count,
                 cli_plural(info->sample_count));
    else
        cli_note("the error is %.3g%% on %zu sample%s, within the budget of %.3g%%",
                 100 * info->error, info->sample_count, cli_plural(info->sample_count),
                 100 * info->budget);
    if (info->unguarded_error > info->error)
        cli_note("with no layer kept float it would be %.3g%% (see --error-budget)",
                 100 * info->unguarded_error);
}

ingot_status cli_calibrate(cli_session *session, ingot_error *error)
{
    const cli_arguments *arguments = session->arguments;
    const char *cache = arguments->saved_calibration;
    if (!session->network)
        return CLI_FAIL(error, "'%s' is an engine; --calibrate takes its model", arguments->model);
    if (cache) CLI_TRY(cli_check_file_path("--save-calibration", cache, arguments->model, error));
    CLI_TRY(find_ranges(session, error));
    note_calibration(session->calibration);
    if (cache) CLI_TRY(ingot_calibration_save(session->calibration, cache, error));
    return ingot_options_set_calibration(arguments->options, session->calibration, error);
}

void cli_json_add_calibration(cJSON *report, const ingot_calibration *calibration)
{
    const ingot_calibration_info *info = ingot_calibration_get_info(calibration);
    cJSON *found = cJSON_AddObjectToObject(report, "calibration");
    cJSON_AddNumberToObject(found, "samples", (double)info->sample_count);
    cJSON_AddNumberToObject(found, "error", info->error);
    cJSON_AddNumberToObject(found, "unguarded_error", info->unguarded_error);
    cJSON_AddNumberToObject(found, "budget", info->budget);
    cJSON *layers = cJSON_AddArrayToObject(found, "layers");
    for (size_t i = 0; i < info->layer_count; i++) {
        const ingot_calibrated_layer *layer = ingot_calibration_layer(calibration, i);
        cJSON *entry = cli_json_add(layers, NULL, cJSON_CreateObject());
        cli_json_add_text(entry, "name", layer->name);
        cli_json_add_text(entry, "tensor", layer->tensor);
        cli_json_add_text(entry, "choice", choice_names[layer->choice]);
        cJSON_AddNumberToObject(entry, "low", layer->low);
        cJSON_AddNumberToObject(entry, "high", layer->high);
        cJSON_AddNumberToObject(entry, "error", layer->error);
    }
}
