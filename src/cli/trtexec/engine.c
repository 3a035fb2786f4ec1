/* From the flags to an engine. */
#include "job.h"
#include "lists.h"
#include "log.h"

#include "cli/inputs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static double mebibytes_of(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 ? (double)info.st_size / (1 << 20) : 0;
}

/* ---- Types ---- */

static ingot_status read_format(const char *list, size_t index, const ingot_tensor_info *port,
                                ingot_dtype *dtype, ingot_error *error)
{
    static const char *const names[] = {"fp32",  "fp16", "bf16",  "int32",
                                        "int64", "int8", "uint8", "bool"};
    static const ingot_dtype dtypes[] = {INGOT_FLOAT32, INGOT_FLOAT16, INGOT_BFLOAT16, INGOT_INT32,
                                         INGOT_INT64,   INGOT_INT8,    INGOT_UINT8,    INGOT_BOOL};
    trt_entry entry;
    int chosen;
    for (size_t i = 0; i == 0 || (list && i <= index); i++)
        CLI_TRY(trt_next_entry(&list, &entry, error));
    CLI_TRY(cli_read_choice(entry.name, names, CLI_COUNT(names), &chosen, error));
    *dtype = dtypes[chosen];
    bool is_linear = false;
    for (char *rest = entry.value; rest;) is_linear |= strcmp(strsep(&rest, "+"), "chw") == 0;
    if (!is_linear) return CLI_FAIL(error, "the only layout is chw");
    if (cli_dtype_kind(*dtype) == cli_dtype_kind(port->dtype) || *dtype == INGOT_UINT8)
        return INGOT_OK;
    return CLI_FAIL(error, "'%s' is %s, and cannot become %s", port->name,
                    ingot_dtype_name(port->dtype), entry.name);
}

static ingot_status set_formats(ingot_network *network, const char *list, bool of_inputs,
                                ingot_error *error)
{
    const char *flag = of_inputs ? "--inputIOFormats" : "--outputIOFormats";
    size_t count = (of_inputs ? ingot_network_input_count : ingot_network_output_count)(network),
           given = 1;
    for (const char *c = list; c && *c; c++) given += *c == ',';
    if (given > 1 && given != count)
        return CLI_FAIL(error, "%s has %zu entries, but takes 1 or %zu", flag, given, count);
    for (size_t i = 0; list && i < count; i++) {
        const ingot_tensor_info *port =
            (of_inputs ? ingot_network_input : ingot_network_output)(network, i);
        ingot_dtype dtype;
        if (read_format(list, i, port, &dtype, error) != INGOT_OK)
            return CLI_FAIL(error, "%s=%s: %s", flag, list, error->message);
        char *name = strdup(port->name);
        if (!name) return CLI_NO_MEMORY(error);
        (of_inputs ? ingot_network_set_input_type : ingot_network_set_output_type)(network, name,
                                                                                   dtype);
        free(name);
        CLI_TRY(ingot_network_status(network, error));
    }
    return INGOT_OK;
}

static ingot_precision float_precision(const trt_settings *s)
{
    return s->fp16      ? INGOT_PRECISION_FP16
           : s->bf16    ? INGOT_PRECISION_BF16
           : s->no_tf32 ? INGOT_PRECISION_FP32
                        : INGOT_PRECISION_DEFAULT;
}

/* A layer gets the engine's precision where that is at least its type, and else FP32. */
static ingot_status constrain_layers(const trt_settings *s, const char *flag, const char *list,
                                     ingot_error *error)
{
    if (list && !s->constrains_layers)
        trt_log(TRT_INFO, "Note: %s has no effect without --precisionConstraints", flag);
    for (trt_entry entry; list && s->constrains_layers;) {
        CLI_TRY(trt_next_entry(&list, &entry, error));
        bool is_narrow = strcmp(entry.value, "int8") == 0 ||
                         (!s->int8 && strcmp(entry.value, s->fp16 ? "fp16" : "bf16") == 0);
        ingot_precision narrow = s->int8 ? INGOT_PRECISION_INT8 : float_precision(s);
        if (s->int8 || s->fp16 || s->bf16)
            CLI_TRY(ingot_options_set_layer_precision(
                s->options, entry.name, is_narrow ? narrow : INGOT_PRECISION_FP32, error));
    }
    return INGOT_OK;
}

static ingot_status set_precision(trt_job *job, ingot_error *error)
{
    const trt_settings *s = job->settings;
    cli_session *session = &job->session;
    CLI_TRY(constrain_layers(s, "--layerPrecisions", s->layer_precisions, error));
    CLI_TRY(constrain_layers(s, "--layerOutputTypes", s->layer_types, error));
    if (!s->int8 && s->calibration) trt_log(TRT_INFO, "Note: --calib has no effect without --int8");
    CLI_TRY(ingot_options_set_precision(
        s->options, s->int8 ? INGOT_PRECISION_INT8 : float_precision(s), error));
    if (!s->int8 || (!s->calibration && ingot_network_has_scales(session->network)))
        return INGOT_OK;
    ingot_status status =
        s->calibration
            ? ingot_calibration_load(session->network, s->calibration, s->options,
                                     &session->calibration, error)
            : ingot_calibration_invent(session->network, s->options, &session->calibration, error);
    if (status == INGOT_OK)
        return ingot_options_set_calibration(s->options, session->calibration, error);
    if (status != INGOT_UNSUPPORTED) return status;
    trt_log(TRT_WARNING, "%s", error->message);
    return ingot_options_set_precision(s->options, float_precision(s), error);
}

/* ---- Shapes ---- */

static ingot_status set_range(const trt_settings *s, int profile, const ingot_tensor_info *input,
                              ingot_error *error)
{
    ingot_shape_range range = {input->shape, input->shape, input->shape};
    ingot_shape *bounds[TRT_BOUNDS] = {&range.min, &range.opt, &range.max};
    bool found[TRT_BOUNDS] = {false};
    for (int bound = 0; bound < TRT_BOUNDS; bound++)
        CLI_TRY(trt_find_shape(s->ranges[profile][bound], input->name, bounds[bound], &found[bound],
                               error));
    if (found[TRT_MIN] != found[TRT_MAX] || (found[TRT_MIN] && !found[TRT_OPT]))
        return CLI_FAIL(
            error, "input '%s' needs --optShapes alone, or with both --minShapes and --maxShapes",
            input->name);
    if (!found[TRT_OPT])
        CLI_TRY(trt_find_shape(s->shapes, input->name, &range.opt, &found[TRT_OPT], error));
    if (!found[TRT_OPT] && !cli_is_dynamic(&input->shape)) return INGOT_OK;
    for (int axis = 0; axis < range.opt.rank; axis++)
        if (range.opt.dims[axis] == INGOT_DYNAMIC) range.opt.dims[axis] = 1;
    if (!found[TRT_OPT])
        trt_log(TRT_WARNING,
                "Dynamic dimensions required for input: %s, but no shapes were provided. "
                "Automatically overriding shape to: %s",
                input->name, cli_shape_argument(&range.opt).text);
    if (!found[TRT_MIN]) range.min = range.max = range.opt;
    return ingot_options_set_shape_range(s->options, input->name, &range, error);
}

static ingot_status set_profiles(const trt_job *job, ingot_error *error)
{
    static const char *const flags[TRT_BOUNDS] = {"--minShapes", "--optShapes", "--maxShapes"};
    const trt_settings *s = job->settings;
    const cli_session *session = &job->session;
    CLI_TRY(trt_check_names("--shapes", s->shapes, session->inputs, session->input_count, error));
    for (int profile = 0; profile < s->profile_count; profile++) {
        if (profile) CLI_TRY(ingot_options_next_profile(s->options, error));
        for (int bound = 0; bound < TRT_BOUNDS; bound++)
            CLI_TRY(trt_check_names(flags[bound], s->ranges[profile][bound], session->inputs,
                                    session->input_count, error));
        for (size_t i = 0; i < session->input_count; i++)
            CLI_TRY(set_range(s, profile, &session->inputs[i].info, error));
    }
    return INGOT_OK;
}

/* ---- The engine ---- */

/* A timing cache that TensorRT wrote is left as it is. */
static ingot_status build_with_cache(trt_job *job, ingot_error *error)
{
    const trt_settings *s = job->settings;
    cli_session *session = &job->session;
    if (s->timing_cache)
        CLI_TRY(ingot_options_set_timing_cache(s->options, s->timing_cache, error));
    ingot_status status = ingot_engine_build(session->network, s->options, &session->engine, error);
    if (status != INGOT_INVALID_FILE || !s->timing_cache) return status;
    char own[PATH_MAX];
    snprintf(own, sizeof own, "%s.ingot", s->timing_cache);
    trt_log(TRT_WARNING, "%s. Using '%s'", error->message, own);
    CLI_TRY(ingot_options_set_timing_cache(s->options, own, error));
    return ingot_engine_build(session->network, s->options, &session->engine, error);
}

static ingot_status build(trt_job *job, ingot_error *error)
{
    const trt_settings *s = job->settings;
    cli_session *session = &job->session;
    double started = cli_seconds();
    CLI_TRY(ingot_network_load(s->model, &session->network, error));
    CLI_TRY(set_formats(session->network, s->input_formats, true, error));
    CLI_TRY(set_formats(session->network, s->output_formats, false, error));
    CLI_TRY(cli_session_list_inputs(session, INGOT_NO_DTYPE, error));
    CLI_TRY(set_profiles(job, error));
    CLI_TRY(set_precision(job, error));
    CLI_TRY(build_with_cache(job, error));
    trt_log(TRT_INFO, "Engine built in %g sec.", cli_seconds() - started);
    return INGOT_OK;
}

static ingot_status load(trt_job *job, ingot_error *error)
{
    const trt_settings *s = job->settings;
    if (s->model || s->fp16 || s->bf16 || s->int8 || s->no_tf32 || s->input_formats ||
        s->output_formats)
        trt_log(TRT_INFO, "Note: flags for building have no effect with --loadEngine");
    double started = cli_seconds();
    CLI_TRY(ingot_engine_load(s->loaded_engine, s->options, &job->session.engine, error));
    trt_log(TRT_INFO, "Loaded engine with size: %g MiB", mebibytes_of(s->loaded_engine));
    trt_log(TRT_INFO, "Engine deserialized in %g sec.", cli_seconds() - started);
    return cli_session_list_inputs(&job->session, INGOT_NO_DTYPE, error);
}

ingot_status trt_make_engine(trt_job *job, ingot_error *error)
{
    const trt_settings *s = job->settings;
    CLI_TRY((s->loaded_engine ? load : build)(job, error));
    const ingot_engine_info *info = ingot_engine_get_info(job->session.engine);
    trt_log(TRT_INFO, "Selected Device: %s", cli_session_device(&job->session).text);
    if (info->why_no_gpu)
        trt_log(TRT_WARNING,
                "There is no usable GPU, so every time below is the CPU's, whatever its label");
    if (s->saved_engine) {
        cli_hold_interrupts();
        ingot_status status = ingot_engine_save(job->session.engine, s->saved_engine, error);
        cli_release_interrupts();
        CLI_TRY(status);
    }
    if (!s->loaded_engine)
        trt_log(TRT_INFO, "Created engine with size: %g MiB",
                s->saved_engine ? mebibytes_of(s->saved_engine)
                                : (double)info->weight_bytes / (1 << 20));
    return cli_check_interrupt(error);
}
