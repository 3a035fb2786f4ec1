/* What the --dump and --export flags print and write. */
#include "job.h"
#include "log.h"

#include "base/file.h"
#include "cli/profile/exports.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PASSES = 20 };

/* Frees the JSON. A NULL path writes nothing. */
static ingot_status export(const char *path, cJSON *json, ingot_error *error)
{
    ingot_status status = path ? cli_write_report(path, cli_json_write, json, error) : INGOT_OK;
    cJSON_Delete(json);
    return status;
}

static cJSON *begin_array(void)
{
    cJSON_Delete(cli_json_begin());
    return cJSON_CreateArray();
}

static const char *type_name(ingot_dtype dtype)
{
    static const char *const names[INGOT_BFLOAT16 + 1] = {
        [INGOT_FLOAT32] = "FP32", [INGOT_FLOAT16] = "FP16", [INGOT_BFLOAT16] = "BF16",
        [INGOT_INT32] = "INT32",  [INGOT_INT64] = "INT64",  [INGOT_INT8] = "INT8",
        [INGOT_UINT8] = "UINT8",  [INGOT_BOOL] = "BOOL"};
    return names[dtype] ? names[dtype] : ingot_dtype_name(dtype);
}

/* ---- Layers ---- */

static const char *name_of(const cli_layer *layer)
{
    return *layer->info.nodes ? layer->info.nodes : layer->info.kind;
}

static void add_tensor(cJSON *list, const cli_layer *maker)
{
    cJSON *tensor = cli_json_add(list, NULL, cJSON_CreateObject());
    cli_json_add_text(tensor, "Name", name_of(maker));
    cli_json_add_text(tensor, "Location", "Device");
    cli_json_add_shape(tensor, "Dimensions", &maker->info.shape, NULL);
    cli_json_add_text(tensor, "Format/Datatype", type_name(maker->info.dtype));
}

static void add_details(cJSON *list, const cli_layers *layers, const cli_layer *layer)
{
    cJSON *entry = cli_json_add(list, NULL, cJSON_CreateObject());
    cli_json_add_text(entry, "Name", name_of(layer));
    cli_json_add_text(entry, "LayerType", layer->info.kind);
    cJSON *inputs = cJSON_AddArrayToObject(entry, "Inputs");
    for (size_t i = 0; i < layer->info.source_count; i++)
        add_tensor(inputs, &layers->items[layer->info.sources[i]]);
    add_tensor(cJSON_AddArrayToObject(entry, "Outputs"), layer);
    cli_json_add_text(entry, "ParameterType", layer->info.precision);
    cli_json_add_text(entry, "TacticName", layer->info.tactic);
    cli_json_add_text(entry, "TacticValue", "0x0000000000000000");
    cJSON_AddNumberToObject(entry, "StreamId", 0);
    cli_json_add_text(entry, "Metadata", layer->info.nodes);
}

ingot_status trt_report_layers(const trt_job *job, ingot_error *error)
{
    const trt_settings *s = job->settings;
    const cli_session *session = &job->session;
    cJSON *report = cli_json_begin(), *list = cJSON_AddArrayToObject(report, "Layers");
    if (s->dumps_layers) trt_log(TRT_INFO, "Layer Information:");
    for (const cli_layer *layer = job->layers.items; layer < job->layers.items + job->layers.count;
         layer++) {
        if (s->dumps_layers)
            trt_log(TRT_INFO, "Name: %s, LayerType: %s, TacticName: %s", name_of(layer),
                    layer->info.kind, layer->info.tactic);
        if (s->details_layers)
            add_details(list, &job->layers, layer);
        else
            cli_json_add_text(list, NULL, name_of(layer));
    }
    list = cJSON_AddArrayToObject(report, "Bindings");
    for (size_t i = 0; i < session->input_count; i++)
        cli_json_add_text(list, NULL, session->inputs[i].info.name);
    for (size_t i = 0; i < session->output_count; i++)
        cli_json_add_text(list, NULL, session->outputs[i].info.name);
    return export(s->layers_file, report, error);
}

/* ---- Tensors ---- */

static ingot_status dump_raw(const cli_port *ports, size_t count, const char *role,
                             ingot_error *error)
{
    for (const cli_port *port = ports; port < ports + count; port++) {
        char name[128], path[PATH_MAX];
        snprintf(name, sizeof name, "%s", port->info.name);
        for (char *c = name; *c; c++)
            if (!isalnum((unsigned char)*c) && !strchr("-:", *c)) *c = '_';
        cli_phrase dims = cli_shape_argument(&port->tensor.shape);
        for (char *c = dims.text; (c = strchr(c, 'x'));) *c = '.';
        bool is_plain = strcmp(name, port->info.name) == 0 || count == 1;
        char place[32] = "";
        if (!is_plain)
            snprintf(place, sizeof place, "-%td", port - ports); /* so that no two collide */
        snprintf(path, sizeof path, "%s%s.%s.%s.%s.raw", name, place, role, dims.text,
                 type_name(port->tensor.dtype));
        CLI_TRY(ig_file_write(path, &(ig_bytes){port->tensor.data, port->tensor.bytes}, 1, false,
                              error));
        trt_log(TRT_INFO, "Wrote %s", path);
    }
    return INGOT_OK;
}

static void dump_output(const cli_port *output)
{
    trt_log(TRT_INFO, "%s: (%s)", output->info.name,
            cli_shape_argument(&output->tensor.shape).text);
    for (size_t i = 0; i < output->tensor.count; i++)
        printf("%s%g", i ? " " : "", cli_tensor_value(&output->tensor, i));
    putchar('\n');
}

ingot_status trt_report_tensors(const trt_job *job, ingot_error *error)
{
    const trt_settings *s = job->settings;
    const cli_session *session = &job->session;
    if (s->dumps_bindings) {
        CLI_TRY(dump_raw(session->inputs, session->input_count, "input", error));
        CLI_TRY(dump_raw(session->outputs, session->output_count, "output", error));
    }
    if (s->dumps_output) trt_log(TRT_INFO, "Output Tensors:");
    cJSON *report = begin_array();
    for (const cli_port *port = session->outputs; port < session->outputs + session->output_count;
         port++) {
        if (s->dumps_output) dump_output(port);
        cJSON *entry = cli_json_add(report, NULL, cJSON_CreateObject());
        cli_json_add_text(entry, "name", port->info.name);
        cli_json_add_text(entry, "dimensions", cli_shape_argument(&port->tensor.shape).text);
        cJSON *values = cJSON_AddArrayToObject(entry, "values");
        for (size_t i = 0; s->output_file && i < port->tensor.count; i++)
            cli_json_add(values, NULL, cJSON_CreateNumber(cli_tensor_value(&port->tensor, i)));
    }
    return export(s->output_file, report, error);
}

/* ---- Times ---- */

ingot_status trt_report_times(const trt_job *job, ingot_error *error)
{
    static const char *const keys[TRT_STAGES][3] = {{"startEnqMs", "endEnqMs"},
                                                    {"startH2dMs", "endH2dMs", "h2dMs"},
                                                    {"startComputeMs", "endComputeMs", "computeMs"},
                                                    {"startD2hMs", "endD2hMs", "d2hMs"}};
    if (!job->settings->times_file) return INGOT_OK;
    cJSON *report = begin_array();
    for (const trt_timing *timing = job->timings; timing < job->timings + job->timing_count;
         timing++) {
        cJSON *entry = cli_json_add(report, NULL, cJSON_CreateObject());
        for (int stage = 0; stage < TRT_STAGES; stage++) {
            cJSON_AddNumberToObject(entry, keys[stage][0], timing->start[stage]);
            cJSON_AddNumberToObject(entry, keys[stage][1], timing->end[stage]);
        }
        for (int stage = TRT_UPLOAD; stage < TRT_STAGES; stage++)
            cJSON_AddNumberToObject(entry, keys[stage][2], trt_stage_ms(timing, stage));
        cJSON_AddNumberToObject(entry, "latencyMs", trt_latency_ms(timing));
    }
    return export(job->settings->times_file, report, error);
}

/* Each layer's `ms` becomes its total over the passes. */
static ingot_status time_layers(trt_job *job, ingot_error *error)
{
    cli_layers *layers = &job->layers;
    job->layer_ms = calloc(layers->count + 1, MOST_PASSES * sizeof *job->layer_ms);
    if (!job->layer_ms) return CLI_NO_MEMORY(error);
    double end = cli_seconds() + job->settings->seconds;
    do {
        CLI_TRY(cli_time_layers(&job->session, layers, error));
        for (size_t i = 0; i < layers->count; i++)
            job->layer_ms[i * MOST_PASSES + job->passes] = layers->items[i].ms;
    } while (++job->passes < MOST_PASSES && cli_seconds() < end);
    layers->ms = 0;
    for (size_t i = 0; i < layers->count; i++) {
        layers->items[i].ms = 0;
        for (size_t pass = 0; pass < job->passes; pass++)
            layers->items[i].ms += job->layer_ms[i * MOST_PASSES + pass];
        layers->ms += layers->items[i].ms;
    }
    return INGOT_OK;
}

static void print_row(const trt_job *job, double total, double median, const char *name)
{
    if (job->settings->dumps_profile)
        trt_log(TRT_INFO, "%11.2f %12.4f %12.4f %9.1f   %s", total, total / (double)job->passes,
                median, 100 * total / job->layers.ms, name);
}

ingot_status trt_report_profile(trt_job *job, ingot_error *error)
{
    const trt_settings *s = job->settings;
    if (!s->dumps_profile && !s->profile_file) return INGOT_OK;
    CLI_TRY(time_layers(job, error));
    if (s->dumps_profile) {
        trt_log(TRT_INFO, "=== Profile (%zu iterations ) ===", job->passes);
        trt_log(TRT_INFO, "   Time(ms)     Avg.(ms)   Median(ms)   Time(%%)   Layer");
    }
    cJSON *report = begin_array();
    cJSON_AddNumberToObject(cli_json_add(report, NULL, cJSON_CreateObject()), "count",
                            (double)job->passes);
    double medians = 0;
    for (size_t i = 0; i < job->layers.count; i++) {
        const cli_layer *layer = &job->layers.items[i];
        double median = trt_median(job->layer_ms + i * MOST_PASSES, job->passes);
        medians += median;
        print_row(job, layer->ms, median, name_of(layer));
        cJSON *entry = cli_json_add(report, NULL, cJSON_CreateObject());
        cli_json_add_text(entry, "name", name_of(layer));
        cJSON_AddNumberToObject(entry, "timeMs", layer->ms);
        cJSON_AddNumberToObject(entry, "averageMs", layer->ms / (double)job->passes);
        cJSON_AddNumberToObject(entry, "medianMs", median);
        cJSON_AddNumberToObject(entry, "percentage", 100 * layer->ms / job->layers.ms);
    }
    print_row(job, job->layers.ms, medians, "Total");
    return export(s->profile_file, report, error);
}
