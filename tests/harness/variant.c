#include "harness/harness.h"

#include "engine/recipe.h"
#include "engine/step.h"
#include "engine/typical.h"
#include "graph/evaluate.h"
#include "graph/shapes.h"
#include "graph/verify.h"
#include "harness/compare.h"
#include "passes/passes.h"

#include <string.h>

static ingot_dtype real_type_of(ingot_precision precision)
{
    if (precision == INGOT_PRECISION_FP16) return INGOT_FLOAT16;
    return precision == INGOT_PRECISION_BF16 ? INGOT_BFLOAT16 : INGOT_FLOAT32;
}

static ingot_status make_graphs(variant *v, const ig_device *device, ingot_error *error)
{
    kit k;
    v->original = kit_begin(&k, v->symbolic, real_type_of(v->precision));
    v->test->build(&k, v->test);
    memcpy(v->shapes, k.shapes, sizeof v->shapes);
    IG_TRY(ig_builder_status(k.b, error));
    ig_graph *copy, *placed;
    IG_TRY(ig_specialize(v->original, NULL, &copy, error));
    ig_pass_options options = {.target = device->target, .precision = v->precision};
    ingot_status status = ig_optimize(copy, &options, &placed, error);
    ig_graph_release(copy);
    IG_TRY(status);
    v->placed = placed;
    v->dim_values = KIT_NEW(&v->arena, int64_t, ig_dims_count(placed->dims));
    IG_TRY(ig_verify(placed, error));
    return ig_bind_shapes(placed, v->shapes, v->dim_values, error);
}

static void find_constants(variant *v)
{
    v->constants = KIT_NEW(&v->arena, const void *, v->placed->buffer_count);
    for (int i = 0; i < v->placed->body.node_count; i++) {
        const ig_node *node = v->placed->body.nodes[i];
        if (node->op == IG_OP_CONST)
            v->constants[node->outputs[0]->place.buffer] = node->constant.data;
    }
}

/* At the sizes that a build would guess, which are not those that the tactics then run at. */
static void propose_tactics(variant *v, ig_device *device)
{
    const int64_t *typical = kit_need(ig_typical_dim_values(v->placed, NULL, &v->arena));
    ig_step *steps = kit_need(ig_list_steps(v->placed, v->precision, &v->arena, &v->step_count));
    v->steps = KIT_NEW(&v->arena, step_trials, v->step_count);
    for (size_t i = 0; i < v->step_count; i++) {
        step_trials *step = &v->steps[i];
        ig_tactic tactics[IG_MAX_TACTICS] = {0};
        steps[i].every_tactic = !v->symbolic;
        *step = (step_trials){.variant = v, .step = &steps[i]};
        step->count = device->kernels->propose(device, step->step, typical, tactics);
        if (step->count == 0) report_failure(v, step, NULL, "no tactic is proposed");
        const ig_node *node = step->step->node;
        if (v->precision == INGOT_PRECISION_INT8 && node->op == IG_OP_CONV && !node->conv.quantized)
            report_failure(v, step, NULL, "it was left on floats");
        for (size_t t = 0; t < step->count; t++) {
            step->trials[t].tactic = tactics[t];
            step->trials[t].info = device->kernels->describe(device, step->step, &tactics[t]);
        }
    }
}

void prepare_variant(variant *v, ig_device *device)
{
    ingot_error error;
    if (make_graphs(v, device, &error) == INGOT_OK) {
        find_constants(v);
        propose_tactics(v, device);
        return;
    }
    report_failure(v, NULL, NULL, error.message);
    if (v->placed) ig_graph_release(v->placed);
    v->placed = NULL;
}

static bool same_shape(const ig_tensor *a, const ig_tensor *b)
{
    return a->dtype == b->dtype && a->rank == b->rank &&
           memcmp(a->dims, b->dims, a->rank * sizeof *a->dims) == 0;
}

static void compare_graphs(const variant *v, ig_arena *arena, ig_text *problem)
{
    const ig_graph *graph = v->original;
    ig_tensor inputs[KIT_MAX_INPUTS];
    uint64_t seed = 2;
    for (int i = 0; i < graph->input_count; i++)
        inputs[i] = kit_tensor(graph->inputs[i].value->type.dtype, &v->shapes[i], &seed, arena);
    ig_tensor *wanted = KIT_NEW(arena, ig_tensor, graph->output_count);
    ig_tensor *got = KIT_NEW(arena, ig_tensor, graph->output_count);
    ingot_error error;
    if (ig_evaluate_graph(graph, inputs, wanted, arena, &error) != INGOT_OK ||
        ig_evaluate_graph(v->placed, inputs, got, arena, &error) != INGOT_OK) {
        ig_text_printf(problem, "%s", error.message);
        return;
    }
    /* Several layers each round their results. The evaluator knows nothing of TF32. */
    bool narrow = real_type_of(v->precision) != INGOT_FLOAT32;
    double tolerance = 2 * tolerance_of(narrow ? ig_precision_name(v->precision) : "fp32");
    for (int i = 0; i < graph->output_count && problem->size == 0; i++) {
        expectation expected = expect(&wanted[i], true, arena);
        if (!same_shape(&wanted[i], &got[i]))
            ig_text_printf(problem, "another type or shape");
        else if (matches(&expected, got[i].data, tolerance, problem))
            continue;
        ig_text_printf(problem, ", in output %d of the optimized graph", i);
    }
}

void check_graph(const variant *v)
{
    if (!v->placed || v->test->flags & HEAVY) return;
    ig_arena arena = {0};
    ig_text problem = {0};
    compare_graphs(v, &arena, &problem);
    if (problem.size)
        report_failure(v, NULL, NULL, problem.data);
    else
        report_pass();
    ig_text_free(&problem);
    ig_arena_free(&arena);
}

void free_variant(variant *v, ig_device *device)
{
    for (step_trials *step = v->steps; v->steps && step < v->steps + v->step_count; step++) {
        for (trial *t = step->trials; t < step->trials + step->count; t++) {
            ig_blob_release(t->code);
            if (!t->kernel || device->calls->enter(device, NULL) != INGOT_OK) continue;
            device->kernels->unload(device, t->kernel);
            device->calls->leave(device);
        }
    }
    if (v->placed) ig_graph_release(v->placed);
    ig_graph_release(v->original);
    ig_arena_free(&v->arena);
}
