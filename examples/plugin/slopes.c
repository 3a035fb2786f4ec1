/* A plugin with one operator, example.Slopes. Along the last axis of float32 x it gives
 *
 *     y[i] = gain * (x[i + lag] - x[i]) / max(1, max |x|)
 *
 *     cc -shared -fPIC -Iinclude examples/plugin/slopes.c -o libslopes.so -lm
 *     ingot run model.onnx x.npy --plugin libslopes.so */
#include <ingot/plugin.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { THREADS = 128, FIND_PEAKS = 0, FIND_SLOPES = 1 };

typedef struct {
    int32_t lag;
    float gain;
} state;

/* Written once, for both the host and the kernels. */
#define ARGUMENTS                                                                                  \
    struct arguments {                                                                             \
        const float *x;                                                                            \
        float *y, *peaks;                                                                          \
        long long rows, length;                                                                    \
        int lag;                                                                                   \
        float gain;                                                                                \
    }
#define TEXT_OF(...) #__VA_ARGS__
#define EXPANDED(...) TEXT_OF(__VA_ARGS__)
ARGUMENTS;

static const char CUDA_SOURCE[] = EXPANDED(
    ARGUMENTS) ";\n"
               "extern \"C\" __global__ void find_peaks(const arguments a) {\n"
               "    long long row = (long long)blockIdx.x * blockDim.x + threadIdx.x;\n"
               "    if (row >= a.rows) return;\n"
               "    float peak = 1;\n"
               "    for (long long i = 0; i < a.length; i++)\n"
               "        peak = fmaxf(peak, fabsf(a.x[row * a.length + i]));\n"
               "    a.peaks[row] = peak;\n"
               "}\n"
               "extern \"C\" __global__ void find_slopes(const arguments a) {\n"
               "    long long at = (long long)blockIdx.x * blockDim.x + threadIdx.x;\n"
               "    long long row = at / (a.length - a.lag);\n"
               "    const float *x = a.x + at + row * a.lag;\n"
               "    if (row < a.rows) a.y[at] = a.gain * (x[a.lag] - x[0]) / a.peaks[row];\n"
               "}\n";

static ingot_status refuse(ingot_error *error, const char *problem)
{
    snprintf(error->message, sizeof error->message, "%s", problem);
    return INGOT_INVALID_ARGUMENT;
}

static bool is_number(const ingot_attribute *attribute, const char *name, ingot_dtype dtype)
{
    return strcmp(attribute->name, name) == 0 && attribute->dtype == dtype &&
           attribute->shape.rank == 0;
}

static ingot_status define(ingot_plugin_node *node, ingot_error *error)
{
    const ingot_plugin_type *x = node->inputs;
    if (node->input_count != 1 || node->output_count != 1 || x->dtype != INGOT_FLOAT32 || !x->rank)
        return refuse(error, "it takes one float32 tensor, and gives one");
    int64_t lag = 1;
    float gain = 1;
    for (size_t i = 0; i < node->attribute_count; i++) {
        const ingot_attribute *attribute = &node->attributes[i];
        if (is_number(attribute, "lag", INGOT_INT64))
            lag = *(const int64_t *)attribute->data;
        else if (is_number(attribute, "gain", INGOT_FLOAT32))
            gain = *(const float *)attribute->data;
        else
            return refuse(error, "its attributes are an integer 'lag' and a float 'gain'");
    }
    if (lag < 1 || lag > INT32_MAX) return refuse(error, "'lag' must be positive");
    node->save(node, &(state){(int32_t)lag, gain}, sizeof(state));

    ingot_size length = x->dims[x->rank - 1], shift = node->size_of(node, lag);
    node->require(node, shift, length, "the last axis is shorter than the lag");
    node->outputs[0] = *x;
    node->outputs[0].dims[x->rank - 1] = node->combine(node, INGOT_SIZE_SUB, length, shift);
    return INGOT_OK;
}

static struct arguments arguments_of(const ingot_plugin_call *call)
{
    const state *saved = call->state;
    const ingot_shape *shape = &call->inputs[0].shape;
    struct arguments a = {.x = call->inputs[0].data,
                          .y = call->outputs[0].data,
                          .peaks = call->workspace,
                          .rows = 1,
                          .length = shape->dims[shape->rank - 1],
                          .lag = saved->lag,
                          .gain = saved->gain};
    for (int axis = 0; axis < shape->rank - 1; axis++) a.rows *= shape->dims[axis];
    return a;
}

static size_t workspace_bytes(const ingot_plugin_call *call)
{
    return call->cuda_device < 0 ? 0 : (size_t)arguments_of(call).rows * sizeof(float);
}

static ingot_status run_cpu(const ingot_plugin_call *call, ingot_error *error)
{
    (void)error;
    struct arguments a = arguments_of(call);
    for (long long row = 0; row < a.rows; row++, a.x += a.length) {
        float peak = 1;
        for (long long i = 0; i < a.length; i++) peak = fmaxf(peak, fabsf(a.x[i]));
        for (long long i = a.lag; i < a.length; i++)
            *a.y++ = a.gain * (a.x[i] - a.x[i - a.lag]) / peak;
    }
    return INGOT_OK;
}

static ingot_status launch(const ingot_plugin_call *call, size_t kernel, long long threads,
                           const struct arguments *a, ingot_error *error)
{
    unsigned blocks = (unsigned)((threads + THREADS - 1) / THREADS);
    return call->launch(call, &(ingot_plugin_launch){kernel, {blocks, 1, 1}, THREADS, 0, a}, error);
}

static ingot_status run_cuda(const ingot_plugin_call *call, ingot_error *error)
{
    struct arguments a = arguments_of(call);
    ingot_status status = launch(call, FIND_PEAKS, a.rows, &a, error);
    if (status != INGOT_OK) return status;
    return launch(call, FIND_SLOPES, a.rows * (a.length - a.lag), &a, error);
}

const ingot_plugin *ingot_plugin_entry(void)
{
    static const char *const kernels[] = {"find_peaks", "find_slopes", NULL};
    static const ingot_plugin_operator slopes = {.name = "example.Slopes",
                                                 .state_version = 1,
                                                 .define = define,
                                                 .workspace_bytes = workspace_bytes,
                                                 .run_cpu = run_cpu,
                                                 .run_cuda = run_cuda,
                                                 .cuda_source = CUDA_SOURCE,
                                                 .cuda_kernels = kernels};
    static const ingot_plugin plugin = {INGOT_PLUGIN_VERSION, &slopes, 1};
    return &plugin;
}
