/* The shapes and values of the inputs, and the check of the outputs. */
#include "job.h"
#include "lists.h"
#include "log.h"

#include "cli/inputs.h"
#include "cli/tensor_file.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static ingot_status choose_shape(const trt_job *job, size_t index, ingot_error *error)
{
    const trt_settings *s = job->settings;
    ingot_tensor_info *input = &job->session.inputs[index].info;
    bool found = false;
    *input = *ingot_engine_input(job->session.engine, index);
    input->shape = ingot_engine_profile(job->session.engine, s->used_profile, index)->opt;
    CLI_TRY(trt_find_shape(s->shapes, input->name, &input->shape, &found, error));
    if (!found && s->loaded_engine)
        CLI_TRY(trt_find_shape(s->ranges[0][TRT_OPT], input->name, &input->shape, &found, error));
    if (!cli_is_dynamic(&input->shape)) return INGOT_OK;
    for (int axis = 0; axis < input->shape.rank; axis++)
        if (input->shape.dims[axis] == INGOT_DYNAMIC) input->shape.dims[axis] = 1;
    trt_log(TRT_WARNING,
            "Shape missing for input with dynamic shape: %s. Automatically setting shape to: %s",
            input->name, cli_shape_argument(&input->shape).text);
    return INGOT_OK;
}

ingot_status trt_choose_shapes(trt_job *job, ingot_error *error)
{
    const trt_settings *s = job->settings;
    cli_session *session = &job->session;
    size_t profiles = ingot_engine_profile_count(session->engine);
    if ((size_t)s->used_profile >= profiles)
        return CLI_FAIL(error, "--useProfile=%d: the engine has %zu profile%s", s->used_profile,
                        profiles, cli_plural(profiles));
    CLI_TRY(trt_check_names("--shapes", s->shapes, session->inputs, session->input_count, error));
    for (size_t i = 0; i < session->input_count; i++) CLI_TRY(choose_shape(job, i, error));
    CLI_TRY(cli_session_set_shapes(session, error));
    return cli_list_layers(session, &job->layers, error);
}

/* Free the tensor's data whatever the outcome. */
static ingot_status read_tensor(const char *path, const ingot_tensor_info *port, cli_tensor *tensor,
                                ingot_error *error)
{
    CLI_TRY(cli_tensor_read(path, port, tensor, error));
    if (tensor->dtype == port->dtype && tensor->shape.rank == port->shape.rank &&
        memcmp(tensor->shape.dims, port->shape.dims, port->shape.rank * sizeof(int64_t)) == 0)
        return INGOT_OK;
    return CLI_FAIL(error, "'%s' holds %s %s, but '%s' is %s %s", path,
                    ingot_dtype_name(tensor->dtype), cli_shape_argument(&tensor->shape).text,
                    port->name, ingot_dtype_name(port->dtype),
                    cli_shape_argument(&port->shape).text);
}

static ingot_status fill_input(const char *list, size_t index, cli_port *input, ingot_error *error)
{
    trt_entry entry;
    CLI_TRY(trt_find_entry(list, input->info.name, &entry, error));
    trt_log(TRT_INFO, "Using %s%s for input %s",
            *entry.name ? "values loaded from " : "random values", *entry.name ? entry.value : "",
            input->info.name);
    if (*entry.name) return read_tensor(entry.value, &input->info, &input->tensor, error);
    input->tensor = (cli_tensor){.dtype = input->info.dtype, .shape = input->info.shape};
    CLI_TRY(cli_tensor_allocate(&input->tensor, error));
    cli_tensor_randomize(&input->tensor, index + 1);
    return INGOT_OK;
}

/* NaN if a value is. */
static double loss_between(const trt_settings *s, const cli_tensor *got, const cli_tensor *wanted)
{
    double sums[TRT_COSINE + 1] = {0}, got_squares = 0, wanted_squares = 0;
    for (size_t i = 0; i < got->count; i++) {
        double x = cli_tensor_value(got, i), y = cli_tensor_value(wanted, i);
        double distance = x == y ? 0 : fabs(x - y);
        if (isnan(distance)) return NAN;
        sums[TRT_L0] += distance > s->absolute_tolerance + s->relative_tolerance * fabs(y);
        sums[TRT_L1] += distance;
        sums[TRT_L2] += distance * distance;
        sums[TRT_L_INFINITY] = fmax(sums[TRT_L_INFINITY], distance);
        sums[TRT_COSINE] += x * y;
        got_squares += x * x;
        wanted_squares += y * y;
    }
    if (sums[TRT_L_INFINITY] == 0 || s->loss == TRT_L_INFINITY) return sums[TRT_L_INFINITY];
    if (s->loss == TRT_COSINE) return 1 - sums[TRT_COSINE] / sqrt(got_squares * wanted_squares);
    return sums[s->loss] / (double)got->count;
}

static ingot_status check_output(const trt_settings *s, int pair, const cli_port *output,
                                 ingot_error *error)
{
    trt_entry entry;
    CLI_TRY(trt_find_entry(s->pairs[pair].outputs, output->info.name, &entry, error));
    if (!*entry.name) return INGOT_OK;
    cli_tensor wanted = {0};
    ingot_status status = read_tensor(entry.value, &output->info, &wanted, error);
    double loss = status == INGOT_OK ? loss_between(s, &output->tensor, &wanted) : 0;
    free(wanted.data);
    CLI_TRY(status);
    trt_log(TRT_INFO, "Accuracy loss of output %s in pair %d: %g", output->info.name, pair, loss);
    if (loss <= s->most_loss) return INGOT_OK;
    return CLI_FAIL(error, "output '%s' has a loss of %g against '%s', over the threshold of %g",
                    output->info.name, loss, entry.value, s->most_loss);
}

static void drop_values(cli_port *ports, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(ports[i].tensor.data);
        ports[i].tensor.data = NULL;
    }
}

ingot_status trt_run_pair(trt_job *job, int pair, ingot_error *error)
{
    const trt_settings *s = job->settings;
    cli_session *session = &job->session;
    CLI_TRY(trt_check_names("--loadInputs", s->pairs[pair].inputs, session->inputs,
                            session->input_count, error));
    CLI_TRY(trt_check_names("--loadRefOutputs", s->pairs[pair].outputs, session->outputs,
                            session->output_count, error));
    drop_values(session->inputs, session->input_count);
    drop_values(session->outputs, session->output_count);
    for (size_t i = 0; i < session->input_count; i++)
        CLI_TRY(fill_input(s->pairs[pair].inputs, i, &session->inputs[i], error));
    CLI_TRY(cli_session_bind(session, INGOT_MEMORY_HOST, error));
    CLI_TRY(cli_session_run(session, error));
    for (size_t i = 0; i < session->output_count; i++)
        CLI_TRY(check_output(s, pair, &session->outputs[i], error));
    return INGOT_OK;
}
