/* Runs a network on samples, and finds the range and the means of each layer's input. */
#include "engine/accuracy/calibration.h"
#include "engine/accuracy/histogram.h"
#include "engine/arguments.h"
#include "engine/network.h"
#include "graph/shapes.h"
#include "passes/indexing.h"

#include <math.h>

typedef struct {
    ig_histogram histogram;
    double *sums, points; /* of each channel */
} statistics;

typedef struct {
    ingot_calibration *calibration;
    ig_test_bed bed;
    ig_arena arena;
    ig_probe probe;
    statistics *seen; /* for each layer */
    ig_histogram *inputs;
} calibrator;

/* Multiply-adds for each element of its input. */
static double work_of(const ig_dims *pool, const ig_node *node)
{
    const ig_type *result = &node->outputs[0]->type;
    if (node->op == IG_OP_MATMUL)
        return (double)ig_dim_const_or(pool, result->dims[result->rank - 1], 1);
    const ig_conv *conv = &node->conv;
    double work = (double)ig_dim_const_or(pool, result->dims[1], 1) / (double)conv->groups *
                  (double)ig_tap_count(&conv->window);
    for (int s = 0; s < conv->window.rank && !conv->transposed; s++)
        work /= (double)conv->window.stride[s];
    return work;
}

static ingot_status open_probe(calibrator *c, ingot_error *error)
{
    ingot_calibration *calibration = c->calibration;
    size_t count = calibration->info.layer_count;
    ig_value **taps = IG_ARENA_NEW(&c->arena, ig_value *, count);
    c->seen = IG_ARENA_NEW(&c->arena, statistics, count);
    c->inputs = IG_ARENA_NEW(&c->arena, ig_histogram, calibration->input_count);
    if (!taps || !c->seen || !c->inputs) return IG_NO_MEMORY(error);
    for (size_t i = 0; i < count; i++) {
        ig_calibrated_layer *layer = &calibration->layers[i];
        taps[i] = layer->product->node->inputs[0];
        layer->mean_count = (size_t)ig_dim_const_or(
            c->bed.graph->dims, taps[i]->type.dims[layer->product->channel_axis], 0);
        layer->means = IG_ARENA_NEW(&calibration->arena, float, layer->mean_count);
        c->seen[i].sums = IG_ARENA_NEW(&c->arena, double, layer->mean_count);
        if (!layer->means || !c->seen[i].sums) return IG_NO_MEMORY(error);
    }
    IG_TRY(ig_tap_values(c->bed.graph, taps, count, error));
    return ig_probe_build(&c->probe, c->bed.graph,
                          &(ig_recipe){.precision = INGOT_PRECISION_TF32, .io_type = INGOT_FLOAT32},
                          c->bed.device, error);
}

static void add_to_means(statistics *seen, const ig_calibrated_layer *layer, const ig_probed *x)
{
    if (!layer->mean_count || !x->count) return;
    size_t run = 1;
    for (int axis = layer->product->channel_axis + 1; axis < x->shape.rank; axis++)
        run *= (size_t)x->shape.dims[axis];
    const float *at = x->data;
    for (size_t number = 0; number < x->count / run; number++) {
        double sum = 0;
        for (size_t i = 0; i < run; i++) sum += *at++;
        seen->sums[number % layer->mean_count] += sum;
    }
    seen->points += (double)x->count / (double)layer->mean_count;
}

static ingot_status observe(calibrator *c, size_t sample, ingot_error *error)
{
    IG_TRY(ig_probe_run(&c->probe, c->bed.samples, sample, error));
    for (size_t i = 0; i < c->calibration->input_count; i++)
        if (c->calibration->inputs[i].name &&
            !ig_histogram_add(&c->inputs[i], c->probe.inputs[i].data, c->probe.inputs[i].count))
            return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                           "sample %zu of %zu: input '%s' passes the range of FP32", sample + 1,
                           c->bed.samples->count, c->calibration->inputs[i].name);
    for (size_t i = 0; i < c->calibration->info.layer_count; i++) {
        ig_calibrated_layer *layer = &c->calibration->layers[i];
        const ig_probed *x = &c->probe.outputs[i];
        if (!ig_histogram_add(&c->seen[i].histogram, x->data, x->count))
            return IG_FAIL(
                error, INGOT_INVALID_ARGUMENT,
                "sample %zu of %zu makes NaN or infinity in tensor '%s', the input of '%s'",
                sample + 1, c->bed.samples->count, layer->info.tensor, layer->info.name);
        add_to_means(&c->seen[i], layer, x);
        layer->work += (double)x->count * work_of(c->bed.graph->dims, layer->product->node);
    }
    return INGOT_OK;
}

static void settle(ig_calibrated_layer *layer, const statistics *seen,
                   ingot_calibration_method method)
{
    ig_histogram_range(&seen->histogram, method, &layer->info.low, &layer->info.high);
    if (layer->info.low == layer->info.high) layer->info.choice = INGOT_LAYER_NO_SCALE;
    for (size_t i = 0; i < layer->mean_count; i++)
        layer->means[i] = (float)(seen->sums[i] / fmax(seen->points, 1));
}

static ingot_status calibrate_int8(calibrator *c, ingot_error *error)
{
    const ingot_options *options = c->bed.options;
    size_t count = c->bed.samples->count;
    IG_TRY(ig_calibration_begin(c->bed.graph, options, &c->calibration, error));
    IG_TRY(ig_choose_device(options, ig_can_build, NULL, &c->bed.device, error));
    IG_TRY(open_probe(c, error));
    for (size_t i = 0; i <= count; i++) {
        IG_TRY(ig_report_progress(options, "calibrating", i, count, error));
        if (i < count) IG_TRY(observe(c, i, error));
    }
    ig_probe_close(&c->probe);
    c->calibration->info.sample_count = count;
    for (size_t i = 0; i < c->calibration->info.layer_count; i++)
        settle(&c->calibration->layers[i], &c->seen[i], options->method);
    for (size_t i = 0; i < c->calibration->input_count; i++) {
        float low, high;
        ig_histogram_range(&c->inputs[i], options->method, &low, &high);
        c->calibration->inputs[i].scale = ig_symmetric_scale(low, high);
    }
    return ig_guard_accuracy(c->calibration, &c->bed, error);
}

static ingot_status calibrate_fp16(calibrator *c, ingot_error *error)
{
    IG_TRY(ig_calibration_create(c->bed.graph, INGOT_PRECISION_FP16, &c->calibration, error));
    IG_TRY(ig_choose_device(c->bed.options, ig_can_build, NULL, &c->bed.device, error));
    c->calibration->info.sample_count = c->bed.samples->count;
    return ig_find_overflows(c->calibration, &c->bed, error);
}

ingot_status ingot_calibrate(const ingot_network *network, const ingot_samples *samples,
                             const ingot_options *options, ingot_calibration **out,
                             ingot_error *error)
{
    IG_REQUIRE(error, out);
    *out = NULL;
    IG_TRY(ig_check_samples(samples, error));
    ig_graph *graph;
    IG_TRY(ig_network_graph(network, &graph, error));
    calibrator c = {.bed = {.samples = samples, .options = ig_options_or_defaults(options)}};
    ingot_status status = ig_specialize(graph, NULL, &c.bed.graph, error);
    bool fp16 = c.bed.options->recipe.precision == INGOT_PRECISION_FP16;
    if (status == INGOT_OK) status = (fp16 ? calibrate_fp16 : calibrate_int8)(&c, error);
    ig_probe_close(&c.probe);
    ig_arena_free(&c.arena);
    ig_device_release(c.bed.device);
    ig_graph_release(c.bed.graph);
    ig_graph_release(graph);
    if (status == INGOT_OK)
        *out = c.calibration;
    else
        ingot_calibration_free(c.calibration);
    return status;
}
