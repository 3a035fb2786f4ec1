/* The kernel calls of a plugin's step, on either device. */
#include "backend/cuda/runtime.h"
#include "base/hash.h"
#include "engine/step.h"
#include "graph/plugin.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    ig_device *device;
    const ig_node *node;
    const ingot_plugin_operator *custom;
    void *instance;
    bool created;
    ig_cuda_function *functions[INGOT_PLUGIN_MAX_KERNELS];
} plugin_kernel;

typedef struct {
    ingot_plugin_call call;
    const plugin_kernel *kernel;
} hosted_call;

typedef struct {
    void *workspace;
    ingot_plugin_tensor tensors[2 * INGOT_PLUGIN_MAX_TENSORS]; /* the inputs, then the outputs */
} bound_launch;

static const plugin_kernel *own(const ig_kernel *kernel)
{
    return (const plugin_kernel *)kernel;
}

static ingot_status find(const ig_device *device, const ig_step *step,
                         const ingot_plugin_operator **out, ingot_error *error)
{
    const ig_custom *saved = &step->node->plugin;
    const ingot_plugin_operator *custom = *out = ig_plugin_find("", saved->name);
    bool cpu = device->kind == INGOT_DEVICE_CPU;
    if (!custom)
        return IG_FAIL(error, INGOT_UNSUPPORTED, "the operator '%s' is missing; " IG_PLUGIN_ADVICE,
                       saved->name);
    if (custom->state_version != saved->state_version)
        return IG_FAIL(error, INGOT_UNSUPPORTED,
                       "the engine was built with version %" PRIu32 " of the operator '%s', and "
                       "the plugin has version %" PRIu32 "; build it again from its model",
                       saved->state_version, saved->name, custom->state_version);
    if (!(cpu ? custom->run_cpu : custom->run_cuda))
        return IG_FAIL(error, INGOT_UNSUPPORTED,
                       "the plugin runs '%s' only on %s; choose that device", saved->name,
                       cpu ? "a GPU" : "the CPU");
    return INGOT_OK;
}

/* It holds the hash of the source, so that a plan whose code is out of date is built again. */
static ig_tactic tactic_of(const ingot_plugin_operator *custom)
{
    const char *source = custom && custom->cuda_source ? custom->cuda_source : "";
    uint64_t hash = ig_hash(source, strlen(source), 0);
    ig_tactic tactic = {0};
    memcpy(tactic.knobs, &hash, sizeof hash);
    return tactic;
}

static size_t propose(ig_device *device, const ig_step *step, const int64_t *dim_values,
                      ig_tactic *out)
{
    (void)device, (void)dim_values;
    out[0] = tactic_of(ig_plugin_find("", step->node->plugin.name));
    return 1;
}

static ig_tactic_info describe(ig_device *device, const ig_step *step, const ig_tactic *tactic)
{
    (void)device, (void)tactic;
    ig_tactic_info info = {.precision = ingot_dtype_name(step->node->outputs[0]->type.dtype)};
    snprintf(info.name, sizeof info.name, "%s", step->node->plugin.name);
    return info;
}

static ingot_status compile(ig_device *device, const ig_step *step, const ig_tactic *tactic,
                            ig_blob **code, ingot_error *error)
{
    (void)tactic;
    const ingot_plugin_operator *custom = ig_plugin_find("", step->node->plugin.name);
    *code = NULL;
    if (!custom || !custom->cuda_source) return INGOT_OK; /* loading says what is missing */
    return ig_cuda_compile(device, custom->cuda_source, code, error);
}

static size_t packed_bytes(ig_device *device, const ig_step *step, const ig_tactic *tactic)
{
    (void)device, (void)step, (void)tactic;
    return 0;
}

static ingot_status launch_for_plugin(const ingot_plugin_call *call,
                                      const ingot_plugin_launch *launch, ingot_error *error)
{
    const plugin_kernel *kernel = ((const hosted_call *)call)->kernel;
    if (launch->kernel >= INGOT_PLUGIN_MAX_KERNELS || !kernel->functions[launch->kernel])
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "its plugin has no CUDA kernel %zu",
                       launch->kernel);
    const unsigned *blocks = launch->blocks;
    if (!blocks[0] || !blocks[1] || !blocks[2]) return INGOT_OK;
    ig_cuda_launch whole = {.function = kernel->functions[launch->kernel],
                            .grid = {blocks[0], blocks[1], blocks[2]},
                            .threads = launch->threads,
                            .shared_bytes = launch->shared_bytes};
    return ig_cuda_run(kernel->device, &whole, launch->argument, call->stream, error);
}

/* `bound` may be NULL. */
static hosted_call call_of(const plugin_kernel *kernel, const bound_launch *bound)
{
    const ig_node *node = kernel->node;
    const ig_device *device = kernel->device;
    ingot_plugin_call call = {.state = node->plugin.state,
                              .state_bytes = node->plugin.state_bytes,
                              .cuda_device = device->kind == INGOT_DEVICE_CPU ? -1 : device->index,
                              .instance = kernel->instance,
                              .launch = launch_for_plugin};
    if (bound) {
        call.inputs = bound->tensors;
        call.input_count = (size_t)node->input_count;
        call.outputs = bound->tensors + node->input_count;
        call.output_count = (size_t)node->output_count;
        call.workspace = bound->workspace;
    }
    return (hosted_call){call, kernel};
}

static void unload(ig_device *device, ig_kernel *handle)
{
    plugin_kernel *kernel = (plugin_kernel *)handle;
    if (kernel->created && kernel->custom->destroy) kernel->custom->destroy(kernel->instance);
    for (size_t i = 0; i < IG_COUNT(kernel->functions); i++)
        if (kernel->functions[i]) ig_cuda_function_release(device, kernel->functions[i]);
    free(kernel);
}

static ingot_status prepare(plugin_kernel *kernel, const ig_tactic *tactic, ig_bytes code,
                            ingot_error *error)
{
    const ingot_plugin_operator *custom = kernel->custom;
    if (kernel->device->kind == INGOT_DEVICE_CUDA && custom->cuda_source) {
        ig_tactic current = tactic_of(custom);
        if (memcmp(tactic, &current, sizeof current) != 0)
            return IG_FAIL(error, INGOT_UNSUPPORTED, "the CUDA source of '%s' has changed",
                           custom->name);
        for (size_t i = 0; custom->cuda_kernels[i]; i++)
            IG_TRY(ig_cuda_function_load(kernel->device, code, custom->cuda_kernels[i], 0,
                                         &kernel->functions[i], error));
    }
    if (!custom->create) return INGOT_OK;
    hosted_call hosted = call_of(kernel, NULL);
    ingot_error said = {0};
    IG_TRY(ig_plugin_status(custom->create(&hosted.call, &kernel->instance, &said), &said, error));
    kernel->created = true;
    return INGOT_OK;
}

static ingot_status load(ig_device *device, const ig_step *step, const ig_tactic *tactic,
                         ig_bytes code, ig_kernel **out, ingot_error *error)
{
    const ingot_plugin_operator *custom;
    IG_TRY(find(device, step, &custom, error));
    plugin_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel) return IG_NO_MEMORY(error);
    *kernel = (plugin_kernel){.device = device, .node = step->node, .custom = custom};
    ingot_status status = prepare(kernel, tactic, code, error);
    if (status == INGOT_OK)
        *out = (ig_kernel *)kernel;
    else
        unload(device, (ig_kernel *)kernel);
    return status;
}

static void describe_tensors(const ig_node *node, const int64_t *dim_values, bound_launch *bound)
{
    const ig_step step = {.node = node};
    for (int i = 0; i < ig_step_value_count(&step); i++) {
        const ig_type *type = &ig_step_value(&step, i)->type;
        bound->tensors[i] = (ingot_plugin_tensor){.dtype = type->dtype, .shape.rank = type->rank};
        for (int axis = 0; axis < type->rank; axis++)
            bound->tensors[i].shape.dims[axis] = dim_values[type->dims[axis]];
    }
}

static size_t workspace_bytes(const ig_kernel *handle, const int64_t *dim_values)
{
    const plugin_kernel *kernel = own(handle);
    if (!kernel->custom->workspace_bytes) return 0;
    bound_launch bound = {0};
    describe_tensors(kernel->node, dim_values, &bound);
    hosted_call hosted = call_of(kernel, &bound);
    return kernel->custom->workspace_bytes(&hosted.call);
}

static size_t launch_bytes(const ig_kernel *kernel)
{
    (void)kernel;
    return sizeof(bound_launch);
}

static ingot_status bind(const ig_kernel *kernel, const ig_operands *operands, void *launch,
                         ingot_error *error)
{
    (void)error;
    const ig_node *node = own(kernel)->node;
    bound_launch *bound = launch;
    describe_tensors(node, operands->dim_values, bound);
    for (int i = 0; i < node->input_count; i++) bound->tensors[i].data = operands->inputs[i].data;
    for (int i = 0; i < node->output_count; i++)
        bound->tensors[node->input_count + i].data = operands->outputs[i].data;
    bound->workspace = operands->workspace;
    return INGOT_OK;
}

static ingot_status run(const ig_kernel *kernel, const void *launch, void *stream,
                        ingot_error *error)
{
    const ingot_plugin_operator *custom = own(kernel)->custom;
    hosted_call hosted = call_of(own(kernel), launch);
    hosted.call.stream = stream;
    ingot_error said;
    said.message[0] = 0;
    bool cpu = hosted.call.cuda_device < 0;
    return ig_plugin_status((cpu ? custom->run_cpu : custom->run_cuda)(&hosted.call, &said), &said,
                            error);
}

const ig_kernel_calls *ig_step_calls(const ig_device *device, const ig_step *step)
{
    static const ig_kernel_calls calls = {.propose = propose,
                                          .describe = describe,
                                          .compile = compile,
                                          .packed_bytes = packed_bytes,
                                          .load = load,
                                          .unload = unload,
                                          .workspace_bytes = workspace_bytes,
                                          .launch_bytes = launch_bytes,
                                          .bind = bind,
                                          .launch = run};
    return step->node->op == IG_OP_PLUGIN ? &calls : device->kernels;
}
