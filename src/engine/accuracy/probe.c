#include "engine/accuracy/probe.h"

#include "base/sizes.h"
#include "graph/builder.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

ingot_status ig_check_samples(const ingot_samples *samples, ingot_error *error)
{
    if (samples && samples->count && samples->read) return INGOT_OK;
    return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "there are no samples");
}

ingot_status ig_tap_values(ig_graph *graph, ig_value *const *values, size_t count,
                           ingot_error *error)
{
    ig_builder b;
    ig_builder_init(&b, graph);
    graph->outputs = NULL;
    graph->output_count = 0;
    for (size_t i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "tap %zu", i);
        ig_add_output(&b, name, ig_copy(&b, values[i], INGOT_FLOAT32));
    }
    return ig_builder_status(&b, error);
}

ingot_status ig_probe_open(ig_probe *probe, const ingot_engine *engine, ingot_error *error)
{
    size_t inputs = ingot_engine_input_count(engine);
    probe->engine = ig_engine_retain(engine);
    probe->sample = calloc(inputs + 1, sizeof *probe->sample);
    probe->inputs = calloc(inputs + ingot_engine_output_count(engine) + 1, sizeof *probe->inputs);
    if (!probe->sample || !probe->inputs) return IG_NO_MEMORY(error);
    probe->outputs = probe->inputs + inputs;
    return ingot_context_create(engine, &probe->context, error);
}

ingot_status ig_probe_build(ig_probe *probe, const ig_graph *graph, const ig_recipe *recipe,
                            ig_device *device, ingot_error *error)
{
    const ingot_options untimed = {.extra_level = IG_UNTIMED_LEVEL - IG_USUAL_LEVEL,
                                   .cache_dir = ""};
    ingot_engine *engine = ig_engine_create();
    if (!engine) return IG_NO_MEMORY(error);
    engine->device = ig_device_retain(device);
    ingot_status status = ig_engine_make_plan(engine, graph, recipe, NULL, &untimed, error);
    if (status == INGOT_OK) status = ig_engine_describe(engine, recipe, &(ig_logger){0}, error);
    if (status == INGOT_OK) status = ig_probe_open(probe, engine, error);
    ingot_engine_free(engine);
    return status;
}

static ingot_status reserve(ig_probed *tensor, ingot_error *error)
{
    int64_t count;
    size_t bytes;
    if (!ig_checked_product(tensor->shape.dims, tensor->shape.rank, &count) ||
        __builtin_mul_overflow(count, ingot_dtype_size(tensor->dtype), &bytes))
        return IG_NO_MEMORY(error);
    tensor->count = (size_t)count;
    if (tensor->data && bytes <= tensor->room) return INGOT_OK;
    free(tensor->data);
    tensor->room = bytes;
    tensor->data = malloc(bytes + !bytes);
    return tensor->data ? INGOT_OK : IG_NO_MEMORY(error);
}

static ingot_status feed(ig_probe *probe, size_t index, ingot_error *error)
{
    const ingot_tensor_info *wanted = ingot_engine_input(probe->engine, index);
    const ingot_host_tensor *given = &probe->sample[index];
    ig_probed *input = &probe->inputs[index];
    float scale = ingot_engine_input_scale(probe->engine, index);
    bool floats =
        (scale > 0 || ig_dtype_is_float(wanted->dtype)) && ig_dtype_is_float(given->dtype);
    if (!given->data || (!floats && given->dtype != wanted->dtype))
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "input '%s' takes %s, and is given %s",
                       wanted->name, ingot_dtype_name(wanted->dtype),
                       given->data ? ingot_dtype_name(given->dtype) : "nothing");
    IG_TRY(ingot_context_set_shape(probe->context, index, &given->shape, error));
    input->dtype = wanted->dtype;
    input->shape = given->shape;
    IG_TRY(reserve(input, error));
    for (int64_t i = 0; i < (int64_t)input->count; i++) {
        if (!floats) {
            ig_set_integer(input->data, input->dtype, i,
                           ig_get_integer(given->data, given->dtype, i));
            continue;
        }
        double value = ig_get_real(given->data, given->dtype, i);
        if (!isfinite(value))
            return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "input '%s' has %s", wanted->name,
                           isnan(value) ? "NaN" : "an infinity");
        ig_set_real(input->data, input->dtype, i, scale > 0 ? rint(value / scale) : value);
    }
    return ingot_context_bind_input(probe->context, index, input->data, input->room,
                                    INGOT_MEMORY_HOST, error);
}

/* Binds the outputs whose sizes are known before the run, or reads the others after it. */
static ingot_status tend_outputs(ig_probe *probe, bool has_run, ingot_error *error)
{
    for (size_t i = 0; i < ingot_engine_output_count(probe->engine); i++) {
        if (ingot_engine_output_is_sized_by_data(probe->engine, i) != has_run) continue;
        ig_probed *output = &probe->outputs[i];
        output->dtype = ingot_engine_output(probe->engine, i)->dtype;
        IG_TRY(ingot_context_output_shape(probe->context, i, &output->shape, error));
        IG_TRY(reserve(output, error));
        IG_TRY((has_run ? ingot_context_read_output : ingot_context_bind_output)(
            probe->context, i, output->data, output->room, INGOT_MEMORY_HOST, error));
    }
    return INGOT_OK;
}

static ingot_status run_sample(ig_probe *probe, ingot_error *error)
{
    for (size_t i = 0; i < ingot_engine_input_count(probe->engine); i++)
        IG_TRY(feed(probe, i, error));
    IG_TRY(tend_outputs(probe, false, error));
    IG_TRY(ingot_context_run(probe->context, error));
    return tend_outputs(probe, true, error);
}

ingot_status ig_probe_run(ig_probe *probe, const ingot_samples *samples, size_t index,
                          ingot_error *error)
{
    ingot_error cause = {.message = "it could not be read"};
    ingot_status status = samples->read(samples->user, index, probe->sample, &cause);
    if (status == INGOT_OK) status = run_sample(probe, &cause);
    if (status == INGOT_OK) return INGOT_OK;
    return IG_FAIL(error, status, "sample %zu of %zu: %s", index + 1, samples->count,
                   cause.message);
}

void ig_probe_close(ig_probe *probe)
{
    ingot_context_free(probe->context);
    size_t count =
        ingot_engine_input_count(probe->engine) + ingot_engine_output_count(probe->engine);
    for (size_t i = 0; probe->inputs && i < count; i++) free(probe->inputs[i].data);
    free(probe->inputs);
    free(probe->sample);
    ingot_engine_free(probe->engine);
    *probe = (ig_probe){0};
}
