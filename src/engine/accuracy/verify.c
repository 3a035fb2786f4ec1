/* The outputs are those of the engine itself. The tensors within come from a second engine with the
 * same precision and ranges, since the first never stores many of them. */
#include "ingot/verify.h"

#include "engine/accuracy/probe.h"
#include "engine/accuracy/products.h"
#include "engine/arguments.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A range this many times wider than its values has lost two of its eight bits. */
enum { TOO_WIDE = 4 };

typedef struct {
    ingot_checked_tensor info;
    double squared_error, squared_size;
    bool is_fp16, lost_finite;
    const ig_layer_range *range; /* lasts only while it is checked */
} checked;

struct ingot_verification {
    ig_arena arena;
    ingot_verification_info info;
    ig_text advice;
    checked *tensors;
};

typedef struct {
    ingot_verification *report;
    const ingot_engine *engine;
    const ingot_samples *samples;
    const ingot_options *options;
    ig_graph *graph;
    ig_recipe recipe;
    ig_device *cpu;
    ig_probe probe, reference;
} verifier;

static void compare(checked *t, const ig_probed *got, const ig_probed *wanted)
{
    if (!ig_shapes_equal(&got->shape, &wanted->shape)) {
        t->squared_error = INFINITY;
        return;
    }
    for (int64_t i = 0; i < (int64_t)got->count; i++) {
        double value = ig_get_real(got->data, got->dtype, i),
               exact = ig_get_real(wanted->data, wanted->dtype, i);
        if (!isfinite(exact)) continue;
        t->lost_finite |= !isfinite(value);
        t->squared_error += (value - exact) * (value - exact);
        t->squared_size += exact * exact;
        if (exact < t->info.least) t->info.least = exact;
        if (exact > t->info.most) t->info.most = exact;
    }
}

static ingot_status compare_probes(verifier *v, checked *tensors, const char *stage,
                                   ingot_error *error)
{
    for (size_t sample = 0; sample < v->samples->count; sample++) {
        IG_TRY(ig_report_progress(v->options, stage, sample, v->samples->count, error));
        IG_TRY(ig_probe_run(&v->probe, v->samples, sample, error));
        IG_TRY(ig_probe_run(&v->reference, v->samples, sample, error));
        for (size_t i = 0; i < ingot_engine_output_count(v->probe.engine); i++)
            compare(&tensors[i], &v->probe.outputs[i], &v->reference.outputs[i]);
    }
    ig_probe_close(&v->probe);
    ig_probe_close(&v->reference);
    return INGOT_OK;
}

static ingot_status check_outputs(verifier *v, checked *tensors, ingot_error *error)
{
    for (size_t i = 0; i < ingot_engine_output_count(v->engine); i++) {
        const ingot_tensor_info *output = ingot_engine_output(v->engine, i);
        const ig_graph *plan = v->engine->plan->variants[0].graph;
        const ig_node *maker = plan->outputs[i].value->node;
        ig_origin origin = maker ? maker->origin : (ig_origin){0};
        if (origin.count) origin = (ig_origin){origin.sources + origin.count - 1, 1};
        ig_arena *arena = &v->report->arena;
        tensors[i].info.name = ig_arena_string(arena, output->name, strlen(output->name));
        tensors[i].info.made_by = ig_origin_name(plan, origin, arena);
        tensors[i].info.read_by = "";
        tensors[i].is_fp16 = output->dtype == INGOT_FLOAT16;
        if (!tensors[i].info.name || !tensors[i].info.made_by) return IG_NO_MEMORY(error);
    }
    ig_recipe exact = {.precision = INGOT_PRECISION_FP32,
                       .io_type = INGOT_FLOAT32,
                       .outputs = v->recipe.outputs,
                       .output_count = v->recipe.output_count};
    IG_TRY(ig_probe_open(&v->probe, v->engine, error));
    IG_TRY(ig_probe_build(&v->reference, v->graph, &exact, v->cpu, error));
    return compare_probes(v, tensors, "checking the outputs", error);
}

static ingot_status check_products(verifier *v, const ig_model_product *products, size_t count,
                                   ingot_error *error)
{
    ingot_precision precision = v->recipe.precision;
    ig_value **taps = IG_ARENA_NEW(&v->report->arena, ig_value *, count);
    if (!taps) return IG_NO_MEMORY(error);
    for (size_t i = 0; i < count; i++) {
        checked *t = &v->report->tensors[i];
        taps[i] = products[i].node->inputs[0];
        t->info.name = products[i].tensor;
        t->info.read_by = products[i].name;
        t->info.made_by = ig_origin_name(v->graph, taps[i]->node->origin, &v->report->arena);
        if (!t->info.made_by) return IG_NO_MEMORY(error);
        t->is_fp16 = precision == INGOT_PRECISION_FP16 ||
                     (precision == INGOT_PRECISION_DEFAULT && taps[i]->type.dtype == INGOT_FLOAT16);
        for (size_t k = 0; k < v->recipe.wide_count; k++)
            t->is_fp16 &= v->recipe.wide[k] != products[i].source;
        for (size_t k = 0; k < v->recipe.range_count; k++)
            if (v->recipe.ranges[k].source == products[i].source) t->range = &v->recipe.ranges[k];
    }
    ig_recipe same = {.precision = precision,
                      .ranges = v->recipe.ranges,
                      .range_count = v->recipe.range_count,
                      .wide = v->recipe.wide,
                      .wide_count = v->recipe.wide_count};
    IG_TRY(ig_tap_values(v->graph, taps, count, error));
    IG_TRY(ig_probe_build(&v->probe, v->graph, &same, v->engine->device, error));
    IG_TRY(ig_probe_build(&v->reference, v->graph, &(ig_recipe){.precision = INGOT_PRECISION_FP32},
                          v->cpu, error));
    return compare_probes(v, v->report->tensors, "checking the layers", error);
}

static double usual_tolerance(ingot_precision precision)
{
    if (precision == INGOT_PRECISION_FP32) return 1e-3;
    if (precision == INGOT_PRECISION_BF16) return 0.1;
    return precision == INGOT_PRECISION_INT8 ? 0.35 : 2e-2;
}

static double largest_of(const checked *t)
{
    return fmax(-t->info.least, t->info.most);
}

/* An engine in FP16 is at fault even on a CPU, which computes in FP32: it may move to a GPU. */
static void judge(checked *t, double tolerance)
{
    if (t->info.least > t->info.most) t->info.least = t->info.most = 0;
    t->info.error = t->lost_finite
                        ? INFINITY
                        : sqrt(t->squared_error / (t->squared_size > 0 ? t->squared_size : 1));
    if (t->info.error > tolerance) t->info.verdict = INGOT_TENSOR_DRIFTS;
    if (t->lost_finite || (t->is_fp16 && largest_of(t) > IG_F16_MAX))
        t->info.verdict = INGOT_TENSOR_OVERFLOWS;
}

static void advise(const checked *t, ingot_precision precision, ig_text *out)
{
    const ingot_checked_tensor *info = &t->info;
    const ig_layer_range *range = t->range;
    ig_text_printf(out, "tensor '%s'", info->name);
    if (*info->made_by) ig_text_printf(out, ", made by '%s',", info->made_by);
    if (info->verdict == INGOT_TENSOR_OVERFLOWS) {
        ig_text_printf(out, " overflows: it reaches %.3g", largest_of(t));
        ig_text_printf(
            out,
            t->is_fp16
                ? ", and FP16 ends at 65504. Check that the inputs are scaled as in training; then "
                  "build in bf16 or tf32, or calibrate, which keeps such layers wide"
                : " in FP32, and is not finite in the engine. Build in fp32");
        return;
    }
    if (isinf(info->error)) {
        ig_text_printf(out,
                       " has another size than in FP32. If a threshold decides its size, values "
                       "near that may fall either way: judge by the tensors before it");
        return;
    }
    ig_text_printf(out, " is the first to drift, by %.3g%%. ", 100 * info->error);
    double width = info->most - info->least;
    if (range &&
        (range->high - range->low > TOO_WIDE * width || range->high - range->low < width / 2))
        ig_text_printf(out,
                       "Its scale is wrong for these inputs: its range is %.3g to %.3g, and its "
                       "values lie from %.3g to %.3g. Calibrate again, on inputs like these",
                       range->low, range->high, info->least, info->most);
    else if (precision == INGOT_PRECISION_INT8)
        ig_text_printf(out, "Lower the error budget, or set the layers around it to fp32");
    else if (precision == INGOT_PRECISION_FP32)
        ig_text_printf(out, "Both sides are FP32, so the model magnifies the order of its sums "
                            "there, or a kernel is wrong: please report it");
    else
        ig_text_printf(out, "Build in a wider precision, such as fp32");
}

static ingot_status verify(verifier *v, double tolerance, ingot_error *error)
{
    ingot_verification *report = v->report;
    IG_TRY(ig_engine_recipe(v->engine, &v->recipe, error));
    if (v->recipe.strip)
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                       "the engine was stripped of the graph that it would be checked against; "
                       "verify its model, with the same options");
    IG_TRY(ig_engine_graph(v->engine, &v->graph, error));
    ingot_options on_cpu = {.device = IG_CHOOSE_CPU};
    if (v->engine->device->kind == INGOT_DEVICE_CPU) on_cpu.shared_device = v->engine->device;
    IG_TRY(ig_choose_device(&on_cpu, ig_can_build, NULL, &v->cpu, error));
    size_t count = 0;
    const ig_model_product *products = ig_list_products(v->graph, &report->arena, &count);
    size_t total = count + ingot_engine_output_count(v->engine);
    report->tensors = IG_ARENA_NEW(&report->arena, checked, total);
    if (!products || !report->tensors) return IG_NO_MEMORY(error);
    for (size_t i = 0; i < total; i++)
        report->tensors[i].info = (ingot_checked_tensor){.least = INFINITY, .most = -INFINITY};
    IG_TRY(check_outputs(v, report->tensors + count, error));
    if (count) IG_TRY(check_products(v, products, count, error));

    report->info = (ingot_verification_info){
        total, tolerance > 0 ? tolerance : usual_tolerance(v->recipe.precision), total, ""};
    for (size_t i = total; i-- > 0;) {
        judge(&report->tensors[i], report->info.tolerance);
        if (report->tensors[i].info.verdict != INGOT_TENSOR_AGREES) report->info.first_fault = i;
    }
    if (report->info.first_fault < total)
        advise(&report->tensors[report->info.first_fault], v->recipe.precision, &report->advice);
    report->info.advice = ig_text_string(&report->advice);
    return report->advice.failed ? IG_NO_MEMORY(error) : INGOT_OK;
}

ingot_status ingot_engine_verify(const ingot_engine *engine, const ingot_samples *samples,
                                 double tolerance, const ingot_options *options,
                                 ingot_verification **out, ingot_error *error)
{
    IG_REQUIRE(error, out);
    *out = NULL;
    IG_REQUIRE(error, engine);
    IG_TRY(ig_check_samples(samples, error));
    if (!(tolerance >= 0))
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "a tolerance is 0 or more, not %g",
                       tolerance);
    verifier v = {calloc(1, sizeof *v.report), engine, samples,
                  .options = ig_options_or_defaults(options)};
    ingot_status status = v.report ? verify(&v, tolerance, error) : IG_NO_MEMORY(error);
    ig_probe_close(&v.probe);
    ig_probe_close(&v.reference);
    ig_device_release(v.cpu);
    ig_recipe_free(&v.recipe);
    ig_graph_release(v.graph);
    if (status == INGOT_OK)
        *out = v.report;
    else
        ingot_verification_free(v.report);
    return status;
}

void ingot_verification_free(ingot_verification *verification)
{
    if (!verification) return;
    ig_text_free(&verification->advice);
    ig_arena_free(&verification->arena);
    free(verification);
}

const ingot_verification_info *ingot_verification_get_info(const ingot_verification *verification)
{
    return verification ? &verification->info : NULL;
}

const ingot_checked_tensor *ingot_verification_tensor(const ingot_verification *verification,
                                                      size_t index)
{
    if (!verification || index >= verification->info.tensor_count) return NULL;
    return &verification->tensors[index].info;
}
