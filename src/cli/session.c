#include "session.h"

#include "accuracy/calibrate.h"
#include "inputs.h"
#include "text.h"

#include <stdlib.h>
#include <string.h>

ingot_status cli_session_list_inputs(cli_session *session, ingot_dtype io_type, ingot_error *error)
{
    const ingot_network *network = session->engine ? NULL : session->network;
    size_t count =
        network ? ingot_network_input_count(network) : ingot_engine_input_count(session->engine);
    session->inputs = calloc(count + 1, sizeof *session->inputs);
    if (!session->inputs) return CLI_NO_MEMORY(error);
    session->input_count = count;
    for (size_t i = 0; i < count; i++) {
        ingot_tensor_info *info = &session->inputs[i].info;
        *info =
            network ? *ingot_network_input(network, i) : *ingot_engine_input(session->engine, i);
        bool converted = network && io_type && cli_dtype_kind(info->dtype) == 'f' &&
                         info->dtype != INGOT_FLOAT64;
        if (converted) info->dtype = io_type;
        session->inputs[i].is_scaled = network ? converted && io_type == INGOT_INT8
                                               : ingot_engine_input_scale(session->engine, i) > 0;
    }
    return INGOT_OK;
}

static ingot_status build_or_load(cli_session *session, ingot_error *error)
{
    const cli_arguments *arguments = session->arguments;
    if (arguments->sets_layers && !session->network)
        return CLI_FAIL(error, "'%s' is an engine; --layer-precision takes its model",
                        arguments->model);
    if (arguments->calibration_paths.count) CLI_TRY(cli_calibrate(session, error));
    return session->network
               ? ingot_engine_build(session->network, arguments->options, &session->engine, error)
               : ingot_engine_load(arguments->model, arguments->options, &session->engine, error);
}

static ingot_status make_engine(cli_session *session, ingot_error *error)
{
    cli_hold_interrupts_briefly();
    ingot_status status = build_or_load(session, error);
    cli_release_interrupts();
    cli_clear_progress();
    CLI_TRY(cli_check_interrupt(error));
    return status;
}

ingot_status cli_session_open(cli_session *session, ingot_error *error)
{
    const char *path = session->arguments->model;
    double started = cli_seconds();
    bool has_profiles = session->arguments->has_profiles, is_engine = ingot_is_engine_file(path);
    if (has_profiles) CLI_TRY(cli_arguments_pass_shapes(session->arguments, error));
    if (!is_engine) CLI_TRY(ingot_network_load(path, &session->network, error));
    if (is_engine || has_profiles) CLI_TRY(make_engine(session, error));
    session->prepare_seconds = cli_seconds() - started;
    CLI_TRY(cli_session_list_inputs(session, session->arguments->io_type, error));
    return has_profiles ? INGOT_OK : cli_apply_shape_options(session, error);
}

ingot_status cli_session_build(cli_session *session, ingot_error *error)
{
    if (session->engine) return INGOT_OK;
    for (size_t i = 0; i < session->input_count; i++) {
        const ingot_tensor_info *input = &session->inputs[i].info;
        const ingot_shape *declared = &ingot_network_input(session->network, i)->shape;
        if (memcmp(input->shape.dims, declared->dims, declared->rank * sizeof(int64_t)) != 0)
            CLI_TRY(ingot_options_set_shape(session->arguments->options, input->name, &input->shape,
                                            error));
    }
    double started = cli_seconds();
    CLI_TRY(make_engine(session, error));
    session->prepare_seconds += cli_seconds() - started;
    return INGOT_OK;
}

static ingot_status create_context(cli_session *session, ingot_error *error)
{
    size_t count = ingot_engine_output_count(session->engine);
    session->outputs = calloc(count + 1, sizeof *session->outputs);
    if (!session->outputs) return CLI_NO_MEMORY(error);
    session->output_count = count;
    for (size_t i = 0; i < count; i++)
        session->outputs[i].info = *ingot_engine_output(session->engine, i);
    CLI_TRY(ingot_context_create(session->engine, &session->context, error));
    return ingot_context_set_timeout(session->context, session->timeout, error);
}

ingot_status cli_session_set_shapes(cli_session *session, ingot_error *error)
{
    if (!session->outputs) CLI_TRY(create_context(session, error));
    ingot_context *context = session->context;
    for (size_t i = 0; i < session->input_count; i++)
        CLI_TRY(ingot_context_set_shape(context, i, &session->inputs[i].info.shape, error));
    for (size_t i = 0; i < session->output_count; i++)
        CLI_TRY(ingot_context_output_shape(context, i, &session->outputs[i].info.shape, error));
    return INGOT_OK;
}

static ingot_status bind_input(cli_session *session, size_t index, ingot_memory memory,
                               ingot_error *error)
{
    cli_port *port = &session->inputs[index];
    if (port->is_scaled && port->tensor.dtype != INGOT_INT8 &&
        !cli_tensor_quantize(&port->tensor, ingot_engine_input_scale(session->engine, index)))
        return CLI_FAIL(error, "input '%s' is INT8, which cannot hold the NaN in '%s'",
                        port->info.name, port->path);
    size_t bytes = port->tensor.bytes;
    const void *data = port->tensor.data;
    if (memory == INGOT_MEMORY_DEVICE) {
        CLI_TRY(ingot_device_alloc(session->engine, bytes, &port->device_data, error));
        CLI_TRY(ingot_device_write(session->engine, port->device_data, data, bytes, error));
        data = port->device_data;
    }
    return ingot_context_bind_input(session->context, index, data, bytes, memory, error);
}

static ingot_status bind_output(cli_session *session, size_t index, ingot_memory memory,
                                ingot_error *error)
{
    cli_port *port = &session->outputs[index];
    cli_tensor *tensor = &port->tensor;
    if (ingot_engine_output_is_sized_by_data(session->engine, index)) return INGOT_OK;
    *tensor = (cli_tensor){.dtype = port->info.dtype, .shape = port->info.shape};
    port->is_kept = memory == INGOT_MEMORY_DEVICE;
    if (port->is_kept) return ingot_context_keep_output(session->context, index, error);
    CLI_TRY(cli_tensor_allocate(tensor, error));
    return ingot_context_bind_output(session->context, index, tensor->data, tensor->bytes, memory,
                                     error);
}

ingot_status cli_session_bind(cli_session *session, ingot_memory memory, ingot_error *error)
{
    for (size_t i = 0; i < session->input_count; i++)
        CLI_TRY(bind_input(session, i, memory, error));
    for (size_t i = 0; i < session->output_count; i++)
        CLI_TRY(bind_output(session, i, memory, error));
    return INGOT_OK;
}

ingot_status cli_session_fetch(const cli_session *session, cli_port *output, ingot_error *error)
{
    cli_tensor *tensor = &output->tensor;
    if (!tensor->data) CLI_TRY(cli_tensor_allocate(tensor, error));
    return ingot_context_read_output(session->context, (size_t)(output - session->outputs),
                                     tensor->data, tensor->bytes, INGOT_MEMORY_HOST, error);
}

ingot_status cli_session_run(cli_session *session, ingot_error *error)
{
    CLI_TRY(ingot_context_run(session->context, error));
    for (size_t i = 0; i < session->output_count; i++) {
        cli_port *port = &session->outputs[i];
        if (port->is_kept) CLI_TRY(cli_session_fetch(session, port, error));
        if (!ingot_engine_output_is_sized_by_data(session->engine, i)) continue;
        CLI_TRY(ingot_context_output_shape(session->context, i, &port->info.shape, error));
        port->tensor = (cli_tensor){.dtype = port->info.dtype, .shape = port->info.shape};
        CLI_TRY(cli_session_fetch(session, port, error));
    }
    return INGOT_OK;
}

static void free_ports(const ingot_engine *engine, cli_port *ports, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(ports[i].tensor.data);
        if (ports[i].device_data) ingot_device_free(engine, ports[i].device_data);
    }
    free(ports);
}

void cli_session_close(cli_session *session)
{
    ingot_context_free(session->context);
    free_ports(session->engine, session->inputs, session->input_count);
    free_ports(session->engine, session->outputs, session->output_count);
    ingot_engine_free(session->engine);
    ingot_calibration_free(session->calibration);
    ingot_network_free(session->network);
}

cli_phrase cli_session_device(const cli_session *session)
{
    const ingot_engine_info *info = ingot_engine_get_info(session->engine);
    cli_phrase phrase;
    if (info->device_kind == INGOT_DEVICE_CUDA)
        snprintf(phrase.text, sizeof phrase.text, "%s, cuda:%d", info->device_name,
                 info->device_index);
    else
        snprintf(phrase.text, sizeof phrase.text, "%s, %d thread%s", info->device_name,
                 info->threads, cli_plural(info->threads));
    return phrase;
}

void cli_session_print_device(const cli_session *session)
{
    cli_print_name(cli_session_device(session).text);
}

cJSON *cli_session_report(const cli_session *session)
{
    const ingot_engine_info *info = ingot_engine_get_info(session->engine);
    bool cuda = info->device_kind == INGOT_DEVICE_CUDA;
    cJSON *report = cli_json_begin();
    cli_json_add_text(report, "model", session->arguments->model);
    cli_json_add_text(report, "device", cuda ? "cuda" : "cpu");
    cli_json_add_text(report, "device_name", info->device_name);
    cJSON_AddNumberToObject(report, cuda ? "device_index" : "threads",
                            cuda ? info->device_index : info->threads);
    cli_json_add_text(report, "precision", cli_precision_name(info->precision));
    cJSON_AddBoolToObject(report, "rebuilt", info->rebuilt);
    cJSON_AddNumberToObject(report,
                            session->arguments->command == CLI_REFIT ? "refit_seconds"
                            : session->network                       ? "build_seconds"
                                                                     : "load_seconds",
                            session->prepare_seconds);
    if (cuda) cJSON_AddNumberToObject(report, "driver_seconds", info->driver_seconds);
    cJSON_AddNumberToObject(report, "weight_bytes", (double)info->weight_bytes);
    if (session->calibration) cli_json_add_calibration(report, session->calibration);
    return report;
}
